"""What each value of `tokenizer.ggml.pre` means. A GGUF file stores only the name."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tokviz.formats.gguf import patterns as p
from tokviz.formats.huggingface.steps import replace


@dataclass(frozen=True)
class PreTokenizer:
    patterns: Sequence[str]
    """Each cuts the parts that the one before left, at both ends of every match."""
    ignore_merges: bool = False
    """Whether a part that is in the vocabulary is taken whole."""
    add_bos: bool = False
    """For a file that does not say."""
    byte_level: bool = True
    marks_spaces: bool = False
    prepends_marker: bool = False
    has_unknown: bool = False
    whole_line_ends: bool = False
    """Whether a run of line ends that is in the vocabulary is taken whole."""
    normalizers: Sequence[dict[str, Any]] = ()
    first_cuts: Sequence[dict[str, Any]] = ()


_MARKED = r"\p{L}\p{M}"
_CONTRACTED = f"{p.CONTRACTION}?"
_GPT4O = p.like_gpt4o(p.by_case(ending=_CONTRACTED), p.THREE_DIGITS)
_MARKED_GPT4O = p.like_gpt4o(p.by_case(_MARKED, _CONTRACTED), p.THREE_DIGITS)

# Names that llama.cpp's build 9222 knows.
_BUILD_9222 = {
    "default": PreTokenizer([r"[\p{P}$+<=>^~|]+", p.GPT2, p.NUMBER, "[0-9]{3}"]),
    "gpt-2 phi-2 mpt olmo jais trillion granite-docling exaone4 gigachat a.x-4.0 mellum "
    "modern-bert roberta-bpe jina-es jina-de jina-v1-en jina-v2-es jina-v2-de "
    "jina-v2-code": PreTokenizer([p.GPT2]),
    "starcoder refact command-r smollm codeshell exaone minerva-7b": PreTokenizer(
        [p.DIGIT, p.GPT2]
    ),
    "falcon": PreTokenizer([r"[\p{P}$+<=>^~|`]+", p.GPT2, "[0-9]{3}"]),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano": PreTokenizer(
        [p.LLAMA3], ignore_merges=True, add_bos=True
    ),
    "dbrx smaug-bpe glm4 chatglm-bpe": PreTokenizer([p.LLAMA3]),
    "jais-2": PreTokenizer([p.like_gpt4(digits=p.THREE_DIGITS, spaces=p.JAIS2_SPACES)]),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez stablelm2 hunyuan solar-open grok-2 "
    "bailingmoe bailingmoe2 llada-moe": PreTokenizer([p.QWEN2]),
    "qwen35": PreTokenizer([p.like_gpt4(p.MARKED_WORD, signs=r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*")]),
    "seed-coder": PreTokenizer([p.like_gpt4(signs=r" ?[^\s\p{L}\p{N}]+")]),
    "exaone-moe": PreTokenizer(
        [
            p.like_gpt4(
                rf"{p.LEAD}\p{{L}}(?:[{_MARKED}]| \p{{L}})*", signs=r" ?[^\s\p{L}\p{N}]+[\r\n/]?"
            )
        ]
    ),
    "deepseek-llm": PreTokenizer(
        [
            r"[\r\n]",
            rf"\s?[{p.DEEPSEEK_LETTERS}]+",
            p.DEEPSEEK_SIGNS,
            r"(?<!\s)\s+\z",
            p.DEEPSEEK_ASIAN,
            p.NUMBER,
        ]
    ),
    "deepseek-coder": PreTokenizer(
        [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", p.DEEPSEEK_ASIAN, p.DIGIT]
    ),
    "deepseek-v3 hunyuan-dense joyai-llm": PreTokenizer([p.THREE_DIGITS, p.JAPANESE, p.DEEPSEEK3]),
    "afmoe": PreTokenizer([*p.AFTER_THOUSANDS, f"[{p.AFMOE_ASIAN}]+", p.DEEPSEEK3]),
    "bloom poro-chat gpt3-finnish": PreTokenizer([p.BLOOM]),
    "viking": PreTokenizer([p.BLOOM, p.DIGIT]),
    "tekken": PreTokenizer([p.TEKKEN], ignore_merges=True, add_bos=True),
    "gpt-4o llama4 kanana2 minimax-m2": PreTokenizer([_GPT4O]),
    "youtu": PreTokenizer(
        [p.YOUTU_ASIAN, p.like_gpt4o(p.CONTRACTED_WORD, p.DIGIT)], ignore_merges=True
    ),
    "tiny_aya": PreTokenizer([*p.AFTER_THOUSANDS, p.like_gpt4o(p.CONTRACTED_WORD, p.THREE_DIGITS)]),
    "kimi-k2": PreTokenizer([p.KIMI]),
    "superbpe": PreTokenizer([p.NUMBER, "(?=(?:[0-9]{3})+(?![0-9]))"]),
    "chameleon": PreTokenizer(
        [
            "<sentinel:[0-9]+>",
            "IMGIMG[A-I]{1,4}Z",
            r"[\t\n]| {4}| {2}",
            p.DIGIT,
            r"[\p{P}!-/:-@\[-`{-~]",
            p.GPT2,
        ],
        add_bos=True,
    ),
    "sarvam-moe": PreTokenizer([p.LINES], byte_level=False, marks_spaces=True),
    "gemma4": PreTokenizer([p.LINES], byte_level=False, marks_spaces=True, whole_line_ends=True),
}

# Names from llama.cpp's later source.
_LATER = {
    "mellum2": PreTokenizer([p.DIGIT, p.GPT2]),
    "glm5": PreTokenizer([p.LLAMA3], ignore_merges=True),
    "domyn-edge": PreTokenizer([p.QWEN2]),
    "laguna": PreTokenizer([p.LINES, p.QWEN2]),
    "ufakzeka": PreTokenizer([p.either(p.WORD, p.DIGIT, p.SIGNS, p.SPACES)]),
    "minicpm5": PreTokenizer([p.THREE_DIGITS, p.like_gpt4(digits=p.NUMBER)], ignore_merges=True),
    "k2-horizon": PreTokenizer(
        [p.like_gpt4(rf"{p.LEAD}[{_MARKED}\x{{200c}}\x{{200d}}]+", p.THREE_DIGITS)]
    ),
    "hy_v4": PreTokenizer([p.THREE_DIGITS, p.JAPANESE, p.LATER_DEEPSEEK3]),
    "spark2_5": PreTokenizer(
        [
            p.THREE_DIGITS,
            p.JAPANESE,
            p.either(p.DEEPSEEK3_WORDS, r" ?[\p{P}\p{S}]+|[\r\n]|\s+(?!\S)|\s+"),
            p.DIGIT,
        ]
    ),
    "flint": PreTokenizer(
        [
            p.THREE_DIGITS,
            p.JAPANESE,
            p.either(p.CONTRACTED_WORD, r" ?[\p{P}\p{S}]+[\r\n]*", p.SPACES),
        ]
    ),
    "talkie": PreTokenizer([_MARKED_GPT4O]),
    "inkling2 granite-embed-multi-97m": PreTokenizer([_MARKED_GPT4O], ignore_merges=True),
    "cohere2moe": _BUILD_9222["tiny_aya"],
    "tekken-num3": PreTokenizer(
        [p.like_gpt4o(p.by_case(_MARKED), p.THOUSANDS)], ignore_merges=True, add_bos=True
    ),
    "nemotron-3.5-embed": PreTokenizer(
        [p.like_gpt4o(p.by_case(_MARKED), p.DIGIT)],
        ignore_merges=True,
        add_bos=True,
        normalizers=[replace(r"(?<=[\[<])\x{200c}", "")],
    ),
    "raon": PreTokenizer([p.RAON], normalizers=[{"type": "NFC"}]),
    "zonos3": PreTokenizer([r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"]),
    "granite-embed-multi-311m": _BUILD_9222["gemma4"],
    "domyn-small": _BUILD_9222["sarvam-moe"],
    "mmbert": PreTokenizer([p.LINES], byte_level=False, marks_spaces=True, prepends_marker=True),
    "whitespace": PreTokenizer([r"\S+"], byte_level=False),
    "soprano": PreTokenizer(
        [p.DIGIT, r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"],
        byte_level=False,
        has_unknown=True,
        normalizers=[{"type": "Lowercase"}, replace(r"\s+", " ")],
    ),
}

PRE_TOKENIZERS = {
    name: pre for names, pre in (_BUILD_9222 | _LATER).items() for name in names.split()
}
LATER_NAMES = {name for names in _LATER for name in names.split()}
ALWAYS_ADD_BOS = ("gemma4", "granite-embed-multi-311m")
"""Even where the file says otherwise."""
