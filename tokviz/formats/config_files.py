"""What the config files beside a tokenizer say about it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tokviz.model.text import replace_surrogates
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text, read_file
from tokviz.runtime.json_files import read_object

CONFIG = "tokenizer_config.json"
ROLE_MAP = "special_tokens_map.json"
ADDED = "added_tokens.json"
MODEL_CONFIG = "config.json"
TEMPLATES = ("chat_template.jinja", "chat_template.json")
FILES = (CONFIG, ROLE_MAP, ADDED, MODEL_CONFIG, *TEMPLATES)

ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
FLAGS = ("special", "lstrip", "rstrip", "single_word", "normalized")

_MARKER = re.compile(r"<[|｜][\w▁.-]{1,60}[|｜]>")


@dataclass(frozen=True)
class ConfigToken:
    """A token as a config file gives it."""

    content: str
    file: str
    id: int | None = None
    flags: dict[str, bool] = field(default_factory=dict)


class ConfigFiles:
    """A file that cannot be read gives a notice, and counts as empty."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.notices: list[str] = []
        self.config = self._object(CONFIG)
        self.roles: dict[str, ConfigToken] = {}
        self.added: list[ConfigToken] = []
        """Those with an id first."""
        self._read_numbered()
        for file, settings in ((ROLE_MAP, self._object(ROLE_MAP)), (CONFIG, self.config)):
            self._read_roles(file, settings)
        self.chat_template = self._read_template()

    def family(self) -> tuple[str, str]:
        """The tokenizer's class or the model's type, as `gpt2` or `bert`, and the file with it."""
        name, file = self.config.get("tokenizer_class"), CONFIG
        if not name:
            model, file = self._object(MODEL_CONFIG), MODEL_CONFIG
            name = model.get("tokenizer_class") or model.get("model_type") or ""
        return re.sub(r"tokenizer(fast)?$|[-_]", "", str(name).lower()), file

    def setting(self, key: str, default: bool, reason: str) -> tuple[bool, str]:
        """A yes or no, and where it came from."""
        value = self.config.get(key)
        return (value, f"from {CONFIG}") if isinstance(value, bool) else (default, reason)

    def chat_markers(self) -> list[str]:
        """What the chat template writes that looks like a control token."""
        return [*dict.fromkeys(_MARKER.findall(self.chat_template or ""))]

    def _read_numbered(self) -> None:
        numbered = self.config.get("added_tokens_decoder")
        for id, entry in numbered.items() if isinstance(numbered, dict) else ():
            if re.fullmatch("[0-9]{1,18}", id) and (token := _mention(entry, CONFIG, int(id))):
                self.added.append(token)
        for content, id in self._object(ADDED).items():
            if type(id) is int and id >= 0 and (token := _mention(content, ADDED, id)):
                self.added.append(token)

    def _read_roles(self, file: str, settings: dict[str, Any]) -> None:
        for role in ROLES:
            if token := _mention(settings.get(f"{role}_token"), file):
                earlier = self.roles.setdefault(role, token)
                if earlier.content != token.content:
                    self.notices.append(
                        f"The {role.upper()} token is {earlier.content} in {earlier.file}, but "
                        f"{token.content} in {file}, which counts."
                    )
                    self.roles[role] = token
        for key in ("additional_special_tokens", "extra_special_tokens"):
            entries = settings.get(key)
            entries = list(entries.values()) if isinstance(entries, dict) else entries
            for entry in entries if isinstance(entries, list) else ():
                if token := _mention(entry, file, special=True):
                    self.added.append(token)

    def _read_template(self) -> str | None:
        with self._forgiving():
            if (path := self._directory / TEMPLATES[0]).is_file():
                return decode_text(read_file(path), str(path)).replace("\r\n", "\n")
        template = self._object(TEMPLATES[1]).get("chat_template")
        template = template or self.config.get("chat_template")
        if isinstance(template, list):
            named = (t for t in template if isinstance(t, dict) and t.get("name") == "default")
            template = next(named, {}).get("template")
        return template if isinstance(template, str) else None

    def _object(self, name: str) -> dict[str, Any]:
        with self._forgiving():
            if (path := self._directory / name).is_file():
                return read_object(path)
        return {}

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except TokvizError as error:
            self.notices.append(f"{error} It was ignored.")


def _mention(entry: object, file: str, id: int | None = None, **flags: bool) -> ConfigToken | None:
    settings: dict[str, Any] = entry if isinstance(entry, dict) else {"content": entry}
    content = settings.get("content")
    if not isinstance(content, str) or not content:
        return None
    stated = {flag: settings[flag] for flag in FLAGS if isinstance(settings.get(flag), bool)}
    return ConfigToken(replace_surrogates(content)[0], file, id, stated | flags)
