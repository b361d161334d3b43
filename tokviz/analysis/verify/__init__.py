"""Check that what is served tokenizes, chats and stops like the model that was trained.

The *model* is taken as right. A *target* is a file, a folder or a running program that should agree
with it. `verifying` opens the `targets`, and yields each `result.Check` as it is made:

- of the model alone, in `own`: by `lint`, by `adapter` and `adapter_rows`, and by `audit`;
- of each target: that it loads, and then `vocabulary`, `ids`, `chat` and `stop`.

`llama_cpp` tells a conversion's faults from llama.cpp's own behaviour. `samples` makes the
conversations, and reads the user's. `remedies` has what to do, in each program's terms.
"""
