"""Record what a tokenizer does in a snapshot, and check later versions against it.

A snapshot holds texts with their ids and decodings, a fingerprint of the definition, and the
config files. `recording` writes one and `checking` checks against one, with the help of `baseline`.
`file` is the file's format, `fingerprint` the definition's part and `recorded_folder` the config's.
`conversion` compares a GGUF file with a snapshot of another format, or the reverse.
"""
