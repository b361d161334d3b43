"""Read the ways in which people name a model on the Hugging Face Hub.

>>> reference_in("https://huggingface.co/owner/model/tree/v2/tokenizer?row=1")
'owner/model/tokenizer@v2'
>>> Reference.parse(_)
Reference(repository='owner/model', inside='tokenizer', revision='v2')
"""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote

from tokviz.runtime.errors import TokvizError

_BARE = re.compile(r"\w[\w.-]{0,95}(/\w[\w.-]{0,95})?(@\S+)?", re.ASCII)
_FILE_NAME = re.compile(
    r".*\.(json|model|txt|spm|tiktoken|bin|gz|zip|gguf|safetensors|pth?)", re.IGNORECASE
)
_ADDRESS = re.compile(
    r"(?:https?://)?(?:www\.)?(?:huggingface\.co|hf\.co)/([^?#]*).*", re.IGNORECASE
)
_VIEWS = ("tree", "blob", "resolve", "raw", "commit", "commits")


class Reference(NamedTuple):
    """The parts of `OWNER/NAME[/SUBFOLDER][@REVISION]`. The oldest models have no owner."""

    repository: str
    inside: str
    """The path of a subfolder or a file, or nothing."""
    revision: str | None

    @classmethod
    def parse(cls, reference: str) -> "Reference":
        path, _, revision = reference.partition("@")
        parts = path.rstrip("/").split("/")
        if {"", ".", ".."} & {*parts[2:]}:
            raise TokvizError(f"hf:{reference}: not a Hub name. Write hf:OWNER/NAME/SUBFOLDER.")
        # The cache keeps a revision's commit in a file of that name.
        if revision and {"", ".", ".."} & {*re.split(r"[/\\:]", revision)}:
            raise TokvizError(f"hf:{reference}: not a revision. Name a branch, a tag or a commit.")
        return cls("/".join(parts[:2]), "/".join(parts[2:]), revision or None)

    def at(self, revision: str) -> str:
        """Write the same place at a revision."""
        return f"{self.repository}{'/' * bool(self.inside)}{self.inside}@{revision}"


def reference_in(name: str) -> str | None:
    """Return the reference in an `hf:` name, in an address, or in a bare name that is no path."""
    # Unlike `Path`'s methods, these never raise on an odd name.
    if not name.startswith("hf:") and os.path.lexists(name):
        return None
    if address := _ADDRESS.fullmatch(name.removeprefix("hf:").strip()):
        return _from_address(name, [unquote(part) for part in address[1].split("/") if part])
    if name.startswith("hf:"):
        return name.removeprefix("hf:")
    return name if _BARE.fullmatch(name) and not _FILE_NAME.fullmatch(name) else None


def is_bare(name: str) -> bool:
    """Tell whether a name could as well be a mistyped path."""
    return bool(_BARE.fullmatch(name)) and not _ADDRESS.fullmatch(name)


def _from_address(name: str, parts: list[str]) -> str:
    if not parts or parts[0] in ("datasets", "spaces", "collections", "docs", "models"):
        raise TokvizError(f"{name}: this is not the address of a model.")
    length = 1 if parts[1:2] and parts[1] in _VIEWS else 2
    repository, rest = parts[:length], parts[length:]
    if len(rest) < 2 or rest[0] not in _VIEWS:
        return "/".join(repository)
    if rest[2:] and len(repository) == 1:
        raise TokvizError(f"{name}: write its owner's name too, as in OWNER/NAME.")
    revision = "" if rest[1] == "main" else f"@{rest[1]}"
    return "/".join([*repository, *rest[2:]]) + revision
