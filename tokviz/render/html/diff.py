"""Render a `Diff`: fragments for the Regressions page, and the report made of them."""

from markupsafe import Markup

from tokviz.analysis.diff.result import Cause, Diff, Outcome
from tokviz.render.html import fragments, page
from tokviz.render.html.templating import render
from tokviz.render.text import diff as diff_text
from tokviz.render.text.labels import shortened
from tokviz.render.web import token_view
from tokviz.runtime.notices import in_app

_LONGEST_DRAWN = 5000
"""In characters, or in tokens."""
_MOST_GROUPS = 300
_IN_THE_JSON = "The JSON lists all."
TONES = {
    "identical": "identical",
    "only_new_tokens": "grown",
    "no_difference_found": "no_difference_found",
    "unexercised": "different",
    "different": "different",
}
"""The class that colours each outcome."""


def report(diff: Diff) -> str:
    """Return the page of `tokviz diff --html`."""
    return page.document(f"{diff.old} → {diff.new}", sections(diff))


def sections(diff: Diff) -> list[Markup]:
    """Render all of a diff, for a page."""
    causes = [
        page.section(heading(number, cause), page.view(drawn(cause)), evidence(cause))
        for number, cause in enumerate(diff.causes, 1)
    ]
    top = _verdict(diff, fragments.notices(diff.notices))
    return [top, *causes, unexercised(diff), groups(diff)]


def verdict(diff: Diff) -> Markup:
    """Render the app's banner that says whether the tokenizers differ, and warnings below it."""
    warnings = map(in_app, diff.notices)
    return _verdict(diff, fragments.notices(warnings))


def _verdict(diff: Diff, notes: Markup) -> Markup:
    more = " ".join(diff_text.statements(diff))
    return banner(diff.outcome, *diff_text.headline(diff), more, notes)


def banner(
    outcome: Outcome, title: str, detail: str, more: str, notes: Markup, sign: str = ""
) -> Markup:
    """Render a headline in the colour of an outcome, with a further line and any notes below it."""
    texts = {"title": title, "detail": detail, "more": more, "sign": sign}
    return render("diff.html", "verdict", verdict=TONES[outcome], notes=notes, **texts)


def heading(number: int, cause: Cause) -> Markup:
    stage = diff_text.stage_title(cause.stage)
    return render(
        "diff.html", "heading", number=number, stage=stage, summary=cause.readable_summary
    )


def drawn(cause: Cause) -> bytes | None:
    """Pack the witness for the token view. Return None if it has no spans or is too long."""
    results = [side.tokenization for side in (cause.old, cause.new) if side.tokenization]
    length = max(len(cause.witness), len(cause.old_ids), len(cause.new_ids))
    if not results or not cause.has_witness or length > _LONGEST_DRAWN:
        return None
    return token_view.pack(results, compact=True)


def evidence(cause: Cause) -> Markup:
    """Render the witness after each stage of both tokenizers, and the worst-hit documents."""
    examples = [
        (
            f"{example.file}:{example.line}",
            f"{example.old_tokens:,} → {example.new_tokens:,}",
            shortened(example.text),
        )
        for example in cause.examples[:_MOST_GROUPS]
    ]
    more_examples = fragments.more(len(cause.examples) - _MOST_GROUPS, _IN_THE_JSON)
    return render(
        "diff.html",
        "evidence",
        witness=shortened(cause.witness) if cause.has_witness else None,
        conversation=diff_text.witness_lines(cause),
        template_diff=(cause.template_diff or "").split("\n")[2:],
        outputs=diff_text.stage_outputs(cause),
        impact=diff_text.corpus_impact(cause),
        examples_table=fragments.table(["place", "tokens", "text"], examples) + more_examples,
    )


def unexercised(diff: Diff) -> Markup:
    """Render the changes of the definition that are no cause, if there are any."""
    rows = [
        (diff_text.change_label(change), change.readable_summary) for change in diff.unexercised
    ]
    table = fragments.table(["stage", "change"], rows)
    return fragments.titled(diff_text.unexercised_title(diff), table)


def groups(diff: Diff) -> Markup:
    """Render the counts for the most changed groups of the corpus, if there was one."""
    rows = diff_text.group_rows(diff, _MOST_GROUPS)
    table = fragments.table(["group", "documents", "changed", "tokens"], rows)
    more = fragments.more(len(diff.groups) - _MOST_GROUPS, _IN_THE_JSON)
    return fragments.titled("By group", table + more)
