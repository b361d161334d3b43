"""One form for a byte-level BPE, whether its file has merges or ranks. Equal forms encode alike.

A list of merges acts as ranks do if it holds the pairs of `merging.merges_of`, in that order. At
each step the ranks choose one of those pairs, and the list offers no better one. Any other pair in
the list never meets.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tokviz.formats.patterns import DIGITS_THEN_GPT2, PATTERNS, KnownPattern, known_pattern
from tokviz.formats.ranks.merging import merges_of
from tokviz.model.byte_alphabet import spell_bytes, unspell_bytes
from tokviz.model.definition import Definition, Stage, Step
from tokviz.runtime.wording import counted, quoted

_UTF_8_BYTES = [bytes([byte]) for byte in (*range(0xC0), *range(0xC2, 0xF5))]
_WITHOUT_EFFECT = ("offsets", "pair")
_SINGLE_DIGITS = {"type": "Digits", "individual_digits": True}


class NoNormalFormError(Exception):
    """The message is a clause that says why, such as "it has a normalizer"."""


@dataclass(frozen=True)
class NormalForm:
    """What a byte-level BPE does to a text, before any template."""

    pattern: KnownPattern
    merged: Sequence[bytes]
    """The pieces that merges make, the first merge first."""
    ids: Mapping[bytes, int]
    """The bytes, the merged pieces, and those that only a whole pre-token can give."""
    added: Mapping[str, int]
    """The tokens that are matched in a text before it is split."""
    texts: Mapping[int, bytes]
    """What each id decodes to, also one that no text gives."""
    in_tiktoken: bool
    """Whether that library runs it, and not the tokenizers library."""
    extras: str | None
    """A clause on what it does besides, such as adding BOS. None if it does nothing else."""


def normal_form(definition: Definition) -> NormalForm:
    """Return the form of a tokenizer, or raise `NoNormalFormError`."""
    by_rank = definition.model_rules.merges_by_rank
    if definition.opaque or not (by_rank or definition.family == "huggingface"):
        raise NoNormalFormError("it is no byte-level BPE whose every step is known")
    pattern = checked_pattern(definition)
    spelled = _model_pieces(definition)
    ids = {unspell_bytes(piece): id for piece, id in spelled.items()}
    texts = {id: data for data, id in ids.items()}
    texts |= {token["id"]: content.encode() for content, token in definition.added.items()}
    if len(texts) != len(spelled) + len(definition.added):
        raise NoNormalFormError("several of its pieces share an id or a text")
    if missing := [byte for byte in _UTF_8_BYTES if byte not in ids]:
        raise NoNormalFormError(f"it lacks {counted(len(missing), 'byte')} that UTF-8 uses")

    takes_whole_words = definition.steps[Stage.MODEL][0]["ignore_merges"]
    if by_rank:
        merged = [left + right for left, right in merges_of(ids)]
    else:
        merged = _merged_as_by_rank(definition, spelled, takes_whole_words)
    given = {*_UTF_8_BYTES, *merged}
    if takes_whole_words:
        given.update([data for data in ids.keys() - given if _may_be_a_word(data, pattern)])
    reached = {data: id for data, id in ids.items() if data in given}
    added = matched_tokens(definition)
    return NormalForm(pattern, merged, reached, added, texts, by_rank, _extras(definition))


def split_pattern(steps: Sequence[Step]) -> str | None:
    """Return the one regex that a byte-level pre-tokenizer of a `tokenizer.json` amounts to."""
    match steps:
        case [{"type": "ByteLevel", "use_regex": True}]:
            return PATTERNS["gpt2"]
        case [first, {"type": "ByteLevel", "use_regex": True}] if first == _SINGLE_DIGITS:
            return DIGITS_THEN_GPT2
        case [
            {"type": "Split", "pattern": {"Regex": str(pattern)}} as split,
            {"type": "ByteLevel", "use_regex": False},
        ] if (split["behavior"], split["invert"]) in (("Isolated", False), ("Removed", True)):
            return pattern
    return None


def checked_pattern(definition: Definition) -> KnownPattern:
    """Check that the text goes to a plain BPE unchanged, and return what splits it."""
    (model,), steps = definition.steps[Stage.MODEL], definition.steps_of(Stage.PRE_TOKENIZER)
    by_rank = definition.model_rules.merges_by_rank
    affixes = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    if model["type"] != "BPE" or not (by_rank or any(s["type"] == "ByteLevel" for s in steps)):
        raise NoNormalFormError("it is no byte-level BPE")
    if affixes:
        raise NoNormalFormError("its pieces mark their place in a word")
    if definition.steps_of(Stage.NORMALIZER):
        raise NoNormalFormError("it has a normalizer")
    if any(step.get("add_prefix_space") for step in steps):
        raise NoNormalFormError("it adds a prefix space")
    pattern = steps[0]["pattern"] if by_rank else split_pattern(steps)
    if known := known_pattern(pattern or "", by_rank):
        return known
    raise NoNormalFormError("its pre-tokenizer is not among those known to split alike everywhere")


def _model_pieces(definition: Definition) -> dict[str, int]:
    """Return the ids of the model's pieces, without the added tokens that it repeats."""
    if definition.model_rules.merges_by_rank:
        return dict(definition.ids)
    pieces = {piece: id for piece, id in definition.ids.items() if piece not in definition.added}
    joined = "".join(pieces)
    if spell_bytes(unspell_bytes(joined)) != joined:
        raise NoNormalFormError("a piece is not spelled in the byte-level alphabet")
    for content in definition.added:
        if unspell_bytes(content) != content.encode():
            raise NoNormalFormError(f"its added token {quoted(content)} reads as other bytes")
    return pieces


