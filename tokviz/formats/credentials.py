"""Remove credentials from config files. Older transformers saved the Hub token with a tokenizer.

>>> without_credentials({"token": "hf_abc", "eos_token": "</s>", "kwargs": {"api_key": "k"}})
{'eos_token': '</s>', 'kwargs': {}}
"""

import json
import re
from typing import Any

from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text
from tokviz.runtime.json_files import parse_object

_KEY = re.compile(
    r"((use_)?auth_|hf_|hub_|push_to_hub_|huggingface_(hub_)?|access_|api_|bearer_)?token"
    r"|(\w+_)?(api_?key|password|secret(_access)?(_key)?)|authorization",
    re.IGNORECASE,
)
_VALUE = re.compile(r"\bhf_[A-Za-z0-9]{30,}|(?<=://)[^\s/:@]+:[^\s/@]+@")
"""A Hub token under any other key, or the login in an address."""
_HOLDS_TOKENS = ("chat_template", "added_tokens_decoder")
"""Their values decide the ids, so they are never changed."""
_CONFIG_NAME = re.compile(
    r"(.*/)?([^/]*config[^/]*|special_tokens_map|chat_template|meta|modules|params)\.json"
)


def without_credentials(value: Any) -> Any:
    """Return a config's JSON without its credentials, at any depth."""
    if isinstance(value, dict):
        return {
            key: entry if key in _HOLDS_TOKENS else without_credentials(entry)
            for key, entry in value.items()
            if not (isinstance(entry, str) and _KEY.fullmatch(key))
        }
    if isinstance(value, list):
        return [*map(without_credentials, value)]
    return _VALUE.sub("", value) if isinstance(value, str) else value


def scrubbed(name: str, data: bytes) -> bytes:
    """Return a file's content for a copy. Only a config that holds a credential is changed."""
    if not _CONFIG_NAME.fullmatch(name.lower()):
        return data
    try:
        content = parse_object(name, decode_text(data, name))
    except TokvizError:  # A damaged file, or a list: blank whatever looks like a credential.
        text = data.decode("latin-1")
        text = re.sub(rf"""(?i)(["'](?:{_KEY.pattern})["']\s*:\s*["'])[^"']*""", r"\1", text)
        return _VALUE.sub("", text).encode("latin-1")
    kept = without_credentials(content)
    if json.dumps(kept) == json.dumps(content):
        return data
    return (json.dumps(kept, ensure_ascii=False, indent=2) + "\n").encode(errors="backslashreplace")
