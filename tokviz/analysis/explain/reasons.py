"""Say why the model gave each word its pieces, from a replay that is checked against them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from tokviz.analysis.explain.bpe import Merging, Node, leaf_offsets, replay_merges
from tokviz.analysis.explain.model_tables import SPACE_MARKER, ModelTables, model_tables
from tokviz.analysis.explain.unigram import Segmentation, best_segmentations, independent_parts
from tokviz.analysis.explain.wordpiece import MatchStep, replay_matches
from tokviz.model.backend import Backend
from tokviz.model.definition import PreToken
from tokviz.model.readings import Speller
from tokviz.runtime.wording import counted, quoted

_TIE_MARGIN = 1e-3
"""Scores closer than this can come out in either order in the library's floating point."""
_MAX_TREES_PER_REASON = 12

_WITHOUT_REPLAY = {
    "LongestMatch": "From left to right, it takes the longest piece that fits.",
    "WordLevel": "The model looks the whole word up.",
}
_NO_CHOICES = "This tokenizer makes no choices: each unit of the text has one id, or none."


@dataclass(frozen=True)
class Reason:
    """Why a word, or a part of a long one, has its pieces."""

    word: str
    pieces: Sequence[str]
    sentence: str
    merging: Merging | None = None
    """The replay of BPE."""
    segmentations: Sequence[Segmentation] = ()
    """The best that Unigram had to choose from, the chosen one first."""
    matches: Sequence[MatchStep] = ()
    """The replay of WordPiece. A step that finds no piece is the last."""
    replayed: bool = True
    """False if the replay did not give the native pieces."""
    speller: Speller = field(default=Speller(), repr=False)


def explain_word(backend: Backend, word: PreToken) -> list[Reason]:
    """Return the reasons for a word's native pieces.

    Joined, their `pieces` are always those, and their `word`s are the word.
    """
    model, text = model_tables(backend), word.spelled
    native = [backend.piece_or_placeholder(id).spelling for id in word.ids]
    if word.added:
        return [Reason(text, native, "An added token: it is matched whole, before the model runs.")]
    match model.algorithm:
        case "BPE":
            reasons = list(_bpe_reasons(model, text))
        case "Unigram":
            reasons = list(_unigram_reasons(model, text, native))
        case "WordPiece":
            reasons = [_wordpiece_reason(model, text)]
        case other:
            return [Reason(text, native, _WITHOUT_REPLAY.get(other or "", _NO_CHOICES))]
    if model.segments_unknown_text:
        reasons = _fuse_unknowns(model, reasons)
    if [piece for reason in reasons for piece in reason.pieces] != native:
        sentence = "The replay does not give the native pieces here, so it is not shown."
        return [Reason(text, native, sentence, replayed=False)]
    return reasons


def _bpe_reasons(model: ModelTables, word: str) -> Iterator[Reason]:
    merging = replay_merges(model, word)
    if model.settings.get("ignore_merges") and word in model.pieces and len(merging.trees) > 1:
        yield Reason(word, [word], "The whole word is in the vocabulary, which spares the merges.")
        return
    for text, trees in _runs_of_trees(model, word, merging.trees):
        part = replace(merging, trees=trees)
        pieces = [tree.piece for tree in trees]
        if model.rules.unknowns_last:
            pieces = model.replace_missing(pieces)
        yield Reason(text, pieces, _describe_merging(part) + _missing_remark(model, text), part)


def _runs_of_trees(
    model: ModelTables, word: str, trees: Sequence[Node]
) -> Iterator[tuple[str, list[Node]]]:
    """Cut a word's trees into runs that are small enough to show: at spaces, and at a length.

    Yield each with its stretch of the word. The fallback bytes of a character stay in one run.
    """
    offsets = leaf_offsets(model, word)
    run: list[Node] = []
    start = leaf = 0
    for tree in trees:
        wants_cut = tree.piece.startswith(SPACE_MARKER) or len(run) >= _MAX_TREES_PER_REASON
        if run and wants_cut and offsets[leaf] > offsets[leaf - 1]:
            yield word[start : offsets[leaf]], run
            run, start = [], offsets[leaf]
        run.append(tree)
        leaf += 1 + sum(1 for _ in tree.merges())
    yield word[start:], run


