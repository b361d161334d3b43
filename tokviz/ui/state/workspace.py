"""What a visitor is looking at, as a link and as a file. Both hold names and never contents."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, TypeVar
from urllib.parse import quote

from tokviz.loading.rules.preprocessing import PREPROCESSINGS
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text
from tokviz.runtime.json_files import parse_object

T = TypeVar("T")

VERSION = 1
LINK_CHARACTERS = 6000

ROLES = ("system", "user", "assistant", "tool")
_CORPUS = ["corpus_field", "corpus_group", "corpus_encoding"]
CONTROLS = {
    "regressions": ["diff_tab", "engine_text", "engine_ids", "diff_corpus", *_CORPUS],
    "vocabulary": ["vocabulary_tab", "vocabulary_of", "search", "search_as"],
    "languages": ["metric", "reference", "stats_corpus", *_CORPUS],
    "chat": ["prompt"],
}
"""By page, the keys of the widgets that are kept. All but `prompt` hold text."""
LEFT_OUT = "cut"
"""The parameter that names what a link had no room for."""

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
    controls: dict[str, str | bool] = field(default_factory=dict)
    """Those of its page."""
    messages: list[dict[str, str]] = field(default_factory=list)

    def to_file(self) -> str:
        return json.dumps({_MARK: VERSION, **asdict(self)}, indent=2) + "\n"

    def to_params(self) -> dict[str, list[str]]:
        """Without what is too long for a link. The page is the link's path."""
        options = {name: _changed(own) for name, own in self.options.items()}
        typed = self._typed()
        params = {
            "t": self.tokenizers,
            **{key: [value] for key, value in typed.items() if value is not None},
            LEFT_OUT: [key for key, value in typed.items() if value is None],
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
        return None not in self._typed().values()

    def _typed(self) -> dict[str, str | None]:
        """What users typed, and None for each part that the link has no room left for."""
        parts = {"controls": self.controls, "messages": self.messages}
        typed = {key: _compact(part) for key, part in parts.items() if part}
        if self.text is not None:
            typed["text"] = replace_surrogates(self.text[: LINK_CHARACTERS + 1])[0]
        room, first = LINK_CHARACTERS, "text" if self.page == "inspect" else "controls"
        kept: dict[str, str | None] = dict.fromkeys(typed)
        for key, value in sorted(typed.items(), key=lambda part: part[0] != first):
            if (size := len(quote(value[: room + 1]))) <= room:
                kept[key], room = value, room - size
        return kept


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
        key: parse_object("The link", f'{{"{key}": {last[key]}}}').get(key)
        for key in ("options", "view", "controls", "messages")
        if key in last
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
        own.preprocess in ("", *PREPROCESSINGS) and 0 <= own.max_len < 2**31
        for own in options.values()
    )
    if not valid or not all(isinstance(name, str) for name in names):
        raise TokvizError(f"{origin}: a tokenizer's name or option is damaged.")
    if not all(map(_is_message, workspace.messages)):
        raise TokvizError(f'{origin}: its "messages" are damaged.')
    limits.check_size(f"{origin}: its text", len(workspace.text or ""), limits.TEXT_BYTES)
    types = {key: str for keys in CONTROLS.values() for key in keys} | {"prompt": bool}
    known = {key: own for key, own in workspace.controls.items() if type(own) is types.get(key)}
    return replace(workspace, controls=known)


def _is_message(stored: object) -> bool:
    return (
        isinstance(stored, dict)
        and stored.get("role") in ROLES
        and isinstance(stored.get("content"), str)
    )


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
