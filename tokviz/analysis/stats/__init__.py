"""Measure what a corpus costs in each tokenizer.

`stats.py` drives it. Workers count batches (`counting.py`) into `totals.py`, which add up.
`figures.py` and `notices.py` turn the sums into the `Stats` of `result.py`.
"""