def _describe_merging(merging: Merging) -> str:
    if not merging.steps:
        return "No merge applies."
    best = "highest score" if merging.measure == "score" else "lowest rank"
    sentence = f"{counted(len(merging.steps), 'merge')}, each time the pair with the {best}."
    if len(merging.trees) > 1:
        sentence += " No merge joins what is left."
    return sentence


def _unigram_reasons(model: ModelTables, word: str, native: Sequence[str]) -> Iterator[Reason]:
    explained = 0  # How many of the native pieces the earlier parts gave.
    for text in independent_parts(model, word):
        options = best_segmentations(model, text)
        tied = [option for option in options if options[0].score - option.score < _TIE_MARGIN]
        # The library's rounding decides a tie, so put first the one that it chose.
        for place, option in enumerate(tied):
            end = _end_in_native(model, model.replace_missing(option.parts), native, explained)
            if end is not None:
                options.insert(0, options.pop(place))
                explained = end
                break
        if len(options) == 1:
            sentence = "No other segmentation exists."
        elif len(tied) > 1:
            sentence = "It ties with the next, and rounding decides."
        else:
            lead = options[0].score - options[1].score
            sentence = f"Its score is the highest, {lead:.2f} above the next."
        pieces = model.replace_missing(options[0].parts)
        yield Reason(text, pieces, sentence + _missing_remark(model, text), segmentations=options)


def _end_in_native(
    model: ModelTables, pieces: list[str], native: Sequence[str], start: int
) -> int | None:
    """Return where the pieces end among the native ones, or None if they are not at `start`."""
    if start > 0 and native[start - 1] == model.unknown and pieces[:1] == [model.unknown]:
        start -= 1  # The library fused this unknown token with the one before.
    end = start + len(pieces)
    return end if pieces == list(native[start:end]) else None


def _wordpiece_reason(model: ModelTables, word: str) -> Reason:
    unknown = [model.unknown or ""]
    limit = model.settings["max_input_chars_per_word"]
    if len(word) > limit:
        sentence = f"The word has {len(word):,} characters, and any with over {limit:,} is unknown."
        return Reason(word, unknown, sentence)
    matches = replay_matches(model, word)
    last = matches[-1]
    if last.piece is None:
        # It had a miss for each character of the rest, so what else `rest` holds is the prefix.
        prefix_length = len(last.rest) - last.misses
        missing = last.rest[: prefix_length + 1]
        sentence = f"The vocabulary lacks {quoted(missing)}, and that makes the whole word unknown."
        return Reason(word, unknown, sentence, matches=matches)
    pieces = [step.piece for step in matches if step.piece]
    return Reason(word, pieces, "Each step takes the longest piece that fits.", matches=matches)


def _missing_remark(model: ModelTables, text: str) -> str:
    """Return a sentence to append about the first character that is no piece, if there is one."""
    for character in text:
        spellings = (character, model.prefix + character, character + model.suffix)
        if not model.pieces.isdisjoint(spellings):
            continue
        if model.byte_fallback(character.encode()):
            outcome = "falls back to bytes"
        elif model.unknown:
            outcome = "is unknown"
        else:
            outcome = "is dropped"
        return f" The vocabulary lacks {quoted(character)} by itself, so there it {outcome}."
    return ""


def _fuse_unknowns(model: ModelTables, reasons: list[Reason]) -> list[Reason]:
    """Leave an unknown token that reaches across several parts of a word with the first only."""
    fused = []
    previous_piece = None
    for reason in reasons:
        if previous_piece == model.unknown and list(reason.pieces[:1]) == [model.unknown]:
            fused.append(replace(reason, pieces=reason.pieces[1:]))
        else:
            fused.append(reason)
        if reason.pieces:
            previous_piece = reason.pieces[-1]
    return fused
