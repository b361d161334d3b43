"""The faults that an audit finds: how grave each is, what it leads to, and what to do about it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tokviz.analysis.audit.tally import Evidence, Place, Tally
from tokviz.analysis.lint.finding import Finding, Severity
from tokviz.runtime.wording import counted


@dataclass(frozen=True)
class DataFinding(Finding):
    """A fault of some rows. `wrong-tokenizer` and `wrong-width` count files, by their first row."""

    count: int = field(kw_only=True)
    rows: Sequence[Place] = field(kw_only=True)
    """The first hundred."""

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"count": self.count, "rows": [p._asdict() for p in self.rows]}


class _Kind(NamedTuple):
    severity: Severity
    having: str
    """What such a row has. It follows "3 rows with"."""
    consequence: str
    remedy: str


OF_A_FILE = ("wrong-width", "wrong-tokenizer")
KINDS = {
    "wrong-width": _Kind(
        "error",
        "ids of the wrong width",
        "Ids are split, joined or cut short, so the model learns other tokens than were meant.",
        "Write ids at a width that holds the vocabulary, and have the trainer read them at that.",
    ),
    "wrong-tokenizer": _Kind(
        "error",
        "ids that this tokenizer did not write",
        "The model learns other text than was meant, and nothing fails until it is used.",
        "Train with the tokenizer that wrote them, or tokenize the text again.",
    ),
    "bad-row": _Kind(
        "error",
        "something that cannot be read",
        "A trainer stops on such a row, or skips it.",
        "Correct or remove those rows.",
    ),
    "template-fails": _Kind(
        "error",
        "a conversation that the chat template refuses or fails on",
        "Preparing the data stops at the first such row.",
        "Correct the messages, or remove those rows.",
    ),
    "id-out-of-range": _Kind(
        "error",
        "an id that the tokenizer lacks",
        "The embedding lookup crashes, or hits a spare row that stands for no text.",
        "Tokenize again with this tokenizer, or add the missing tokens and resize the embeddings.",
    ),
    "labels-differ": _Kind(
        "error",
        "labels that are neither -100 nor its ids",
        "transformers shifts labels itself. If they are shifted already, the model learns to skip "
        "a token.",
        "Copy the ids as the labels, and set those that are not trained to -100.",
    ),
    "nothing-trained": _Kind(
        "error",
        "no trained token",
        "Such a row teaches nothing, and a batch of them can give a loss of NaN.",
        "Check that the mask finds the answer, and remove rows that have none.",
    ),
    "eos-not-trained": _Kind(
        "error",
        "no end token that is trained",
        "The model never learns to stop.",
        "Mask padding by position and not by id, and take the end token into the answer's mask.",
    ),
    "padding-trained": _Kind(
        "error",
        "padding that is trained",
        "The loss looks lower than it is, and the model learns to write padding.",
        "Set the labels of padding to -100.",
    ),
    "answer-cut": _Kind(
        "error",
        "trained tokens past the maximum length",
        "The model learns answers that break off, without their end token.",
        "Raise the maximum length, shorten the prompts, or remove those rows.",
    ),
    "over-length": _Kind(
        "warning",
        "more tokens than the maximum length",
        "A trainer that truncates drops the rest.",
        "Raise the maximum length, or split those rows.",
    ),
    "double-bos": _Kind(
        "warning",
        "BOS twice at the start",
        "The model is trained on another start than it will be prompted with.",
        "Let only one place add BOS: encode a rendered chat with add_special_tokens=False.",
    ),
    "missing-eos": _Kind(
        "warning",
        "no end token after its last words",
        "The model does not learn to stop there, and packed documents run into each other.",
        "Append EOS to each document, and check whether truncation has cut it off.",
    ),
    "special-in-content": _Kind(
        "warning",
        "a control token typed inside a message",
        "It becomes the real token, and can end a turn or start one.",
        "Remove or escape it in the text.",
    ),
    "boundary-merge": _Kind(
        "warning",
        "a prompt whose ids are not the start of the whole's",
        "The model is trained on a boundary that it never sees when it is prompted, and a mask by "
        "the prompt's length is misplaced.",
        "Move a space from the end of the prompt to the start of the answer, or strip the answer.",
    ),
    "text-lost": _Kind(
        "warning",
        "text that is unknown or dropped",
        "The model never sees that text.",
        "Clean the text, or use a tokenizer with byte fallback. If the template drops it, give the "
        "messages the roles and the form that it expects.",
    ),
}
"""The gravest first."""


def findings(tally: Tally, several_files: bool) -> Iterator[DataFinding]:
    for code, (severity, having, consequence, remedy) in KINDS.items():
        if not (count := tally.counts[code]):
            continue
        places = tally.places[code]
        detail, example = tally.evidence.get(code, Evidence("", None))
        if code in OF_A_FILE:
            message = f"{counted(count, 'file')} with {having}. In {places[0].file}, {detail}"
        else:
            where = f"row {places[0].row:,}" + f" of {places[0].file}" * several_files
            first = f"In {where}{': ' if detail[:1].isupper() else ', '}{detail}."
            message = f"{counted(count, 'row')} with {having}. {first if detail else ''}".strip()
        yield DataFinding(
            code, severity, message, consequence, remedy, example, count=count, rows=places
        )
