"""What in a tokenizer is likely to bite its users."""
