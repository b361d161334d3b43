"""All that came with a tokenizer besides its definition and the settings in `ConfigFiles`.

It is taken when the tokenizer is opened, so that it describes the same moment. Only the digests
wait until two folders are compared, since they take time.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tokviz.formats import detect, folder_files
from tokviz.formats.config_files import config_paths
from tokviz.formats.credentials import without_credentials
from tokviz.formats.flavor import META_FILE
from tokviz.formats.folder_files import Digests
from tokviz.formats.further_keys import further_keys
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.backend import Backend
from tokviz.model.config_files import ADDED, CONFIG, NUMBERED_TOKENS, ROLE_MAP, ConfigFiles
from tokviz.runtime.files import Stamp, confined

CODE = "code"
"""The one key of a module. Its value is the file's digest."""
MARK = "byte_order_mark"
"""The key that a file gets if it starts with one."""
_ALWAYS_READ = "tokenizer.json"
"""It needs no digest, since any other directory that has one reads it too."""
_LONGEST_VALUE = 2000
_MOST_HASHED = 500_000_000


@dataclass(frozen=True)
class Inventory:
    """The keys that only a comparison reads, and the files that nothing does."""

    format: str = ""
    own_keys: Mapping[str, Any] = field(default_factory=dict)
    """The `unread_keys` of the tokenizer's own file."""
    keys: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The `further_keys` of each config file, and the `CODE` of each module, by the file's name."""
    read: frozenset[str] = frozenset()
    """The files whose content is compared."""
    stamps: Mapping[str, Stamp] | None = None
    """Each file of the directory that is not harmless. None unless a directory was named."""
    digests: Mapping[str, Digests] | None = None
    """The same files, once `with_digests` has read them."""

    @classmethod
    def of(cls, spec: TokenizerSpec, file: Path | None, backend: Backend) -> "Inventory":
        """Take the inventory of an open tokenizer, whose main file is `file`."""
        info, config_files = backend.info, backend.config_files
        own_keys = _shortened(
            without_credentials(dict((backend.in_file or backend).info.unread_keys))
        )
        with confined(spec.roots):
            keys = keys_beside(spec.path, config_files) if spec.path and config_files else {}
            if not (file and spec.path and spec.path.is_dir()):
                return cls(info.format, own_keys, keys)
            read = {*keys, *info.other_files, *(part.name for part in detect.with_parts(file))}
            read |= {META_FILE} if info.flavor else set()
            if config_files:
                read = {*read, *config_files.files} - _overruled(config_files)
            return cls(info.format, own_keys, keys, frozenset(read), folder_files.walk(spec.path))

    def with_digests(self, spec: TokenizerSpec, parse: bool = True) -> "Inventory":
        """Read the files. One that changed since the inventory was taken gets no digest."""
        if self.stamps is None or spec.path is None:  # A snapshot's has its digests.
            return self
        found: dict[str, Digests] = {
            name: (id,) if id else ()
            for name, id in spec.listed
            if not folder_files.is_harmless(name)
        }
        with confined(spec.roots):
            now, room = folder_files.walk(spec.path), _MOST_HASHED
            for name in sorted({*self.stamps, *now}, key=lambda name: now.get(name, ())):
                stamp, path = now.get(name), spec.path / name
                room -= stamp[0] if stamp else 0
                if (name == _ALWAYS_READ and name in self.read) or detect.is_snapshot(path):
                    found.pop(name, None)
                else:
                    is_known = stamp == self.stamps.get(name) and room >= 0
                    found[name] = folder_files.digests(path, parse) if is_known else ()
        return replace(self, digests=dict(sorted(found.items())))


def keys_beside(path: Path, config_files: ConfigFiles) -> dict[str, dict[str, Any]]:
    """Return `Inventory.keys` for a directory, or for a file in one."""
    folder = path if path.is_dir() else path.parent
    configs = [file for file in config_paths(folder) if file.suffix == ".json"]
    configs += folder_files.loader_configs(folder) if folder == path else []
    keys = {f.name: _shortened(further_keys(f, config_files)) for f in configs if f.is_file()}
    if folder != path:
        return keys
    for file in folder_files.code_files(folder):
        if digests := folder_files.digests(file):
            keys[file.name] = {CODE: digests[0]}
    templates = [folder / template.file for template in config_files.templates.values()]
    for file in {*configs, *templates, folder / _ALWAYS_READ} if config_files.files else ():
        if file.is_file() and folder_files.has_byte_order_mark(file):
            keys.setdefault(file.relative_to(folder).as_posix(), {})[MARK] = True
    return dict(sorted(keys.items()))


def not_compared(old: Inventory, new: Inventory) -> list[str]:
    """List the files that one of two directories leaves unread, and that are not the same."""
    if old.digests is None or new.digests is None:
        return []
    unread = {name for side in (old, new) for name in side.digests or () if name not in side.read}
    before, after = old.digests, new.digests
    return [n for n in sorted(unread) if set(before.get(n, ())).isdisjoint(after.get(n, ()))]


def _overruled(config_files: ConfigFiles) -> set[str]:
    """Name the older files that transformers passes over, if they say something else.

    Other loaders may go by them.
    """
    if NUMBERED_TOKENS not in config_files.file(CONFIG):
        return set()
    stated = ConfigFiles({name: config_files.file(name) for name in (ROLE_MAP, ADDED)})
    ids = {token.content: token.id for token in config_files.added[::-1]}
    named = {name: token.content for name, token in config_files.named_tokens.items()}
    wrong = [
        token for name, token in stated.named_tokens.items() if named.get(name) != token.content
    ]
    wrong += [token for token in stated.extra_tokens if token.content not in ids]
    wrong += [token for token in stated.numbered_tokens if ids.get(token.content) != token.id]
    return {token.file for token in wrong}


def _shortened(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Put a digest in the place of each long value."""
    texts = {key: json.dumps(value, sort_keys=True) for key, value in keys.items()}
    long = {key: text for key, text in texts.items() if len(text) > _LONGEST_VALUE}
    digests = {k: f"sha256:{hashlib.sha256(t.encode()).hexdigest()[:32]}" for k, t in long.items()}
    return {**keys, **digests}
