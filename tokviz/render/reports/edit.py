"""The reports of `edit` and `convert`."""

import os
from dataclasses import replace
from pathlib import Path

from tokviz.analysis.lint.finding import Finding
from tokviz.building.editing.result import Edit
from tokviz.building.written import Written
from tokviz.model.readings import beside
from tokviz.render.blocks import Block, Entry, Heading, Paragraph, Report, Table, Verdict, notes
from tokviz.render.reports import diff, lint
from tokviz.render.text.labels import shortened, show_spaces
from tokviz.runtime.wording import counted, listing

_MOST_TOKENS = 10
_SIDE_EFFECTS = ("class-replaced", "files-left-out")


def converted(result: Written) -> Report:
    title, (verdict, *rest) = diff.report(result)
    return Report(title, [verdict, Paragraph(_files(result)), *rest])


def report(result: Edit) -> Report:
    answer = verdict(result)._replace(detail=_files(result))
    return Report(answer.subject, [answer, *details(result)])


def on_page(result: Edit, text_saving: str) -> tuple[Verdict, list[Block], list[Block]]:
    """Return the verdict with the tokens saved, then what nobody asked for, and then the rest."""
    saved = [notice for notice in result.remarks if notice.code == "saving"]
    unasked = [notice for notice in result.remarks if notice.code in _SIDE_EFFECTS]
    remarks = [notice for notice in result.remarks if notice not in (*saved, *unasked)]
    return (
        verdict(result)._replace(detail=" ".join([*saved, text_saving])),
        [*notes(unasked), *_setbacks(result)],
        details(replace(result, remarks=remarks, findings_new=(), not_fixed=())),
    )


def text_saving(before: int, after: int) -> str:
    """Say what an edit does to the number of a text's tokens.

    >>> text_saving(40, 30)
    'Your text takes 10 fewer tokens: 30, not 40.'
    """
    if before == after:
        return f"Your text still takes {counted(after, 'token')}."
    change = counted(abs(before - after), "fewer token" if after < before else "more token")
    return f"Your text takes {change}: {after:,}, not {before:,}."


def verdict(result: Edit) -> Verdict:
    """Say what was gained. An edit is meant to make a difference, so that is no failure."""
    gone, new = len(result.findings_gone), len(_new_findings(result))
    gains = [counted(len(result.new_tokens), "new token")] * bool(result.new_tokens)
    gains += [f"{counted(gone, 'lint finding')} gone"] * bool(gone)
    is_changed = result.causes or result.changes
    title = listing(gains) or ("Edited" if is_changed else "Nothing changed")
    title += f", with {counted(new, 'new lint finding')}" * bool(new)
    is_sound = is_changed and not any(f.severity != "info" for f in _new_findings(result))
    subject = f"{result.old} → {result.new}"
    if is_sound and result.ids_kept is not False:
        return Verdict("good", "✓", title, "", diff.statements(result), subject)
    return Verdict("doubtful", "!", title, "", diff.statements(result), subject)


def details(result: Edit) -> list[Block]:
    """Return the notices, the new tokens, a row for each change, and the findings."""
    count = len(result.new_tokens)
    title = (
        f"The first {_MOST_TOKENS} of {count:,} new tokens"
        if count > _MOST_TOKENS
        else "New tokens"
    )
    tokens = [
        (str(id), beside(show_spaces(piece), reading), " ".join(map(str, old)) or "none")
        for id, piece, old, reading in result.new_tokens[:_MOST_TOKENS]
    ]
    changes = [
        (diff.stage_title(c.stage), c.summary, f"“{shortened(c.witness)}”" if c.witness else "")
        for c in result.causes
    ]
    changes += [(diff.stage_title(c.stage), c.summary, "") for c in result.unexercised]
    blocks = notes([*result.remarks, *result.notices])
    blocks.append(Table(title, ["id", "piece", "old ids"], tokens))
    blocks.append(Table("What changed", ["stage", "change", "shown by"], changes))
    gone = [Entry(finding.code, finding.message, "good") for finding in result.findings_gone]
    return [*blocks, *_headed("Findings that are gone", gone), *_setbacks(result)]


def _setbacks(result: Edit) -> list[Block]:
    left = [lint.entry(finding, [("reason", why)]) for finding, why in result.not_fixed]
    return _headed("New findings", [*map(lint.entry, _new_findings(result))]) + _headed(
        "Not fixed", left
    )


def _headed(heading: str, entries: list[Entry]) -> list[Block]:
    return [Heading(heading), *entries] if entries else []


def _files(result: Written) -> str:
    if not result.written:
        return "Nothing was written: this is a dry run."
    folder = os.path.commonpath([Path(path).parent for path in result.written]) or os.curdir
    names = [os.path.relpath(path, folder) for path in result.written]
    return f"Wrote {counted(len(names), 'file')} to {folder}: {listing(names, 8)}."


def _new_findings(result: Edit) -> list[Finding]:
    """Leave out the lack of embeddings for the new tokens, which is expected, and has a notice."""
    is_told = any(notice.code == "embeddings-needed" for notice in result.remarks)
    return [f for f in result.findings_new if not (is_told and f.code == "embedding-rows")]
