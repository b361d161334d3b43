"""Running servers as tokenizers.

`address` reads a server's name, `client` makes the requests, and `recognizing` tells which of
`llama`, `vllm` and `ollama` answers. `server` has what those three share.
"""
