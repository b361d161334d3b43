"""Encode a corpus faster than the native library does, with that library's ids.

- `byte_level` and `byte_fallback` run those two kinds of BPE in gigatoken: `gigatoken_library`.
- `by_words` has the native library encode each distinct word once. `cuts` finds the words.
- `encoder` chooses among them, and checks a sample of every batch against the native library.
- `overlaps` counts a long text in which `cuts` finds no place.

Threads can share an encoder, as those of a Dask worker do.
"""
