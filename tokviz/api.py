"""The public functions. Tokenizers run in the caller's own process."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from tokviz.analysis.diff import diffing
from tokviz.analysis.diff.result import Diff
from tokviz.analysis.lint import linting
from tokviz.analysis.lint.finding import Lint
from tokviz.analysis.stats.result import Stats
from tokviz.analysis.stats.stats import stats as measure
from tokviz.corpus.reading import Corpus
from tokviz.formats.assumptions import check_used
from tokviz.loading.handle import TokenizerHandle, open_spec, with_unique_names
from tokviz.loading.ids import as_id_list
from tokviz.loading.names import locate
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.tokenizer import Tokenizer
from tokviz.loading.weights import locate_weights
from tokviz.model.tokenization import Tokenization
from tokviz.render.html import diff as diff_html
from tokviz.render.html import lint as lint_html
from tokviz.render.html import page
from tokviz.render.html import stats as stats_html
from tokviz.runtime.errors import TokvizError

if TYPE_CHECKING:
    import pandas as pd

Name = str | os.PathLike[str]
Several = Name | Tokenizer | Iterable[Name | Tokenizer]
Paths = Name | Iterable[Name]


class _Drawn(ABC):
    @abstractmethod
    def to_html(self) -> str:
        """One page that works offline."""

    def _repr_html_(self) -> str:
        return page.framed(self.to_html())


@dataclass(frozen=True)
class ShowResult(_Drawn):
    results: list[Tokenization]

    def to_html(self) -> str:
        return page.tokens_report(self.results)

    def to_dict(self) -> dict[str, Any]:
        return {"results": [result.to_dict() for result in self.results]}

    def to_frame(self) -> "pd.DataFrame":
        """A row per token."""
        import pandas as pd  # Slow to import, and the command line rarely needs it.

        frames = {result.name: result.to_frame() for result in self.results}
        return pd.concat(frames, names=["tokenizer", "position"]).reset_index()


class DiffResult(Diff, _Drawn):
    def to_html(self) -> str:
        return diff_html.report(self)


class LintResult(Lint, _Drawn):
    def to_html(self) -> str:
        return lint_html.report(self)


class StatsResult(Stats, _Drawn):
    def to_html(self) -> str:
        return stats_html.report(self)


def load(
    name: Name, *, assume: Mapping[str, str] | None = None, vocabulary: Name | None = None
) -> Tokenizer:
    """Open a directory, a file, `bytes`, or a `demo:`, `hf:`, `transformers:` or `exec:` name.

    `assume` changes what is assumed where the files do not record the pipeline. `vocabulary`
    names the tokenizer that spells an `exec:` engine's ids.

    Raises `ValueError`, with the file and the cause, if that is no tokenizer.
    """
    chosen = {key: str(value) for key, value in (assume or {}).items()}
    spec = replace(_locate(name), assume=tuple(chosen.items()))
    if vocabulary is not None:
        if spec.command is None:
            raise TokvizError(f"{name} has its own vocabulary. Only an exec: engine takes one.")
        spec = spec.with_vocabulary(replace(_locate(vocabulary), assume=spec.assume))
    handle = open_spec(spec)
    check_used(chosen, handle.assumptions)
    return Tokenizer(handle)


def show(
    *tokenizers: Several,
    text: str | None = None,
    ids: Iterable[Any] | None = None,
    **options: Any,
) -> ShowResult:
    """What `tokviz show` gives. The text can also be the last argument, and the `options` are
    those of `Tokenizer.inspect`."""
    if text is None and ids is None and len(tokenizers) > 1 and isinstance(tokenizers[-1], str):
        text, tokenizers = tokenizers[-1], tokenizers[:-1]
    if (text is None) == (ids is None):
        raise TokvizError("Give a text, or else ids.")
    own = [*map(Tokenizer, _handles(tokenizers))]
    if text is not None:
        return ShowResult([tokenizer.inspect(text, **options) for tokenizer in own])
    numbers = as_id_list(() if ids is None else ids)
    return ShowResult([tokenizer.inspect_ids(numbers, **options) for tokenizer in own])


def diff(
    old: Name | Tokenizer,
    new: Name | Tokenizer,
    *,
    text: str | None = None,
    corpus: Paths | None = None,
    field: str = "text",
    group_by: str | None = None,
    encoding: str = "utf-8",
) -> DiffResult:
    """What `tokviz diff` finds."""
    if text is not None and corpus is not None:
        raise TokvizError("Give a text or a corpus, not both.")
    documents = None if text is None else Corpus(text=text)
    if corpus is not None:
        documents = Corpus(_paths(corpus), field, group_by, encoding)
    first, second = _handles([old, new])
    return DiffResult(**vars(diffing.diff(first, second, documents)))


def lint(tokenizer: Name | Tokenizer, *, weights: Name | None = None) -> LintResult:
    """What `tokviz lint` finds."""
    (handle,) = _handles([tokenizer])
    model = None if weights is None else locate_weights(os.fspath(weights))
    return LintResult(**vars(linting.lint(handle, model)))


def stats(
    *tokenizers: Several,
    corpus: Paths | None = None,
    reference: str | None = None,
    field: str = "text",
    group_by: str | None = None,
    encoding: str = "utf-8",
) -> StatsResult:
    """What `tokviz stats` gives. The corpus can also be the last argument."""
    if corpus is None:
        if len(tokenizers) < 2:
            raise TokvizError("Give a corpus.")
        corpus, tokenizers = cast(Paths, tokenizers[-1]), tokenizers[:-1]
    documents = Corpus(_paths(corpus), field, group_by, encoding)
    return StatsResult(**vars(measure(_handles(tokenizers), documents, reference)))


def _handles(given: Iterable[Several]) -> list[TokenizerHandle]:
    """An engine without a vocabulary takes the first tokenizer's, as on the command line."""
    tokenizers = [
        one
        for entry in given
        for one in ([entry] if isinstance(entry, str | os.PathLike | Tokenizer) else entry)
    ]
    if not tokenizers:
        raise TokvizError("Name a tokenizer.")
    handles = [(own if isinstance(own, Tokenizer) else load(own))._handle for own in tokenizers]
    vocabulary = next((s.spec for s in handles if s.spec.command is None), None)
    return with_unique_names(
        [
            open_spec(handle.spec.with_vocabulary(vocabulary))
            if handle.spec.command is not None and handle.spec.vocabulary is None
            else handle
            for handle in handles
        ]
    )


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [*map(Path, paths)]


def _locate(name: Name) -> TokenizerSpec:
    # A path object is always a path, even to a directory called `bytes`.
    is_path = not isinstance(name, str) and not os.path.isabs(name)  # noqa: PTH117
    return locate(f".{os.sep}{name}" if is_path else os.fspath(name))
