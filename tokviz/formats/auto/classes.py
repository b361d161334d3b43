"""The classes of transformers 5 that tokviz knows, and what each builds around a vocabulary."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tokviz.formats.auto.pipeline import (
    CLIP_SPACES,
    DROP_PREFIX_SPACE,
    FROM_BYTE_PIECES,
    SINGLE_SPACES,
    STRIP_END,
    Arguments,
    Pipeline,
    ScoredPieces,
    TokenizerClass,
    bpe,
    byte_level,
    metaspace,
    step,
    unigram,
)
from tokviz.formats.auto.tables import language_codes, whisper_language
from tokviz.formats.huggingface import steps
from tokviz.formats.patterns import CLIP_WORDS, PATTERNS
from tokviz.model.definition import TEXT_SLOT, Step


def _roles(**tokens: str) -> dict[str, Any]:
    return {f"{role}_token": token for role, token in tokens.items()}


_LLAMA_ROLES = _roles(bos="<s>", eos="</s>", unk="<unk>")
_FAIRSEQ_ROLES = _LLAMA_ROLES | _roles(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_BERT_ROLES = _roles(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_T5_ROLES = _roles(eos="</s>", unk="<unk>", pad="<pad>")
_END_OF_TEXT = "<|endoftext|>"
_GPT2_DEFAULTS = _roles(bos=_END_OF_TEXT, eos=_END_OF_TEXT, unk=_END_OF_TEXT) | {
    "add_prefix_space": False
}
_QWEN_DEFAULTS = _GPT2_DEFAULTS | {"bos_token": None, "pad_token": _END_OF_TEXT}
_GEMMA_DEFAULTS = _roles(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>") | {
    "padding_side": "left"
}
_WITH_MERGES = ("huggingface", "vocab-merges")
_WITH_LINES = ("huggingface", "vocab-txt")
_INFILLING = _roles(prefix="▁<PRE>", middle="▁<MID>", suffix="▁<SUF>", eot="▁<EOT>")


# Byte-level BPE and WordPiece


def _gpt2(given: Arguments, template: Sequence[str] | None = None) -> Pipeline:
    words = byte_level(given.settings["add_prefix_space"])
    return Pipeline(bpe(), [], [words], [step("ByteLevel")], template)


def _roberta(given: Arguments) -> Pipeline:
    return _gpt2(given, _around(given, "cls", "sep"))


def _gpt_neox(given: Arguments) -> Pipeline:
    before, after = given.ends()
    return replace(_gpt2(given, [*before, TEXT_SLOT, *after]), normalizer=[step("NFC")])


def _cohere(given: Arguments) -> Pipeline:
    plain, digits = _gpt2(given), step("Digits", individual_digits=True)
    return replace(plain, normalizer=[step("NFC")], pre_tokenizer=[digits, *plain.pre_tokenizer])


def _whisper(given: Arguments) -> Pipeline:
    language, task = (given.settings.get(key) for key in ("language", "task"))
    prompt = ["startoftranscript", language and whisper_language(str(language).lower()), task]
    prompt += [] if given.settings["predict_timestamps"] else ["notimestamps"]
    before = [f"<|{name}|>" for name in prompt if name]
    return _gpt2(given, [*before, TEXT_SLOT, *given.tokens("eos")])


def _qwen(pattern: str, given: Arguments) -> Pipeline:
    to_bytes = byte_level(given.settings["add_prefix_space"], use_regex=False)
    words = [steps.split(PATTERNS[pattern]), to_bytes]
    return Pipeline(bpe(), [step("NFC")], words, [step("ByteLevel")])


def _clip(given: Arguments) -> Pipeline:
    return Pipeline(
        bpe(given.settings["unk_token"]) | {"end_of_word_suffix": "</w>"},
        [step("NFC"), steps.replace(r"\s+", " "), step("Lowercase")],
        [steps.only_matches(CLIP_WORDS), byte_level(False)],
        [step("ByteLevel"), *CLIP_SPACES],
        _around(given, "bos", "eos"),
    )


def _bert(given: Arguments) -> Pipeline:
    settings, strip_accents = given.settings, given.settings.get("strip_accents")
    normalizer = steps.bert_normalizer(
        bool(settings["do_lower_case"]),
        strip_accents if isinstance(strip_accents, bool) else None,
        bool(settings["tokenize_chinese_chars"]),
    )
    return Pipeline(
        steps.word_piece(settings["unk_token"]),
        [normalizer],
        [step("BertPreTokenizer")],
        [step("WordPiece", prefix="##", cleanup=True)],
        _around(given, "cls", "sep"),
    )


# BPE from SentencePiece


def _llama(given: Arguments) -> Pipeline:
    has_prefix = given.settings["add_prefix_space"] is not False
    scheme = ("always" if given.settings["legacy"] else "first") if has_prefix else "never"
    decoder = [*FROM_BYTE_PIECES, DROP_PREFIX_SPACE] if has_prefix else FROM_BYTE_PIECES
    return Pipeline(bpe(None, fuse=True, fallback=True), [], [steps.metaspace(scheme)], decoder)


def _code_llama(given: Arguments) -> Pipeline:
    scheme = "never" if given.settings["add_prefix_space"] is False else "first"
    model = bpe(given.settings["unk_token"], fuse=True, fallback=True)
    return Pipeline(model, [], [steps.metaspace(scheme)], [*FROM_BYTE_PIECES, DROP_PREFIX_SPACE])


def _gemma(given: Arguments) -> Pipeline:
    model = bpe(given.settings["unk_token"], fuse=True, fallback=True)
    words = step("Split", pattern={"String": " "}, behavior="MergedWithPrevious", invert=False)
    return Pipeline(model, [steps.replace_text(" ", "▁")], [words], FROM_BYTE_PIECES)


def _siglip2(given: Arguments) -> Pipeline:
    plain = _gemma(given)
    return replace(plain, normalizer=[step("Lowercase"), *plain.normalizer])


def _nllb(given: Arguments) -> Pipeline:
    language, end = given.settings["src_lang"] or "eng_Latn", given.tokens("eos")
    legacy = given.settings["legacy_behaviour"]
    return Pipeline(
        bpe(given.settings["unk_token"], fuse=True),
        [*given.character_map, SINGLE_SPACES] if given.character_map else [],
        [metaspace()],
        [metaspace()],
        [TEXT_SLOT, *end, language] if legacy else [language, TEXT_SLOT, *end],
    )


# Unigram


def _by_words(
    given: Arguments,
    template: Sequence[str],
    before: Sequence[Step] = (),
    after: Sequence[Step] = (),
    prefix_space: object = True,
) -> Pipeline:
    """Build the usual pipeline: the character map between other normalizers, then word by word."""
    marker = metaspace(prefix_space)
    normalizer = [*before, *given.character_map, *after]
    words = [step("WhitespaceSplit"), marker]
    return Pipeline(unigram(given), normalizer, words, [marker], template)


def _t5(given: Arguments) -> Pipeline:
    return _by_words(given, [TEXT_SLOT, *given.tokens("eos")])


def _xlm_roberta(given: Arguments) -> Pipeline:
    template = _around(given, "bos", "eos")
    return _by_words(given, template, prefix_space=given.settings["add_prefix_space"])


def _mbart(given: Arguments) -> Pipeline:
    template = [TEXT_SLOT, *given.tokens("eos"), given.settings["src_lang"] or "en_XX"]
    return _by_words(given, template, after=[STRIP_END, steps.replace(" {2,}", "▁")])


def _mbart50(given: Arguments) -> Pipeline:
    template = [given.settings["src_lang"] or "en_XX", TEXT_SLOT, *given.tokens("eos")]
    normalizer = [*given.character_map, STRIP_END, SINGLE_SPACES]
    return Pipeline(unigram(given), normalizer, [metaspace()], [metaspace()], template)


def _albert(given: Arguments) -> Pipeline:
    folding = _folding(given, strips_accents=not given.settings["keep_accents"])
    prefix_space = given.settings["add_prefix_space"]
    pipeline = _by_words(given, _around(given, "cls", "sep"), folding, prefix_space=prefix_space)
    return replace(pipeline, template_yields=True)


def _xlnet(given: Arguments) -> Pipeline:
    template = [TEXT_SLOT, *given.tokens("sep", "cls")]
    return _by_words(given, template, _folding(given, strips_accents=True))


def _deberta_v2(given: Arguments) -> Pipeline:
    settings = given.settings
    normalizer = [step("Lowercase")] if settings["do_lower_case"] else []
    if given.character_map:
        normalizer += [*given.character_map, STRIP_END, SINGLE_SPACES]
    else:
        normalizer += [steps.replace(r"\s{2,}|[\n\r\t]", " "), step("NFC"), STRIP_END]
    marker = steps.metaspace("always" if settings["add_prefix_space"] else "first", split=True)
    words = [step("Punctuation", behavior="Isolated")] if settings["split_by_punct"] else []
    template = _around(given, "cls", "sep")
    return Pipeline(unigram(given), normalizer, [*words, marker], [marker], template)


def _pegasus(given: Arguments) -> Pipeline:
    normalizer = [*(given.character_map or [steps.replace(r"\n", " ")]), SINGLE_SPACES]
    template = [TEXT_SLOT, *given.tokens("eos")]
    return Pipeline(unigram(given), normalizer, [metaspace()], [metaspace()], template)


def _folding(given: Arguments, strips_accents: bool) -> list[Step]:
    folding = [steps.replace_text("``", '"'), steps.replace_text("''", '"')]
    if strips_accents:
        folding += [step("NFKD"), step("StripAccents")]
    return [*folding, step("Lowercase")] if given.settings["do_lower_case"] else folding


def _around(given: Arguments, first: str, last: str) -> list[str]:
    return [*given.tokens(first), TEXT_SLOT, *given.tokens(last)]


# How a class numbers the pieces of a SentencePiece model


def _unscored(tokens: Sequence[str]) -> ScoredPieces:
    return [(token, 0.0) for token in tokens]


def _as_fairseq(pieces: ScoredPieces, given: Arguments, languages: str = "") -> ScoredPieces:
    """Put four specials in the place of the model's three, so that every other id is one higher."""
    last = [*language_codes(languages), *given.tokens("mask")]
    first = given.tokens("bos") or given.tokens("cls")
    # A role that is null keeps its place, as the piece "None".
    first += [str(given.settings[f"{role}_token"]) for role in ("pad", "eos", "unk")]
    return [*_unscored(first), *pieces[3:], *_unscored(last)]


