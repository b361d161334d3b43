"""What a visitor is looking at, as a link and as a file. Both hold names and never contents."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar
from urllib.parse import quote

from tokviz.core import limits
from tokviz.core.errors import TokvizError
from tokviz.core.files import decode_text
from tokviz.core.text import replace_surrogates
from tokviz.encoding.preparation import PREPARATIONS
from tokviz.formats.json_files import parse_object

T = TypeVar("T")

VERSION = 1
LINK_CHARACTERS = 6000

_MARK = "tokviz_workspace"


@dataclass(frozen=True)
class Options:
    bos: bool = False
    eos: bool = False
    preprocess: str = ""
    max_len: int = 0
    assume: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Workspace:
    page: str = ""
    tokenizers: list[str] = field(default_factory=list)
    options: dict[str, Options] = field(default_factory=dict)
    """By tokenizer, where they are not the defaults."""
    text: str | None = None
    specials: bool = True
    yaml: bool = False
    view: dict[str, Any] = field(default_factory=dict)
    """The token view's settings that are not its defaults, and its `pin`."""
    compared: list[str] = field(default_factory=list)
    present: bool = False

    def to_file(self) -> str:
        return json.dumps({_MARK: VERSION, **asdict(self)}, indent=2) + "\n"

    def to_params(self) -> dict[str, list[str]]:
        """Without a text that is too long for a link. The page is the link's path."""
        options = {name: _changed(own) for name, own in self.options.items()}
        params = {
            "t": self.tokenizers,
            "text": [replace_surrogates(self.text)[0]]
            if self.fits and self.text is not None
            else [],
            "options": [_compact(options)] if options else [],
            "specials": [] if self.specials else ["0"],
            "yaml": ["1"] * self.yaml,
            "view": [_compact(self.view)] if self.view else [],
            "compare": self.compared,
            "present": ["1"] * self.present,
        }
        return {key: values for key, values in params.items() if values}

    @property
    def fits(self) -> bool:
        start = (self.text or "")[: LINK_CHARACTERS + 1]
        return len(quote(start, errors="replace")) <= LINK_CHARACTERS


def from_file(data: bytes, name: str) -> Workspace:
    stored = parse_object(name, decode_text(data, name))
    version = stored.get(_MARK)
    if type(version) is not int:
        raise TokvizError(f"{name}: not a workspace. Share saves one.")
    if version > VERSION:
        raise TokvizError(f"{name}: a workspace of version {version}. Upgrade tokviz to open it.")
    return _checked(stored, name)


def from_params(params: Mapping[str, Sequence[str]]) -> Workspace:
    last = {key: values[-1] for key, values in params.items() if values}
    stored: dict[str, Any] = {
        key: parse_object("The link", last[key]) for key in ("options", "view") if key in last
    }
    stored |= {key: last[key] != "0" for key in ("specials", "yaml", "present") if key in last}
    lists = {"tokenizers": [*params.get("t", [])], "compared": [*params.get("compare", [])]}
    return _checked({**stored, **lists, "text": last.get("text")}, "The link")


def _checked(stored: dict[str, Any], origin: str) -> Workspace:
    options = stored.get("options", {})
    if not isinstance(options, dict) or not all(isinstance(own, dict) for own in options.values()):
        raise TokvizError(f'{origin}: its "options" are damaged.')
    options = {name: _build(Options(), own, origin) for name, own in options.items()}
    text = stored.get("text")
    workspace = _build(
        Workspace(text=None if text is None else ""), stored | {"options": options}, origin
    )
    names = [*workspace.tokenizers, *workspace.compared]
    names += [value for own in options.values() for value in own.assume.values()]
    valid = all(
        own.preprocess in ("", *PREPARATIONS) and 0 <= own.max_len < 2**31
        for own in options.values()
    )
    if not valid or not all(isinstance(name, str) for name in names):
        raise TokvizError(f"{origin}: a tokenizer's name or option is damaged.")
    limits.check_size(f"{origin}: its text", len(workspace.text or ""), limits.TEXT_BYTES)
    return workspace


def _build(defaults: T, stored: dict[str, Any], origin: str) -> T:
    """Keys that it does not know are left for later versions."""
    values = {key: stored.get(key, default) for key, default in vars(defaults).items()}
    for key, default in vars(defaults).items():
        if type(values[key]) is not type(default):
            raise TokvizError(f'{origin}: its "{key}" is damaged.')
    return type(defaults)(**values)


def _changed(options: Options) -> dict[str, Any]:
    return {own.name: value for own in fields(options) if (value := getattr(options, own.name))}


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
