"""Engines: other programs' tokenizers, which tokviz knows only by the ids that they give."""
