"""Make probes: texts on which two tokenizers are likely to differ.

Random text seldom shows a change, so most probes are built from the change itself. Say that the
merges x + y and y + z trade ranks. The texts "xy" and "yz" are one token each, before and after.
Only where both merges compete for the same "y" does the order show: "xyz" was `xy z`, and is now
`x yz`. So the changed piece is overlapped with the other pieces of the vocabulary:

>>> from tokviz.analysis.diff.probes.surfaces import OverlapIndex
>>> vocabulary = OverlapIndex.of([b"xy", b"yz", b"ab"])
>>> sorted(set(vocabulary.overlaps(b"xy", most=10)))
[b'xy', b'xyz']

- `plan` says which probes to try, and in what order.
- `targeted` builds them from one change, with the pieces' texts from `surfaces`.
- `general` has those that suit any change: tricky phrases, mixed alphabets, a sweep of Unicode.
"""
