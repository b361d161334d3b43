"""Render a conversation with a chat template, and tokenize it.

`conversation` has the arguments of `apply_chat_template`, `template` renders them, and
`chat_tokens` tokenizes the result. `source` reads a template without running it.
"""
