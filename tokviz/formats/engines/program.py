"""A running program that has a model's tokenizer, such as a server, and the backend for one.

Unlike an `exec:` engine, a program can also tell what its ids stand for, and render a chat.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from tokviz.formats.engines.backend import Engine, engine_info
from tokviz.model.backend import Backend, EncodedBatch
from tokviz.model.piece import Piece
from tokviz.model.spans import TokenSpans
from tokviz.offsets.from_ids import spans_from_ids
from tokviz.runtime.errors import TokvizError, TransientError
from tokviz.runtime.notices import Notice

T = TypeVar("T")
R = TypeVar("R")

_MARKER = re.compile(r"<[|\uff5c].+[|\uff5c]>")
_SAMPLE = "Hello, the world of 12 tokenizers."


class ChatRequest(Protocol):
    """The arguments of `apply_chat_template`."""

    @property
    def messages(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def tools(self) -> Sequence[Mapping[str, Any]] | None: ...
    @property
    def add_generation_prompt(self) -> bool: ...
    @property
    def variables(self) -> Mapping[str, Any]: ...


class Prompt(NamedTuple):
    """What a conversation becomes."""

    text: str | None
    """None if it was refused."""
    ids: list[int] | None = None
    """None if the program does not tell them."""
    error: str = ""
    tokens: Sequence[Piece] = ()
    """The ids as a server spells them."""

    @classmethod
    def of(cls, text: str, tokens: Sequence[Piece]) -> "Prompt":
        return cls(text, [token.id for token in tokens], tokens=tokens)


class RefusalError(TokvizError):
    """A program works, but will not take this request. `reason` has its own words."""

    def __init__(self, name: str, reason: str, status: int = 0) -> None:
        super().__init__(f"{name}: it refuses the request: {reason.rstrip('.')}.")
        self.name, self.reason, self.status = name, reason.rstrip("."), status

    @property
    def is_absent(self) -> bool:
        """Whether a server has no such path."""
        return self.status in (404, 405, 501)


@contextmanager
def failures_are_errors() -> Iterator[None]:
    """Take a server's internal error for its failure, where a refusal would leave a check out.

    Elsewhere it is a refusal, since servers answer so when a template raises an error.
    """
    try:
        yield
    except RefusalError as error:
        if error.status < 500 or error.is_absent:
            raise
        raise TransientError(f"{error.name}: it fails: {error.reason}. Check its log.") from error


class Program(ABC):
    """A failure of the program itself, such as a lost connection, is a `TransientError`."""

    title: ClassVar[str]
    """What its users call it."""
    at_once: ClassVar[int] = 1
    """How many requests it is sent at the same time."""
    gives_ids: ClassVar[bool] = True
    closes_answers: ClassVar[bool] = True
    """Whether it can render a conversation that ends in a finished answer."""

    name: str
    about: str
    """Its version and its model, as far as it tells them."""
    vocab_size: int = 0
    """0 if it does not tell."""

    @abstractmethod
    def encode(self, texts: list[str], specials: bool) -> EncodedBatch: ...

    @abstractmethod
    def tokens(self, text: str, specials: bool) -> list[Piece]:
        """Return a text's tokens as the program spells them. It does not tell their kinds."""

    @abstractmethod
    def decode(self, ids: list[int]) -> str:
        """Return the text of some ids, with the special tokens."""

    @abstractmethod
    def prompt(self, chat: ChatRequest) -> Prompt:
        """Render a conversation by the program's own template, or raise `RefusalError`."""

    def prompts(self, chats: Sequence[ChatRequest]) -> list[Prompt]:
        def prompt_or_error(chat: ChatRequest) -> Prompt:
            try:
                return self.prompt(chat)
            except RefusalError as error:
                return Prompt(None, error=error.reason)

        return self.each(prompt_or_error, chats)

    def each(self, ask: Callable[[T], R], requests: Sequence[T]) -> list[R]:
        """Make some requests, a few at once. After an error, the rest are not sent."""
        if min(self.at_once, len(requests)) < 2:
            return [*map(ask, requests)]
        with ThreadPoolExecutor(self.at_once) as threads:
            return [*threads.map(ask, requests)]


