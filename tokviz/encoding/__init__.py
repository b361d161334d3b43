"""The tokenizer object, and the rules that users apply around a tokenizer."""
