"""Find files in a tokenizer's directory that contradict each other."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tokviz.analysis.diff.changes.change import Change
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.probes import general, targeted
from tokviz.analysis.diff.search import search_causes
from tokviz.analysis.lint.finding import Finding
from tokviz.formats.detect import CUSTOMARY_NAMES, tokenizer_files
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.model.definition import Stage
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined

_CODE = "files-disagree"
_CONSEQUENCE = "The ids depend on which file a loader happens to read."
_REMEDY = "Write all the files from one tokenizer, or delete those that are not the truth."
_MOST_SPECIAL_TOKENS = 20


def other_files(handle: TokenizerHandle) -> Iterator[Finding]:
    """Report config files and other tokenizer files that disagree with the loaded one."""
    for conflict in handle.info.config_conflicts:
        yield Finding(_CODE, "warning", conflict, _CONSEQUENCE, _REMEDY)
    config_files = handle.backend.config_files
    for message in config_files.errors.values() if config_files else ():
        consequence = (
            "transformers cannot load the folder, or goes on without that file's settings."
        )
        yield Finding("broken-file", "warning", message, consequence, "Restore it.")
    for file in _sibling_files(handle):
        try:
            sibling = open_spec(replace(handle.spec, path=file, assume=()))
        except TokvizError as error:
            consequence = "A loader that reads that file fails."
            yield Finding(
                "broken-file", "warning", str(error), consequence, "Restore or delete it."
            )
            continue
        yield from _disagreements(sibling, handle)


def _sibling_files(handle: TokenizerHandle) -> list[Path]:
    """Return the other tokenizer files in the directory that a loader might read instead.

    If the user named a file, only customary names count: others may be unrelated tokenizers.
    """
    named, loaded = handle.spec.path, handle.file
    if named is None or loaded is None:
        return []
    if loaded == named and loaded.name not in CUSTOMARY_NAMES:
        return []
    with confined(handle.spec.roots):
        read = {loaded.name, *handle.info.other_files}
        siblings = [file for file in tokenizer_files(loaded.parent) if file.name not in read]
    if named.is_dir():
        return siblings
    return [file for file in siblings if file.name in CUSTOMARY_NAMES]


def _disagreements(sibling: TokenizerHandle, loaded: TokenizerHandle) -> Iterator[Finding]:
    """Report one cause for each stage at which the two files differ.

    Only what both files record counts: a template or a decoder is often in just one, and the
    pipeline of a bare vocabulary is an assumption.
    """
    pair = TokenizerPair.of(sibling.backend, loaded.backend, (sibling.origin, loaded.origin))
    texts = general.everyday()
    if sibling.assumptions or loaded.assumptions:
        stages = {Stage.MODEL, Stage.IDS}
        changes = [change for change in pair.changes if _changes_the_tables(pair, change)]
        if not changes and not pair.unrelated:
            return
        for change in changes:
            texts += targeted.direct_probes(change, pair.surfaces)
    else:
        stages = set(Stage) - {Stage.POST_PROCESSOR, Stage.DECODER}
        texts += [f"a{piece.spelling}b" for piece in loaded.info.specials[:_MOST_SPECIAL_TOKENS]]

    assert sibling.file
    assert loaded.file
    names = f"{sibling.file.name} (old) and {loaded.file.name} (new)"
    causes = search_causes(pair, texts).causes.values()
    cause_by_stage = {cause.stage: cause for cause in causes if cause.stage in stages}
    for cause in cause_by_stage.values():
        # There is no text to inspect: the view would show only the loaded file's side.
        yield Finding(
            _CODE,
            "warning",
            f"{names} disagree. {cause.summary}",
            _CONSEQUENCE,
            _REMEDY,
            cause.witness or None,
            message_with_readings=f"{names} disagree. {cause.readable_summary}",
        )


def _changes_the_tables(pair: TokenizerPair, change: Change) -> bool:
    """Tell whether a change is to the ids, or to a piece that is no added token on either side.

    A bare vocabulary holds its added tokens as pieces too, which is no disagreement.
    """
    if change.stage is Stage.IDS:
        return True
    added_tokens: set[str] = set()
    for definition in (pair.old.backend.definition, pair.new.backend.definition):
        if definition:
            added_tokens.update(definition.added)
    return not added_tokens.issuperset(change.affected_pieces)
