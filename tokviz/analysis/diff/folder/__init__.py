"""Compare what reaches a model besides its tokenizer file: the config files and the chat templates.

1. `folders` sets the two model folders side by side.
2. `settings` lists the config keys whose effective value changed, with the help of `keys`.
   `further` adds every other key and the code, unless it is known to be harmless.
   `gguf_settings` does the same where one side is a GGUF file, or both are.
3. `text_witness` applies one key at a time to the old tokenizer, as `AutoTokenizer` would, and
   looks for a text that then differs.
4. `chat_witness` does the same for a template, on the conversations of `chat/examples`.
5. `reporting` adds the causes and the changes to the `Diff` of the two tokenizers.
6. `own_files` adds what only the folders' tokenizer files show.

`loading` finds byte-order marks.
"""
