"""Read the JSON files of a tokenizer directory."""

import json
import re
from pathlib import Path
from typing import Any

from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, read_file


def read_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file."""
    return parse_object(path, decode_text(read_file(path), str(path)))


def parse_object(path: Path | str, text: str) -> dict[str, Any]:
    """Return the JSON object in `text`. `path` names it in a message."""
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        message = f"{path}: not valid JSON: {error}."
        if text.lstrip()[:1] in ("", "{") and not text.rstrip().endswith("}"):
            message += " The file seems to be cut short: copy it again."
        raise TokvizError(message) from error
    except (RecursionError, ValueError) as error:
        raise TokvizError(f"{path}: the JSON is nested too deeply or has a huge number.") from error
    if not isinstance(value, dict):
        raise TokvizError(f"{path}: expected a JSON object, not a {type(value).__name__}.")
    return value


def string_list(path: Path, content: dict[str, Any], key: str) -> list[str]:
    """Return `content[key]`, which must be a list of strings that UTF-8 can hold."""
    value = content.get(key)
    if not isinstance(value, list) or not all(isinstance(entry, str) for entry in value):
        raise TokvizError(f'{path}: "{key}" must be a list of strings.')
    if re.search("[\ud800-\udfff]", "".join(value)):
        raise TokvizError(f'{path}: "{key}" holds a lone surrogate, which is not a character.')
    return value
