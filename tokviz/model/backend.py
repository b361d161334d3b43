"""The contract of a backend: one loaded tokenizer, in the same terms whatever its format.

The analyses see only this contract. To add one, subclass `Backend`, and then tell
`formats/registry.py` how its files are recognised and opened. A backend needs `info` and five
methods. This one is complete, and has the ids 0 for unknown, 1 for "a" and 2 for "b":

>>> from tokviz.offsets.from_ids import spans_from_ids
>>> class Letters(Backend):
...     table = [Piece(0, "?", kind=PieceKind.UNKNOWN), Piece(1, "a", b"a"), Piece(2, "b", b"b")]
...     info = TokenizerInfo("letters", "Characters", vocab_size=3, specials=table[:1])
...
...     def piece(self, id):
...         return self.table[id] if 0 <= id < len(self.table) else None
...
...     def find(self, spelling):
...         return next((piece.id for piece in self.table if piece.spelling == spelling), None)
...
...     def encode(self, text, specials):
...         return np.array([self.find(character) or 0 for character in text], np.int64)
...
...     def encode_with_spans(self, text, specials):
...         return spans_from_ids(text, self.encode(text, specials), self.piece_or_placeholder)
...
...     def decode(self, ids, keep_specials):
...         return "".join(self.table[id].spelling for id in ids)
>>> spans = Letters().encode_with_spans("aéb", specials=True)
>>> spans.ids.tolist(), spans.start.tolist(), spans.end.tolist()
([1, 0, 2], [0, 1, 3], [1, 3, 4])

The other members have defaults. Override one when its reason applies:

    definition     so that `diff` can name what changed and, with its `build`, which change is the
                   cause. Without one, only ids are compared, as for an `exec:` engine
    pre_tokenize   the tokenizer normalizes a text, or splits it before the model runs
    encode_batch   the library encodes many texts faster at once
    pieces         the ids have gaps, so that one can reach `vocab_size`; or the library is faster
    content_key    a piece's bytes leave out where in a word it stands, as with `##ing`

`formats/raw_bytes.py` is the smallest real backend. `check_contract`, in `tests/contract.py`,
tests the spans of any.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from tokviz.model.config_files import DEFAULT_TEMPLATE, ConfigFiles
from tokviz.model.definition import Definition, PreToken, PreTokenized
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import TokenSpans, reorder_runs
from tokviz.model.text import Ints, Mask
from tokviz.runtime.notices import Notice

_WITHOUT_TEXT = (PieceKind.SPECIAL, PieceKind.UNKNOWN)
_BYTE_FALLBACK = PieceKind.BYTE_FALLBACK  # An enum's attribute is slow to look up.


@dataclass(frozen=True)
class TokenizerInfo:
    """The facts about a tokenizer that need no text. They travel between processes, pickled."""

    format: str
    """The format's name in the output, such as "huggingface"."""
    algorithm: str
    """Such as "BPE", "Unigram" or "WordPiece". A comma can add a detail after that."""
    vocab_size: int
    """The number of pieces, with the added tokens. With gaps, the highest id is past it."""
    specials: Sequence[Piece] = ()
    """The special and the unknown pieces."""
    byte_fallback: bool = False
    """Whether a character that the vocabulary lacks becomes pieces such as `<0xE2>`."""
    byte_level: bool = False
    """Whether the model works on UTF-8 bytes, and not on characters."""
    limits_length: bool = False
    """Whether it truncates or pads."""
    flags_specials: bool = False
    """Whether its file has a `special` flag on each added token, which users can set."""
    bos: int | None = None
    eos: int | None = None
    pad: int | None = None
    """The ids in these three roles, whether or not `encode` adds them."""
    stop_ids: Sequence[int] | None = None
    """The ids that end generation, where the tokenizer's own file decides that, as a GGUF file
    does. None where config files do."""
    embedding_rows: int | None = None
    """The rows of the input embeddings, if the tokenizer's own file is a model's, as a GGUF file
    can be. 0 if it is, but does not tell them."""
    flavor: str | None = None
    condition: str | None = None
    """The flavor and the condition come from the `meta.json` of a flavor directory."""
    chat_templates: Mapping[str, str] = field(default_factory=dict)
    """The Jinja source of each, by name."""
    named_tokens: Mapping[str, str] = field(default_factory=dict)
    """`bos_token` and the like, by the config files and their class."""
    tokenizer_class: str | None = None
    """The transformers class that made this tokenizer of a SentencePiece model."""
    other_files: Sequence[str] = ()
    """The names of files beside its own that look like tokenizers, but are parts of it."""
    unread_keys: Mapping[str, Any] = field(default_factory=dict)
    """The keys of its file that its definition leaves out, and that are not known to be harmless,
    with their JSON values. `diff` lists any that differs."""
    notices: Sequence[Notice] = ()
    """Sentences that the user sees with every result, such as what had to be assumed."""
    config_conflicts: Sequence[str] = ()
    """Sentences for `lint`, on where a config file contradicts the tokenizer's file."""

    @property
    def chat_template(self) -> str | None:
        """The template that is used unless another is asked for."""
        return self.chat_templates.get(DEFAULT_TEMPLATE)


