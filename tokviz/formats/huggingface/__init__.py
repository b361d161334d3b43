"""`tokenizer.json`, through the tokenizers library."""
