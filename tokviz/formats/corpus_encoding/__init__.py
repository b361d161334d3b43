"""Encode a corpus faster than the native library does, with that library's ids.

- `byte_level` runs a byte-level BPE in gigatoken.
- `by_words` has the native library encode each distinct word once. `cuts` finds the words.
- `encoder` chooses among them, and checks a sample of every batch against the native library.

Threads can share an encoder, as those of a Dask worker do.
"""
