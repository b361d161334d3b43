"""Everything that reads a tokenizer. Each analysis returns one plain result."""
