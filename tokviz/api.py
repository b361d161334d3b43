"""The public functions. Tokenizers run in the caller's own process."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from functools import wraps
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar, cast

from tokviz.analysis.audit import auditing, trainer
from tokviz.analysis.audit.result import Audit
from tokviz.analysis.audit.training import Training
from tokviz.analysis.chat import chat_tokens, parsing
from tokviz.analysis.diff import diffing
from tokviz.analysis.diff.result import Allowances, Diff
from tokviz.analysis.history import comparing
from tokviz.analysis.history.result import History
from tokviz.analysis.lint import linting
from tokviz.analysis.lint.finding import Lint
from tokviz.analysis.lint.rules import CODES
from tokviz.analysis.stats.result import Stats
from tokviz.analysis.stats.stats import stats as measure
from tokviz.analysis.verify import verifying
from tokviz.analysis.verify.result import Verification
from tokviz.building import converting
from tokviz.building.editing import editing
from tokviz.building.editing.request import Changes, Request, parse_roles
from tokviz.building.written import Written
from tokviz.corpus.held import held_rows
from tokviz.corpus.reading import Corpus
from tokviz.loading import tokenizer as loaded
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.ids import as_id_list
from tokviz.loading.loader import load_tokenizers
from tokviz.loading.names import Name, locate
from tokviz.loading.objects import open_object
from tokviz.loading.versions import find_versions
from tokviz.loading.weights import locate_weights
from tokviz.render.reports import audit as audit_report
from tokviz.render.reports import diff as diff_report
from tokviz.render.reports import edit as edit_report
from tokviz.render.reports import history as history_report
from tokviz.render.reports import lint as lint_report
from tokviz.render.reports import stats as stats_report
from tokviz.render.reports import verify as verify_report
from tokviz.results import EditResult, InspectResult, PerTokenizer, Result, ShowResult, chat_report
from tokviz.runtime import json_files, limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, read_file

T = TypeVar("T")

AnyTokenizer = Any
"""A name, a loaded tokenizer, or a transformers, tokenizers, sentencepiece or tiktoken object."""
Several = AnyTokenizer | Iterable[AnyTokenizer]
Paths = Name | Iterable[Name]


class Tokenizer(loaded.Tokenizer):
    """A tokenizer of any format, with the native library's ids. Bad input raises `ValueError`."""

    @wraps(loaded.Tokenizer.inspect, assigned=["__doc__"])
    def inspect(self, *arguments: Any, **options: Any) -> InspectResult:
        return InspectResult.of(super().inspect(*arguments, **options))

    def inspect_ids(self, ids: Iterable[Any]) -> InspectResult:
        """Decode these ids, and return their tokens with spans in the decoded text."""
        return InspectResult.of(super().inspect_ids(ids), from_ids=True)


def load(
    name: AnyTokenizer,
    *,
    assume: Mapping[str, object] | None = None,
    vocabulary: Name | None = None,
) -> Tokenizer:
    """Open a tokenizer by its path or name, or take a library's object as it is at this moment.

    `assume` changes what is assumed where the files do not record the pipeline. `vocabulary`
    names the tokenizer that gives the pieces for an `exec:` engine's ids.

    Raises `ValueError`, with the file and the cause, if that is no tokenizer.
    """
    (given,) = _tokenizers_in(name, is_nested=True)
    if assume and isinstance(given, TokenizerHandle):
        raise TokvizError("Assumptions are for a tokenizer that is given by its name or path.")
    (handle,) = load_tokenizers([given], assume=assume, vocabulary=vocabulary, or_cached=True)
    return Tokenizer(handle)


def show(
    *tokenizers: Several,
    text: str | None = None,
    ids: Iterable[Any] | None = None,
    **options: Any,
) -> ShowResult:
    """Tokenize a text, or decode some ids, with each tokenizer, as `tokviz show` does.

    The `options` are those of `Tokenizer.inspect`.
    """
    if (text is None) == (ids is None):
        raise TokvizError("Give text= or else ids=, by keyword.")
    opened = [*map(Tokenizer, _handles(tokenizers, or_cached=True))]
    if text is not None:
        return ShowResult([tokenizer.inspect(text, **options) for tokenizer in opened])
    numbers = as_id_list(() if ids is None else ids)
    return ShowResult([tokenizer.inspect_ids(numbers, **options) for tokenizer in opened])


def chat(
    *tokenizers: Several,
    messages: Name | Sequence[Mapping[str, Any]] | Mapping[str, Any],
    tools: Name | Sequence[Mapping[str, Any]] | None = None,
    set: Mapping[str, Any] | None = None,
    add_generation_prompt: bool | None = None,
    no_generation_prompt: bool = False,
    template: Name | None = None,
    **variables: Any,
) -> Result[PerTokenizer[chat_tokens.Chat]]:
    """Render and tokenize a conversation with each tokenizer's template, as `tokviz chat` does.

    The messages and the tools are values, or a JSON file's path. A `template` is Jinja source, or
    its file's path. The template's variables go in `set`, or are further keywords.
    """
    given = {**variables.pop("variables", {}), **(set or {}), **variables}
    conversation = parsing.with_arguments(
        parsing.read_conversation(_json_or_file(messages), "The messages"),
        _json_or_file(tools),
        _within_the_depth_limit(given),
        False if no_generation_prompt else add_generation_prompt,
    )
    source = None if template is None else _template_source(template)
    chats = [
        chat_tokens.chat(handle, conversation, source)
        for handle in _handles(tokenizers, or_cached=True)
    ]
    return Result(PerTokenizer(chats), chat_report)


