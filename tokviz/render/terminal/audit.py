"""Print an `Audit`, for `tokviz audit`."""

from rich.console import Console
from rich.text import Text

from tokviz.analysis.audit.result import Audit
from tokviz.analysis.audit.row_view import RowView
from tokviz.render.terminal.common import line, print_notices
from tokviz.render.terminal.labelled import print_labelled
from tokviz.render.terminal.lint import print_finding
from tokviz.render.text import audit as audit_text
from tokviz.render.text import lint as lint_text
from tokviz.render.text.labels import visible

_BAR_WIDTH = 40


def print_audit(console: Console, audit: Audit) -> None:
    line(console, Text.assemble((f"{visible(audit.name)}: ", "bold"), lint_text.tally(audit)))
    line(console, Text(f"{visible(audit_text.read_as(audit))} {audit_text.sizes(audit)}"))
    print_notices(console, audit.notices)
    if audit.row:
        _print_row(console, audit.row)
        return
    for finding in audit.findings:
        print_finding(console, finding, audit_text.facts(finding, len(audit.files) > 1))
    if audit.origin:
        console.line()
        line(
            console,
            Text.assemble(("Origin of the ids. ", "bold"), (audit_text.ORIGIN_METHOD, "dim")),
        )
        for name, share, meaning in audit_text.origin_rows(audit):
            line(console, Text(f"  {share:>4}  {visible(name)}: {meaning}"))
    console.line()
    line(console, Text(f"{audit_text.lengths(audit)} {audit_text.cut(audit)}".strip(), "bold"))
    labels = [*map(audit_text.bin_label, audit.histogram)]
    most = max((bin.documents for bin in audit.histogram), default=1)
    for label, (_, _, count) in zip(labels, audit.histogram, strict=True):
        bar = "█" * -(-count * _BAR_WIDTH // most)
        head = f"  {label:>{max(map(len, labels))}} "
        line(console, Text.assemble((head, "dim"), (bar, "blue"), f" {count:,}" * bool(count)))


def _print_row(console: Console, view: RowView) -> None:
    console.line()
    line(console, Text(f"Row {view.row:,} of {visible(view.file)}", "bold"))
    for code, sentence in audit_text.row_faults(view):
        line(console, Text.assemble((f"  {code}: ", "red"), visible(sentence)))
    if view.source is not None:
        line(console, Text(visible(view.source)))
    for sequence in view.sequences:
        line(console, Text(audit_text.sequence_summary(sequence)))
        print_labelled(console, sequence.result, sequence.labels, first=sequence.first + 1)
