"""Render an `Audit`: fragments for the Data page, and the report made of them."""

from markupsafe import Markup

from tokviz.analysis.audit.findings import DataFinding
from tokviz.analysis.audit.result import Audit
from tokviz.analysis.audit.row_view import RowView, ShownSequence
from tokviz.analysis.diff.result import Outcome
from tokviz.render.html import diff as diff_html
from tokviz.render.html import fragments, page
from tokviz.render.html import lint as lint_html
from tokviz.render.html.templating import render
from tokviz.render.text import audit as audit_text
from tokviz.render.text import lint as lint_text
from tokviz.render.web import token_view


def report(audit: Audit) -> str:
    """Return the page of `tokviz audit --html`. It shows the first row of each finding."""
    parts = [verdict(audit), fragments.notices(audit.notices)]
    parts += [page.section(*_row(audit.row))] if audit.row else []
    for finding in audit.findings:
        view = audit.first_rows.get(finding.code)
        parts.append(page.section(finding_html(audit, finding), *(_row(view) if view else [])))
    parts += [origin(audit), lengths(audit)]
    return page.document(f"{audit.name}: {audit.files[0].name}", parts)


def verdict(audit: Audit) -> Markup:
    outcome: Outcome = "no_difference_found" if audit.findings else "identical"
    title = (
        lint_text.tally(audit).rstrip(".") if audit.findings or audit.ignored else "No fault found"
    )
    return diff_html.banner(
        "different" if audit.count("error") else outcome,
        title,
        audit_text.read_as(audit),
        audit_text.sizes(audit),
        Markup(),
        sign="!" if audit.findings else "✓",
    )


def finding_html(audit: Audit, finding: DataFinding) -> Markup:
    return lint_html.finding_html(finding, audit_text.facts(finding, len(audit.files) > 1))


def origin(audit: Audit) -> Markup:
    table = fragments.table(["tokenizer", "agreement", "meaning"], audit_text.origin_rows(audit))
    method = fragments.small_print([audit_text.ORIGIN_METHOD])
    return fragments.titled("Origin of the ids", table and method + table)


def lengths(audit: Audit) -> Markup:
    """Render the percentiles, the cut, and a histogram whose bars past the cut are marked."""
    most = max((bin.documents for bin in audit.histogram), default=1)
    limit = audit.cut.max_len if audit.cut else float("inf")
    bars = [
        (audit_text.bin_label(bin), bin.documents, bin.documents / most, bin.start > limit)
        for bin in audit.histogram
    ]
    summary = f"{audit_text.lengths(audit).removeprefix('Lengths: ')} {audit_text.cut(audit)}"
    return fragments.titled(
        "Lengths", render("audit.html", "histogram", summary=summary, bars=bars)
    )


def row_faults(view: RowView) -> Markup:
    faults = audit_text.row_faults(view)
    return render("audit.html", "row", faults=faults, source=view.source, foreign=view.is_foreign)


def drawn(sequence: ShownSequence) -> bytes:
    return token_view.pack_labelled(
        sequence.result, "loss", sequence.labels, focus=sequence.focus, decoding=True
    )


def _row(view: RowView) -> list[Markup]:
    parts = [fragments.title(f"Row {view.row:,} of {view.file}"), row_faults(view)]
    for sequence in view.sequences:
        summary = fragments.small_print([audit_text.sequence_summary(sequence)])
        parts += [summary, page.view(drawn(sequence))]
    return parts
