"""Check training data row by row: what a model will see of it, and what it will learn.

`auditing.audit` is the entry point. It takes a file in one of two ways:

- Rows. `layouts` tells what each holds, `encoding` tokenizes those that are text or conversations,
  and `sequences` finds the faults in the ids. `row_scan` does that for a batch.
- A shard. `shard_scan` finds the same faults in millions of ids at once.

Both fill a `tally`. `origin` says whether the tokenizer wrote stored ids, `findings` puts the
faults into words, and `row_view` opens one row again. `id_table` is what they know of each id.
"""
