"""The public functions. Tokenizers run in the caller's own process."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from tokviz.analysis.audit import auditing
from tokviz.analysis.audit.result import Audit
from tokviz.analysis.chat import chat_tokens, parsing
from tokviz.analysis.chat.chat_tokens import Chat
from tokviz.analysis.diff import diffing
from tokviz.analysis.diff.result import Allowances, Diff
from tokviz.analysis.history import comparing
from tokviz.analysis.history.result import History
from tokviz.analysis.lint import linting
from tokviz.analysis.lint.finding import CODES, Lint
from tokviz.analysis.stats.result import Stats
from tokviz.analysis.stats.stats import stats as measure
from tokviz.building import converting
from tokviz.building.editing import editing, resizing
from tokviz.building.editing.request import Changes, Request, parse_roles
from tokviz.building.editing.result import Edit
from tokviz.building.written import Written
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.ids import as_id_list
from tokviz.loading.loader import load_tokenizers
from tokviz.loading.names import Name
from tokviz.loading.tokenizer import Tokenizer
from tokviz.loading.versions import find_versions
from tokviz.loading.weights import locate_weights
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
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, read_file

if TYPE_CHECKING:
    import pandas as pd

Several = Name | Tokenizer | Iterable[Name | Tokenizer]
Paths = Name | Iterable[Name]
R = TypeVar("R", Tokenization, Chat)
M = TypeVar("M")


class _HtmlResult(ABC):
    """A result that has an HTML page, and shows that in a notebook."""

    @abstractmethod
    def to_html(self) -> str:
        """Return one HTML page that works offline."""

    def _repr_html_(self) -> str:
        return page.framed(self.to_html())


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


class ShowResult(_PerTokenizer[Tokenization]):
    """What `show` returns: a tokenization for each tokenizer."""

    def to_html(self) -> str:
        return page.tokens_report(self.results)


class ChatResult(_PerTokenizer[Chat]):
    """What `chat` returns: a rendered and tokenized conversation for each tokenizer."""

    def to_html(self) -> str:
        return chat_html.report(self.results)


class AuditResult(Audit, _HtmlResult):
    """What `audit` returns."""

    def to_html(self) -> str:
        return audit_html.report(self)


class ConvertResult(Written, _HtmlResult):
    """What `convert` returns."""

    def to_html(self) -> str:
        return written_html.report(self)


class DiffResult(Diff, _HtmlResult):
    """What `diff` returns."""

    def to_html(self) -> str:
        return diff_html.report(self)


class EditResult(Edit, _HtmlResult):
    """What `edit` returns."""

    def to_html(self) -> str:
        return edit_html.report(self)

    def resize(self, model: M) -> M:
        """Give a transformers model a row for each new token, in place, and return it.

        Each new row, input and output, is the mean of its old pieces' rows, and still needs
        training. The old rows are untouched.
        """
        resizing.resize(model, self.new_tokens)
        return model


class HistoryResult(History, _HtmlResult):
    """What `history` returns."""

    def to_html(self) -> str:
        return history_html.report(self)


class LintResult(Lint, _HtmlResult):
    """What `lint` returns."""

    def to_html(self) -> str:
        return lint_html.report(self)


class StatsResult(Stats, _HtmlResult):
    """What `stats` returns."""

    def to_html(self) -> str:
        return stats_html.report(self)


def load(
    name: Name, *, assume: Mapping[str, object] | None = None, vocabulary: Name | None = None
) -> Tokenizer:
    """Open a directory, a file, `bytes`, or a `demo:`, `hf:`, `transformers:` or `exec:` name.

    `assume` changes what is assumed where the files do not record the pipeline. `vocabulary`
    names the tokenizer that gives the pieces for an `exec:` engine's ids.

    Raises `ValueError`, with the file and the cause, if that is no tokenizer.
    """
    (handle,) = load_tokenizers([name], assume=assume, vocabulary=vocabulary)
    return Tokenizer(handle)


def show(
    *tokenizers: Several,
    text: str | None = None,
    ids: Iterable[Any] | None = None,
    **options: Any,
) -> ShowResult:
    """Tokenize a text, or decode some ids, with each tokenizer, as `tokviz show` does.

    The text can also be the last argument. The `options` are those of `Tokenizer.inspect`.
    """
    if text is None and ids is None and len(tokenizers) > 1 and isinstance(tokenizers[-1], str):
        text, tokenizers = tokenizers[-1], tokenizers[:-1]
    if (text is None) == (ids is None):
        raise TokvizError("Give a text, or else ids.")
    loaded = [*map(Tokenizer, _handles(tokenizers))]
    if text is not None:
        return ShowResult([tokenizer.inspect(text, **options) for tokenizer in loaded])
    numbers = as_id_list(() if ids is None else ids)
    return ShowResult([tokenizer.inspect_ids(numbers, **options) for tokenizer in loaded])


def chat(
    *tokenizers: Several,
    messages: Name | Sequence[Mapping[str, Any]] | Mapping[str, Any] | None = None,
    tools: Name | Sequence[Mapping[str, Any]] | None = None,
    set: Mapping[str, Any] | None = None,
    add_generation_prompt: bool = True,
    no_generation_prompt: bool = False,
    template: str | None = None,
    **variables: Any,
) -> ChatResult:
    """Render and tokenize a conversation with each tokenizer's template, as `tokviz chat` does.

    The messages can also be the last argument. They and the tools are values, or a JSON file's
    path. The template's variables go in `set`, or are further keywords.
    """
    if messages is None:
        if len(tokenizers) < 2:
            raise TokvizError("Give the messages.")
        messages, tokenizers = cast(Any, tokenizers[-1]), tokenizers[:-1]
    given = {**variables.pop("variables", {}), **(set or {}), **variables}
    conversation = parsing.with_arguments(
        parsing.read_conversation(_json_or_file(messages), "The messages"),
        _json_or_file(tools),
        given,
        add_generation_prompt and not no_generation_prompt,
    )
    return ChatResult([chat_tokens.chat(h, conversation, template) for h in _handles(tokenizers)])


def audit(
    tokenizer: Name | Tokenizer,
    *paths: Paths,
    data: Paths = (),
    max_len: int | None = None,
    dtype: str | None = None,
    candidates: Several = (),
    row: int | None = None,
    ignore: str | Iterable[str] = (),
    fail_on: str = "error",
    field: str = "text",
    encoding: str = "utf-8",
) -> AuditResult:
    """Check the training data in some files or folders, as `tokviz audit` does."""
    files = [path for given in (*paths, data) for path in _paths(given)]
    if not files:
        raise TokvizError("Give the data.")
    handle, *others = _handles([tokenizer, candidates])
    result = auditing.audit(
        handle,
        Corpus(files, field, encoding=encoding),
        max_len=max_len,
        dtype=dtype,
        candidates=others,
        row=row,
        ignore=_texts(ignore),
        fail_on=fail_on,
    )
    return AuditResult(**vars(result))


def convert(
    tokenizer: Name | Tokenizer, to: str, out: Name, *, force: bool = False
) -> ConvertResult:
    """Write a tokenizer as "huggingface" or "tiktoken" and compare, as `tokviz convert` does."""
    (source,) = _handles([tokenizer])
    return ConvertResult(**vars(converting.convert(source, to, Path(out), force)))


def diff(
    old: Name | Tokenizer,
    new: Name | Tokenizer,
    *,
    text: str | None = None,
    corpus: Paths | None = None,
    field: str = "text",
    group_by: str | None = None,
    encoding: str = "utf-8",
    ids_only: bool = False,
    allow_new_tokens: bool = False,
) -> DiffResult:
    """Find where two tokenizers differ and why, as `tokviz diff` does."""
    if text is not None and corpus is not None:
        raise TokvizError("Give a text or a corpus, not both.")
    documents = None if text is None else Corpus(text=text)
    if corpus is not None:
        documents = Corpus(_paths(corpus), field, group_by, encoding)
    first, second = _handles([old, new])
    allowances = Allowances(ids_only, allow_new_tokens)
    return DiffResult(**vars(diffing.diff(first, second, documents, allowances)))


def edit(
    tokenizer: Name | Tokenizer,
    out: Name | None = None,
    *,
    fix: bool = False,
    add_token: str | Iterable[str] = (),
    add_special: str | Iterable[str] = (),
    role: str | Iterable[str] | Mapping[str, str] = (),
    extend: int = 0,
    corpus: Paths | None = None,
    keep: Paths | None = None,
    join_marks: bool = False,
    dry_run: bool = False,
    force: bool = False,
    field: str = "text",
    encoding: str = "utf-8",
) -> EditResult:
    """Write an edited copy of a tokenizer and compare the two, as `tokviz edit` does."""
    if out is None and not dry_run:
        raise TokvizError("Give a directory to write, or ask for a dry run.")
    roles = parse_roles(role if isinstance(role, Mapping) else _texts(role))
    changes = Changes(_texts(add_token), _texts(add_special), roles, extend, join_marks)
    learned, kept = (
        None if paths is None else Corpus(_paths(paths), field, encoding=encoding)
        for paths in (corpus, keep)
    )
    request = Request(changes, CODES if fix else (), learned, kept)
    (source,) = _handles([tokenizer])
    place = None if out is None else Path(out)
    return EditResult(**vars(editing.edit(source, request, place, force, dry_run)))


def history(
    *tokenizers: Several,
    corpus: Paths | None = None,
    field: str = "text",
    group_by: str | None = None,
    encoding: str = "utf-8",
    ids_only: bool = False,
    allow_new_tokens: bool = False,
    assume: Mapping[str, object] | None = None,
) -> HistoryResult:
    """Find where in some checkpoints or commits the tokenizer changed, as `tokviz history` does."""

    def compare(old: TokenizerHandle, new: TokenizerHandle) -> Diff:
        documents = None if corpus is None else Corpus(_paths(corpus), field, group_by, encoding)
        result = diffing.diff(old, new, documents, Allowances(ids_only, allow_new_tokens))
        return DiffResult(**vars(result))

    found = find_versions(_flattened(tokenizers), assume or {})
    return HistoryResult(**vars(comparing.history(found, open_spec, compare)))


def lint(
    tokenizer: Name | Tokenizer,
    *,
    weights: Name | None = None,
    ignore: str | Iterable[str] = (),
    fail_on: str = "error",
) -> LintResult:
    """Check a tokenizer for faults, as `tokviz lint` does."""
    (handle,) = _handles([tokenizer])
    model = None if weights is None else locate_weights(os.fspath(weights))
    return LintResult(**vars(linting.lint(handle, model, _texts(ignore), fail_on)))


def stats(
    *tokenizers: Several,
    corpus: Paths | None = None,
    reference: str | None = None,
    field: str = "text",
    group_by: str | None = None,
    encoding: str = "utf-8",
) -> StatsResult:
    """Measure what a corpus costs in each tokenizer, as `tokviz stats` does.

    The corpus can also be the last argument.
    """
    if corpus is None:
        if len(tokenizers) < 2:
            raise TokvizError("Give a corpus.")
        corpus, tokenizers = cast(Paths, tokenizers[-1]), tokenizers[:-1]
    documents = Corpus(_paths(corpus), field, group_by, encoding)
    return StatsResult(**vars(measure(_handles(tokenizers), documents, reference)))


def _handles(arguments: Iterable[Several]) -> list[TokenizerHandle]:
    return load_tokenizers(_flattened(arguments))


def _flattened(arguments: Iterable[Several]) -> list[Name | TokenizerHandle]:
    """List the tokenizers among some arguments, each of which may be a list of them."""
    tokenizers: list[Name | Tokenizer] = []
    for argument in arguments:
        if isinstance(argument, str | os.PathLike | Tokenizer):
            tokenizers.append(argument)
        else:
            tokenizers += argument
    if not tokenizers:
        raise TokvizError("Name a tokenizer.")
    return [t._handle if isinstance(t, Tokenizer) else t for t in tokenizers]


def _json_or_file(value: object) -> object:
    if not isinstance(value, str | os.PathLike):
        return value
    path = os.fspath(value)
    return parsing.parse_json(decode_text(read_file(Path(path), limits.CHAT_BYTES), path), path)


def _texts(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else [*texts]


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [*map(Path, paths)]
