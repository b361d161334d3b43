"""A remark for the user, and the options that a remark or an error can point to.

Both are made far below the surface that shows them, often in another process. So they name an
`Option`, and the terminal spells that as a flag and the app as a control.

>>> notice = Notice("assumed", "Assumed lowercase=no.", Option.ASSUME).about("bert")
>>> print(notice)
bert: Assumed lowercase=no. Change that with --assume.
>>> in_app(notice)
'bert: Assumed lowercase=no. Change that under Options.'
"""

from collections.abc import Callable
from enum import Enum
from typing import Self


class Option(Enum):
    """A next step, as the terminal and as the app put it."""

    FIELD = "Name one with --field.", "Name one under Files and fields."
    DEV_SET = (
        "Give a parallel development set (--dev).",
        "Choose a corpus under “Parallel text to balance on”.",
    )
    OVERWRITE = (
        "Name a new directory, or ask to replace it (--force).",
        "Name a new directory, or tick “Replace a tokenizer that is there”.",
    )
    VOCABULARY = (
        "To see its pieces, name a tokenizer with --vocabulary.",
        "To see its pieces, choose its vocabulary under Options.",
    )
    ASSUME = "Change that with --assume.", "Change that under Options."
    AUDIT = (
        "To check training data, run `tokviz audit`.",
        "To check training data, open it on the Data page.",
    )
    DTYPE = "Say which with --dtype, such as uint16.", "Choose it under “Width of bare ids”."
    LOSS = "State the loss with --loss.", "Choose the loss under Loss."
    TEMPLATE = "Or give one with --template.", "Or give one under Template."
    CANDIDATES = (
        "To find the one that did, name others with --candidates.",
        "To find the one that did, choose others in the sidebar.",
    )
    JOIN_MARKS = "To repair that, add --join-marks.", "To repair that, tick “Join combining marks”."
    PADDING = "Name one, as in --role pad=<pad>.", "Name one under Roles, on the Edit page."
    CONVERT = (
        "Make a tokenizer.json of it first, with `tokviz convert`.",
        "Make a tokenizer.json of it first, with the convert command in a terminal.",
    )
    FILE = "For the file's ids, name the file.", ""


class Notice(str):
    """A sentence with a stable code, and perhaps an option. As a string, it is the terminal's text.

    A notice is made only if it changes something for this user and this input.
    """

    code: str
    sentence: str
    option: Option | None

    def __new__(cls, code: str, sentence: str, option: Option | None = None) -> Self:
        notice = super().__new__(cls, f"{sentence} {option.value[0]}" if option else sentence)
        notice.code, notice.sentence, notice.option = code, str.__str__(sentence), option
        return notice

    def __getnewargs__(self) -> tuple[str, str, Option | None]:  # type: ignore[override]
        return self.code, self.sentence, self.option

    def __str__(self) -> str:
        return self  # So `str(error)` keeps the option.

    def about(self, name: str) -> "Notice":
        """Put the name of a tokenizer or a file before it."""
        return self.reworded(lambda sentence: f"{name}: {sentence}")

    def reworded(self, change: Callable[[str], str]) -> "Notice":
        return Notice(self.code, change(self.sentence), self.option)


def in_app(text: str) -> str:
    """Return a text as the app shows it: a notice names a control, and no flag."""
    if isinstance(text, Notice) and text.option:
        return f"{text.sentence} {text.option.value[1]}".rstrip()
    return text
