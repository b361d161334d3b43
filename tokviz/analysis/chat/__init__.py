"""Render a conversation with a chat template, and tokenize it."""
