"""Which tokens have a role, such as EOS, and which of them go around a text."""

from collections.abc import Mapping
from typing import NamedTuple

from tokviz.formats.gguf.header import PREFIX, Header

_KEY_NAMES = {
    **{role: [role] for role in ("bos", "eos", "eot", "eom", "mask")},
    **{"unk": ["unknown"], "sep": ["seperator"], "pad": ["padding"]},  # The key is spelled so.
    "fim_pre": ["fim_pre", "prefix"],
    "fim_suf": ["fim_suf", "suffix"],
    "fim_mid": ["fim_mid", "middle"],
    **{role: [role] for role in ("fim_pad", "fim_rep", "fim_sep")},
}
ROLE_KEYS = {role: [f"{PREFIX}{n}_token_id" for n in names] for role, names in _KEY_NAMES.items()}
"""The keys that give each role its id. Of two, the later wins."""
DEFAULT_IDS = {
    "gpt2": {"bos": 11, "eos": 11},  # Falcon's.
    "whitespace": {"bos": 11, "eos": 11},
    "llama": {"bos": 1, "eos": 2, "unk": 0},
    "t5": {"eos": 1, "unk": 2},
    "bert": {"bos": 101, "unk": 100, "sep": 102},
}
"""By tokenizer model, the ids for a file that gives none, or one that is out of range."""
_NO_DEFAULT_BOS = ("glm4", "chatglm-bpe")


class Ends(NamedTuple):
    """The ids that `add_special` puts before and after a text."""

    before: list[int]
    after: list[int]


def stated_ids(header: Header, size: int) -> dict[str, int]:
    """Return the id of each role for which the file gives one that is in range."""
    ids = ((role, header.get(key, -1)) for role, keys in ROLE_KEYS.items() for key in keys)
    return {role: id for role, id in ids if 0 <= id < size}


def role_ids(header: Header, size: int, model: str) -> dict[str, int]:
    """Return the id of each role, with llama.cpp's defaults."""
    defaults = dict(DEFAULT_IDS.get(model, {}))
    if model == "gpt2" and header.get(f"{PREFIX}pre", "") in _NO_DEFAULT_BOS:
        del defaults["bos"]
    if model == "bert" and size <= defaults["bos"]:  # llama.cpp refuses such a file.
        defaults["bos"] = header.get(f"{PREFIX}cls_token_id", -1)
    return {role: id for role, id in defaults.items() if 0 <= id < size} | stated_ids(header, size)


def ends(header: Header, ids: Mapping[str, int], first: str | None, last: str | None) -> Ends:
    """Return the ids of the roles that go around a text. None is no token on that side."""
    for role in filter(None, (first, last)):
        if role not in ids:
            raise header.damaged(
                f"every text is to get the {role.upper()} token, but none is named"
            )
    return Ends([ids[first]] if first else [], [ids[last]] if last else [])
