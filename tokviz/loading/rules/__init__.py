"""Encoding rules that users' own code applies around a tokenizer, and that no file records."""
