"""A vocabulary as a whole: its pieces, its faults and its embeddings."""
