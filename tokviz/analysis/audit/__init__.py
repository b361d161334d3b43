"""Check training data row by row: what a model will see of it, and what it will learn.

`auditing.audit` is the entry point, and `training` says how the data is trained on; `trainer` reads
that off a trainer. Every file becomes `documents`, in batches:

- Rows go through `row_scan`. `row_format` tells their layout, `layouts` and `id_rows` read their
  `fields`, and `encoding` tokenizes texts and conversations. The results are `sequences`.
- A shard goes through `shard_scan`, a few million ids at a time.

Rows of ids are spelled out as `stored_text`. `stored_chats` finds their turns by the template's
`markup`, and `round_trip` encodes them again. `origin` tells whether the tokenizer wrote a file.

Each module in `rules/` finds one fault in documents, as `runs` of tokens; `rule` says how to write
one. A `tally` counts the faults, `row_view` opens one row again, and `result` and `notices` are
what is reported. `id_table` is the tokenizer as all see it.
"""
