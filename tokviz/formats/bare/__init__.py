"""Vocabularies whose files do not record the pipeline. Each becomes a `tokenizer.json`."""
