"""Find where in a series of checkpoints or commits the tokenizer changed, and why.

`comparing` runs `diff` on each pair of neighbours whose `contents` differ, and makes the `result`.
"""
