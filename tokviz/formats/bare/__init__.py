"""Bare vocabularies, whose files record no pipeline. Each is built into a `tokenizer.json`."""