def audit(
    tokenizer: AnyTokenizer,
    *sources: Any,
    data: Any = (),
    max_len: int | None = None,
    loss: str | None = None,
    template: Name | None = None,
    set: Mapping[str, Any] | None = None,
    limit: int | None = None,
    dtype: str | None = None,
    candidates: Several = (),
    row: int | None = None,
    ignore: str | Iterable[str] = (),
    fail_on: str = "error",
    field: str | None = None,
    encoding: str = "utf-8",
) -> Result[Audit]:
    """Check training data, as `tokviz audit` does.

    The data is files or folders, a data set, a data loader, a batch or a list of rows. A trainer
    of transformers or TRL stands for both its tokenizer and its data. Of data in memory, `limit`
    has only so many rows read.
    """
    if trainer.is_trainer(tokenizer):
        tokenizer, sources = trainer.tokenizer_of(tokenizer), sources or (tokenizer,)
    source = None if template is None else _template_source(template)
    variables = parsing.checked_variables(_within_the_depth_limit(set or {}))
    training, files, held = Training(max_len, loss, source, variables), [], []
    for given in map(_listed_if_paths, (*sources, data)):
        if trainer.is_trainer(given):
            training = trainer.training_of(given, training)
            held += trainer.rows_of(given, limit)
        elif paths := _as_paths(given):
            files += paths
        elif paths is None:
            held += held_rows(given, limit, field)
    if not files and not held:
        raise TokvizError("Give the data.")
    if limit is not None and files:
        raise TokvizError("A limit is for data in memory. Files are checked whole.")
    handle, *others = _handles([tokenizer, candidates])
    result = auditing.audit(
        handle,
        Corpus(files, field, encoding=encoding),
        training,
        held=held,
        dtype=dtype,
        candidates=others,
        row=row,
        ignore=_texts(ignore),
        fail_on=fail_on,
    )
    return Result(result, audit_report.report)


def convert(tokenizer: AnyTokenizer, to: str, out: Name, *, force: bool = False) -> Result[Written]:
    """Write a tokenizer as "huggingface" or "tiktoken" and compare, as `tokviz convert` does."""
    (source,) = _handles([tokenizer])
    return Result(converting.convert(source, to, Path(out), force), edit_report.converted)


def diff(
    old: AnyTokenizer,
    new: AnyTokenizer,
    *,
    text: str | None = None,
    corpus: Paths | None = None,
    field: str | None = None,
    group_by: str | None = None,
    encoding: str = "utf-8",
    ids_only: bool = False,
    allow_new_tokens: bool = False,
) -> Result[Diff]:
    """Find where two tokenizers differ and why, as `tokviz diff` does."""
    if text is not None and corpus is not None:
        raise TokvizError("Give a text or a corpus, not both.")
    documents = _corpus(corpus, field, group_by, encoding) if text is None else Corpus(text=text)
    first, second = _handles([old, new])
    allowances = Allowances(ids_only, allow_new_tokens)
    return Result(diffing.diff(first, second, documents, allowances), diff_report.report)


def edit(
    tokenizer: AnyTokenizer,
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
    field: str | None = None,
    encoding: str = "utf-8",
) -> EditResult:
    """Write an edited copy of a tokenizer and compare the two, as `tokviz edit` does."""
    if out is None and not dry_run:
        raise TokvizError("Give a directory to write, or ask for a dry run.")
    roles = parse_roles(role if isinstance(role, Mapping) else _texts(role))
    changes = Changes(_texts(add_token), _texts(add_special), roles, extend, join_marks)
    learned, kept = (_corpus(paths, field, None, encoding) for paths in (corpus, keep))
    request = Request(changes, CODES if fix else (), learned, kept)
    (source,) = _handles([tokenizer])
    place = None if out is None else Path(out)
    return EditResult(editing.edit(source, request, place, force, dry_run), edit_report.report)


def history(
    *tokenizers: Several,
    corpus: Paths | None = None,
    field: str | None = None,
    group_by: str | None = None,
    encoding: str = "utf-8",
    ids_only: bool = False,
    allow_new_tokens: bool = False,
    assume: Mapping[str, object] | None = None,
) -> Result[History]:
    """Find where in some checkpoints or commits the tokenizer changed, as `tokviz history` does."""

    def compare(old: TokenizerHandle, new: TokenizerHandle) -> Diff:
        documents = _corpus(corpus, field, group_by, encoding)
        result = diffing.diff(old, new, documents, Allowances(ids_only, allow_new_tokens))
        return cast(Diff, Result(result, diff_report.report))  # So that it can be printed too.

    found = find_versions(_flattened(tokenizers), assume or {})
    return Result(comparing.history(found, open_spec, compare), history_report.report)


