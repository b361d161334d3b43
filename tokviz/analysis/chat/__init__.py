"""Render a conversation with a chat template, and tokenize it.

`conversation` has the arguments of `apply_chat_template`, and `template` renders them. `turns`
finds each message and what is trained in the text, by the `turn_format` that the template shows on
a few short chats. `chat_tokens` tokenizes the result, with the `control_tokens` of the model.
`conservation` checks that each of the conversation's `strings` was written, and `content` tells
what the messages say from the template's overhead.
`served` has a server render instead.
`final_message` and `sanitizing` follow two further arguments. `source` reads a template without
running it. `diff` and `lint` try templates on `examples`, and cut one down by `shrinking`.
"""
