"""Texts on which two tokenizers are likely to differ."""