def lint(
    tokenizer: AnyTokenizer,
    *,
    weights: Name | None = None,
    ignore: str | Iterable[str] = (),
    fail_on: str = "error",
) -> Result[Lint]:
    """Check a tokenizer for faults, as `tokviz lint` does."""
    (handle,) = _handles([tokenizer])
    model = None if weights is None else locate_weights(weights)
    return Result(linting.lint(handle, model, _texts(ignore), fail_on), lint_report.report)


def stats(
    *tokenizers: Several,
    corpus: Paths,
    reference: str | None = None,
    field: str | None = None,
    group_by: str | None = None,
    encoding: str = "utf-8",
) -> Result[Stats]:
    """Measure what a corpus costs in each tokenizer, as `tokviz stats` does."""
    documents = Corpus(_paths(corpus), field, group_by, encoding)
    return Result(
        measure(_handles(tokenizers, or_cached=True), documents, reference), stats_report.report
    )


def verify(
    model: AnyTokenizer,
    against: Several = (),
    *,
    python: Paths = (),
    data: Paths = (),
    max_len: int | None = None,
    loss: str | None = None,
    ignore: str | Iterable[str] = (),
    field: str | None = None,
    encoding: str = "utf-8",
) -> Result[Verification]:
    """Check GGUF files, folders and servers against a model, as `tokviz verify` does."""
    (handle,) = _handles([model])
    targets = [t if isinstance(t, TokenizerHandle) else locate(t) for t in _tokenizers_in(against)]
    pythons = [python] if isinstance(python, str | os.PathLike) else python
    result = verifying.verify(
        handle,
        targets,
        [os.fspath(executable) for executable in pythons],
        _corpus(_paths(data) or None, field, None, encoding),
        Training(max_len, loss),
        ignore=_texts(ignore),
    )
    return Result(result, verify_report.report)


def _handles(arguments: Iterable[Several], or_cached: bool = False) -> list[TokenizerHandle]:
    return load_tokenizers(_flattened(arguments), or_cached=or_cached)


def _flattened(arguments: Iterable[Several]) -> list[Name | TokenizerHandle]:
    """List the tokenizers among some arguments, each of which may be a list of them."""
    tokenizers = [tokenizer for argument in arguments for tokenizer in _tokenizers_in(argument)]
    if not tokenizers:
        raise TokvizError("Name a tokenizer.")
    return tokenizers


def _tokenizers_in(argument: Several, is_nested: bool = False) -> list[Name | TokenizerHandle]:
    if isinstance(argument, str | os.PathLike):
        return [argument]
    if isinstance(argument, loaded.Tokenizer):
        return [argument._handle]
    if handle := open_object(argument):
        return [handle]
    if isinstance(argument, Iterable) and not is_nested:
        return [one for member in argument for one in _tokenizers_in(member, is_nested=True)]
    raise TokvizError(
        f"A {type(argument).__name__} is no tokenizer. Give a name, a path, or a tokenizer of "
        "transformers, tokenizers, sentencepiece or tiktoken."
    )


def _template_source(template: Name) -> str:
    if isinstance(template, str) and "{" in template:  # No template does without a brace.
        return template
    data = read_file(Path(template), limits.CHAT_BYTES)
    return decode_text(data, os.fspath(template)).replace("\r\n", "\n")


def _json_or_file(value: object) -> object:
    if not isinstance(value, str | os.PathLike):
        return _within_the_depth_limit(value)
    path = os.fspath(value)
    return parsing.parse_json(decode_text(read_file(Path(path), limits.CHAT_BYTES), path), path)


def _within_the_depth_limit(value: T) -> T:
    try:
        with json_files.refusing():
            json_files.loads(json.dumps(value, default=repr, skipkeys=True, check_circular=False))
    except json_files.RefusedJsonError as error:
        raise TokvizError(f"The conversation: {error}.") from error
    return value


def _corpus(paths: Paths | None, *settings: Any) -> Corpus | None:
    return None if paths is None else Corpus(_paths(paths), *settings)


def _texts(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else [*texts]


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [*map(Path, paths)]


def _as_paths(given: Any) -> list[Path] | None:
    """Return the paths that an argument is or lists, or None if it is data."""
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    if not isinstance(given, list | tuple | AbstractSet):
        return None
    return _paths(given) if all(isinstance(p, str | os.PathLike) for p in given) else None


def _listed_if_paths(given: Any) -> Any:
    """Make a list of an iterator over paths, such as `glob`'s. Leave one over rows unread."""
    if not isinstance(given, Iterator):
        return given
    head = [*islice(given, 1)]
    is_paths = all(isinstance(first, str | os.PathLike) for first in head)
    return [*head, *given] if is_paths else (row for row in chain(head, given))