class EncodedBatch(NamedTuple):
    """The ids of many texts, end to end, and how many belong to each text."""

    ids: Ints
    lengths: Ints

    @classmethod
    def of(cls, batch: Sequence[Sequence[int]]) -> "EncodedBatch":
        """Build a batch from a list of ids for each text."""
        lengths = np.fromiter(map(len, batch), np.int64, len(batch))
        return cls(np.fromiter(chain.from_iterable(batch), np.int64, lengths.sum()), lengths)

    def taken(self, order: Ints) -> "EncodedBatch":
        """Return the texts with these numbers, which can repeat."""
        return EncodedBatch(self.ids[reorder_runs(self.lengths, order)], self.lengths[order])

    def where(self, is_kept: Mask) -> "EncodedBatch":
        """Return the texts that are marked."""
        return EncodedBatch(self.ids[np.repeat(is_kept, self.lengths)], self.lengths[is_kept])

    def count_of(self, ids: Ints | Sequence[int]) -> Ints:
        """Return how many of each text's tokens have one of these ids."""
        places = np.flatnonzero(np.isin(self.ids, ids))
        texts = np.searchsorted(np.cumsum(self.lengths), places, "right")
        return np.bincount(texts, minlength=len(self.lengths))

    def followed_by(self, other: "EncodedBatch") -> "EncodedBatch":
        return EncodedBatch(*map(np.concatenate, zip(self, other, strict=True)))

    def split(self) -> list[Ints]:
        """Return the ids of each text."""
        edges = [0, *np.cumsum(self.lengths).tolist()]
        return [self.ids[start:end] for start, end in pairwise(edges)]


