"""Run every check.

A new one is a function that yields findings, a line in `_check`, and its code in `finding.CODES`.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from tokviz.analysis.diff.folder.loading import byte_order_marks
from tokviz.analysis.lint import (
    added_tokens,
    auto_class,
    baked_settings,
    chat_template,
    directory,
    embeddings,
    losses,
    model_config,
    numbering,
    reachability,
    specials,
)
from tokviz.analysis.lint.finding import (
    FAILING,
    SEVERITIES,
    FileFix,
    Finding,
    Lint,
    check_fail_on,
    parse_codes,
)
from tokviz.analysis.vocabulary.embeddings import NO_REFERENCE, read_embeddings
from tokviz.loading.handle import TokenizerHandle, file_view, open_spec
from tokviz.loading.isolation import run_isolated
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors

_JOB_SIZE = 8 * limits.MB
"""The checks get the time that a worker has for so much text."""


def lint(
    handle: TokenizerHandle,
    weights: Path | None = None,
    ignore: Iterable[str] = (),
    fail_on: str = FAILING[0],
) -> Lint:
    """Check a tokenizer, and with `weights` its model's embeddings. The gravest finding is first.

    The chat template and the embeddings are read by workers of their own, so they are checked from
    here and not in `_check`, which runs in a worker itself.
    """
    unwanted = parse_codes(ignore)
    check_fail_on(fail_on)
    handle = file_view(handle)
    info = handle.info
    # The conflicts are among the findings already.
    notices = [notice for notice in info.notices if notice not in info.config_conflicts]
    notices += byte_order_marks(handle.spec)
    report = None if weights is None else read_embeddings(handle, weights)

    findings, stop_files = chat_template.check(handle)
    job = partial(_check, handle, stop_files, has_weights=report is not None)
    findings += run_isolated(job, [handle], _JOB_SIZE, slow=True)
    if auto_class.CODE not in unwanted:  # Importing transformers takes seconds.
        class_job = partial(auto_class.rebuilt_pipeline, handle)
        found, skipped = run_isolated(class_job, [handle], _JOB_SIZE, slow=True)
        findings += found
        notices += skipped
    if report:
        findings += embeddings.row_count(report)
        findings += embeddings.under_trained_tokens(handle, report)
        notices += [] if report.indicator else [NO_REFERENCE]
    if handle.spec.command is not None:
        notices.append("An engine shows only ids, so its vocabulary's tokenizer was checked.")

    if not info.flags_specials:  # It is no tokenizer.json.
        findings = [replace(f, fix=None) if isinstance(f.fix, FileFix) else f for f in findings]
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    kept = [finding for finding in findings if finding.code not in unwanted]
    ignored = [finding.code for finding in findings if finding.code in unwanted]
    return Lint(handle.name, kept, notices, ignored=ignored, fail_on=fail_on)


def _check(
    handle: TokenizerHandle, stop_files: Collection[str], has_weights: bool
) -> list[Finding]:
    """Run the checks that need only the tokenizer and the files beside it."""
    if handle.spec.command is not None:
        if handle.spec.vocabulary is None:
            raise TokvizError(f"{handle.name}: an engine has no vocabulary to check. Name a file.")
        # The view would run the engine, which need not have the faults of that tokenizer.
        findings = _check(open_spec(handle.spec.vocabulary), stop_files, has_weights)
        return [replace(finding, inspect_text=None, fix=None) for finding in findings]
    backend = handle.backend
    with native_errors(f"{handle.origin}: the tokenizer failed during a check"):
        return [
            *losses.lost_text(handle),
            *numbering.misdeclared_ids(handle),
            *specials.padding_token(handle),
            *baked_settings.truncation_and_padding(handle),
            *specials.template_doubles_bos(handle),
            *baked_settings.dropout(backend),
            *numbering.id_gaps(backend),
            *numbering.duplicate_ids(backend),
            *directory.other_files(handle),
            *reachability.unreachable_tokens(handle),
            *specials.specials_in_text(handle),
            *specials.unflagged_control_tokens(handle),
            *model_config.no_stop_ids(handle),
            *model_config.role_ids(handle, stop_files),
            *([] if has_weights else model_config.vocabulary_size(handle)),
            *added_tokens.split_words(handle),
            *added_tokens.changed_spacing(handle),
            *losses.streaming(handle),
        ]