def _merged_as_by_rank(
    definition: Definition, pieces: Mapping[str, int], takes_whole_words: bool
) -> list[bytes]:
    """Rank the pieces by their merges, check that those act as the ranks do, and list the made."""
    results = dict.fromkeys(map("".join, definition.merges))
    if not results.keys() <= pieces.keys():
        raise NoNormalFormError("a merge makes an added token")
    ranked = [*results, *(p for p in pieces if takes_whole_words and p not in results)]
    pairs = merges_of({unspell_bytes(piece): rank for rank, piece in enumerate(ranked)})
    places = {merge: place for place, merge in enumerate(definition.merges)}
    order = [places.get((spell_bytes(left), spell_bytes(right)), -1) for left, right in pairs]
    if any(later <= earlier for earlier, later in pairwise([-1, *order])):
        raise NoNormalFormError("its merges do not act as ranks would")
    return [left + right for left, right in pairs]


def _may_be_a_word(data: bytes, pattern: KnownPattern) -> bool:
    """Rule a piece out if it is no text, or by the regex if it is ASCII: engines agree on that."""
    if data.decode(errors="ignore").encode() != data:
        return False
    import regex  # Slow to import, and a short text never needs it.

    portable = pattern.portable[0].replace(r"\z", r"\Z")
    return not data.isascii() or bool(regex.fullmatch(portable, data.decode()))


def matched_tokens(definition: Definition) -> dict[str, int]:
    """Return the added tokens, if both libraries would find them at the same places."""
    added = {text: t for text, t in definition.added.items() if t.get("matches_in_text", True)}
    if definition.steps_of(Stage.ADDED_TOKENS):
        raise NoNormalFormError("it splits its special tokens")
    if any(t.get(flag) for t in added.values() for flag in ("lstrip", "rstrip", "single_word")):
        raise NoNormalFormError("an added token depends on the text beside it")
    late = [text for text, token in added.items() if token.get("normalized")]
    if _can_overlap(late, added.keys() - late):
        raise NoNormalFormError("its added tokens are matched in two rounds")
    # The tokenizers library then takes the longer, and tiktoken either one.
    if any(later.startswith(earlier) for earlier, later in pairwise(sorted(added))):
        raise NoNormalFormError("one of its added tokens starts with another")
    return {text: token["id"] for text, token in added.items()}


def _can_overlap(some: Collection[str], others: Collection[str]) -> bool:
    """Tell whether a token of each kind can share a character of some text."""

    def starts_within(first: Collection[str], second: Collection[str]) -> bool:
        ends = {token[at:] for token in first for at in range(len(token))}
        starts = {token[:at] for token in second for at in range(1, len(token) + 1)}
        whole = set(second)
        holds_one = (end[:at] in whole for end in ends for at in range(1, len(end)))
        return not ends.isdisjoint(starts) or any(holds_one)

    return bool(some and others) and (starts_within(some, others) or starts_within(others, some))


def _extras(definition: Definition) -> str | None:
    if definition.steps_of(Stage.POST_PROCESSOR):
        return "it has a template, truncation or padding"
    settings = definition.other_settings
    if settings.get("dropout"):
        return "it stores a dropout"
    has_own_rules = any(settings[key] for key in settings if key not in _WITHOUT_EFFECT)
    is_plain = definition.model_rules.merges_by_rank or (
        definition.steps_of(Stage.DECODER) == [{"type": "ByteLevel"}]
    )
    return None if is_plain and not has_own_rules else "it has a decoder of its own"
