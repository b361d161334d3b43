"""What a corpus costs in each tokenizer."""
