"""Run every check. A new one is a function that yields findings, and a line in `_check`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from tokviz.analysis.lint import (
    baked_settings,
    directory,
    embeddings,
    losses,
    numbering,
    reachability,
    specials,
)
from tokviz.analysis.lint.finding import SEVERITIES, Finding, Lint
from tokviz.analysis.vocabulary.embeddings import read_embeddings
from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.isolation import run_isolated
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors

_JOB_SIZE = 8 * limits.MB
"""The checks get the time that a worker has for so much text."""


def lint(handle: TokenizerHandle, weights: Path | None = None) -> Lint:
    """Check a tokenizer, and with `weights` its model's embeddings. The gravest finding is first.

    The chat template and the embeddings are read by workers of their own, so they are checked from
    here and not in `_check`, which runs in a worker itself.
    """
    findings = list(specials.chat_template(handle))
    findings += run_isolated(partial(_check, handle), [handle], _JOB_SIZE, slow=True)
    if weights is not None:
        report = read_embeddings(handle, weights)
        findings += embeddings.row_count(report)
        findings += embeddings.under_trained_tokens(handle, report)
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    info = handle.info
    # The conflicts are among the findings already.
    notices = [notice for notice in info.notices if notice not in info.config_conflicts]
    if handle.spec.command is not None:
        notices.append("An engine shows only ids, so its vocabulary's tokenizer was checked.")
    return Lint(handle.name, findings, notices, info.asides)


def _check(handle: TokenizerHandle) -> list[Finding]:
    """Run the checks that need only the tokenizer and the files beside it."""
    if handle.spec.command is not None:
        if handle.spec.vocabulary is None:
            raise TokvizError(f"{handle.name}: an engine has no vocabulary to check. Name a file.")
        # The view would run the engine, which need not have the faults of that tokenizer.
        findings = _check(open_spec(handle.spec.vocabulary))
        return [replace(finding, inspect_text=None) for finding in findings]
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
        ]
