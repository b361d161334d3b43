"""Compare each version of a tokenizer with the one before it."""

from collections.abc import Callable
from dataclasses import replace

from tokviz.analysis.diff.folder.loading import byte_order_marks
from tokviz.analysis.diff.result import Diff
from tokviz.analysis.history.contents import contents
from tokviz.analysis.history.result import Entry, History
from tokviz.corpus.reading import Progress
from tokviz.formats.assumptions import Assumption, check_used
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.spec import TokenizerSpec
from tokviz.loading.versions import Versions
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice

_MOST_NOTICES = 5


def history(
    found: Versions,
    open_with: Callable[[TokenizerSpec], TokenizerHandle],
    compare: Callable[[TokenizerHandle, TokenizerHandle], Diff],
    progress: Progress | None = None,
) -> History:
    """Open and compare only the versions whose files differ from the last one's.

    A checkpoint that cannot be read, as while it is written, is reported and passed over.
    """
    entries = []
    last: TokenizerHandle | None = None
    previous, last_contents = None, None
    made: list[Assumption] = []
    not_compared: set[str] = set()
    unknown_classes: dict[Notice, None] = {}
    for done, version in enumerate(found.versions):
        if progress:
            progress(done, len(found.versions))
        entry, source = Entry(version, previous), version.source
        held = contents(source) if isinstance(source, TokenizerSpec) else None
        if held is None or held != last_contents:
            try:
                handle = open_with(source) if isinstance(source, TokenizerSpec) else source
            except TokvizError as error:
                if found.were_named:
                    raise
                entries.append(entry._replace(error=str(error)))
                continue
            if last and previous:
                old, new = replace(last, name=previous.name), replace(handle, name=version.name)
                change = compare(old, new)
                not_compared.update(change.not_compared)
                entry = entry._replace(change=None if change.verdict == "identical" else change)
            last = handle
            made += handle.assumptions
            unknown_classes |= {n: None for n in handle.info.notices if n.code == "unknown-class"}
        previous, last_contents = version, held
        entries.append(entry)
    if last is not None:
        check_used(dict(last.spec.assume), made)
    marks = [notice.about(v.label) for v in found.versions for notice in byte_order_marks(v.spec)]
    if len(marks) > _MOST_NOTICES:
        sentence = f"… and {len(marks) - _MOST_NOTICES:,} more with such a mark."
        marks[_MOST_NOTICES:] = [Notice("byte-order-mark", sentence)]
    return History(entries, [*found.notices, *unknown_classes, *marks], sorted(not_compared))