def _as_nllb(pieces: ScoredPieces, given: Arguments) -> ScoredPieces:
    first = given.tokens("bos", "pad", "eos", "unk")
    return [*_unscored(first), *(entry for entry in pieces if entry[0] not in first)]


def _as_camembert(pieces: ScoredPieces, given: Arguments) -> ScoredPieces:
    first = _unscored(["<s>NOTUSED", *given.tokens("pad"), "</s>NOTUSED", *given.tokens("unk")])
    return [*first, ("<unk>NOTUSED", -100.0), *pieces[1:], *_unscored(given.tokens("mask"))]


def _sentinels(given: Arguments) -> list[str]:
    return [f"<extra_id_{number}>" for number in range(_count(given.settings["extra_ids"]))]


def _pegasus_masks(given: Arguments) -> list[str]:
    return [f"<unk_{number}>" for number in range(2, _count(given.settings["offset"]))]


def _as_pegasus(pieces: ScoredPieces, given: Arguments) -> ScoredPieces:
    # The converter's defaults for the two masks are the class's, swapped.
    named = {"mask_token": "<mask_1>", "mask_token_sent": "<mask_2>", **given.stated}
    first = [*given.tokens("pad", "eos"), named["mask_token"], named["mask_token_sent"]]
    masks = [(mask, -100.0) for mask in _pegasus_masks(given)]
    return [*_unscored([*dict.fromkeys(filter(None, first))]), *masks, *pieces[2:]]


