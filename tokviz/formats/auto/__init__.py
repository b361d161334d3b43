"""What `AutoTokenizer` makes of a model's folder, worked out without transformers.

transformers 5 does not run a folder's tokenizer file as it is. It picks a class, which takes the
vocabulary from the file, builds a pipeline of its own, and adds the tokens of the config files.

- `choosing` picks the class, with the help of `tables`.
- `classes` says what each class builds, from the parts in `pipeline`.
- `added_tokens` lists the tokens that it adds.
- `rebuilding` applies all that to a `tokenizer.json`.
- `converting` does the same for a SentencePiece model, with `python_classes` for Marian and M2M100.
- `model_view` takes a tokenizer of any format to one of those.
- `version_4` says what transformers 4.57 makes of the same folder.
- `file_differs` names the setting by which a folder and its `tokenizer.json` differ on a text.

`tests/formats/test_auto_tokenizer.py` holds each class to transformers itself.
"""
