"""Turn a tokenizer's name into a tokenizer, in this process or in a worker."""
