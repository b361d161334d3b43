"""Other programs' tokenizers, known by the ids that they give."""
