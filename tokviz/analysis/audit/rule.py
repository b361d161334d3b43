"""What a rule of `audit` is.

To add one, put a module with a `RULE` into `rules/`, and give its code a row in docs/data.md.
`rules/double_bos.py` is an example that checks ids, and `rules/special_in_content.py` one that
checks conversations.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.origin import SampledFile
from tokviz.analysis.audit.runs import NONE, Runs
from tokviz.analysis.audit.sequences import TokenSequence
from tokviz.analysis.audit.training import Training
from tokviz.analysis.lint.finding import Severity


class Fault(NamedTuple):
    """The tokens of one sequence that a rule found."""

    sequence: TokenSequence
    table: IdTable
    training: Training
    first: int
    """The position of the first, from 0."""
    size: int

    def see_token(self) -> str:
        piece = self.table.view.piece_or_placeholder(int(self.sequence.ids[self.first]))
        return f"see token {self.first + 1:,}, {piece.spelling}"

    def text(self, before: int, after: int) -> str:
        """Spell so many tokens before the first at fault, and so many from it on."""
        ids = self.sequence.ids[max(0, self.first - before) : self.first + after]
        pieces = map(self.table.view.piece_or_placeholder, ids.tolist())
        return b"".join(p.surface or p.spelling.encode() for p in pieces).decode(errors="ignore")


def tokens_of(string: str, sequence: TokenSequence, table: IdTable) -> range:
    """Return the tokens that first spell a string, or none."""
    (data, offsets), wanted = table.spell(sequence.ids), string.encode(errors="replace")
    if (start := data.find(wanted)) < 0:
        return range(0)
    first, stop = offsets.searchsorted([start + 1, start + len(wanted)])
    return range(first - 1, stop)


@dataclass(frozen=True)
class Rule:
    code: str
    severity: Severity
    _: KW_ONLY
    rank: int = 100
    """Findings of one severity are listed by rank, the lowest first."""
    having: str
    """What such a row has. It follows "3 rows with"."""
    consequence: str
    remedy: str
    check: Callable[[Documents], Runs] = lambda _: NONE
    """Finds the tokens at fault."""
    detail: Callable[[Fault], str] = Fault.see_token
    """Says what one row shows of the fault, in a clause that follows "In row 3,"."""
    example: Callable[[Fault], str] = lambda fault: fault.text(8, 9)
    check_file: Callable[[SampledFile], str | None] | None = None
    """For a rule that finds a whole file's ids foreign: gives what follows "In train.bin,"."""
    needs_right_tokenizer: bool = False
    """Whether the finding means nothing in a file of foreign ids, and is left out there."""
    marks_tokens: bool = True
    """False if the row view shows the fault otherwise, as by the tokens' labels."""
    reads_columns: bool = False
    """Whether it needs more of a row than ids and masks, which are all that a batch has."""

    def find(self, documents: Documents) -> Runs:
        """Run the check once, however many other rules build on it."""
        if self.code not in documents.found:
            documents.found[self.code] = self.check(documents)
        return documents.found[self.code]