class ProgramEngine(Engine):
    """Takes the ids from a program, and shows each token as the program spells it.

    A `vocabulary` adds the kinds of the pieces on which it agrees with the program. `diff` reads
    ids through the vocabulary alone, so that it compares nothing but ids.
    """

    def __init__(self, program: Program, vocabulary: Backend | None) -> None:
        info = engine_info(program.title.lower(), vocabulary)
        info = replace(info, vocab_size=program.vocab_size or info.vocab_size)
        super().__init__(info, program.encode, vocabulary)
        self.program = program
        self._told: dict[int, Piece] = {}

    @classmethod
    def borrowing(cls, program: Program, lender: tuple[str, Backend] | None) -> "ProgramEngine":
        """Take a named vocabulary. If it is another model's, its facts are not the program's."""
        engine = cls(program, lender[1] if lender else None)
        if lender and program.gives_ids:
            tokens = program.tokens(_SAMPLE, specials=False)
            if not engine._fits({token.id: engine._with_kind(token) for token in tokens}):
                sentence = (
                    f"Its vocabulary is not that of {lender[0]}. A text's tokens are shown as the "
                    f"server spells them, but any other id as {lender[0]} does."
                )
                own = cls(program, None).info
                engine.info = replace(own, notices=[Notice("borrowed-pieces", sentence)])
        return engine

    def piece(self, id: int) -> Piece | None:
        if self.vocabulary:
            return self.vocabulary.piece(id)
        if id not in self._told and 0 <= id < (self.program.vocab_size or 2**32):
            text = self.program.decode([id])
            return self._with_kind(Piece(id, text, text.encode())) if text else None
        return self._told.get(id)

    def piece_or_placeholder(self, id: int) -> Piece:
        if self.vocabulary:
            return super().piece_or_placeholder(id)
        return self._told.get(id) or Piece(id, f"<id {id}>")

    def content_key(self, piece: Piece) -> bytes:
        return super().content_key(piece) if self.vocabulary else f"<id {piece.id}>".encode()

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        return self.spans_of(text, self.program.tokens(text, specials), specials)

    def spans_of(self, text: str, tokens: Sequence[Piece], specials: bool) -> TokenSpans:
        """Lay the program's tokens over their text."""
        pieces = {token.id: self._with_kind(token) for token in {*tokens}}
        self._told |= pieces
        ids = np.array([token.id for token in tokens], np.int64)
        if self._fits(pieces):
            return self.borrowed_spans(text, ids, specials)
        return spans_from_ids(text, ids, pieces.__getitem__)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        if self._fits({id: self._told[id] for id in {*ids} & self._told.keys()}):
            return super().decode(ids, keep_specials)
        pieces = (self._told.get(id) or self.piece(id) for id in ids)
        data = ((p.surface if keep_specials else p.bytes) if p else b"" for p in pieces)
        return b"".join(data).decode(errors="replace")

    def _fits(self, pieces: Mapping[int, Piece]) -> bool:
        known = self.vocabulary
        return known is not None and all(known.piece(id) == p for id, p in pieces.items())

    def _with_kind(self, told: Piece) -> Piece:
        """Return the vocabulary's piece if it is the same, or else guess which are special."""
        known = self.vocabulary.piece(told.id) if self.vocabulary else None
        if known and (told.spelling == known.spelling or told.bytes == known.surface):
            return known
        is_special = told.id in self._around_a_text or _MARKER.fullmatch(told.spelling)
        return told.as_special() if is_special else told

    @cached_property
    def _around_a_text(self) -> list[int]:
        ids: list[int] = self.encode("", specials=True).tolist()
        return ids
