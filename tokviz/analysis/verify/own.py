"""The checks of the model alone: `folder` by `lint`, `adapter`, and `data` by `audit`."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from tokviz.analysis.audit import auditing
from tokviz.analysis.audit.result import DataFinding
from tokviz.analysis.audit.rules import RULES
from tokviz.analysis.audit.training import Training
from tokviz.analysis.diff.result import NOT_RUN
from tokviz.analysis.lint import linting
from tokviz.analysis.lint.finding import Finding, Lint
from tokviz.analysis.lint.rules import CODES
from tokviz.analysis.verify.adapter import AdapterCheck
from tokviz.analysis.verify.result import Check, Failure
from tokviz.corpus.reading import Corpus
from tokviz.loading.handle import TokenizerHandle
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted, listing

_IMPORTS_TRANSFORMERS = "class-rebuilds-pipeline"
"""That takes seconds, and finds no error that transformers as a target does not."""
_DATE = "template-depends-on-date"


def check_folder(model: TokenizerHandle, ignored: Collection[str]) -> Check:
    result = linting.lint(model, ignore={_IMPORTS_TRANSFORMERS, *({*ignored} & {*CODES})})
    dates = [
        Notice(_DATE, f"{f.message} {f.consequence}") for f in result.findings if f.code == _DATE
    ]
    return _concluded("folder", result, "lint finds no error, without asking transformers.", dates)


def check_of_adapter(found: AdapterCheck) -> Check:
    """Conclude what `check_adapter` found. With any part unchecked, it does not pass."""
    failures = [Failure.of("adapter", f.summary, f.remedy, f.witness) for f in found.faults]
    notices = [Notice("adapter", remark) for remark in found.remarks]
    if found.not_checked and not failures:
        return replace(Check.skipped("adapter", None, " ".join(found.not_checked)), notices=notices)
    notices += [Notice("check-skipped", sentence) for sentence in found.not_checked]
    return Check.of("adapter", None, "predicted", found.summary, failures, notices)


def check_data(
    model: TokenizerHandle, data: Corpus, training: Training, ignored: Collection[str]
) -> Check:
    result = auditing.audit(model, data, training, ignore={*ignored} & {*RULES})
    notices = [notice for notice in result.notices if notice not in model.info.notices]
    summary = f"audit finds no error in {counted(result.rows, 'row')}."
    return _concluded("data", result, summary, notices)


def _concluded(name: str, result: Lint, summary: str, notices: Sequence[Notice]) -> Check:
    errors = [_failure(finding) for finding in result.findings if finding.severity == "error"]
    warnings = [finding.code for finding in result.findings if finding.severity == "warning"]
    for label, codes in (("It warns of", warnings), ("Ignored:", result.ignored)):
        summary += f" {label} {listing([*dict.fromkeys(codes)], 6)}." if codes else ""
    return Check.of(name, None, "predicted", summary, errors, notices)


def _failure(finding: Finding) -> Failure:
    summary, chat = f"{finding.message} {finding.consequence}", finding.conversation
    if isinstance(finding, DataFinding) and finding.rows and finding.rows[0].file not in summary:
        summary += f" The first is row {finding.rows[0].row:,} of {finding.rows[0].file}."
    failure = Failure.of(finding.code, summary, finding.remedy, None if chat else finding.example)
    rendered = NOT_RUN._replace(decoded=finding.example or "") if chat else NOT_RUN
    return failure._replace(cause=replace(failure.cause, conversation=chat, old=rendered))
