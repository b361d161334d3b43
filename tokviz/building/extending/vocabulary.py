"""Append pieces to the model of a `tokenizer.json`, without moving an id."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tokviz.formats.exporting import TokenizerJson

_ADVANTAGE = 0.1
"""How much a new Unigram piece's score exceeds that of its best split, so that it is chosen."""


class NewPiece(NamedTuple):
    spelling: str
    merge: tuple[str, str] | None = None
    """The two pieces that it was made of. A character has none."""


def ids_of(model: Mapping[str, Any]) -> dict[str, int]:
    vocabulary = model["vocab"]
    if isinstance(vocabulary, dict):
        return vocabulary
    return {piece: id for id, (piece, _) in enumerate(vocabulary)}


def next_id(content: TokenizerJson) -> int:
    """Return the id after the highest."""
    added = (token["id"] for token in content.get("added_tokens") or [])
    return 1 + max([*ids_of(content["model"]).values(), *added], default=-1)


def pin_added_tokens(content: TokenizerJson) -> None:
    """Put the added tokens into the model's vocabulary too.

    The library numbers the others from the model's size on, whatever ids the file gives them.
    """
    model = content["model"]
    ids = ids_of(model)
    added = sorted(content.get("added_tokens") or [], key=lambda token: token["id"])
    loose = {token["content"]: token["id"] for token in added if token["content"] not in ids}
    if isinstance(model["vocab"], dict):
        model["vocab"] |= loose
    else:
        model["vocab"] += [[token, _lowest_score(model)] for token in loose]


def append_pieces(content: TokenizerJson, pieces: Sequence[NewPiece]) -> None:
    """Append the pieces, and for BPE their merges. The added tokens must be pinned."""
    model = content["model"]
    spellings = [piece.spelling for piece in pieces]
    if not isinstance(model["vocab"], dict):
        scores = _scores(dict(model["vocab"]), spellings, _lowest_score(model))
        model["vocab"] += [[spelling, scores[spelling]] for spelling in spellings]
        return
    model["vocab"] |= {spelling: id for id, spelling in enumerate(spellings, next_id(content))}
    if "merges" in model:
        merges = [[*piece.merge] for piece in pieces if piece.merge]
        if not (model["merges"] and isinstance(model["merges"][0], str)):
            model["merges"] += merges
        elif any(" " in part for merge in merges for part in merge):
            model["merges"] = [merge.split(" ") for merge in model["merges"]] + merges
        else:  # The older form, which old versions of the library need.
            model["merges"] += map(" ".join, merges)


def _lowest_score(model: Mapping[str, Any]) -> float:
    return float(min(score for _, score in model["vocab"]))


def _scores(scores: dict[str, float], new: Iterable[str], lowest: float) -> dict[str, float]:
    """Score the new pieces. None goes below `lowest`, on which the unknown's score depends."""
    for piece in sorted(new, key=len):
        best = [0.0]
        for end in range(1, len(piece) + 1):
            splits = (
                best[at] + scores[piece[at:end]] for at in range(end) if piece[at:end] in scores
            )
            best.append(max(splits, default=float("-inf")))
        scores[piece] = max(best[-1] + _ADVANTAGE, lowest)
    return scores
