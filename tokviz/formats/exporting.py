"""Express an open tokenizer as a `tokenizer.json`, or as ranks.

Neither result need be equal to it: `diff` is the judge of that.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from tokviz.formats.auto.converting import convert
from tokviz.formats.auto.pipeline import bpe, step
from tokviz.formats.characters import Characters
from tokviz.formats.code_points import CodePoints
from tokviz.formats.flavor import Flavor
from tokviz.formats.gguf.reconstruction import Reconstruction
from tokviz.formats.gguf.sentencepiece import GgufSentencePiece
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.huggingface.spelling import flatten
from tokviz.formats.patterns import PATTERNS, known_pattern
from tokviz.formats.ranks.backend import Ranks, RankTable
from tokviz.formats.ranks.merging import merges_of
from tokviz.formats.ranks.normal_form import split_pattern
from tokviz.formats.raw_bytes import RawBytes
from tokviz.formats.sentencepiece.backend import SentencePieceModel
from tokviz.model.backend import Backend
from tokviz.model.byte_alphabet import spell_bytes, unspell_bytes
from tokviz.model.config_files import FLAGS, ConfigFiles
from tokviz.model.definition import TEXT_SLOT, Stage, Step

TokenizerJson = dict[str, Any]

_WHOLE_TEXT = r"[\s\S]+"


class CannotHoldError(Exception):
    """The message is a clause that says why the other format cannot hold the tokenizer."""


def tokenizer_json(backend: Backend) -> TokenizerJson:
    """Return the content of a `tokenizer.json` with the same ids."""
    content = steps.EMPTY | _without_template(backend)
    processors = flatten(content["post_processor"])
    kept = [p for p in processors if p["type"] == "ByteLevel"]
    content["post_processor"] = steps.sequence("post_processor", [*kept, *_template(backend)])
    return content


def rank_table(backend: Backend) -> RankTable:
    """Return a byte-level BPE's ids as ranks, with its regex and its added tokens."""
    if isinstance(backend, Ranks):
        return backend.table
    if isinstance(backend, RawBytes):
        return RankTable({bytes([byte]): byte for byte in range(256)}, {}, _WHOLE_TEXT, True)
    definition = backend.definition
    if not (definition and backend.info.byte_level and backend.info.algorithm.startswith("BPE")):
        raise CannotHoldError("it is no byte-level BPE")
    (model,) = definition.steps[Stage.MODEL]
    if model["continuing_subword_prefix"] or model["end_of_word_suffix"]:
        raise CannotHoldError("its pieces mark their place in a word")
    words = definition.steps_of(Stage.PRE_TOKENIZER)
    is_uncut = all(word["type"] == "ByteLevel" and not word["use_regex"] for word in words)
    pattern = _WHOLE_TEXT if is_uncut else split_pattern(words)
    if pattern is None:
        raise CannotHoldError("its pre-tokenizer does not come down to one regex")
    specials = {content: token["id"] for content, token in definition.added.items()}
    taken = set(specials.values())
    ranks = {unspell_bytes(piece): id for piece, id in definition.ids.items() if id not in taken}
    return RankTable(ranks, specials, pattern, specials_match=True)


def added_token(id: int, content: str, **flags: bool) -> Step:
    """Return an entry of `added_tokens`. A flag that is not given is off."""
    return {"id": id, "content": content} | dict.fromkeys(FLAGS, False) | flags


def _without_template(backend: Backend) -> TokenizerJson:
    match backend:
        case Flavor():
            return _without_template(backend.inner)
        case HuggingFace():
            return backend.tokenizer_json()
        case SentencePieceModel():
            converted = convert(backend, ConfigFiles())
            if isinstance(converted, HuggingFace):
                return converted.tokenizer_json()
            raise CannotHoldError(
                "the tokenizers library has only SentencePiece's BPE and Unigram models, with the "
                "space marker at the start of a word"
            )
        case GgufSentencePiece():
            return _from_gguf(backend)
        case Reconstruction():
            return _without_template(backend.approximation)
        case Ranks():
            return _from_ranks(backend.table)
        case RawBytes():
            return _from_ranks(rank_table(backend))
        case Characters() | CodePoints():
            return _from_characters(backend)
    raise CannotHoldError("the tokenizers library has no steps that are known to give its ids")