def _count(setting: object) -> int:
    """Read a number of tokens to make. No model has more than a few thousand."""
    return min(setting, 100_000) if isinstance(setting, int) else 0


CLASSES = {
    "GPT2Tokenizer": TokenizerClass(
        _GPT2_DEFAULTS | {"pad_token": None}, _gpt2, formats=_WITH_MERGES
    ),
    "GPTNeoXTokenizer": TokenizerClass(
        _GPT2_DEFAULTS | {"pad_token": "<|padding|>"}, _gpt_neox, formats=_WITH_MERGES
    ),
    "WhisperTokenizer": TokenizerClass(
        _GPT2_DEFAULTS | {"predict_timestamps": False}, _whisper, formats=_WITH_MERGES
    ),
    "RobertaTokenizer": TokenizerClass(
        _FAIRSEQ_ROLES | {"add_prefix_space": False}, _roberta, formats=_WITH_MERGES
    ),
    "DebertaTokenizer": TokenizerClass(
        _BERT_ROLES | _roles(bos="[CLS]", eos="[SEP]") | {"add_prefix_space": False},
        _roberta,
        formats=_WITH_MERGES,
    ),
    "Qwen2Tokenizer": TokenizerClass(
        _QWEN_DEFAULTS, partial(_qwen, "qwen2"), adds_again="without flags", formats=_WITH_MERGES
    ),
    "Qwen3_5Tokenizer": TokenizerClass(
        _QWEN_DEFAULTS, partial(_qwen, "qwen3.5"), formats=["huggingface"]
    ),
    "CohereTokenizer": TokenizerClass(
        _roles(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>", pad="<PAD>")
        | _roles(sep="<SEP>", cls="<CLS>", mask="<MASK_TOKEN>")
        | {"add_prefix_space": False, "padding_side": "left"},
        _cohere,
        adds_again="with flags",
        formats=["huggingface"],
    ),
    "CLIPTokenizer": TokenizerClass(
        _roles(bos="<|startoftext|>", eos=_END_OF_TEXT, unk=_END_OF_TEXT, pad=_END_OF_TEXT),
        _clip,
        formats=_WITH_MERGES,
    ),
    "BertTokenizer": TokenizerClass(
        _BERT_ROLES | {"do_lower_case": True, "tokenize_chinese_chars": True},
        _bert,
        formats=_WITH_LINES,
    ),
    "MPNetTokenizer": TokenizerClass(
        _FAIRSEQ_ROLES
        | {"unk_token": "[UNK]", "do_lower_case": True, "tokenize_chinese_chars": True},
        _bert,
        mask_flags={"lstrip": True, "normalized": True},
        formats=_WITH_LINES,
    ),
    "LlamaTokenizer": TokenizerClass(
        _LLAMA_ROLES | {"legacy": False, "add_prefix_space": True, "padding_side": "left"}, _llama
    ),
    "CodeLlamaTokenizer": TokenizerClass(
        _LLAMA_ROLES
        | _INFILLING
        | {"fill_token": "<FILL_ME>", "add_prefix_space": True, "add_bos_token": True}
        | {"padding_side": "left"},
        _code_llama,
    ),
    "GemmaTokenizer": TokenizerClass(_GEMMA_DEFAULTS, _gemma),
    "Siglip2Tokenizer": TokenizerClass(_GEMMA_DEFAULTS, _siglip2, formats=["huggingface"]),
    "NllbTokenizer": TokenizerClass(
        _FAIRSEQ_ROLES | {"src_lang": "eng_Latn", "legacy_behaviour": False},
        _nllb,
        _as_nllb,
        lambda listed, _: listed or language_codes("nllb"),
        mask_flags={"lstrip": True, "normalized": True},
    ),
    "T5Tokenizer": TokenizerClass(
        _T5_ROLES | {"extra_ids": 100},
        _t5,
        lambda pieces, given: [*pieces, *_unscored(_sentinels(given)[::-1])],
        lambda listed, given: [*listed, *_sentinels(given)],
    ),
    "XLMRobertaTokenizer": TokenizerClass(
        _FAIRSEQ_ROLES | {"add_prefix_space": True}, _xlm_roberta, _as_fairseq
    ),
    "CamembertTokenizer": TokenizerClass(
        _FAIRSEQ_ROLES | {"add_prefix_space": True},
        _xlm_roberta,
        _as_camembert,
        lambda listed, _: listed or ["<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"],
        mask_flags={"lstrip": True},
    ),
    "MBartTokenizer": TokenizerClass(
        _FAIRSEQ_ROLES | {"src_lang": "en_XX"},
        _mbart,
        lambda pieces, given: _as_fairseq(pieces, given, "mbart"),
        lambda listed, _: [*language_codes("mbart"), *listed],
        mask_flags={"lstrip": True},
    ),
    "MBart50Tokenizer": TokenizerClass(
        _FAIRSEQ_ROLES | {"bos_token": None, "src_lang": "en_XX"},
        _mbart50,
        lambda pieces, given: _as_fairseq(pieces, given, "mbart50"),
        lambda listed, _: [*listed, *language_codes("mbart50")],
        mask_flags={"lstrip": True},
    ),
    "AlbertTokenizer": TokenizerClass(
        _BERT_ROLES
        | _roles(bos="[CLS]", eos="[SEP]", unk="<unk>", pad="<pad>")
        | {"do_lower_case": True, "keep_accents": False, "add_prefix_space": True},
        _albert,
    ),
    "XLNetTokenizer": TokenizerClass(
        _FAIRSEQ_ROLES
        | _roles(sep="<sep>", cls="<cls>")
        | {"do_lower_case": False, "padding_side": "left"},
        _xlnet,
        extra_tokens=lambda listed, _: listed or ["<eop>", "<eod>"],
        mask_flags={"lstrip": True},
    ),
    "DebertaV2Tokenizer": TokenizerClass(
        _BERT_ROLES
        | _roles(bos="[CLS]", eos="[SEP]")
        | {"do_lower_case": False, "split_by_punct": False, "add_prefix_space": True},
        _deberta_v2,
    ),
    "PegasusTokenizer": TokenizerClass(
        _T5_ROLES | {"mask_token": "<mask_2>", "mask_token_sent": "<mask_1>", "offset": 103},
        _pegasus,
        _as_pegasus,
        lambda _, given: [given.settings["mask_token_sent"], *_pegasus_masks(given)],
    ),
    "MarianTokenizer": TokenizerClass(
        _T5_ROLES | {"model_max_length": 512}, None, formats=["sentencepiece"]
    ),
    "M2M100Tokenizer": TokenizerClass(
        _T5_ROLES | _roles(bos="<s>", sep="</s>") | {"src_lang": "en", "language_codes": "m2m100"},
        None,
        formats=["sentencepiece"],
    ),
    "EsmTokenizer": TokenizerClass(
        _roles(cls="<cls>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>"),
        None,
        formats=["vocab-txt"],
    ),
    "Wav2Vec2CTCTokenizer": TokenizerClass(
        _LLAMA_ROLES | _roles(pad="<pad>", word_delimiter="|"), None, formats=["ctc"]
    ),
    "ByT5Tokenizer": TokenizerClass(_T5_ROLES, None, formats=["byte-config"]),
    "PerceiverTokenizer": TokenizerClass(
        _roles(bos="[BOS]", eos="[EOS]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
        | {"model_max_length": 2048},
        None,
        formats=["byte-config"],
    ),
}
"""By name. For a class without a pipeline, `python_classes` or `formats/bare` has the rest."""
