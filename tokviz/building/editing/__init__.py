"""Edit a tokenizer's folder, and compare the result with the source.

request             what is to be done
editing             runs `lint`, the edits, the checks on them and `diff`
applying            makes the edits in the draft, in order, from lint's fixes on
json_file           adds tokens and pieces to a `tokenizer.json`
sentencepiece_file  the same for a SentencePiece model without config files
roles               states BOS, EOS and padding in the config files
siblings            keeps the folder's other vocabularies in step
checking            refuses an edit that moves an id, or changes a text that is to be kept
result              what was done
resizing            gives a torch model rows for the new tokens
"""
