"""The format of links and workspace files. A file can also hold uploaded and trained files.

Version 2 has one `corpus_field`, `corpus_group` and `corpus_encoding` for all of a page's corpora.

Version 1 differs from version 2 in these ways. It has no `files`, `folders` or `example`. A pin
starts with its lane's number in place of the tokenizer's name. Empty `messages` stand for the
example conversation. And Lint is a tab of the Vocabulary page.
"""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar, cast
from urllib.parse import quote

from tokviz.loading.rules.preprocessing import PREPROCESSINGS
from tokviz.model.text import replace_surrogates
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text
from tokviz.runtime.json_files import parse_object
from tokviz.ui.state import corpora
from tokviz.ui.state.state import CONTROLS, CORPUS_SETTINGS, ROLES, Options
from tokviz.ui.state.uploads import Files, Kind, name_of

T = TypeVar("T")

VERSION = 3
LINK_CHARACTERS = 6000
LEFT_OUT = "cut"
"""The parameter that names what a link does not hold."""

_MARK = "tokviz_workspace"
_FOLDER = re.compile("(upload|trained|edited) ([0-9]{1,6})")
_CONTROL_TYPES = {name: kind for page in CONTROLS.values() for name, kind in page.items()}
_SWITCHES = ("pieces", "stacked", "blanks", "differences")
_VIEW_TYPES = {"colouring": str, **dict.fromkeys(_SWITCHES, bool)}


@dataclass(frozen=True)
class Workspace:
    """The part of a `State` that can be shared. `State` describes the fields."""

    page: str = ""
    tokenizers: list[str] = field(default_factory=list)
    options: dict[str, Options] = field(default_factory=dict)
    text: str | None = None
    specials: bool = True
    yaml: bool = False
    view: dict[str, Any] = field(default_factory=dict)
    compared: list[str] = field(default_factory=list)
    present: bool = False
    controls: dict[str, Any] = field(default_factory=dict)
    messages: list[dict[str, str]] | None = None
    """None for the example conversation."""
    example: str = ""
    left_out: list[str] = field(default_factory=list)
    """What the sender saw and this does not hold, such as `engines`."""
    files: dict[str, Files] = field(default_factory=dict)
    """The uploads that it names, by their names."""
    folders: dict[str, Any] = field(default_factory=dict)
    """The kind and number that the sender saw for each of those, such as `trained 2`."""

    def folder_of(self, upload: str) -> tuple[Kind, int]:
        """Return the kind and number of an uploaded tokenizer. The number is 0 if it has none."""
        if match := _FOLDER.fullmatch(str(self.folders.get(upload))):
            return cast(Kind, match[1]), int(match[2])
        return "upload", 0

    def to_file(self) -> str:
        files = {
            name: {path: base64.b64encode(data).decode() for path, data in files.items()}
            for name, files in self.files.items()
        }
        stored = {_MARK: VERSION, **asdict(replace(self, files={})), "files": files}
        return json.dumps(stored, indent=2) + "\n"

    def to_params(self) -> dict[str, list[str]]:
        """Return a link's query, without what is too long for it. The page is the link's path."""
        options = {name: _not_default(options) for name, options in self.options.items()}
        typed = self._typed()
        params = {
            "t": self.tokenizers,
            **{key: [value] for key, value in typed.items() if value is not None},
            LEFT_OUT: [*self.left_out, *(key for key, value in typed.items() if value is None)],
            "options": [_compact(options)] if options else [],
            "specials": [] if self.specials else ["0"],
            "yaml": ["1"] * self.yaml,
            "view": [_compact(self.view)] if self.view else [],
            "compare": self.compared,
            "present": ["1"] * self.present,
            "example": [self.example] if self.example else [],
        }
        return {key: values for key, values in params.items() if values}

    @property
    def fits(self) -> bool:
        """Whether a link has room for all that the user typed."""
        return None not in self._typed().values()

    def _typed(self) -> dict[str, str | None]:
        """Return what users typed, and None for each part that the link has no room left for."""
        parts = {"controls": self.controls or None, "messages": self.messages}
        typed = {key: _compact(part) for key, part in parts.items() if part is not None}
        if self.text is not None:
            typed["text"] = replace_surrogates(self.text[: LINK_CHARACTERS + 1])[0]
        room = LINK_CHARACTERS
        first = {"inspect": "text", "chat": "messages"}.get(self.page, "controls")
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
    if version == 1 and stored.get("messages") == []:
        del stored["messages"]
    return _checked(stored | {"files": _decode_files(stored.get("files", {}), name)}, name)


