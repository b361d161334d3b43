"""Explain why a text became these tokens.

`explanation.py` watches the native pipeline stage by stage. No library shows what its model does
inside a word, so `bpe.py`, `unigram.py` and `wordpiece.py` replay that in Python, and `reasons.py`
shows a replay only if it ends in the native pieces. For one token of a long text, `context.py` does
so on an excerpt (`excerpts.py`), and holds the result to the whole text's tokens. `piece.py` finds
a text in which to explain a piece of the vocabulary.
"""