def _from_ranks(table: RankTable) -> TokenizerJson:
    merges = [[*map(spell_bytes, pair)] for pair in merges_of(table.ranks)]
    has_unmerged = len(merges) < sum(len(piece) > 1 for piece in table.ranks)
    # The added tokens are in the vocabulary too, or the library would renumber them.
    ids = {spell_bytes(piece): id for piece, id in table.ranks.items()}
    ids |= {content: id for content, id in table.specials.items() if content not in ids}
    known = known_pattern(table.pattern, in_tiktoken=True)
    pattern = known.portable[0] if known else table.pattern
    if pattern == PATTERNS["gpt2"]:
        words = [steps.byte_level(use_regex=True)]
    else:  # tiktoken drops whatever its regex does not match.
        words = [steps.split(pattern) if known else steps.only_matches(pattern), steps.byte_level()]
    return {
        "added_tokens": _specials(table.specials),
        **steps.stages(pre_tokenizer=words, decoder=[steps.byte_level()]),
        "model": bpe() | {"ignore_merges": has_unmerged, "vocab": _by_id(ids), "merges": merges},
    }


def _from_gguf(backend: GgufSentencePiece) -> TokenizerJson:
    content, size = _without_template(backend.inner), backend.info.vocab_size
    model = content["model"]
    if model["type"] == "BPE" and model["vocab"].get(model["unk_token"], 0) >= size:
        del model["vocab"][model["unk_token"]]  # It was there only for the sentencepiece library.
        model["unk_token"] = None
    content["added_tokens"] = [
        added_token(**vars(token)) for token in sorted(backend.vocabulary.added, key=lambda t: t.id)
    ]
    return content


def _from_characters(backend: Characters | CodePoints) -> TokenizerJson:
    """Return a BPE without merges. Without an unknown token, that drops what it lacks too."""
    ids, decoder = dict(backend.definition.ids), [step("Fuse")]
    specials = {piece.spelling: piece.id for piece in backend.info.specials}
    unknown = None
    if isinstance(backend, CodePoints):
        (unknown,) = specials
        ids, specials = specials | ids, {}
        decoder.insert(0, steps.replace_text(unknown, ""))
    return {
        "added_tokens": _specials(specials),
        "decoder": steps.sequence("decoder", decoder),
        "model": bpe(unknown) | {"vocab": _by_id(ids), "merges": []},
    }


def _template(backend: Backend) -> Iterable[Step]:
    """Yield the template, if any. No other format records one for pairs, so that is the usual."""
    assert backend.definition
    for found in backend.definition.steps_of(Stage.POST_PROCESSOR):
        if found["type"] != "Template":
            continue
        single = found["tokens"]
        before, after = single[: (at := single.index(TEXT_SLOT))], single[at + 1 :]
        is_bert = backend.info.algorithm == "WordPiece"
        is_roberta = "cls_token" in backend.info.named_tokens and before and after
        second = [*([] if is_bert else after if is_roberta else before), TEXT_SLOT, *after]
        first = steps.template_parts(single, "A")
        yield {
            "type": "TemplateProcessing",
            "single": first,
            "pair": first + steps.template_parts(second, "B", int(is_bert)),
            "special_tokens": {
                token: {"id": token, "ids": [backend.find(token)], "tokens": [token]}
                for token in (*before, *after)
            },
        }


def _specials(ids: Mapping[str, int]) -> list[Step]:
    return [added_token(id, content, special=True) for content, id in _by_id(ids).items()]


def _by_id(ids: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(ids.items(), key=lambda entry: entry[1]))
