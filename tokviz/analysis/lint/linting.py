"""Run every lint rule on a tokenizer."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from tokviz.analysis.lint import rules
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import (
    SEVERITIES,
    Coverage,
    Finding,
    Lint,
    check_fail_on,
    parse_codes,
)
from tokviz.analysis.vocabulary.embeddings import EmbeddingReport, read_embeddings
from tokviz.loading.handle import TokenizerHandle, file_view, open_spec
from tokviz.loading.isolation import run_isolated
from tokviz.runtime import limits, workers
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice
from tokviz.runtime.pools import SLOW

_RULE_SIZE = 8 * limits.MB
"""Each rule gets the time that a worker has for so much text."""
_ENGINE = Notice("only-ids", "An engine shows only ids, so its vocabulary's tokenizer was checked.")
_ONLY_JSON = "tokviz makes this fix only in a tokenizer.json."


def lint(
    handle: TokenizerHandle,
    weights: Path | None = None,
    ignore: Iterable[str] = (),
    fail_on: str = "error",
    pool: workers.Pool = SLOW,
) -> Lint:
    """Check a tokenizer, and with `weights` its model's embeddings.

    The findings are in the order of their severities, the gravest first, and then of their codes.
    """
    unwanted = parse_codes(ignore, rules.CODES)
    check_fail_on(fail_on)
    file, spec = file_view(handle), handle.spec
    if spec.is_engine and spec.vocabulary is None:
        raise TokvizError(f"{handle.name}: an engine has no vocabulary to check. Name a file.")
    embeddings = None if weights is None else read_embeddings(file, weights)
    checked = open_spec(spec.vocabulary) if spec.is_engine and spec.vocabulary else handle
    job = partial(_run_rules, checked, embeddings, unwanted)
    findings, remarks, tried = run_isolated(job, [checked], _RULE_SIZE, pool=pool)

    # The conflicts and the marks are among the findings already.
    notices = [notice for notice in file.info.notices if notice not in file.info.config_conflicts]
    notices = [notice for notice in notices if notice.code != "byte-order-mark"] + remarks
    if checked is not handle:
        # Inspect would run the engine, which need not have the faults of its vocabulary.
        findings = [replace(f, inspect_text=None, in_file=False, fix=None) for f in findings]
        notices.append(_ENGINE)
    elif not file.info.flags_specials:  # It is no tokenizer.json.
        findings = [
            replace(f, fix=None, why_not_fixed=_ONLY_JSON) if callable(f.fix) else f
            for f in findings
        ]
    findings.sort(key=lambda finding: SEVERITIES.index(finding.severity))
    kept = [finding for finding in findings if finding.code not in unwanted]
    ignored = [finding.code for finding in findings if finding.code in unwanted]
    return Lint(handle.name, kept, notices, ignored=ignored, fail_on=fail_on, chat_templates=tried)


def _run_rules(
    handle: TokenizerHandle, embeddings: EmbeddingReport | None, ignored: Collection[str]
) -> tuple[list[Finding], list[Notice], list[Coverage]]:
    """Return what the rules yield: findings, notices of what they could not check, and coverage."""
    context = Context(handle, file_view(handle), embeddings, ignored)
    results: list[Finding | Notice] = []
    for code in rules.CODES:
        check = import_module(f"{rules.__name__}.{code.replace('-', '_')}").check
        failure = f"{handle.origin}: the tokenizer failed during the check {code}"
        with workers.time_limit(_RULE_SIZE), native_errors(failure):
            results += check(context)
    findings = [result for result in results if isinstance(result, Finding)]
    notices = [result for result in results if not isinstance(result, Finding)]
    return findings, notices, [trial.coverage for trial in context.trials]
