"""What a model is given of one row: stored ids, or a text or a conversation that was encoded."""

from collections.abc import Iterable
from dataclasses import dataclass

from tokviz.analysis.chat.chat_tokens import overlapping
from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.chat.turns import RenderedChat, Span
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
class EncodedText(TokenSequence):
    text: str
    prompt_ids: Ints | None
    """The ids of the prompt when it is encoded alone, if the row has a prompt."""
    spans: TokenSpans | None
    """What became of each byte of the text. None if a quicker test showed that none is lost."""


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


def shared_length(first: Ints, second: Ints) -> int:
    """Return how many ids two sequences have in common at their start."""
    size = min(len(first), len(second))
    (differing,) = (first[:size] != second[:size]).nonzero()
    return int(differing[0]) if len(differing) else size
