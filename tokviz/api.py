"""The public functions. Tokenizers run in the caller's own process."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from tokviz.compare import diffing
from tokviz.compare.result import Diff
from tokviz.core.assumptions import check_used
from tokviz.core.errors import TokvizError
from tokviz.corpus.reading import Corpus
from tokviz.encoding.tokenizer import Tokenizer
from tokviz.formats.addresses import Address, locate
from tokviz.formats.sources import Source, open_source, tell_apart
from tokviz.render import diff_html, page

Name = str | os.PathLike[str]
Paths = Name | Iterable[Name]


class DiffResult(Diff):
    def to_html(self) -> str:
        """One page that works offline."""
        return diff_html.report(self)

    def _repr_html_(self) -> str:
        return page.framed(self.to_html())


def load(
    name: Name, *, assume: Mapping[str, str] | None = None, vocabulary: Name | None = None
) -> Tokenizer:
    """Open a directory, a file, `bytes`, or a `demo:`, `hf:`, `transformers:` or `exec:` name.

    `assume` changes what is assumed where the files do not record the pipeline. `vocabulary`
    names the tokenizer that spells an `exec:` engine's ids.

    Raises `ValueError`, with the file and the cause, if that is no tokenizer.
    """
    chosen = {key: str(value) for key, value in (assume or {}).items()}
    address = replace(_locate(name), assume=tuple(chosen.items()))
    if vocabulary is not None:
        if address.command is None:
            raise TokvizError(f"{name} has its own vocabulary. Only an exec: engine takes one.")
        address = address.spelled_by(replace(_locate(vocabulary), assume=address.assume))
    source = open_source(address)
    check_used(chosen, source.assumptions)
    return Tokenizer(source)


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
    first, second = _sources([old, new])
    return DiffResult(**vars(diffing.diff(first, second, documents)))


def _sources(tokenizers: Iterable[Name | Tokenizer]) -> list[Source]:
    """An engine without a vocabulary takes the first tokenizer's, as on the command line."""
    sources = [(own if isinstance(own, Tokenizer) else load(own))._source for own in tokenizers]
    vocabulary = next((s.address for s in sources if s.address.command is None), None)
    return tell_apart(
        [
            open_source(source.address.spelled_by(vocabulary))
            if source.address.command is not None and source.address.vocabulary is None
            else source
            for source in sources
        ]
    )


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [*map(Path, paths)]


def _locate(name: Name) -> Address:
    # A path object is always a path, even to a directory called `bytes`.
    is_path = not isinstance(name, str) and not os.path.isabs(name)  # noqa: PTH117
    return locate(f".{os.sep}{name}" if is_path else os.fspath(name))
