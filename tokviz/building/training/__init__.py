"""Training of the tokenizer families."""
