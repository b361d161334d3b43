"""The plain types: pieces, token spans, tokenizations, definitions and the backend protocol."""
