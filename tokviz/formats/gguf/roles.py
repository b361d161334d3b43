"""Which tokens begin and end a text, and which stands for the unknown."""

from dataclasses import dataclass
from functools import partial

from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.vocabulary import PREFIX

# Converters have written "no such token" as -1, signed or not.
_UNSET = (-1, 2**32 - 1)
_BPE_DEFAULT = 11
_DEFAULTS = {"llama": (1, 2, 0), "t5": (None, 1, 2)}
"""The ids of BOS, EOS and unknown, for a file that names none."""


@dataclass(frozen=True)
class Roles:
    bos: int | None
    eos: int | None
    unknown: int | None
    before: list[int]
    after: list[int]
    """What `add_special` puts around a text."""


def read_roles(header: Header, size: int, model: str, add_bos: bool = False) -> Roles:
    """Read the roles, with llama.cpp's defaults. `add_bos` is that of a BPE's pre-tokenizer."""
    id_of = partial(_id, header, size)
    if model == "bert":
        add_bos = add_eos = True
        bos = id_of("bos", 101 if size > 101 else id_of("cls", None))
        eos, unknown = id_of("seperator", 102), id_of("unknown", 100)  # The key is spelled so.
    else:
        add_bos = header.get(f"{PREFIX}add_bos_token", add_bos or model == "llama")
        add_eos = header.get(f"{PREFIX}add_eos_token", model == "t5")
        # BPE's default is right for Falcon alone, so it counts only where it shows in the ids.
        for_bpe = (_BPE_DEFAULT if add_bos else None, _BPE_DEFAULT if add_eos else None, None)
        bos, eos, unknown = map(id_of, ("bos", "eos", "unknown"), _DEFAULTS.get(model, for_bpe))

    def end(role: str, id: int | None, added: bool) -> list[int]:
        if added and id is None:
            raise header.damaged(f"every text is to get the {role} token, but none is named")
        return [id] if added and id is not None else []

    return Roles(bos, eos, unknown, end("BOS", bos, add_bos), end("EOS", eos, add_eos))


def _id(header: Header, size: int, role: str, default: int | None) -> int | None:
    key = f"{PREFIX}{role}_token_id"
    id = header.get(key, -1)
    if id in _UNSET:
        return default if default is not None and default < size else None
    if not 0 <= id < size:
        raise header.damaged(f"{key} is {id:,}, but there are only {size:,} tokens")
    return id
