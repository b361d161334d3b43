"""The tokenizer in a GGUF file, as llama.cpp build 9222 runs it.

`format` recognises a file, and `backend` opens it. `header` reads its keys, `vocabulary`, `roles`
and `token_types` make of them what llama.cpp does, and `keys` accounts for the rest.
`reconstruction` has what all models share: it cuts out the added tokens (`partition`), and leaves
the text between them to `bpe`, `wordpiece`, `sentencepiece` or `unigram`. `converter` says what a
faithful conversion changes.
"""
