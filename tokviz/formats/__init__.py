"""A backend per tokenizer format, and the way from a name to one."""
