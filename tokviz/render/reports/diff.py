"""The report of `diff` and `check`, and of `convert`, which compares what it wrote."""

from collections.abc import Sequence
from functools import partial

from tokviz.analysis.diff.result import Cause, Diff, WitnessOutput
from tokviz.model.readings import reading
from tokviz.model.text import first_difference
from tokviz.render.blocks import (
    Block,
    Code,
    Entry,
    Report,
    Section,
    StageOutput,
    Table,
    Tokens,
    Tone,
    Verdict,
    Witness,
    notes,
)
from tokviz.render.text.conversation import conversation_lines
from tokviz.render.text.labels import Cell, shortened
from tokviz.render.text.languages import group_labels
from tokviz.render.web import token_view
from tokviz.runtime.wording import counted, listing

_LOOKS: dict[str, tuple[Tone, str]] = {
    "identical": ("good", "="),
    "only_new_tokens": ("good", "+"),
    "no_difference_found": ("doubtful", "?"),
    "unexercised": ("bad", "≠"),
    "different": ("bad", "≠"),
}
_LONGEST_DRAWN = 5000
"""In characters, or in tokens."""
_MOST_STAGES = 8
_MOST_FILES = 12
_MOST_CELLS = 40
_CHARACTERS_BEFORE_DIFFERENCE = 40
_CELLS_BEFORE_DIFFERENCE = 5

_OUTPUT_STAGES = {
    "normalized": ("normalizer",),
    "words": ("added_tokens", "pre_tokenizer"),
    "pieces": ("model", "post_processor"),
    "ids": ("ids",),
    "decoded": ("decoder",),
}
"""The title of each output that is shown for a witness, and the stages that produce it."""


def report(diff: Diff) -> Report:
    causes = [Section(cause_blocks(number, cause)) for number, cause in enumerate(diff.causes, 1)]
    answer = verdict(diff)
    return Report(answer.subject, [answer, *notes(diff.notices), *causes, *tables(diff)])


def verdict(diff: Diff) -> Verdict:
    subject = f"{diff.old} → {diff.new}"
    answer = Verdict(*_LOOKS[diff.outcome], *_headline(diff), statements(diff), subject)
    return naming_files(answer, diff.not_compared)


def naming_files(answer: Verdict, not_compared: Sequence[str]) -> Verdict:
    """Name the files that a verdict does not cover. A pass then looks less than whole."""
    if not not_compared:
        return answer
    named = f"Not compared: {listing(not_compared, _MOST_FILES)}."
    if answer.tone != "good":
        return answer._replace(detail=f"{answer.detail} {named}")
    title = f"{answer.title}, as far as compared"
    return answer._replace(tone="doubtful", title=title, detail=f"{named} {answer.detail}")


def cause_blocks(number: int, cause: Cause) -> list[Block]:
    """Return a cause, its witness in both tokenizers, and the documents that it hits worst."""
    blocks: list[Block] = [Entry(f"{number}. {stage_title(cause.stage)}", cause.summary)]
    blocks += witness_blocks(cause)
    if cause.template_diff:
        blocks.append(Code("template", cause.template_diff.split("\n")[2:], is_diff=True))
    examples = [
        (f"{e.file}:{e.line}", f"{e.old_tokens:,} → {e.new_tokens:,}", shortened(e.text))
        for e in cause.examples
    ]
    impact = f"In {counted(cause.documents, 'document')}, with {cause.token_change:+,} tokens."
    return [*blocks, Table("", ["place", "tokens", "text"], examples, f"{impact} The worst:")]


def witness_blocks(cause: Cause, sides: tuple[str, str] = ("old", "new")) -> list[Block]:
    """Return a cause's witness, with what each side makes of it if that is known."""
    blocks: list[Block] = []
    results = [side.tokenization for side in (cause.old, cause.new) if side.tokenization]
    length = max(len(cause.witness), len(cause.old_ids), len(cause.new_ids))
    if results and cause.has_witness and length <= _LONGEST_DRAWN:
        blocks.append(Tokens(partial(token_view.pack, results, compact=True)))
    if cause.has_witness or cause.conversation:
        is_known = cause.old.was_run or cause.new.was_run or cause.new.decoded
        outputs = _stage_outputs(cause) if is_known else []
        blocks.append(Witness(_witness_parts(cause), outputs, sides))
    return blocks


