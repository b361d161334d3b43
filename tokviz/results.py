"""What the public functions return: an analysis's result, with the ways to show it."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from rich.console import Console

from tokviz.analysis.chat.chat_tokens import Chat
from tokviz.building.editing import resizing
from tokviz.building.editing.result import Edit
from tokviz.model.tokenization import Tokenization
from tokviz.render import markdown
from tokviz.render.blocks import Report
from tokviz.render.html import page
from tokviz.render.reports import chat
from tokviz.render.terminal.blocks import print_blocks
from tokviz.render.terminal.tokens import print_results

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
M = TypeVar("M")


class Result(Generic[T]):
    """A result that can be printed and saved. Its other attributes are those of the analysis's."""

    def __init__(self, result: T, report: Callable[[T], Report]) -> None:
        self._result, self._report = result, report

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Such as those that pickle and notebooks look for.
            raise AttributeError(name)
        return getattr(self._result, name)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._result)})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and bool(self._result == other._result)

    def __repr__(self) -> str:
        return repr(self._result)

    def __str__(self) -> str:
        return _printed(print_blocks, self._report(self._result).blocks)

    def to_html(self) -> str:
        """Return one HTML page that works offline."""
        return page.document(self._report(self._result))

    def to_markdown(self) -> str:
        """Return what the command's `--markdown` writes."""
        return markdown.document(self._report(self._result))

    def _repr_html_(self) -> str:
        return page.framed(self.to_html())


class EditResult(Result[Edit]):
    """What `edit` returns."""

    def resize(self, model: M) -> M:
        """Give a transformers model a row for each new token, in place, and return it.

        Each new row, in each tensor that ids index, is the mean of its old pieces' rows, and needs
        training. The old rows are untouched. Roles that were set go into the model's config.
        """
        resizing.resize(model, self.new_tokens)
        resizing.set_roles(model, self.role_ids)
        return model


@dataclass(frozen=True)
class PerTokenizer(Generic[T]):
    """The tokenization or the chat of each tokenizer."""

    results: Sequence[T]

    def to_dict(self: "PerTokenizer[Any]") -> dict[str, Any]:
        """Return the command's output with `--json`, without its version."""
        return {"results": [result.to_dict() for result in self.results]}

    def to_frame(self: "PerTokenizer[Any]") -> "pd.DataFrame":
        """Return a row per token."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        frames = {result.name: result.to_frame() for result in self.results}
        table: pd.DataFrame = pd.concat(frames, names=["tokenizer", "position"])
        return table.reset_index()


def chat_report(chats: PerTokenizer[Chat]) -> Report:
    return chat.report(chats.results)


@dataclass(frozen=True, eq=False)
class InspectResult(Tokenization):
    """What a tokenizer's `inspect` and `inspect_ids` return."""

    _from_ids: bool = field(default=False, repr=False, kw_only=True)

    @classmethod
    def of(cls, result: Tokenization, from_ids: bool = False) -> "InspectResult":
        return cls(*(getattr(result, f.name) for f in fields(Tokenization)), _from_ids=from_ids)

    def __str__(self) -> str:
        return _printed(print_results, [self], self._from_ids)


class ShowResult(PerTokenizer[InspectResult]):
    """What `show` returns."""

    def __str__(self) -> str:
        return _printed(print_results, self.results, self.results[0]._from_ids)

    def to_html(self) -> str:
        """Return the token view as one HTML page that works offline."""
        return page.tokens_report(self.results)

    def _repr_html_(self) -> str:
        return page.framed(self.to_html())


def _printed(print_to: Callable[..., None], *arguments: object) -> str:
    """Return what a command prints, without colours."""
    text = io.StringIO()
    print_to(Console(file=text, color_system=None, force_jupyter=False), *arguments)
    return text.getvalue().strip("\n")
