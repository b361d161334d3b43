"""What the public functions return: each analysis's result, with the ways to show it."""

import io
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from rich.console import Console

from tokviz.analysis.audit.result import Audit
from tokviz.analysis.chat.chat_tokens import Chat
from tokviz.analysis.diff.result import Diff
from tokviz.analysis.history.result import History
from tokviz.analysis.lint.finding import Lint
from tokviz.analysis.stats.result import Stats
from tokviz.building.editing import resizing
from tokviz.building.editing.result import Edit
from tokviz.building.written import Written
from tokviz.model.tokenization import Tokenization
from tokviz.render.html import audit as audit_html
from tokviz.render.html import chat as chat_html
from tokviz.render.html import diff as diff_html
from tokviz.render.html import edit as edit_html
from tokviz.render.html import history as history_html
from tokviz.render.html import lint as lint_html
from tokviz.render.html import page
from tokviz.render.html import stats as stats_html
from tokviz.render.html import written as written_html
from tokviz.render.terminal.audit import print_audit
from tokviz.render.terminal.chat import print_chats
from tokviz.render.terminal.diff import print_diff
from tokviz.render.terminal.edit import print_edit
from tokviz.render.terminal.history import print_history
from tokviz.render.terminal.lint import print_lint
from tokviz.render.terminal.stats import print_stats
from tokviz.render.terminal.tokens import print_results
from tokviz.render.terminal.written import print_written

if TYPE_CHECKING:
    import pandas as pd

R = TypeVar("R", Tokenization, Chat)
M = TypeVar("M")


class _Printed(ABC):
    """A result whose `str` is what its command prints, without colours."""

    @abstractmethod
    def _print(self, console: Console) -> None: ...

    def __str__(self) -> str:
        text = io.StringIO()
        self._print(Console(file=text, color_system=None, force_jupyter=False))
        return text.getvalue().removesuffix("\n")


class _HtmlResult(_Printed):
    """A result that has an HTML page, and shows that in a notebook."""

    @abstractmethod
    def to_html(self) -> str:
        """Return one HTML page that works offline."""

    def _repr_html_(self) -> str:
        return page.framed(self.to_html())


@dataclass(frozen=True, eq=False)
class InspectResult(Tokenization, _Printed):
    """What a tokenizer's `inspect` and `inspect_ids` return."""

    _from_ids: bool = field(default=False, repr=False, kw_only=True)

    @classmethod
    def of(cls, result: Tokenization, from_ids: bool = False) -> "InspectResult":
        return cls(*(getattr(result, f.name) for f in fields(Tokenization)), _from_ids=from_ids)

    def _print(self, console: Console) -> None:
        print_results(console, [self], self._from_ids)


@dataclass(frozen=True)
class _PerTokenizer(_HtmlResult, Generic[R]):
    results: list[R]

    def to_dict(self) -> dict[str, Any]:
        """Return the command's output with `--json`, without its version."""
        return {"results": [result.to_dict() for result in self.results]}

    def to_frame(self) -> "pd.DataFrame":
        """Return a row per token."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        frames = {result.name: result.to_frame() for result in self.results}
        return pd.concat(frames, names=["tokenizer", "position"]).reset_index()


@dataclass(frozen=True)
class ShowResult(_PerTokenizer[Tokenization]):
    """What `show` returns: a tokenization for each tokenizer."""

    _from_ids: bool = field(default=False, repr=False, compare=False)

    def to_html(self) -> str:
        return page.tokens_report(self.results)

    def _print(self, console: Console) -> None:
        print_results(console, self.results, self._from_ids)


class ChatResult(_PerTokenizer[Chat]):
    """What `chat` returns: a rendered and tokenized conversation for each tokenizer."""

    def to_html(self) -> str:
        return chat_html.report(self.results)

    def _print(self, console: Console) -> None:
        print_chats(console, self.results)


class AuditResult(Audit, _HtmlResult):
    """What `audit` returns."""

    def to_html(self) -> str:
        return audit_html.report(self)

    def _print(self, console: Console) -> None:
        print_audit(console, self)


class ConvertResult(Written, _HtmlResult):
    """What `convert` returns."""

    def to_html(self) -> str:
        return written_html.report(self)

    def _print(self, console: Console) -> None:
        print_written(console, self)


class DiffResult(Diff, _HtmlResult):
    """What `diff` returns."""

    def to_html(self) -> str:
        return diff_html.report(self)

    def _print(self, console: Console) -> None:
        print_diff(console, self)


class EditResult(Edit, _HtmlResult):
    """What `edit` returns."""

    def to_html(self) -> str:
        return edit_html.report(self)

    def _print(self, console: Console) -> None:
        print_edit(console, self)

    def resize(self, model: M) -> M:
        """Give a transformers model a row for each new token, in place, and return it.

        Each new row, input and output, is the mean of its old pieces' rows, and still needs
        training. The old rows are untouched. Roles that were set go into the model's config.
        """
        resizing.resize(model, self.new_tokens)
        resizing.set_roles(model, self.role_ids)
        return model


class HistoryResult(History, _HtmlResult):
    """What `history` returns."""

    def to_html(self) -> str:
        return history_html.report(self)

    def _print(self, console: Console) -> None:
        print_history(console, self)


class LintResult(Lint, _HtmlResult):
    """What `lint` returns."""

    def to_html(self) -> str:
        return lint_html.report(self)

    def _print(self, console: Console) -> None:
        print_lint(console, self)


class StatsResult(Stats, _HtmlResult):
    """What `stats` returns."""

    def to_html(self) -> str:
        return stats_html.report(self)

    def _print(self, console: Console) -> None:
        print_stats(console, self)