def tables(diff: Diff) -> list[Block]:
    """Tabulate the changes that are no cause, and the corpus's groups, the most changed first."""
    changes = [
        (stage_title(change.stage) + ", not compared" * change.ignored, change.summary)
        for change in diff.unexercised
    ]
    is_untried = diff.causes and not diff.changes_tried_alone
    title = "Changes that " + ("could not be tried alone" if is_untried else "no text exercised")
    groups = diff.groups if len(diff.groups) > 1 and diff.documents["different"] else []
    labels = group_labels(group.group for group in groups)
    rows = [
        (labels[name], f"{total:,}", f"{different:,}", _token_change(old, new))
        for name, total, different, old, new in sorted(groups, key=lambda group: -group.different)
    ]
    return [
        Table(title, ["stage", "change"], changes, whole=True),
        Table("By group", ["group", "documents", "changed", "tokens"], rows, numeric=True),
    ]


def _headline(diff: Diff) -> tuple[str, str]:
    """Return the outcome's title, and the sentences that say what it rests on."""
    documents, tokens = diff.documents, diff.tokens
    total = counted(documents["total"], "document")
    if diff.outcome == "identical":
        return "Identical", "The definitions are equivalent, so no text can differ."
    if diff.outcome == "only_new_tokens":
        is_all = all(change.stage for change in diff.changes)
        rest = "Nothing else changed" + " that the ids of a text show" * (not is_all)
        title, sentences = "Only new tokens", [f"{rest}."]
    elif diff.outcome == "different":
        title, sentences = "Different", [_overview(diff)]
    else:
        title, sentences = _without_a_cause(diff, total)
    if diff.causes and diff.groups:
        sentences.append(f"{documents['different']:,} of {total} changed.")
        sentences.append(f"Tokens: {_token_change(tokens['old'], tokens['new'])}.")
    if diff.allowances.ids_only:
        sentences.append("Only ids were compared.")
    return title, " ".join(sentences)


def _without_a_cause(diff: Diff, total: str) -> tuple[str, list[str]]:
    same = f"The results agree on {total}" if diff.groups else "No text that was tried differs"
    if diff.outcome == "unexercised":
        return "Changed", [
            f"{same}, but not all is as it was recorded.",
            "That fails the check, unless --allow-unexercised is given.",
        ]
    what = "config files" if all(change.file for change in diff.changes) else "definitions"
    unproven = "the rest is not proven" if diff.proof else "nothing is proven"
    if diff.not_compared:
        unproven = "a loader may tokenize by a file that differs"
    changed = f"the {what} differ" if diff.changes else unproven
    return "Proven in part" if diff.proof else "No difference found", [f"{same}, but {changed}."]


def statements(diff: Diff) -> list[str]:
    """Return the lines below the headline: what was proven, and whether old ids are kept."""
    return [*filter(None, [diff.proof, _ids_statement(diff)])]


def _ids_statement(diff: Diff) -> str:
    """Say whether all old ids are kept, unless that goes without saying."""
    if diff.outcome == "identical" or diff.similarity:
        return ""
    if diff.ids_kept is None:
        return "Whether all old ids are kept cannot be known."
    if diff.ids_kept:
        return "All old ids are kept: each stands for the same piece."
    return "Not all old ids are kept: some stand for another piece, or for none."


def _witness_parts(cause: Cause) -> list[tuple[str, str]]:
    if cause.conversation is None:
        return [("", shortened(cause.witness))]
    return conversation_lines(cause.conversation)


