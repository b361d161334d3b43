"""A record of what a tokenizer does, to hold later versions to."""
