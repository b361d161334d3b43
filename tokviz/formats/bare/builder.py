"""Build a `tokenizer.json` from a bare vocabulary and the config files beside it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tokviz.formats.auto.added_tokens import added_tokens
from tokviz.formats.auto.pipeline import Arguments, Pipeline
from tokviz.formats.auto.rebuilding import KEEPS_FILE, FolderClass
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.roles import CUSTOMARY
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG, FLAGS, ROLES, ConfigFiles, ConfigToken
from tokviz.model.definition import TEXT_SLOT, Step
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice

TemplateTokens = tuple[Sequence[str], Sequence[str]]
"""The tokens that a template puts before and after the text."""


def lines(text: str) -> list[str]:
    """Split at line ends, but not at U+2028 and the like, which a piece can hold."""
    return re.split(r"\r\n|\n", text) if "\n" in text else text.split("\r")


def checked_ids(path: Path, entries: Mapping[str, object]) -> dict[str, int]:
    """Return a map from pieces to ids, if each id is a whole number from 0 up."""
    ids = {piece: id for piece, id in entries.items() if type(id) is int and id >= 0}
    if wrong := [piece for piece in entries if piece not in ids]:
        piece = wrong[0]
        raise TokvizError(
            f"{path}: the id of {piece[:40]!r} is {str(entries[piece])[:40]}. "
            "Each id must be a whole number from 0 up."
        )
    return ids


class TokenizerJsonBuilder:
    """Collects a vocabulary's ids and added tokens, starting with those of the config files."""

    def __init__(
        self, path: Path, ids: dict[str, int], config_files: ConfigFiles, format: str
    ) -> None:
        """`format` is the name under which the tokenizer is reported."""
        self.ids = dict(ids)
        self.added: dict[str, Step] = {}
        self.notices: list[Notice] = []
        self._path, self._config_files, self._format = path, config_files, format
        self._pieces = {id: piece for piece, id in ids.items()}
        self._next_id = max(self._pieces, default=-1) + 1
        self.folder_class = FolderClass.of(config_files, format)
        _, tokenizer_class, known = self.folder_class
        self._given = Arguments.of(tokenizer_class if known else KEEPS_FILE, config_files)
        self.pipeline: Pipeline | None = None
        """What the folder's class builds, if it has a pipeline and tokviz knows that."""
        if known and tokenizer_class.pipeline:
            self.pipeline = tokenizer_class.pipeline(self._given)
            self._add_as_the_class_does()
        else:
            self._add_with_the_stated_ids()

    def _add_as_the_class_does(self) -> None:
        files = self._config_files
        for content, flags in added_tokens(
            self.folder_class.definition, self._given, files, {}
        ).items():
            self.add(ConfigToken(content, CONFIG, flags=flags))
        for token in files.numbered_tokens:
            self._check_id(token)

    def _add_with_the_stated_ids(self) -> None:
        """Add the config's tokens, and those pieces that look like special tokens."""
        files, special = self._config_files, {"special": True}
        roles = [
            files.roles.get(role, ConfigToken(content, CONFIG))
            for role in ROLES
            for content in self._given.tokens(role)
        ]
        roles = [replace(token, flags=token.flags | special) for token in roles]
        for token in (*files.numbered_tokens, *roles, *files.added[len(files.numbered_tokens) :]):
            self.add(token)
        for content in (*filter(None, map(self.role, CUSTOMARY)), *files.chat_markers()):
            if content in self.ids and content not in self.added:
                self.add(ConfigToken(content, self._path.name, flags=special))

    def _check_id(self, token: ConfigToken) -> None:
        if token.id not in (None, self.ids[token.content]):
            sentence = (
                f"{token.file} gives {token.content} the id {token.id}, but here it is "
                f"{self.ids[token.content]}, to fit {self._path.name}."
            )
            self.notices.append(Notice("token-renumbered", sentence))

    def add(self, token: ConfigToken) -> None:
        """Make a token an added one. Its first mention sets its id and flags, but a later one can
        make it special.
        """
        content = token.content
        if content not in self.ids:
            free = token.id is not None and token.id not in self._pieces
            id = token.id if token.id is not None and free else self._next_id
            self.ids[content] = id
            self._pieces[id], self._next_id = content, max(self._next_id, id + 1)
        self._check_id(token)
        flags = self.added.setdefault(content, {})
        self.added[content] = token.flags | flags
        self.added[content]["special"] = bool(flags.get("special") or token.flags.get("special"))

    def role(self, role: str) -> str | None:
        """Return the token that the config gives this role, or else a customary one that exists."""
        if named := self._given.tokens({"bos": "cls", "eos": "sep"}.get(role, role), role):
            return named[0]
        return next((name for name in CUSTOMARY[role] if name in self.ids), None)

    def class_template(self) -> TemplateTokens | None:
        """Return what the folder's class puts around a text, if it has a known pipeline."""
        if self.pipeline is None:
            return None
        if self.pipeline.template is None:
            return self._given.ends()
        unknown = self.role("unk") or ""
        tokens = [t if t in self.ids or t == TEXT_SLOT else unknown for t in self.pipeline.template]
        slot = tokens.index(TEXT_SLOT)
        return [*filter(None, tokens[:slot])], [*filter(None, tokens[slot + 1 :])]

    def open(
        self, model: Step, template: TemplateTokens = ((), ()), **stages: list[Step]
    ) -> Backend:
        """Open the finished `tokenizer.json`."""
        backend = HuggingFace(self._path, self.tokenizer_json(model, template, **stages))
        backend.info = replace(backend.info, format=self._format, notices=self.notices[:10])
        backend.unrecorded = ("offsets", "pair")
        return backend

    def tokenizer_json(self, model: Step, template: TemplateTokens, **stages: list[Step]) -> Step:
        """Return the content of the `tokenizer.json`, with the steps of these other stages."""
        # Added tokens are in the model's vocabulary too, or the library would renumber them.
        added = [
            {"id": self.ids[content], "content": content}
            | dict.fromkeys(FLAGS, False)
            | {"normalized": not flags["special"]}
            | flags
            for content, flags in self.added.items()
        ]
        return {
            "added_tokens": added,
            "model": model | {"vocab": self.ids},
            "post_processor": steps.around(*([self.ids[name] for name in end] for end in template)),
            **steps.stages(**stages),
        }
