"""Record what a tokenizer does in a snapshot, and check later versions against it.

A snapshot holds texts with their ids and decodings, and a fingerprint of the definition.
`recording` writes one and `checking` checks against one. `file` is the file's format, and
`fingerprint` makes and compares the fingerprint.
"""
