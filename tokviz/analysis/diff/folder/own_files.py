"""Join the comparison of two folders with that of their own tokenizer files.

A folder gives the ids of `AutoTokenizer`, whose class can replace steps of the file. Servers and
converters read the file as it is. So where a folder and its file are not the same tokenizer, the
files are compared too, and what only they show is added to the result.
"""

from collections.abc import Collection
from dataclasses import replace

from tokviz.analysis.diff import report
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


def without_repeats(folders: Diff, repeated: Collection[str]) -> Diff:
    """Leave out the causes and changes with these summaries, for which a config key is reported."""
    causes = [cause for cause in folders.causes if cause.summary not in repeated]
    changes = [change for change in folders.changes if change.summary not in repeated]
    return replace(folders, causes=causes, changes=changes)


def with_own_files(
    folders: Diff, files: Diff, repeated: set[str], pair: TokenizerPair | None, file_name: str
) -> Diff:
    """Add to the folders' result the causes and changes that only their files have.

    `pair` runs the folders, if they can be run. A `repeated` change stays if the files have it too.
    """
    stages = {change.stage for change in folders.changes} | {c.stage for c in folders.causes}

    def only_in_files(cause: Cause) -> bool:
        if cause.stage not in stages and (pair is None or pair.complete):
            return True
        return pair is not None and not pair.with_other_results([cause.witness])

    listed = {change.summary for change in files.changes}
    folders = without_repeats(folders, repeated - listed)
    known = {cause.summary for cause in folders.causes}
    # A symptom is worded by its witness, so two of one kind are the same whatever they say.
    symptoms = {cause.key for cause in folders.causes if cause.summary not in listed}
    causes = list(folders.causes)
    for cause in files.causes:
        if cause.summary in known:
            continue
        if only_in_files(cause):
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
