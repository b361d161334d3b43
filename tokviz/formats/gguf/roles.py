"""Which tokens begin and end a text, and which stands for the unknown."""

from dataclasses import dataclass

from tokviz.formats.gguf.header import Header
from tokviz.formats.gguf.vocabulary import PREFIX

# Converters have written "no such token" as -1, signed or not.
_UNSET = (-1, 2**32 - 1)
_BPE_DEFAULT = 11


@dataclass(frozen=True)
class Roles:
    bos: int | None
    eos: int | None
    unknown: int | None
    before: list[int]
    after: list[int]
    """What `add_special` puts around a text."""


def bpe_roles(header: Header, size: int, add_bos: bool) -> Roles:
    add_bos = header.get(f"{PREFIX}add_bos_token", add_bos)
    add_eos = header.get(f"{PREFIX}add_eos_token", False)
    # The default is right for Falcon alone, so it counts only where it shows in the ids.
    bos = _id(header, size, "bos", _BPE_DEFAULT if add_bos else None)
    eos = _id(header, size, "eos", _BPE_DEFAULT if add_eos else None)
    return _roles(header, bos, eos, _id(header, size, "unknown", None), add_bos, add_eos)


def wordpiece_roles(header: Header, size: int) -> Roles:
    cls = _id(header, size, "bos", 101 if size > 101 else _id(header, size, "cls", None))
    sep = _id(header, size, "seperator", 102)  # The key is spelled so.
    unknown = _id(header, size, "unknown", 100)
    return _roles(header, cls, sep, unknown, add_bos=True, add_eos=True)


def sentencepiece_roles(header: Header, size: int, unigram: bool) -> Roles:
    return _roles(
        header,
        _id(header, size, "bos", None if unigram else 1),
        _id(header, size, "eos", 1 if unigram else 2),
        _id(header, size, "unknown", 2 if unigram else 0),
        header.get(f"{PREFIX}add_bos_token", not unigram),
        header.get(f"{PREFIX}add_eos_token", unigram),
    )


def padding_id(header: Header, size: int) -> int | None:
    """Return the padding id, or None if it is out of range: no text's ids depend on it."""
    id = header.get(f"{PREFIX}padding_token_id", -1)
    return id if 0 <= id < size else None


def _roles(
    header: Header,
    bos: int | None,
    eos: int | None,
    unknown: int | None,
    add_bos: bool,
    add_eos: bool,
) -> Roles:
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
