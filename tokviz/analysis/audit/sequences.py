"""What a model is given of one row: stored ids, or a text or a conversation that was encoded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tokviz.analysis.chat.chat_tokens import overlapping
from tokviz.analysis.chat.conservation import Dropped
from tokviz.analysis.chat.conversation import Conversation, Span
from tokviz.analysis.chat.turns import RenderedChat
from tokviz.model.spans import TokenSpans
from tokviz.model.text import Ints, Mask


@dataclass
class TokenSequence:
    """The ids of a row, and its masks. A row of preference data has two sequences."""

    ids: Ints
    trained: Mask | None = None
    """None if the row has no mask, and so all is trained."""
    attended: Mask | None = None
    labels: Ints | None = None
    starts: Ints | None = None
    """Where each document starts, if the row says so."""
    should_end: bool = True
    """False for a text to which a trainer may yet add EOS, and for a cut from a stream."""
    title: str = ""
    target_tokens: int | None = None
    """The number of labels, if they are an encoder-decoder's output and not the ids again."""


@dataclass(kw_only=True)
class RowSequence(TokenSequence):
    """A sequence from a row, which can hold more than ids. A document of a shard is none."""

    text: str = ""
    """The text that was encoded. For stored ids, their text if the row has any to compare with."""
    conversation: Conversation | None = None
    has_filled_keys: bool = False
    """Whether the row shows that Arrow gave each of its objects the keys of all the others."""
    dropped: Sequence[Dropped] = ()
    ignored: Sequence[Dropped] = ()
    """The row's columns that are not read."""


@dataclass(kw_only=True)
class StoredRow(RowSequence):
    prompt_length: int | None = None
    """For a rollout, the number of ids that the model was given. It sampled the rest."""
    trains_padding: bool = True
    """False if `trained` only says where the prompt ends."""
    is_chunk: bool = False
    """Whether it is cut from a stream, and so can start and stop anywhere."""
    columns: list[tuple[str, str]] = field(default_factory=list)
    """The name and the text of each other column that a model is meant to read."""
    unused: set[str] = field(default_factory=set)
    """The row's masks and weights that were not applied."""


@dataclass(kw_only=True)
class EncodedText(RowSequence):
    prompt_ids: Ints | None
    """The ids of the prompt when it is encoded alone, if the row has a prompt."""
    spans: TokenSpans | None
    """What became of each byte of the text. None if a quicker test showed that none is lost."""
    answer: str | None = None
    """What follows the prompt, in a row of plain texts."""


@dataclass(kw_only=True)
class EncodedChat(EncodedText):
    conversation: Conversation
    rendered: RenderedChat
    start: Ints
    end: Ints
    """The bytes of the text at which each token starts and ends."""
    offsets: Ints | None
    """The byte at which each character starts. None for ASCII."""

    def overlapping(self, spans: Iterable[Span]) -> Mask:
        """Tell for each token whether it overlaps any of these spans of characters."""
        return overlapping(self.start, self.end, spans, self.offsets)

    def token_near(self, message: int | None) -> int:
        """Return the first token of a message, or else the one after the messages before it."""
        spans = self.rendered.answers | self.rendered.contents
        before = [end for n, (_, end) in spans.items() if n < (message or 0)]
        place = spans[message][0] if message in spans else max(before, default=0)
        byte = place if self.offsets is None else self.offsets[place]
        return min(int(self.end.searchsorted(byte, "right")), len(self.ids) - 1)
