"""A BPE or WordPiece vocabulary as the `tokenizer.json` that behaves like llama.cpp."""

from collections.abc import Iterable

from tokviz.formats.gguf import patterns
from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.pre_tokenizers import PreTokenizer
from tokviz.formats.gguf.roles import Roles
from tokviz.formats.gguf.vocabulary import MARKER, PREFIX, Vocabulary
from tokviz.formats.huggingface import steps
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Step
from tokviz.runtime import limits

Merges = list[str] | list[tuple[str, str]]

_ALPHABET = spell_bytes(bytes([*range(0xC0), *range(0xC2, 0xF5)]))
"""The bytes that UTF-8 uses."""
_LOWERCASE = f"{PREFIX}normalizer.lowercase"
_PUNCTUATION = rf"\p{{P}}$+<=>^`|~{patterns.BERT_HAN}"
_TRAILING = r"[\p{M}\x{1160}-\x{11ff}]"


def bpe(
    header: Header, vocabulary: Vocabulary, roles: Roles, pre: PreTokenizer, merges: Merges
) -> Step:
    normalizers = list(pre.normalizers)
    cuts = [steps.split(pattern) for pattern in pre.patterns]
    decoders: list[Step] = [{"type": "ByteFallback"}, {"type": "Fuse"}]
    if header.get(f"{PREFIX}model", "") == "whitespace":
        cuts.insert(0, {"type": "WhitespaceSplit"})
        normalizers += [{"type": "Lowercase"}] if header.get(_LOWERCASE, False) else []
    if pre.marks_spaces:
        normalizers.append(steps.replace_text(" ", MARKER))
        decoders.insert(0, steps.replace_text(MARKER, " "))
    if pre.prepends_marker:
        cuts.append(steps.metaspace("always", split=True))
    if pre.byte_level:
        built_in = pre.patterns[-1] == patterns.GPT2
        cuts[len(cuts) - built_in :] = [steps.byte_level(use_regex=built_in)]
        decoders = [steps.byte_level(use_regex=False)]
        # The library merges across a byte that the vocabulary lacks, and llama.cpp does not.
        if missing := [atom for atom in _ALPHABET if atom not in vocabulary.ids]:
            cuts.append(steps.split("[" + "".join(rf"\x{{{ord(a):x}}}" for a in missing) + "]"))
    model = {
        "type": "BPE",
        "unk_token": _unknown(header, vocabulary, roles) if pre.has_unknown else None,
        "byte_fallback": not pre.byte_level and not pre.has_unknown,
        "ignore_merges": pre.ignore_merges,
        "merges": merges,
    }
    stages = steps.stages(normalizer=normalizers, pre_tokenizer=cuts, decoder=decoders)
    return _tokenizer_json(vocabulary, roles, model) | stages


def wordpiece(header: Header, vocabulary: Vocabulary, roles: Roles) -> Step:
    """Build a WordPiece `tokenizer.json`. GGUF marks a word's first piece, and has no `##`."""
    lowercase = header.get(_LOWERCASE, True)
    normalizers = [steps.replace(r"[\p{Cc}\p{Cf}\p{Co}\x{fffd}&&\S]", "")]
    if header.get(f"{PREFIX}normalizer.strip_accents", lowercase):
        # llama.cpp keeps the first character of each decomposition. So an accent that was typed
        # on its own stays, which is why those are flagged beforehand. The text's first needs no
        # flag, and the library panics if it gets one.
        normalizers += [
            steps.replace(rf"(?<=[\s\S])(?={_TRAILING})", "\x01"),
            {"type": "NFD"},
            steps.replace(rf"(?<=[^\x01]){_TRAILING}", ""),
            steps.replace(r"\x01", ""),
        ]
    if lowercase:
        normalizers.append({"type": "Lowercase"})
    # Metaspace adds no marker to a word that starts with one.
    normalizers.append(steps.replace(rf"(?<![^\s{_PUNCTUATION}]){MARKER}", MARKER * 2))
    marker = steps.metaspace("always")
    cuts = [{"type": "WhitespaceSplit"}, steps.split(f"[{_PUNCTUATION}]"), marker]
    # llama.cpp has no cap on a word's length.
    model = steps.word_piece(_unknown(header, vocabulary, roles), "", limits.WORD_CHARACTERS)
    stages = steps.stages(normalizer=normalizers, pre_tokenizer=cuts, decoder=[marker])
    return _tokenizer_json(vocabulary, roles, model) | stages


def read_merges(header: Header) -> list[str]:
    """Return the merges without repeats: llama.cpp ranks the first, the library the last."""
    merges = header.strings(f"{PREFIX}merges")
    return merges if len(set(merges)) == len(merges) else list(dict.fromkeys(merges))


def can_try_unchecked(merges: list[str], ids: dict[str, int]) -> bool:
    """Tell whether the library will report a bad merge itself, which is much faster.

    It skips one that starts with `#version`, and panics at one longer than every token.
    """
    try:
        too_long = _longest(merges) > _longest(ids) + 1
    except UnicodeEncodeError:
        return False
    return not too_long and "#version" not in "".join(merges)


def usable_merges(merges: list[str], ids: dict[str, int]) -> list[tuple[str, str]]:
    """Return the merges within the vocabulary. llama.cpp takes any, and the library only these."""
    pairs = []
    for merge in merges:
        at = merge.find(" ", 1)
        left, right = merge[:at], merge[at + 1 :]
        if at > 0 and left in ids and right in ids and left + right in ids:
            pairs.append((left, right))
    return pairs


def _longest(texts: Iterable[str]) -> int:
    return max(map(len, map(str.encode, texts)), default=0)


def _unknown(header: Header, vocabulary: Vocabulary, roles: Roles) -> str:
    id = roles.unknown
    if id is None or vocabulary.ids.get(vocabulary.tokens[id]) != id:
        raise header.damaged(f"{PREFIX}unknown_token_id names no usable token")
    return vocabulary.tokens[id]


def _tokenizer_json(vocabulary: Vocabulary, roles: Roles, model: Step) -> Step:
    """Return the keys that BPE and WordPiece fill alike."""
    flags = {"single_word": False, "normalized": False}
    return steps.EMPTY | {
        "added_tokens": [vars(token) | flags for token in vocabulary.added],
        "post_processor": steps.around(roles.before, roles.after),
        "model": model | {"vocab": vocabulary.ids},
    }