class Backend(ABC):
    """One tokenizer. "Native" means what the format's usual library gives.

    A backend can rely on this: a text holds no lone surrogate, though it can be empty, and the ids
    to decode are in the vocabulary.

    It must keep to this:
    - The same text always gives the same ids, so any sampling or dropout is switched off.
    - It reads files through `runtime.files`, so that the app can confine a guest.
    - It refuses a huge id or piece with `limits.check_vocabulary`.
    - For a bad file, or a text that it cannot take, it raises a `TokvizError` that names the file.
    - It can be called from several threads. It need not be picklable: each worker opens the file.
    """

    info: TokenizerInfo
    """Set by the constructor. Loading can replace it, to add what the config files say."""
    config_files: ConfigFiles | None = None
    """Set by loading, for a format that has config files, even if none is there."""
    reopen: Callable[[ConfigFiles], "Backend"] | None = None
    """Set with `config_files`. Opens its file again, as if other config files lay beside it."""
    in_file: "Backend | None" = None
    """Set by loading, where a folder's config files made this tokenizer of another: the file's."""

    @abstractmethod
    def piece(self, id: int) -> Piece | None:
        """Return the piece with this id, or None for any other integer, even a negative one."""

    @abstractmethod
    def find(self, spelling: str) -> int | None:
        """Return the id of the piece that is stored with this spelling, or None."""

    @abstractmethod
    def encode(self, text: str, specials: bool) -> Ints:
        """Return the native ids, as a 1-D array.

        `specials` says whether to add the template's tokens, such as a BOS. It has no effect on a
        special token that is typed in the text.
        """

    @abstractmethod
    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        """Return exactly the tokens of `encode`, each with the bytes of `text` that it covers.

        `TokenSpans` says what must hold of the result, and `offsets/__init__.py` how to get one.
        """

    @abstractmethod
    def decode(self, ids: list[int], keep_specials: bool) -> str:
        """Return the native text for the ids, with U+FFFD for bytes that are not UTF-8.

        `keep_specials` says whether special tokens are written out. It counts only where the native
        decoder has that choice.
        """

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        """Return the ids that `encode` gives for each text. No text may affect another's."""
        batch = [self.encode(text, specials) for text in texts]
        lengths = np.array([len(ids) for ids in batch], np.int64)
        if len(batch) == 1:  # Spares a copy.
            return EncodedBatch(batch[0], lengths)
        no_ids = np.empty(0, np.int64)  # For a batch of no texts.
        return EncodedBatch(np.concatenate([no_ids, *batch]), lengths)

    def pre_tokenize(self, text: str) -> PreTokenized | None:
        """Return the normalized text and its pre-tokens, or None where they cannot be watched.

        By default the text reaches the model unchanged, as one pre-token.
        """
        ids = self.encode(text, specials=False).tolist()
        return PreTokenized(text, [PreToken(text.encode(), added=False, spelled=text, ids=ids)])

    @cached_property
    def definition(self) -> Definition | None:
        """The steps and tables, or None where they cannot be known, as for another program."""
        return None

    @cached_property
    def pieces(self) -> list[Piece]:
        """The whole vocabulary, in the order of the ids. The default stops at `vocab_size`."""
        pieces = map(self.piece, range(self.info.vocab_size))
        return [piece for piece in pieces if piece is not None]

    def content_key(self, piece: Piece) -> bytes:
        """Return a key by which the piece can be recognised in a vocabulary of any format.

        `Ġthe` and `▁the` both give b" the". The prefixes here are bytes that UTF-8 never uses.
        """
        if piece.kind in _WITHOUT_TEXT:
            return b"\xff" + piece.spelling.encode()
        return b"\xfe" + piece.bytes if piece.kind is _BYTE_FALLBACK else piece.bytes

    @cached_property
    def unlimited(self) -> "Backend":
        """The same tokenizer without truncation and padding, if its definition can be built.

        Where those had to be taken off, the template is gone too.
        """
        definition = self.definition if self.info.limits_length else None
        if definition is None or definition.build is None:
            return self
        return definition.build(definition.without_post_processor())

    def around_a_text(self) -> tuple[list[int], list[int]]:
        """Return the ids that the template puts before and after each text."""
        final, own = (self.encode("a", specials).tolist() for specials in (True, False))
        return around(own, final) or ([], [])

    def piece_or_placeholder(self, id: int) -> Piece:
        """Return the piece of an id that `encode` gave. A template can give one that has none."""
        return self.piece(id) or Piece(id, f"<id {id}>", kind=PieceKind.SPECIAL)


def around(own: list[int], final: list[int]) -> tuple[list[int], list[int]] | None:
    """Return what comes before and after a text's own tokens, or None if they were not kept.

    >>> around([5, 6], [1, 5, 6, 2, 0])
    ([1], [2, 0])
    """
    for start in range(len(final) - len(own) + 1):
        if final[start : start + len(own)] == own:
            return final[:start], final[start + len(own) :]
    return None
