"""The special tokens of well-known encodings, which their rank files do not hold."""

import json

from tokviz.formats.assumptions import Assumptions
from tokviz.runtime.errors import TokvizError

_WHISPER_LANGUAGES = (
    "en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th "
    "ur hr bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr "
    "pa si km sn yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk nn mt sa lb my bo tl mg as tt "
    "haw ln ha ba jw su yue"
)
_WHISPER_TASKS = ["translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"]
_WHISPER_TIMES = 1501
"""A token for each fiftieth of a second, from 0 to 30 seconds."""

_LLAMA_3 = {
    0: "begin_of_text",
    1: "end_of_text",
    6: "start_header_id",
    7: "end_header_id",
    9: "eot_id",
}
_LLAMA_3_1 = _LLAMA_3 | {4: "finetune_right_pad_id", 8: "eom_id", 10: "python_tag"}


def _numbered(first: int, names: list[str]) -> dict[str, int]:
    return {f"<|{name}|>": id for id, name in enumerate(names, first)}


def _llama(named: dict[int, str]) -> dict[str, int]:
    """Fill Llama's 256 places. Those without a name are reserved, and numbered in their order."""
    reserved = (f"reserved_special_token_{number}" for number in range(256))
    return _numbered(128000, [named.get(place) or next(reserved) for place in range(256)])


_QWEN = ["endoftext", "im_start", "im_end", *(f"extra_{number}" for number in range(205))]
_CL100K = ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"]
_FIXED = {
    "none": {},
    "gpt2": {"<|endoftext|>": 50256},
    "cl100k": _numbered(100257, _CL100K) | {"<|endofprompt|>": 100276},
    "o200k": {"<|endoftext|>": 199999, "<|endofprompt|>": 200018},
    "qwen2": _numbered(151643, _QWEN),
}
# Meta's llama-models package names two tokens that Llama 3.1's tokenizer.json leaves reserved.
_LLAMAS = {
    "llama3": _LLAMA_3,
    "llama3.1": _LLAMA_3_1,
    "llama-models": _LLAMA_3_1 | {5: "step_id", 11: "image"},
}
_NAMES = [*_FIXED, *_LLAMAS, "whisper"]


def choose_specials(assume: Assumptions, default: str, reason: str, ranks: int) -> dict[str, int]:
    """Return the specials of a known encoding, or those that a JSON object lists.

    `ranks` is the number of ranks, after which Whisper's specials follow.
    """
    value = assume.choose("specials", default, reason, _NAMES, free=True)
    if value in _FIXED:
        return _FIXED[value]
    if value in _LLAMAS:
        return _llama(_LLAMAS[value])
    if value == "whisper":
        return _whisper(assume, ranks)
    try:
        specials = json.loads(value)
    except (ValueError, RecursionError):
        specials = None
    if not isinstance(specials, dict) or not all(
        name and type(id) is int and id >= 0 for name, id in specials.items()
    ):
        raise TokvizError(
            f"The specials cannot be {value[:40]!r}. Give one of {', '.join(_NAMES)}, "
            'or JSON such as {"<|end|>": 1000}.'
        )
    return specials


def _whisper(assume: Assumptions, first: int) -> dict[str, int]:
    """Number Whisper's specials. One more language moves all that follow the languages."""
    reason = "as up to large-v2; large-v3 and turbo have 100"
    languages = _WHISPER_LANGUAGES.split()[
        : int(assume.choose("languages", "99", reason, ["99", "100"]))
    ]
    times = [f"{step / 50:.2f}" for step in range(_WHISPER_TIMES)]
    return _numbered(first, ["endoftext", "startoftranscript", *languages, *_WHISPER_TASKS, *times])
