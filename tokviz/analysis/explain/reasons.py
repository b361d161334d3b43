"""Why the model gave each word its pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tokviz.analysis.explain import unigram
from tokviz.analysis.explain.bpe import Merging, Node, merge
from tokviz.analysis.explain.model_tables import Model
from tokviz.analysis.explain.unigram import Choices
from tokviz.analysis.explain.wordpiece import Matching, match
from tokviz.model.definition import PreToken
from tokviz.runtime.wording import counted, quoted

_TIE = 1e-3
_MOST_TREES = 12

NO_CHOICES = "This tokenizer makes no choices: each unit of the text has one id, or none."


@dataclass(frozen=True)
class Reason:
    """For a word, or for a part of a long one."""

    word: str
    pieces: Sequence[str]
    sentence: str
    detail: Merging | Choices | Matching | None = None
    replayed: bool = True
    """Whether the replay gave the native pieces."""


def reasons(model: Model, word: PreToken, pieces: Sequence[str]) -> list[Reason]:
    """`pieces` are the native ones, and the reasons share them out."""
    text = word.spelled
    if word.added:
        return [Reason(text, pieces, "An added token: it is matched whole, before the model runs.")]
    replay = {"BPE": _merged, "Unigram": _chosen, "WordPiece": _matched}.get(model.kind or "")
    if replay is None:
        sentence = "The model looks the whole word up." if model.kind == "WordLevel" else NO_CHOICES
        return [Reason(text, pieces, sentence)]
    found = _fuse(model, [*replay(model, text, pieces)])
    if [piece for reason in found for piece in reason.pieces] != list(pieces):
        sentence = "The replay does not give the native pieces here, so it is not shown."
        return [Reason(text, pieces, sentence, replayed=False)]
    return found


def _merged(model: Model, word: str, native: Sequence[str]) -> Iterator[Reason]:
    merging = merge(model, word)
    if model.settings.get("ignore_merges") and word in model.pieces and len(merging.trees) > 1:
        yield Reason(word, [word], "The whole word is in the vocabulary, which spares the merges.")
        return
    groups: list[list[Node]] = [[]]
    for tree in merging.trees:
        if groups[-1] and (tree.piece.startswith("▁") or len(groups[-1]) == _MOST_TREES):
            groups.append([])
        groups[-1].append(tree)
    for trees in groups:
        part, parts = replace(merging, trees=trees), [tree.piece for tree in trees]
        best = "highest score" if merging.measure == "score" else "lowest rank"
        sentence = f"{counted(len(part.steps), 'merge')}, each time the pair with the {best}."
        sentence = sentence if part.steps else "No merge applies."
        sentence += " No merge joins what is left." * (len(trees) > 1 and bool(part.steps))
        pieces = model.settle(parts) if model.is_sentencepiece else parts
        text = word if len(groups) == 1 else "".join(parts)
        yield Reason(text, pieces, sentence + _lacking(model, text), part)


def _chosen(model: Model, word: str, native: Sequence[str]) -> Iterator[Reason]:
    done = 0
    for text in unigram.stretches(model, word):
        options = unigram.best(model, text)
        tied = [option for option in options if options[0].score - option.score < _TIE]
        # Which of equal scores wins depends on the library's rounding.
        ends = {n: _end(model, model.settle(o.parts), native, done) for n, o in enumerate(tied)}
        chosen = next((n for n, end in ends.items() if end is not None), 0)
        options.insert(0, options.pop(chosen))
        pieces, done = model.settle(options[0].parts), ends[chosen] or done
        sentence = "No other segmentation exists."
        if len(options) > 1:
            lead = options[0].score - options[1].score
            sentence = f"Its score is the highest, {lead:.2f} above the next."
            sentence = "It ties with the next, and rounding decides." if len(tied) > 1 else sentence
        yield Reason(text, pieces, sentence + _lacking(model, text), Choices(options))


def _end(model: Model, pieces: list[str], native: Sequence[str], start: int) -> int | None:
    """Where these pieces end among the native ones, if they come next there."""
    start -= start > 0 and pieces[:1] == [model.unknown] == [native[start - 1]]
    return start + len(pieces) if pieces == [*native[start : start + len(pieces)]] else None


def _matched(model: Model, word: str, native: Sequence[str]) -> Iterator[Reason]:
    cap, unknown = model.settings["max_input_chars_per_word"], [model.unknown or ""]
    if len(word) > cap:
        sentence = f"The word has {len(word):,} characters, and any with over {cap:,} is unknown."
        yield Reason(word, unknown, sentence)
        return
    matching = match(model, word)
    if (last := matching.steps[-1]).piece is None:
        start = last.rest[: len(last.rest) - last.misses + 1]
        sentence = f"The vocabulary lacks {quoted(start)}, and that makes the whole word unknown."
        yield Reason(word, unknown, sentence, matching)
    else:
        pieces = [step.piece for step in matching.steps if step.piece]
        yield Reason(word, pieces, "Each step takes the longest piece that fits.", matching)


def _lacking(model: Model, text: str) -> str:
    absent = (c for c in text if not {c, model.prefix + c, c + model.suffix} & model.pieces)
    if (character := next(absent, None)) is None:
        return ""
    fate = "is unknown" if model.unknown else "is dropped"
    fate = "falls back to bytes" if model.fallback(character) else fate
    return f" The vocabulary lacks {quoted(character)} by itself, so there it {fate}."


def _fuse(model: Model, found: list[Reason]) -> list[Reason]:
    """One unknown token can reach across parts. It stays with the first."""
    if not (model.is_sentencepiece or model.kind == "Unigram"):
        return found
    fused, last = [], None
    for reason in found:
        repeats = last == model.unknown and list(reason.pieces[:1]) == [last]
        fused.append(replace(reason, pieces=reason.pieces[1:]) if repeats else reason)
        last = reason.pieces[-1] if reason.pieces else last
    return fused