def from_params(params: Mapping[str, Sequence[str]], page: str = "") -> Workspace:
    last = {key: values[-1] for key, values in params.items() if values}
    stored: dict[str, Any] = {
        key: parse_object("The link", f'{{"{key}": {last[key]}}}').get(key)
        for key in ("options", "view", "controls", "messages")
        if key in last
    }
    stored |= {key: last[key] != "0" for key in ("specials", "yaml", "present") if key in last}
    stored |= {"page": page, "text": last.get("text"), "example": last.get("example", "")}
    for key, param in {"tokenizers": "t", "compared": "compare", "left_out": LEFT_OUT}.items():
        stored[key] = list(params.get(param, []))
    return _checked(stored, "The link")


def valid_view(view: Mapping[str, object]) -> dict[str, Any]:
    """Keep the settings of the token view that have the right shape."""
    valid = {key: value for key, value in view.items() if type(value) is _VIEW_TYPES.get(key)}
    match view.get("pin"):
        case ([str(), int(), int() | None] | [str(), int(), int(), int()]) as pin:
            valid["pin"] = pin
    return valid


def _checked(stored: dict[str, Any], origin: str) -> Workspace:
    options = stored.get("options", {})
    if not isinstance(options, dict) or not all(isinstance(o, dict) for o in options.values()):
        raise TokvizError(f'{origin}: its "options" are damaged.')
    options = {name: _build(Options(), values, origin) for name, values in options.items()}
    defaults = Workspace(
        text=None if stored.get("text") is None else "",
        messages=None if stored.get("messages") is None else [],
    )
    workspace = _build(defaults, stored | {"options": options}, origin)

    names = [*workspace.tokenizers, *workspace.compared, *workspace.left_out]
    names += [word for o in options.values() for pair in o.assume.items() for word in pair]
    in_range = all(
        o.preprocess in ("", *PREPROCESSINGS) and 0 <= o.max_len < 2**31 for o in options.values()
    )
    if not in_range or not all(map(_is_text, names)):
        raise TokvizError(f"{origin}: a tokenizer's name or option is damaged.")
    if not all(map(_is_message, workspace.messages or [])):
        raise TokvizError(f'{origin}: its "messages" are damaged.')
    limits.check_size(f"{origin}: its text", len(workspace.text or ""), limits.TEXT_BYTES)

    workspace = _from_version_2(_from_version_1(workspace))
    controls = {key: value for key, value in workspace.controls.items() if _is_control(key, value)}
    return replace(workspace, controls=controls, view=valid_view(workspace.view))


def _from_version_1(workspace: Workspace) -> Workspace:
    """Migrate by shape and not by number, since a link has no version."""
    match workspace.view.get("pin"):
        case [int(lane), *place] if 0 <= lane < len(workspace.tokenizers):
            pin = [workspace.tokenizers[lane], *place]
            workspace = replace(workspace, view=workspace.view | {"pin": pin})
    if workspace.page == "vocabulary" and workspace.controls.get("vocabulary_tab") == "Lint":
        controls = {k: v for k, v in workspace.controls.items() if k != "vocabulary_tab"}
        workspace = replace(workspace, page="lint", controls=controls)
    return workspace


def _from_version_2(workspace: Workspace) -> Workspace:
    stored = workspace.controls
    own = {
        f"{control}_{setting}": stored[f"corpus_{setting}"]
        for control in corpora.CONTROLS
        for setting in CORPUS_SETTINGS
        if control in stored and f"corpus_{setting}" in stored
    }
    return replace(workspace, controls=own | stored)


def _decode_files(stored: Any, origin: str) -> dict[str, Files]:
    damaged = f'{origin}: its "files" are damaged. Save the workspace again.'
    try:
        uploads: dict[str, Files] = {
            name: {path: base64.b64decode(data, validate=True) for path, data in files.items()}
            for name, files in stored.items()
        }
    except (AttributeError, TypeError, ValueError) as error:
        raise TokvizError(damaged) from error
    if any(name != name_of(files) for name, files in uploads.items()):
        raise TokvizError(damaged)
    return uploads


def _is_text(value: object) -> bool:
    return isinstance(value, str) and replace_surrogates(value)[0] == value


def _is_message(stored: object) -> bool:
    return (
        isinstance(stored, dict) and stored.get("role") in ROLES and _is_text(stored.get("content"))
    )


def _is_control(name: str, value: object) -> bool:
    items = value if isinstance(value, list) else [value]
    plain = all(_is_text(item) or (isinstance(item, int) and abs(item) < 2**31) for item in items)
    return plain and type(value) is _CONTROL_TYPES.get(name)


def _build(defaults: T, stored: dict[str, Any], origin: str) -> T:
    """Make a dataclass like `defaults` from stored values. Unknown keys are for later versions."""
    values = {key: stored.get(key, default) for key, default in vars(defaults).items()}
    for key, default in vars(defaults).items():
        if type(values[key]) is not type(default):
            raise TokvizError(f'{origin}: its "{key}" is damaged.')
    return type(defaults)(**values)


def _not_default(options: Options) -> dict[str, Any]:
    return {key: value for key, value in asdict(options).items() if value}


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
