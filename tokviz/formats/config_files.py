"""Read the config files beside a tokenizer: its roles, added tokens and chat template."""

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
    """What one directory's config files say. One that cannot be read gives a notice and counts as
    empty.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.notices: list[str] = []
        self.config = self._read_json(CONFIG)
        self.roles: dict[str, ConfigToken] = {}
        self.added: list[ConfigToken] = []
        """The added and extra special tokens, those with an id first."""
        self._read_added_tokens()
        for file, settings in ((ROLE_MAP, self._read_json(ROLE_MAP)), (CONFIG, self.config)):
            self._read_roles(file, settings)
        self.chat_template = self._read_template()

    def model_type(self) -> tuple[str, str]:
        """Return the tokenizer's class or the model's type, as `gpt2` or `bert`, and its file."""
        name, file = self.config.get("tokenizer_class"), CONFIG
        if not name:
            model, file = self._read_json(MODEL_CONFIG), MODEL_CONFIG
            name = model.get("tokenizer_class") or model.get("model_type") or ""
        return re.sub(r"tokenizer(fast)?$|[-_]", "", str(name).lower()), file

    def setting(self, key: str, default: bool, reason: str) -> tuple[bool, str]:
        """Return a yes-or-no setting and where it came from, or else the default and `reason`."""
        value = self.config.get(key)
        return (value, f"from {CONFIG}") if isinstance(value, bool) else (default, reason)

    def chat_markers(self) -> list[str]:
        """List what the chat template writes that looks like a control token."""
        return [*dict.fromkeys(_MARKER.findall(self.chat_template or ""))]

    def _read_added_tokens(self) -> None:
        numbered = self.config.get("added_tokens_decoder")
        if not isinstance(numbered, dict):
            numbered = {}
        for id, entry in numbered.items():
            if re.fullmatch("[0-9]{1,18}", id) and (token := _config_token(entry, CONFIG, int(id))):
                self.added.append(token)
        for content, id in self._read_json(ADDED).items():
            if type(id) is int and id >= 0 and (token := _config_token(content, ADDED, id)):
                self.added.append(token)

    def _read_roles(self, file: str, settings: dict[str, Any]) -> None:
        """Read one file's BOS, EOS and other roles, which replace those read before."""
        for role in ROLES:
            if token := _config_token(settings.get(f"{role}_token"), file):
                earlier = self.roles.setdefault(role, token)
                if earlier.content != token.content:
                    self.notices.append(
                        f"The {role.upper()} token is {earlier.content} in {earlier.file}, but "
                        f"{token.content} in {file}, which counts."
                    )
                    self.roles[role] = token
        for key in ("additional_special_tokens", "extra_special_tokens"):
            entries = settings.get(key)
            if isinstance(entries, dict):
                entries = list(entries.values())
            elif not isinstance(entries, list):
                continue
            for entry in entries:
                if token := _config_token(entry, file, special=True):
                    self.added.append(token)

    def _read_template(self) -> str | None:
        """Return the default chat template, from its own file or else from the config."""
        with self._noting_errors():
            if (path := self._directory / TEMPLATES[0]).is_file():
                return decode_text(read_file(path), str(path)).replace("\r\n", "\n")
        template = self._read_json(TEMPLATES[1]).get("chat_template")
        template = template or self.config.get("chat_template")
        if isinstance(template, list):
            named = (t for t in template if isinstance(t, dict) and t.get("name") == "default")
            template = next(named, {}).get("template")
        return template if isinstance(template, str) else None

    def _read_json(self, name: str) -> dict[str, Any]:
        with self._noting_errors():
            if (path := self._directory / name).is_file():
                return read_object(path)
        return {}

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        """Turn an error in reading a file into a notice."""
        try:
            yield
        except TokvizError as error:
            self.notices.append(f"{error} It was ignored.")


def _config_token(
    entry: object, file: str, id: int | None = None, **flags: bool
) -> ConfigToken | None:
    """Read a token, which a config gives as a string or as an object with flags."""
    settings: dict[str, Any] = entry if isinstance(entry, dict) else {"content": entry}
    content = settings.get("content")
    if not isinstance(content, str) or not content:
        return None
    stated = {flag: settings[flag] for flag in FLAGS if isinstance(settings.get(flag), bool)}
    return ConfigToken(replace_surrogates(content)[0], file, id, stated | flags)
