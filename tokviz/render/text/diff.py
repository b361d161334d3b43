"""A comparison in words, for the terminal and for HTML alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokviz.analysis.diff.result import Cause, Diff, WitnessOutput
from tokviz.runtime.wording import counted, listing

MOST_CELLS = 40


class Trail(NamedTuple):
    """A witness after one stage, in the old tokenizer and the new."""

    title: str
    old: Sequence[str]
    new: Sequence[str]
    blamed: bool

    @property
    def differs(self) -> bool:
        return self.old != self.new


def headline(diff: Diff) -> tuple[str, str]:
    """The verdict, and what it rests on."""
    documents, tokens = diff.documents, diff.tokens
    total = counted(documents["total"], "document")
    if diff.verdict == "identical":
        return "Identical", "The definitions are equivalent, so no text can differ."
    if diff.verdict == "no_difference_found":
        same = f"The results agree on {total}" if diff.groups else "No text that was tried differs"
        changed = "the definitions differ" if diff.changes else "nothing is proven"
        return "No difference found", f"{same}, but {changed}."
    stages = listing([*dict.fromkeys(stage_title(cause.stage) for cause in diff.causes)], 8)
    parts = [f"{counted(len(diff.causes), 'cause')}: {stages}."]
    if diff.groups:
        parts.append(f"{documents['different']:,} of {total} changed.")
        parts.append(f"Tokens: {token_change(tokens['old'], tokens['new'])}.")
    if alike := diff.similarity:
        parts[0] = (
            f"Unrelated tokenizers: {alike.vocabulary_overlap:.0%} vocabulary overlap by bytes, "
            f"and {alike.boundary_agreement:.0%} boundary agreement on the sample texts."
        )
    return "Different", " ".join(parts)


def token_change(old: int, new: int) -> str:
    share = f", {(new - old) / old:+.2%}" if old and old != new else ""
    return f"{old:,} → {new:,} ({new - old:+,}{share})"


def stage_title(stage: str | None) -> str:
    return {"added_tokens": "added tokens", None: "other"}.get(stage) or str(stage).replace(
        "_", "-"
    )


def reach(cause: Cause) -> str:
    """Empty without a corpus."""
    where = f"In {counted(cause.documents, 'document')}, with {cause.token_change:+,} tokens."
    return where if cause.documents else ""


def trails(cause: Cause) -> Iterator[Trail]:
    """Of a long witness, only the part from shortly before the first difference."""
    rows = zip(_cells(cause.old), _cells(cause.new), strict=True)
    for (title, stages, old), (_, _, new) in rows:
        if old is None or new is None:
            continue
        same = next((n for n, cell in enumerate(old) if new[n : n + 1] != [cell]), len(old))
        start = max(0, same - 5) if max(len(old), len(new)) > MOST_CELLS else 0
        yield Trail(title, _window(old, start), _window(new, start), cause.stage in stages)


def _cells(side: WitnessOutput) -> list[tuple[str, tuple[str, ...], list[str] | None]]:
    stages = side.pre_tokenized
    words = [word.data.decode(errors="replace") for word in stages.words] if stages else None
    return [
        ("normalized", ("normalizer",), [stages.normalized] if stages else None),
        ("words", ("added_tokens", "pre_tokenizer"), words),
        ("pieces", ("model", "post_processor"), side.pieces),
        ("ids", ("ids",), [*map(str, side.ids)]),
        ("decoded", ("decoder",), [side.decoded]),
    ]


def _window(cells: list[str], start: int) -> list[str]:
    shown = [shortened(cell) for cell in cells[start : start + MOST_CELLS]]
    rest = len(cells) - start - len(shown)
    return [f"({start:,} before)"] * bool(start) + shown + [f"({rest:,} more)"] * (rest > 0)


def shortened(text: str, most: int = 160) -> str:
    return text if len(text) <= most else f"{text[: most - 20]}… ({len(text):,} characters)"
