"""Files of one directory that contradict each other."""

from collections.abc import Iterator
from dataclasses import replace

from tokviz.analysis.diff.pair import Pair
from tokviz.analysis.diff.probes import general, targeted
from tokviz.analysis.diff.search import Search
from tokviz.analysis.lint.finding import Finding
from tokviz.formats.detect import CUSTOMARY_NAMES, tokenizer_files
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.model.definition import Stage
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined

_CODE = "files-disagree"
_CONSEQUENCE = "The ids depend on which file a loader happens to read."
_REMEDY = "Write all the files from one tokenizer, or delete those that are not the truth."


def other_files(handle: TokenizerHandle) -> Iterator[Finding]:
    for dispute in handle.info.config_conflicts:
        yield Finding(_CODE, "warning", dispute, _CONSEQUENCE, _REMEDY)
    path, file = handle.spec.path, handle.file
    if path is None or file is None or (file == path and file.name not in CUSTOMARY_NAMES):
        return
    with confined(handle.spec.roots):
        others = [other for other in tokenizer_files(file.parent) if other != file]
    for other in others if path.is_dir() else [o for o in others if o.name in CUSTOMARY_NAMES]:
        try:
            twin = open_spec(replace(handle.spec, path=other, assume=()))
        except TokvizError as error:
            consequence = "A loader that reads that file fails."
            yield Finding(
                "broken-file", "warning", str(error), consequence, "Restore or delete it."
            )
            continue
        yield from _compare(twin, handle)


def _compare(other: TokenizerHandle, own: TokenizerHandle) -> Iterator[Finding]:
    """Only what both files record: a template or a decoder is often in just one, and the
    pipeline of a bare vocabulary is an assumption."""
    pair = Pair(other.backend, own.backend, (other.origin, own.origin))
    assumed = bool(other.assumptions or own.assumptions)
    texts = general.everyday()
    if assumed:
        changes = [
            c
            for c in pair.changes
            if c.stage is Stage.IDS or (c.focus and not _added(pair, c.focus))
        ]
        if not changes and not pair.unrelated:
            return
        texts += [text for change in changes for text in targeted.nearby(change, pair.surfaces)]
    else:
        texts += [f"a{piece.spelling}b" for piece in own.info.specials[:20]]
    counted = (
        {Stage.MODEL, Stage.IDS} if assumed else {*Stage} - {Stage.POST_PROCESSOR, Stage.DECODER}
    )
    assert other.file
    assert own.file
    names = f"{other.file.name} (old) and {own.file.name} (new)"
    found = {f.stage: f for f in Search(pair, texts).findings.values() if f.stage in counted}
    for finding in found.values():
        message = f"{names} disagree. {finding.summary}"
        yield Finding(_CODE, "warning", message, _CONSEQUENCE, _REMEDY, finding.witness or None)


def _added(pair: Pair, pieces: list[str]) -> bool:
    """A bare vocabulary holds its added tokens as pieces too."""
    sides = [view.backend.definition for view in (pair.old, pair.new)]
    return all(any(own and piece in own.added for own in sides) for piece in pieces)
