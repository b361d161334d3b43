"""A vocabulary as a whole: its pieces, which of them text can give, and their embeddings."""
