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
from tokviz.analysis.lint.finding import Severity


class Fault(NamedTuple):
    """The tokens of one sequence that a rule found."""

    sequence: TokenSequence
    table: IdTable
    first: int
    """The position of the first, from 0."""
    size: int

    def see_token(self) -> str:
        piece = self.table.view.piece_or_placeholder(int(self.sequence.ids[self.first]))
        return f"see token {self.first + 1:,}, {piece.spelling}"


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
    check_file: Callable[[SampledFile], str | None] | None = None
    """For a rule that finds a whole file's ids foreign: gives what follows "In train.bin,"."""
    needs_right_tokenizer: bool = False
    """Whether the finding means nothing in a file of foreign ids, and is left out there."""
    shown_by_mask: bool = False
    """Whether the row view leaves the tokens unmarked, since their labels show the fault."""

    def find(self, documents: Documents) -> Runs:
        """Run the check once, however many other rules build on it."""
        if self.code not in documents.found:
            documents.found[self.code] = self.check(documents)
        return documents.found[self.code]
