"""Join the comparison of two folders with that of their own tokenizer files.

A folder gives the ids of `AutoTokenizer`, whose class can replace steps of the file. Servers and
converters read the file as it is. So where a folder and its file are not the same tokenizer, the
files are compared too, and what only they show is added to the result.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from tokviz.analysis.diff import report
from tokviz.analysis.diff.outputs import Aspect
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.result import Cause, Diff
from tokviz.loading.handle import TokenizerHandle


def has_own_file(handle: TokenizerHandle) -> bool:
    """Tell whether the name is a `tokenizer.json`, or a folder that a loader can read without its
    class."""
    path, info = handle.spec.path, handle.info
    if path is None or handle.spec.transformers or info.tokenizer_class or info.format == "gguf":
        return False
    return info.format == "huggingface" or path.is_dir()


def same_for_transformers(pair: TokenizerPair | None, folders: Diff) -> Callable[[Cause], bool]:
    """Return a test of whether two folders lack a cause that their files have.

    `folders` is the result of their comparison, and `pair` runs them, if they can be run.
    """
    stages = {change.stage for change in folders.changes} | {c.stage for c in folders.causes}

    def is_absent(cause: Cause) -> bool:
        if cause.stage not in stages:
            return pair is None or pair.complete or not differs(pair, cause.witness)
        return pair is not None and not differs(pair, cause.witness)

    def differs(pair: TokenizerPair, text: str) -> bool:
        other_ids = pair.with_other_ids([text], Aspect.FINAL_IDS)
        return bool(other_ids or pair.differing([text], Aspect.DECODED_TEXT))

    return is_absent


def without_repeats(folders: Diff, files: Diff | None, repeated: Collection[str]) -> Diff:
    """Leave out the changes that a config key is reported for, unless the files have them too."""
    dropped = {*repeated} - {change.summary for change in (files.changes if files else ())}
    causes = [cause for cause in folders.causes if cause.summary not in dropped]
    changes = [change for change in folders.changes if change.summary not in dropped]
    return replace(folders, causes=causes, changes=changes)


def with_own_files(
    folders: Diff, files: Diff, file_name: str, is_absent: Callable[[Cause], bool]
) -> Diff:
    """Add to the folders' result the causes and changes that only their files have."""
    known = {cause.summary for cause in folders.causes}
    # A symptom is worded by its witness, so two of one kind are the same whatever they say.
    listed = {change.summary for change in files.changes}
    symptoms = {cause.key for cause in folders.causes if cause.summary not in listed}
    causes = list(folders.causes)
    for cause in files.causes:
        if cause.summary in known:
            continue
        if is_absent(cause):
            who = f"This affects servers and converters that read {file_name}, not transformers."
            causes.append(replace(cause, summary=f"{cause.summary} {who}", file_only=True))
        elif cause.summary in listed or cause.key not in symptoms:
            causes.append(cause)
    # The settings that have no stage are the files' in any case.
    changes = {change.summary: change for change in folders.changes if change.stage}
    changes |= {c.summary: c for c in files.changes if c.exercised or c.summary not in changes}
    both_identical = folders.verdict == files.verdict == "identical"
    return replace(
        folders,
        verdict=report.verdict(bool(causes), both_identical),
        causes=report.in_pipeline_order(causes),
        changes=[*changes.values()],
        proof=folders.proof if len(causes) == len(folders.causes) else None,
        ids_kept=folders.ids_kept and files.ids_kept,
        only_new_tokens=folders.only_new_tokens and files.only_new_tokens,
    )
