"""Account for the keys of a header that bear on its tokenizer, and that nothing else records."""

import hashlib
import json
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from tokviz.formats.gguf.header import PREFIX, Header, readable
from tokviz.formats.gguf.roles import ROLE_KEYS
from tokviz.formats.gguf.vocabulary import Vocabulary
from tokviz.model.config_files import DEFAULT_TEMPLATE

TEMPLATE = "tokenizer.chat_template"
_LONGEST_VALUE = 200
_UINT32_KEYS = [f"{PREFIX}token_type_count", *(key for keys in ROLE_KEYS.values() for key in keys)]


def chat_templates(header: Header) -> dict[str, str]:
    """Return the default template, and those under `tokenizer.chat_template.NAME`."""
    prefix = f"{TEMPLATE}."
    names = {key: key.removeprefix(prefix) for key in header.values if key.startswith(prefix)}
    names[TEMPLATE] = DEFAULT_TEMPLATE
    return {
        readable(name): readable(header.get(key, ""))
        for key, name in names.items()
        if header.get(key, "")
    }


def mistyped(header: Header) -> dict[str, str]:
    """Return the keys that llama.cpp reads only as a uint32, each with the other type it has."""
    types = {key: header.number_types[key] for key in _UINT32_KEYS if key in header.number_types}
    return {key: name for key, name in types.items() if name != "uint32"}


def unread(
    header: Header, vocabulary: Vocabulary, followed: Collection[str], named: Mapping[str, int]
) -> dict[str, Any]:
    """Return `TokenizerInfo.unread_keys`: each `tokenizer.*` key that is not followed in full.

    `followed` has the names under `tokenizer.ggml.` that this tokenizer model goes by, and `named`
    the roles that are among the named tokens.
    """
    values = dict(header.values)
    if "unk" in vocabulary.roles:  # Stating the default changes nothing.
        values.setdefault(ROLE_KEYS["unk"][0], vocabulary.roles["unk"])
    known = {PREFIX + name for name in ("model", "tokens", "token_type", *followed)}
    for role, id in named.items():
        is_separator = role == "eos" and values[f"{PREFIX}model"] == "bert"
        known |= {
            key for key in ROLE_KEYS["sep" if is_separator else role] if values.get(key) == id
        }
    names = chat_templates(header).keys() - {DEFAULT_TEMPLATE}
    known |= {key for key in (TEMPLATE, *(f"{TEMPLATE}.{n}" for n in names)) if values.get(key)}
    listed = values.get(f"{TEMPLATE}s")  # Converters list the names in any order.
    if isinstance(listed, list) and {*listed} == names:
        known.add(f"{TEMPLATE}s")
    for key in (f"{PREFIX}token_type", f"{PREFIX}scores"):
        if key in values and (values[key].itemsize != 4 or not np.isfinite(values[key]).all()):
            known.discard(key)
    found = {
        readable(key): _as_json(value)
        for key, value in values.items()
        if key.startswith("tokenizer.") and key not in known
    }
    found |= {key: {name: _as_json(values[key])} for key, name in mistyped(header).items()}
    stored = header.strings(f"{PREFIX}tokens")
    if len(vocabulary.ids) < len(stored) or stored != vocabulary.tokens:
        odd = (id for id, token in enumerate(stored) if vocabulary.ids.get(token) != id)
        entries = [(id, stored[id], vocabulary.stored_types[id]) for id in odd]
        found[f"{PREFIX}tokens"] = _as_json(entries)
    return found


def _as_json(value: Any) -> Any:
    """Return a header's value as JSON holds it, or if that is long, its size and a digest."""
    if isinstance(value, np.ndarray) and value.nbytes > _LONGEST_VALUE:
        data = value.astype(value.dtype.newbyteorder("<")).tobytes()
        return _digest(f"{len(value):,} of {value.dtype.name}", data)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, np.ndarray | list | tuple):
        entries = value.tolist() if isinstance(value, np.ndarray) else value
        value = [_as_json(entry) for entry in entries]
    elif isinstance(value, str):
        value = readable(value)
    text = json.dumps(value, ensure_ascii=False)
    if len(text) <= _LONGEST_VALUE:
        return value
    unit = "characters" if isinstance(value, str) else "entries"
    return _digest(f"{len(value):,} {unit}", text.encode())


def _digest(size: str, data: bytes) -> str:
    return f"{size}, sha256:{hashlib.sha256(data).hexdigest()[:32]}"
