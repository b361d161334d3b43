"""Put a `Diff` into words, for the terminal and for HTML alike."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from tokviz.analysis.diff.result import Cause, Diff, ReportedChange, WitnessOutput
from tokviz.model.readings import reading
from tokviz.model.text import first_difference
from tokviz.render.text.labels import Cell, shortened
from tokviz.render.text.languages import group_labels
from tokviz.runtime.wording import counted, listing

_MOST_STAGES = 8
_MOST_CELLS = 40
_MOST_MESSAGES = 12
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


class StageOutput(NamedTuple):
    """What the old tokenizer and the new have made of a witness at one point of the pipeline."""

    title: str
    old: Sequence[Cell]
    new: Sequence[Cell]
    blamed: bool
    """Whether the cause lies in a stage that produces this output."""

    @property
    def differs(self) -> bool:
        return self.old != self.new


def headline(diff: Diff) -> tuple[str, str]:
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
    changed = f"the {what} differ" if diff.changes else "nothing is proven"
    return "No difference found", [f"{same}, but {changed}."]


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


def witness_lines(cause: Cause) -> list[tuple[str, str]]:
    """Return each part of a witness conversation: a role or an argument, and its value."""
    if cause.conversation is None:
        return []
    messages, tools, prompt, variables = cause.conversation.to_dict().values()
    lines = []
    for message in messages[:_MOST_MESSAGES]:
        rest = {key: value for key, value in message.items() if key != "role"}
        lines.append((message["role"], _json(rest["content"] if [*rest] == ["content"] else rest)))
    if len(messages) > _MOST_MESSAGES:
        lines.append(("…", counted(len(messages) - _MOST_MESSAGES, "more message")))
    arguments = {"tools": tools} if tools is not None else {}
    arguments |= {"add_generation_prompt": prompt, **variables}
    return lines + [(name, _json(value)) for name, value in arguments.items()]


def _json(value: object) -> str:
    return shortened(json.dumps(value, ensure_ascii=False))


def unexercised_title(diff: Diff) -> str:
    """Return the heading of the changes that are no cause."""
    if diff.causes and not diff.changes_tried_alone:
        return "Changes that could not be tried alone"
    return "Changes that no text exercised"


def change_label(change: ReportedChange) -> str:
    """Name the stage of a change that is no cause, and say if it was left out."""
    return stage_title(change.stage) + (", not compared" if change.ignored else "")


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


def corpus_impact(cause: Cause) -> str:
    """Say how many documents a cause changes. Without a corpus, return an empty string."""
    if not cause.documents:
        return ""
    return f"In {counted(cause.documents, 'document')}, with {cause.token_change:+,} tokens."


def group_rows(diff: Diff, most: int) -> list[list[str]]:
    """Return the name, documents, changed documents and tokens of the most changed groups."""
    labels = group_labels(group.group for group in diff.groups)
    groups = sorted(diff.groups, key=lambda group: group.different, reverse=True)
    return [
        [
            labels[group.group],
            f"{group.total:,}",
            f"{group.different:,}",
            _token_change(group.old_tokens, group.new_tokens),
        ]
        for group in groups[:most]
    ]


def stage_outputs(cause: Cause) -> list[StageOutput]:
    """Follow a cause's witness through both pipelines, as far as both are known.

    A long output is cut to a window that starts shortly before the first difference.
    """
    old_outputs, new_outputs = _known_outputs(cause.old), _known_outputs(cause.new)
    outputs = []
    if cause.conversation:
        del old_outputs["decoded"], new_outputs["decoded"]
        outputs.append(_rendered(cause.old.decoded, cause.new.decoded))
    elif not cause.has_witness:
        return []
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
