"""Engines: other programs' tokenizers, which tokviz knows only by what they answer.

`command` and `child` run an `exec:` engine, and `auto_tokenizer` a `transformers:` one. A `program`
renders chats too: those are the `servers`, and the transformers of another `interpreter`.
"""
