"""What a report is made of. Every string in a block is plain text, which a renderer escapes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from tokviz.render.text.labels import Cell

Tone = Literal["good", "doubtful", "bad", "neutral"]


class Verdict(NamedTuple):
    """The answer. HTML draws `sign` beside it, and names `subject` in the page's title."""

    tone: Tone
    sign: str
    title: str
    detail: str = ""
    more: Sequence[str] = ()
    subject: str = ""


class Heading(NamedTuple):
    text: str
    about: str = ""


class Paragraph(NamedTuple):
    text: str
    style: Literal["plain", "strong", "small", "note"] = "plain"


class Entry(NamedTuple):
    """A sentence behind a label, such as a finding behind its code, with facts below it."""

    label: str
    text: str
    tone: Tone = "neutral"
    facts: Sequence[tuple[str, str]] = ()


class Table(NamedTuple):
    """A table without rows is not drawn, and a long one is cut unless it is `whole`."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    about: str = ""
    numeric: bool = False
    """Whether all columns but the first hold figures."""
    whole: bool = False
    shades: Sequence[Sequence[float]] = ()
    """For each cell, a number from 0 to 1 that tints it."""
    tones: Sequence[Sequence[Tone]] = ()
    """For each cell, the tone of its text."""

    def cut(self, most: int) -> tuple[Sequence[Sequence[str]], str]:
        """Return the rows to show, and a sentence on the others if there are any."""
        rest = 0 if self.whole else len(self.rows) - most
        if rest <= 0:
            return self.rows, ""
        return self.rows[:most], f"… and {rest:,} more. The JSON lists all."


class StageOutput(NamedTuple):
    """What the old tokenizer and the new have made of a witness at one point of the pipeline."""

    title: str
    old: Sequence[Cell]
    new: Sequence[Cell]
    blamed: bool
    """Whether the cause lies in a stage that produces this output."""

    @property
    def differs(self) -> bool:
        return self.old != self.new


class Witness(NamedTuple):
    """A text or a conversation, followed through two tokenizers."""

    parts: Sequence[tuple[str, str]]
    """A conversation's roles and arguments, with their values. A text is one nameless part."""
    outputs: Sequence[StageOutput]
    sides: tuple[str, str] = ("old", "new")
    """What to call the two."""

    @property
    def telling(self) -> list[StageOutput]:
        """The outputs that a renderer with little room shows."""
        return [output for output in self.outputs if output.differs or output.title == "ids"]


class Code(NamedTuple):
    title: str
    lines: Sequence[str]
    is_diff: bool = False


class Struck(NamedTuple):
    """A text of which some stretches are lost, and are struck through."""

    label: str
    parts: Sequence[tuple[str, bool]]
    """Each stretch, with whether it is lost."""


class Run(NamedTuple):
    """Consecutive tokens that share a label, such as `trained`, and a role."""

    first: int
    label: str
    role: str
    pieces: Sequence[str]


class Tokens(NamedTuple):
    """HTML draws the token view from `packed`. The other renderers print the `runs`."""

    packed: Callable[[], bytes]
    runs: Sequence[Run] = ()


class Bar(NamedTuple):
    label: str
    value: int
    is_marked: bool = False


class Chart(NamedTuple):
    """Horizontal bars. The headings name their labels and their values."""

    headings: tuple[str, str]
    bars: Sequence[Bar]

    def lengths(self, longest: int) -> list[int]:
        """Scale the bars. One that is not empty has a length of at least 1."""
        most = max([1, *(bar.value for bar in self.bars)])
        return [-(-bar.value * longest // most) for bar in self.bars]


class Strip(NamedTuple):
    """A mark for each version of a history, with its status and name. Only HTML draws it."""

    marks: Sequence[tuple[str, str]]


class Period(NamedTuple):
    """A point on a timeline: a run of identical versions."""

    names: str
    about: str
    is_unreadable: bool


class Step(NamedTuple):
    """The change between two points of a timeline."""

    verdict: Verdict
    reasons: Sequence[Entry]


class Section(NamedTuple):
    """Blocks that belong together. Only HTML has room for an `optional` section."""

    blocks: "Sequence[Block]"
    optional: bool = False


Block = (
    Verdict | Heading | Paragraph | Entry | Table | Witness | Code | Struck | Tokens
    | Chart | Strip | Period | Step | Section
)  # fmt: skip


class Report(NamedTuple):
    title: str
    blocks: Sequence[Block]


def notes(notices: Iterable[str]) -> list[Block]:
    return [Paragraph(notice, "note") for notice in notices]
