"""Where tokenizers differ."""
