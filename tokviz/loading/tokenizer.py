"""Encode, decode and inspect with an open tokenizer. `tokviz.load` returns one of these."""

import operator
import warnings
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np

from tokviz.formats.auto.file_differs import file_differs
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.ids import MASKED, as_id_list
from tokviz.loading.rules.long_values import encode_in_role
from tokviz.loading.rules.preprocessing import preprocessing_steps
from tokviz.model.backend import Backend
from tokviz.model.piece import Piece
from tokviz.model.spans import TokenSpans, index_pieces
from tokviz.model.text import Ints, replace_surrogates
from tokviz.model.tokenization import Tokenization
from tokviz.offsets.decoded import spans_in_decoded
from tokviz.offsets.tracing import trace
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted

if TYPE_CHECKING:
    import torch


class Tokenizer:
    """A tokenizer of any format, with the native library's ids. Bad input raises `ValueError`."""

    def __init__(self, handle: TokenizerHandle) -> None:
        self._handle = handle
        self.name = handle.name
        self.vocab_size = handle.info.vocab_size

    @property
    def _backend(self) -> Backend:
        return self._handle.backend

    def __repr__(self) -> str:
        return f"<tokviz tokenizer {self.name!r}, {self.vocab_size:,} ids>"

    def encode(
        self, text: str, bos: bool = False, eos: bool = False, specials: bool = True
    ) -> list[int]:
        """Return the native ids of a text.

        `specials=False` leaves the template's tokens out. `bos` and `eos` add those tokens, unless
        the template already does.
        """
        ids: list[int] = self._encode([text], bos, eos, specials)[0].tolist()
        return ids

    def encode_batch(
        self, texts: Iterable[str], bos: bool = False, eos: bool = False, specials: bool = True
    ) -> list[list[int]]:
        """Return what `encode` gives for each text."""
        if isinstance(texts, str):
            raise TypeError("encode_batch takes several texts; for one, use encode.")
        return [ids.tolist() for ids in self._encode(texts, bos, eos, specials)]

    def encode_tensor(
        self, text: str, bos: bool = False, eos: bool = False, specials: bool = True
    ) -> "torch.Tensor":
        """Return what `encode` gives, as a 1-D int64 tensor."""
        try:
            import torch
        except ImportError as error:
            raise ImportError("encode_tensor needs torch. Run `pip install torch`.") from error
        return torch.from_numpy(self._encode([text], bos, eos, specials)[0].astype(np.int64))

    def decode(self, ids: Iterable[Any]) -> str:
        """Return the native text for an iterable of ids or a 1-D tensor."""
        return self._decode(self._checked_ids(ids), keep_specials=False)

    def piece(self, id: int) -> str:
        """Return the spelling that the vocabulary stores for an id."""
        return self._piece(id).spelling

    def piece_bytes(self, id: int) -> bytes:
        """Return the bytes that a piece stands for; empty for special and unknown pieces."""
        return self._piece(id).bytes

    def is_byte_piece(self, id: int) -> bool:
        """Tell whether it is a fallback piece, or a one-byte piece of a byte-level vocabulary."""
        return self._piece(id).byte_piece

    def inspect(
        self,
        text: str,
        bos: bool = False,
        eos: bool = False,
        specials: bool = True,
        *,
        role: str | None = None,
        max_len: int | None = None,
        preprocess: str | None = None,
    ) -> Tokenization:
        """Return the tokens and losses that together account for every byte of the text.

        The text goes through `preprocess`, then the long-value rule for its `role`, then the
        tokenizer. `max_len` keeps the first so many tokens of the result.
        """
        text, notices = replace_surrogates(text)
        limits.check_size("The text", len(text.encode()), limits.TEXT_BYTES)
        if max_len is not None and max_len < 0:
            raise TokvizError(f"The maximum length cannot be negative, and {max_len} is.")
        preprocessed = trace(text, preprocessing_steps(preprocess))
        with self._reporting_failures():
            backend = self._backend
            if role is None:
                spans = backend.encode_with_spans(preprocessed.text, specials)
            else:
                spans = encode_in_role(backend, preprocessed.text, role, specials)
            if backend.in_file:
                ids = spans.ids if role is None else backend.encode(preprocessed.text, specials)
                notices += file_differs(backend, preprocessed.text, ids, specials)
        spans = preprocessed.project(spans).surround(*self._bos_and_eos(bos, eos, specials))
        if max_len is not None:
            spans = spans.keep(0, max_len)
        # A template's tokens are no part of the text; a special token typed in it is.
        decoded = self._decode(spans.ids[~spans.from_template].tolist(), keep_specials=True)
        return self._result(text, spans, decoded, notices)

    def inspect_ids(self, ids: Iterable[Any]) -> Tokenization:
        """Decode these ids, and return their tokens with spans in the decoded text.

        A label of -100 is left out, with a notice.
        """
        given = as_id_list(ids)
        numbers = self._checked_ids([id for id in given if id != MASKED])
        pieces, index = index_pieces(np.array(numbers, np.int64), self._piece)
        decoded = self._decode(numbers, keep_specials=True)
        spans = spans_in_decoded(decoded, pieces, index)
        notices = []
        if masked := len(given) - len(numbers):
            sentence = f"Left out {counted(masked, 'label')} of {MASKED}, which no loss counts."
            notices.append(Notice("masked-labels", sentence))
        elif numbers not in (self.encode(decoded), self.encode(decoded, specials=False)):
            sentence = "Encoding the decoded text gives other ids than these."
            notices.append(Notice("non-canonical-ids", sentence))
        return self._result(decoded, spans, decoded, notices)

    def _encode(self, texts: Iterable[str], bos: bool, eos: bool, specials: bool) -> list[Ints]:
        """Encode the texts, with a warning for each that had a lone surrogate."""
        clean = []
        for text, notices in map(replace_surrogates, texts):
            clean.append(text)
            for notice in notices:
                warnings.warn(notice, UnicodeWarning, stacklevel=3)
        with self._reporting_failures():
            batch = self._backend.encode_batch(clean, specials).split()
        before, after = ([p.id for p in end] for end in self._bos_and_eos(bos, eos, specials))
        if before or after:
            return [np.concatenate([before, ids, after]).astype(np.int64) for ids in batch]
        return batch

    def _bos_and_eos(self, bos: bool, eos: bool, specials: bool) -> tuple[list[Piece], list[Piece]]:
        """Return the BOS and the EOS to add: those asked for that the template does not add."""
        if not (bos or eos):
            return [], []
        with self._reporting_failures():
            probe = self._backend.encode_with_spans("a", specials)

        def to_add(role: str, id: int | None, position: int) -> list[Piece]:
            if id is None:
                raise TokvizError(f"{self.name} has no {role} token.")
            from_template = id in probe.ids[probe.inserted & (probe.start == position)]
            return [] if from_template else [self._piece(id).as_special()]

        info = self._handle.info
        before = to_add("BOS", info.bos, position=0) if bos else []
        after = to_add("EOS", info.eos, position=1) if eos else []
        return before, after

    def _checked_ids(self, ids: Iterable[Any]) -> list[int]:
        numbers = as_id_list(ids)
        for id in dict.fromkeys(numbers):
            self._piece(id)
        return numbers

    def _piece(self, id: int) -> Piece:
        piece = self._backend.piece(operator.index(id))
        if piece is None:
            raise TokvizError(f"{self.name} has no id {id} among its {self.vocab_size:,} ids.")
        return piece

    def _decode(self, ids: list[int], keep_specials: bool) -> str:
        with self._reporting_failures():
            return self._backend.decode(ids, keep_specials)

    def _reporting_failures(self) -> AbstractContextManager[None]:
        return native_errors(
            f"{self._handle.origin}: the tokenizer failed on this input",
            "Correct that setting in it, or export it again.",
        )

    def _result(
        self, text: str, spans: TokenSpans, decoded: str, notices: Sequence[Notice]
    ) -> Tokenization:
        info = self._handle.info
        notices = [*info.notices, *notices]
        return Tokenization(self.name, info.format, self.vocab_size, text, spans, decoded, notices)
