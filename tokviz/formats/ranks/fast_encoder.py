"""Encode a corpus through tiktoken, which is several times as fast, where that is proven equal."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np

from tokviz.formats.ranks.normal_form import NoNormalFormError, NormalForm, normal_form
from tokviz.formats.ranks.regex_engines import classes_agree
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.text import code_points
from tokviz.runtime.errors import TokvizError, native_errors

Encoder = Callable[[list[str]], EncodedBatch]
"""Gives the native ids of some texts, without the template's tokens."""

_BYTES_PER_PIECE = 40
"""The proof takes about as long as encoding so much text natively, for each piece."""
_SEPARATOR = "\U0010fffe"
"""A noncharacter. As a special token between the texts, it lets one call encode them all."""


def corpus_encoder(backend: Backend, corpus_bytes: int) -> Encoder:
    """Return the quickest way to the ids of a corpus of this size."""
    native = partial(backend.encode_batch, specials=False)
    is_large = corpus_bytes >= _BYTES_PER_PIECE * backend.info.vocab_size
    if not (is_large and backend.info.byte_level and backend.definition):
        return native
    try:
        form = normal_form(backend.definition)
    except NoNormalFormError:
        return native
    if backend.info.limits_length or any(_SEPARATOR in token for token in form.added):
        return native
    return TiktokenEncoder(form, native)


class TiktokenEncoder:
    """Runs a normal form in tiktoken. A batch that the proof does not cover goes to `native`."""

    def __init__(self, form: NormalForm, native: Encoder) -> None:
        import tiktoken  # Most runs never need it.

        self._native = native
        # The ranks follow the merges, which the ids need not.
        ranks = {data: rank for rank, data in enumerate(dict.fromkeys([*form.merged, *form.ids]))}
        specials = {text: rank for rank, text in enumerate([*form.added, _SEPARATOR], len(ranks))}
        self._separator = specials[_SEPARATOR]
        self._ids = np.array([*map(form.ids.__getitem__, ranks), *form.added.values()], np.int64)
        self._pattern = (*form.pattern.portable, *form.pattern.tiktoken_only)[-1]
        self._encoding = tiktoken.Encoding(
            "corpus", pat_str=self._pattern, mergeable_ranks=ranks, special_tokens=specials
        )
        self._is_checked = np.full(sys.maxunicode + 1, form.in_tiktoken)

    def __call__(self, texts: list[str]) -> EncodedBatch:
        joined = _SEPARATOR.join([*texts, ""])
        if joined.count(_SEPARATOR) != len(texts) or not self._engines_agree_on(joined):
            return self._native(texts)
        try:
            with native_errors("tiktoken"):  # Its regex gives up on a run of a million spaces.
                ranks = self._encoding.encode_to_numpy(joined, allowed_special="all")
        except TokvizError:
            return self._native(texts)
        is_separator = ranks == self._separator
        lengths = np.diff(np.flatnonzero(is_separator), prepend=-1) - 1
        return EncodedBatch(self._ids[ranks[~is_separator]], lengths)

    def _engines_agree_on(self, text: str) -> bool:
        points = code_points(text)
        unchecked = np.unique(points[~self._is_checked[points]])
        if len(unchecked) and not classes_agree(self._pattern, "".join(map(chr, unchecked))):
            return False
        self._is_checked[unchecked] = True
        return True
