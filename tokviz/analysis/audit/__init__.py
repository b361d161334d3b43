"""Check training data row by row: what a model will see of it, and what it will learn.

`auditing.audit` is the entry point. It turns every file into `documents`, in batches:

- Rows go through `row_scan`. `layouts` tells what each row holds, and `encoding` tokenizes texts
  and conversations. The results are `sequences`.
- A shard goes through `shard_scan`, a few million ids at a time.

Each module in `rules/` finds one fault in documents, as `runs` of tokens; `rule` says how to write
one. A `tally` counts the faults, `row_view` opens one row again, and `result` is what is reported.
`origin` tells whether the tokenizer wrote stored ids. `id_table` is the tokenizer as all see it.
"""
