"""List the changes between two definitions of one family, without running either tokenizer.

- `change`: the kinds of change, as typed data with stable keys.
- `definition_diff`: collects them all, from `settings` (steps and added tokens) and from
  `tables` (the model's pieces, merges and scores).
- `sentences`: puts a change into English.
"""
