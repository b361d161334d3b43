"""List what a GGUF file lacks of the tokenizer that it was converted from, or the reverse.

The file stores tables and types, but no steps: llama.cpp has code of its own for those. So only
tables and types can be changes. Where that code gives other ids, `symptoms` says at which stage.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.changes.settings import type_changes
from tokviz.analysis.diff.changes.tables import TableDiff
from tokviz.formats.gguf import converter
from tokviz.formats.gguf.reconstruction import Reconstruction
from tokviz.formats.gguf.unicode_version import NEWER
from tokviz.model.backend import Backend
from tokviz.model.definition import Definition

NOT_PROVEN = (
    "llama.cpp tokenizes by code of its own. Its decoding was not compared, and nor were the "
    "characters after Unicode 15.1, which it does not know"
)
_CLASS_DEPARTS = (
    " The GGUF file agrees with the folder's own tokenizer file here. It is AutoTokenizer that "
    "departs from both."
)


class Conversion(NamedTuple):
    """A tokenizer of any other format beside a GGUF file."""

    original: Backend
    gguf: Reconstruction
    gguf_is_new: bool

    @classmethod
    def of(cls, old: Backend, new: Backend) -> "Conversion | None":
        """Return None unless just one of the two is a GGUF file, and the other is no engine."""
        for original, gguf in ((old, new), (new, old)):
            is_pair = isinstance(gguf, Reconstruction) and not isinstance(original, Reconstruction)
            if is_pair and original.definition:
                assert isinstance(gguf, Reconstruction)
                return cls(original, converter.beside_original(gguf, original), gguf is new)
        return None

    @property
    def sides(self) -> tuple[Backend, Backend]:
        """The old and the new tokenizer, with their vocabularies matched."""
        return (self.original, self.gguf) if self.gguf_is_new else (self.gguf, self.original)

    def changes(self) -> list[Change]:
        """List the tokens that are of the wrong type, and the merges and scores that differ."""
        types = {
            token: (kind, stored) if self.gguf_is_new else (stored, kind)
            for token, kind, stored in converter.wrong_types(self.gguf, self.original)
        }
        old, new = (side.definition for side in self.sides)
        assert old
        assert new
        return [*type_changes(types), *TableDiff.of(_tables(old, new), _tables(new, old)).changes]

    def remark(self, witness: str) -> str:
        """Return a sentence to append to a cause, if it is the folder's class that departs."""
        in_file = self.original.in_file
        if in_file is None or not witness:
            return ""
        ours, theirs = (side.unlimited.encode(witness, False) for side in (in_file, self.gguf))
        return _CLASS_DEPARTS if np.array_equal(ours, theirs) else ""

    @staticmethod
    def probes(texts: list[str]) -> list[str]:
        """Leave out the characters on which every conversion differs from its original."""
        return [text if text.isascii() else NEWER.sub("", text) for text in texts]


def _tables(side: Definition, other: Definition) -> Definition:
    """Keep the merges and the scores, if the other side has those too. A converter stores scores
    in single precision, and gives added tokens a score of its own."""
    lists_pairs = all(d.merges and len(d.merges[0]) == 2 for d in (side, other))
    fixed = {*side.added, *other.added, *(side.token_types or ()), *(other.token_types or ())}
    pieces = [piece for piece in side.scores if piece in other.scores and piece not in fixed]
    with np.errstate(over="ignore"):
        rounded = np.array([side.scores[piece] for piece in pieces], np.float32).tolist()
    scores = dict(zip(pieces, rounded, strict=True))
    return replace(side, ids={}, scores=scores, merges=side.merges if lists_pairs else ())
