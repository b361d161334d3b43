"""Render a `History`: fragments for the Regressions page, and the report made of them."""

from collections.abc import Sequence

from markupsafe import Markup

from tokviz.analysis.diff.result import Diff
from tokviz.analysis.history.result import Entry, History
from tokviz.render.html import diff as diff_html
from tokviz.render.html import fragments, page
from tokviz.render.html.templating import render
from tokviz.render.text import diff as diff_text
from tokviz.render.text import history as history_text


def report(history: History) -> str:
    """Return the page of `tokviz history --html`."""
    timeline, diffs = [], []
    for entries in history.periods:
        if diff := entries[0].change:
            timeline.append(change(diff))
            diffs += [fragments.title(f"{diff.old} → {diff.new}"), *diff_html.sections(diff)]
        timeline.append(period(entries))
    names = history.tokenizers
    title = f"{names[0]} → {names[-1]}"
    return page.document(title, [verdict(history), page.section(*timeline), *diffs])


def verdict(history: History) -> Markup:
    """Render the banner, with a mark for each version below it."""
    outcome, title, detail = history_text.headline(history)
    banner = diff_html.banner(outcome, title, detail, "", fragments.notices(history.notices))
    return banner + render("history.html", "strip", entries=history.entries)


def period(entries: Sequence[Entry]) -> Markup:
    names, about = history_text.period_title(entries)
    return render("history.html", "period", names=names, about=about, error=entries[0].error)


def change(diff: Diff) -> Markup:
    title, detail = diff_text.headline(diff)
    tone, reasons = diff_html.TONES[diff.outcome], history_text.reasons(diff)
    return render("history.html", "change", tone=tone, title=title, detail=detail, reasons=reasons)
