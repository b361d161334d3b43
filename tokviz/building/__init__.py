"""Everything that makes a tokenizer."""
