"""The one way from names to open tokenizers, for the command line, Python and the app."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from tokviz.formats.assumptions import check_used
from tokviz.loading.display_names import marks_apart
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.names import Name, locate
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime import scratch
from tokviz.runtime.errors import TokvizError


def load_tokenizers(
    tokenizers: Sequence[Name | TokenizerSpec | TokenizerHandle],
    *,
    assume: Mapping[str, object] | None = None,
    vocabulary: Name | None = None,
    open_with: Callable[[TokenizerSpec], TokenizerHandle] = open_spec,
    or_cached: bool = False,
) -> list[TokenizerHandle]:
    """Open tokenizers that are to be used together, and give each a name of its own.

    Each is a name, a spec that `locate` made of one, or a handle that is open already. `assume`
    goes to all those given by name, and each of its keys must matter to one of them. An `exec:`
    engine takes its pieces from `vocabulary`, or else from the first tokenizer that has some.
    `open_with` decides in which process the files are read; by default, in this one.

    `or_cached` accepts a Hub model's cached copy that may be old or incomplete, with a notice.
    It is never for a verdict.
    """
    specs = [_spec_of(tokenizer, assume or {}, or_cached) for tokenizer in tokenizers]
    engine_vocabulary = default_vocabulary(specs)
    if vocabulary is not None:
        if not any(spec.is_engine for spec in specs):
            raise TokvizError("A vocabulary is for an exec: engine or a server, and there is none.")
        engine_vocabulary = _spec_of(vocabulary, assume or {}, or_cached)

    handles = []
    for tokenizer, spec in zip(tokenizers, specs, strict=True):
        spec = spec.with_vocabulary(spec.vocabulary or engine_vocabulary)
        if isinstance(tokenizer, TokenizerHandle) and tokenizer.spec == spec:
            handles.append(tokenizer)
            continue
        try:
            handles.append(open_with(spec))
        except TokvizError as error:
            error.notice = error.notice.reworded(scratch.with_origins)
            error.args = (error.notice,)
            raise
    check_used(assume or {}, [made for handle in handles for made in handle.assumptions])
    return with_unique_names(handles)


def default_vocabulary(specs: Iterable[TokenizerSpec]) -> TokenizerSpec | None:
    """Choose the tokenizer whose pieces an engine borrows: the first that has some."""
    return next((spec for spec in specs if not spec.is_engine), None)


def with_unique_names(handles: Sequence[TokenizerHandle]) -> list[TokenizerHandle]:
    """Tell equal names apart by the directory that differs, as in `final (old)`, or by number.

    Beside its own folder, a file is called `gpt2/tokenizer.json`.
    """
    folders = {(h.name, h.file) for h in handles if h.file and h.spec.path != h.file}
    handles = [
        replace(h, name=f"{h.name}/{h.file.name}")
        if h.file and h.spec.path == h.file and (h.name, h.file) in folders
        else h
        for h in handles
    ]
    places_by_name = defaultdict(list)
    for place, handle in enumerate(handles):
        places_by_name[handle.name].append(place)

    renamed = list(handles)
    for name, places in places_by_name.items():
        if len(places) > 1:
            files = [
                h.spec.adapter.path if h.spec.adapter else h.file
                for h in map(handles.__getitem__, places)
            ]
            marks = marks_apart(files) or [str(place + 1) for place in places]
            for place, mark in zip(places, marks, strict=True):
                renamed[place] = replace(handles[place], name=f"{name} ({mark})")
    return renamed


def _spec_of(
    tokenizer: Name | TokenizerSpec | TokenizerHandle, assume: Mapping[str, object], or_cached: bool
) -> TokenizerSpec:
    given = tokenizer.spec if isinstance(tokenizer, TokenizerHandle) else tokenizer
    if not isinstance(given, TokenizerSpec):
        return locate(given, or_cached=or_cached).with_assumptions(assume)
    if not or_cached:
        given.require_current()
    return given
