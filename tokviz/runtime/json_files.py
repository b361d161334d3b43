"""Parse users' JSON, up to one limit on its depth."""

import gc
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, read_file

TOO_DEEP = f"it is nested more than {limits.JSON_DEPTH} levels deep, which is the limit"


class RefusedJsonError(TokvizError):
    """Valid JSON that is past a limit. From `loads`, the message is a clause without a name."""


def loads(text: str, strict: bool = True, depth: int = limits.JSON_DEPTH) -> Any:
    """Parse JSON. Raise `json.JSONDecodeError` if it is not valid, or else `RefusedJsonError`."""
    with refusing():
        value = json.loads(text, strict=strict)
    if text.count("[") + text.count("{") > depth:
        check_depth(value, depth)
    return value


@contextmanager
def refusing() -> Iterator[None]:
    """Turn the limits of Python's own JSON parser into `RefusedJsonError`."""
    try:
        yield
    except RecursionError as error:
        raise RefusedJsonError(TOO_DEEP) from error
    except (json.JSONDecodeError, RefusedJsonError):
        raise
    except ValueError as error:
        raise RefusedJsonError("it has a number with thousands of digits") from error


def check_depth(parsed: object, depth: int = limits.JSON_DEPTH) -> None:
    """Raise `RefusedJsonError` if parsed JSON is nested past the limit."""
    level = [parsed]
    for _ in range(depth + 1):
        if not (level := gc.get_referents(*level)):  # The entries of each, without a Python loop.
            return
    raise RefusedJsonError(TOO_DEEP)


def leaves(value: object, without: str | None = None) -> Iterator[Any]:
    """Yield the plain values inside lists and objects, but none under the key `without`."""
    if isinstance(value, dict):
        value = [entry for key, entry in value.items() if key != without]
    if isinstance(value, list):
        for entry in value:
            yield from leaves(entry, without)
    else:
        yield value


def read_object(path: Path) -> dict[str, Any]:
    """Return the JSON object in a file."""
    return parse_object(path, decode_text(read_file(path), str(path)))


def parse_object(path: Path | str, text: str) -> dict[str, Any]:
    """Return the JSON object in `text`. `path` names it in a message."""
    try:
        value = loads(text)
    except json.JSONDecodeError as error:
        message = f"{path}: not valid JSON: {error}."
        if text.lstrip()[:1] in ("", "{") and not text.rstrip().endswith("}"):
            message += " The file seems to be cut short: copy it again."
        raise TokvizError(message) from error
    except RefusedJsonError as error:
        raise RefusedJsonError(f"{path}: {error}.") from error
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