def _overview(diff: Diff) -> str:
    """Name the stages that hold causes, or say how little two unrelated tokenizers share."""
    if diff.similarity:
        overlap, agreement = diff.similarity.vocabulary_overlap, diff.similarity.boundary_agreement
        return (
            f"Unrelated tokenizers: {overlap:.0%} vocabulary overlap by bytes, "
            f"and {agreement:.0%} boundary agreement on the sample texts."
        )
    stages = list(dict.fromkeys(stage_title(cause.stage) for cause in diff.causes))
    return f"{counted(len(diff.causes), 'cause')}: {listing(stages, _MOST_STAGES)}."


def _token_change(old: int, new: int) -> str:
    """Describe the change of a token count.

    >>> _token_change(1000, 1025)
    '1,000 → 1,025 (+25, +2.50%)'
    """
    share = f", {(new - old) / old:+.2%}" if old and old != new else ""
    return f"{old:,} → {new:,} ({new - old:+,}{share})"


def stage_title(stage: str | None) -> str:
    """Return a stage's name as users read it."""
    if stage is None:
        return "other"
    if stage in ("added_tokens", "chat_template"):
        return stage.replace("_", " ")
    return stage.replace("_", "-")


def _stage_outputs(cause: Cause) -> list[StageOutput]:
    """Follow a cause's witness through both pipelines, as far as both are known.

    A long output is cut to a window that starts shortly before the first difference.
    """
    old_outputs, new_outputs = _known_outputs(cause.old), _known_outputs(cause.new)
    outputs = []
    if cause.conversation:
        del old_outputs["decoded"], new_outputs["decoded"]
        outputs.append(_rendered(cause.old.decoded, cause.new.decoded))
    for title, stages in _OUTPUT_STAGES.items():
        if title not in old_outputs or title not in new_outputs:
            continue
        old, new = old_outputs[title], new_outputs[title]
        start = 0
        if max(len(old), len(new)) > _MOST_CELLS:
            start = max(0, _common_prefix_length(old, new) - _CELLS_BEFORE_DIFFERENCE)
        blamed = cause.stage in stages
        outputs.append(StageOutput(title, _window(old, start), _window(new, start), blamed))
    return outputs


def _rendered(old: str, new: str) -> StageOutput:
    """Show two rendered chats, from shortly before their first difference."""
    start = max(0, first_difference(old, new) - _CHARACTERS_BEFORE_DIFFERENCE)
    before, after = ([Cell(shortened("…" * bool(start) + text[start:]))] for text in (old, new))
    return StageOutput("rendered", before, after, blamed=True)


def _known_outputs(side: WitnessOutput) -> dict[str, list[Cell]]:
    """Return the cells of each output that this side has, by its title in `_OUTPUT_STAGES`."""
    outputs = {"decoded": [Cell(side.decoded)]}
    if side.was_run:
        outputs["ids"] = [Cell(str(id)) for id in side.ids]
    if side.pre_tokenized:
        pre_tokens = side.pre_tokenized.words
        outputs["normalized"] = [Cell(side.pre_tokenized.normalized)]
        outputs["words"] = [_word(pre_token.data) for pre_token in pre_tokens]
    if side.tokenization:
        spans = side.tokenization.spans
        cells = [Cell(p.spelling, reading(p.spelling, p.bytes)) for p in spans.pieces]
        outputs["pieces"] = [cells[row] for row in spans.index.tolist()]
    return outputs


def _word(data: bytes) -> Cell:
    """Return a pre-token's text, with its bytes in hex if they are not whole characters."""
    text = data.decode(errors="replace")
    return Cell(text, reading(text, data))


def _common_prefix_length(old: Sequence[Cell], new: Sequence[Cell]) -> int:
    for position, (old_cell, new_cell) in enumerate(zip(old, new, strict=False)):
        if old_cell != new_cell:
            return position
    return min(len(old), len(new))


def _window(cells: list[Cell], start: int) -> list[Cell]:
    """Return the cells from `start` on that fit, with a count of those left out at each end."""
    shown = [Cell(*map(shortened, cell)) for cell in cells[start : start + _MOST_CELLS]]
    after = len(cells) - start - len(shown)
    if start:
        shown.insert(0, Cell(f"({start:,} before)"))
    if after > 0:
        shown.append(Cell(f"({after:,} more)"))
    return shown
