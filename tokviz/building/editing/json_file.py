"""The draft's `tokenizer.json`, while it is being edited."""

from collections import Counter
from collections.abc import Iterator, Sequence

from tokviz.building import auto_config
from tokviz.building.converting import write_tokenizer_json
from tokviz.building.destination import TOKENIZER_JSON
from tokviz.building.draft import Draft
from tokviz.building.editing import roles, siblings
from tokviz.building.editing.request import Changes
from tokviz.building.extending import extension, vocabulary
from tokviz.formats.auto.choosing import GENERIC, KEEPS_FILE_NAME
from tokviz.formats.auto.model_view import model_view
from tokviz.formats.auto.pipeline import Arguments
from tokviz.formats.auto.rebuilding import class_of
from tokviz.formats.exporting import CannotHoldError, added_token
from tokviz.formats.huggingface.spelling import flatten
from tokviz.model.byte_alphabet import unspell_bytes
from tokviz.model.config_files import (
    ADDED,
    CONFIG,
    EXTRA_TOKENS,
    FLAGS,
    NUMBERED_TOKENS,
    ROLE_MAP,
    VERSIONED_FILES,
    config_token,
)
from tokviz.model.definition import Step
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import quoted


class JsonFile:
    """Edits a `tokenizer.json` in memory, until `save`. A folder without one is given one."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.notices = draft, list[Notice]()
        source = draft.source
        if source.info.format != "huggingface" or not draft.has(TOKENIZER_JSON):
            self.notices += write_tokenizer_json(draft, source.backend)
        self.content = draft.read_json(TOKENIZER_JSON)
        self._backend = draft.open(TOKENIZER_JSON).backend
        self._ids: dict[str, int] = {}
        self._changed_tokens: list[Step] = []
        self._joined_marks = False

    def find(self, token: str) -> int | None:
        return self._ids[token] if token in self._ids else self._backend.find(token)

    def prepare_vocabulary(self) -> None:
        """Record each added token under the id that it has today, in this file or by the config.

        A new token would otherwise take the id of one that only `AutoTokenizer` adds.
        """
        in_file = self._backend.definition
        in_view = model_view(self._backend, self.draft.config_files()).definition
        assert in_file
        assert in_view
        listed = {token["content"]: token for token in self.content.get("added_tokens") or []}
        for content, token in in_file.added.items():
            listed[content]["id"] = token["id"]
        self.content["added_tokens"] = [listed[content] for content in in_file.added]
        for content, token in sorted(in_view.added.items(), key=lambda entry: entry[1]["id"]):
            if self.find(content) is None:
                self._append(content, {flag: token[flag] for flag in FLAGS})

    def add(self, token: str, special: bool) -> int:
        """Make a text one token wherever it occurs, and return its id."""
        listed = next((t for t in self.content["added_tokens"] if t["content"] == token), None)
        if listed is None:
            if self._backend.info.byte_level and unspell_bytes(token) != token.encode():
                decoded = unspell_bytes(token).decode(errors="replace")
                raise CannotHoldError(
                    f"a byte-level decoder reads {quoted(token)} as the spelling of other bytes, "
                    f"and would write {quoted(decoded)}. Extend by a corpus with it instead"
                )
            flags = {"special": special, "normalized": not special and not self._writes_markers()}
            listed = self._append(token, flags)
        elif special and not listed["special"]:
            listed["special"] = True
            self._changed_tokens.append(listed)
        return int(listed["id"])

    def list_as_special(self, token: str) -> None:
        """Add a token to the config's special tokens that have no role."""
        files = self.draft.config_files()
        if token in {named.content for named in files.named_tokens.values()}:
            return
        stated = [extra.content for extra in files.extra_tokens] or self._extra_by_class()
        places = [
            (name, key)
            for name in (CONFIG, ROLE_MAP)
            for key in EXTRA_TOKENS
            if isinstance(files.file(name).get(key), list)
        ]
        for name, key in places or [(CONFIG, EXTRA_TOKENS[1])]:
            with self.draft.editing(name) as config:
                entries = config.get(key) or stated
                contents = [t and t.content for t in (config_token(name, e) for e in entries)]
                config[key] = entries if token in contents else [*entries, token]

    def set_role(self, role: str, token: str) -> int:
        id = self.add(token, special=True)
        former = auto_config.role_tokens(self._backend).get(f"{role}_token")
        roles.put_in_file(self.content, role, token, id, former)
        return id

    def extend(
        self, changes: Changes, words: Counter[str], kept: Counter[str]
    ) -> extension.Extension:
        result = extension.extend(self.content, changes.extend, words, kept, changes.join_marks)
        self._joined_marks = result.joined_marks
        if result.pieces:
            self.notices += siblings.extend_others(self.draft, self.content, result.pieces)
        return result

    def save(self) -> None:
        if self.content != self.draft.read_json(TOKENIZER_JSON):
            self.draft.write_json(TOKENIZER_JSON, self.content)

    def configure(self, new_pieces: Sequence[str]) -> Iterator[Notice]:
        """Make `AutoTokenizer` follow the saved file, and yield notices.

        The tokenizer's class stays unless it would undo the edit. Another class could change the
        ids of texts that the edit has nothing to do with.
        """
        draft = self.draft
        self._number_in_configs()
        with draft.editing(CONFIG) as config:
            config.pop(VERSIONED_FILES, None)
        backend = draft.open(TOKENIZER_JSON).backend
        named = auto_config.role_tokens(backend)
        choice = class_of(backend, draft.config_files()).choice
        if self._joined_marks and choice.name != GENERIC:
            yield from auto_config.keep_file(draft, backend, named)
            if class_of(backend, draft.config_files()).choice.name != GENERIC:
                raise CannotHoldError(
                    f"for its model type, AutoTokenizer always takes {choice.name}, which puts "
                    "its own regex back in place of the one with joined marks"
                )
            sentence = (
                f"{CONFIG} now names {KEEPS_FILE_NAME}, since {choice.name} would put its "
                "own regex back."
            )
            yield Notice("class-replaced", sentence)
        elif auto_config.class_undoes(self._backend, backend, new_pieces):
            yield from auto_config.follow_file(draft, TOKENIZER_JSON, named)
        auto_config.state_roles(draft, TOKENIZER_JSON, named)

    def _append(self, token: str, flags: dict[str, bool]) -> Step:
        id = self.find(token)
        if id is None:
            id = self._ids[token] = vocabulary.next_id(self.content)
        entry = added_token(id, token, **flags)
        added = self.content["added_tokens"] = [*self.content["added_tokens"], entry]
        added.sort(key=lambda token: token["id"])
        ids = vocabulary.ids_of(self.content["model"])
        if len(self.content["model"]["vocab"]) != 1 + max(ids.values(), default=-1):
            vocabulary.pin_added_tokens(self.content)  # The library would fill the gaps.
        self._changed_tokens.append(entry)
        return entry

    def _writes_markers(self) -> bool:
        """Tell whether the normalizer writes `▁`. A normalized token would then swallow a space."""
        normalizer = flatten(self.content.get("normalizer"))
        return any("▁" in (step.get("prepend"), step.get("content")) for step in normalizer)

    def _extra_by_class(self) -> list[str]:
        """Return the special tokens that a class lists by itself, unless the config has a list."""
        files = self.draft.config_files()
        tokenizer_class = class_of(self._backend, files).definition
        return [
            *filter(None, tokenizer_class.extra_tokens([], Arguments.of(tokenizer_class, files)))
        ]

    def _number_in_configs(self) -> None:
        with self.draft.editing(CONFIG) as config:
            if isinstance(numbered := config.get(NUMBERED_TOKENS), dict):
                for token in self._changed_tokens:
                    numbered[str(token["id"])] = {k: v for k, v in token.items() if k != "id"}
        if self.draft.has(ADDED):
            with self.draft.editing(ADDED) as added:
                added |= self._ids
