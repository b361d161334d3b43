"""Two model folders, side by side."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from tokviz.analysis.chat.conversation import ChatFormat
from tokviz.formats.auto.model_view import model_view
from tokviz.formats.auto.rebuilding import FolderClass, class_of
from tokviz.formats.control_tokens import with_control_tokens
from tokviz.formats.folder_files import may_hold_a_vocabulary
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees, file_view
from tokviz.loading.inventory import Inventory, not_compared
from tokviz.model.backend import Backend
from tokviz.model.config_files import ConfigFiles
from tokviz.runtime.errors import TokvizError


@dataclass(frozen=True, eq=False)
class ModelFolder:
    """A tokenizer with the config files and the chat templates that came with it."""

    handle: TokenizerHandle
    """The tokenizer as its file has it."""
    config_files: ConfigFiles | None
    """None for a format that has none."""
    chat_format: ChatFormat
    is_whole: bool
    """Whether it is all that its model has, so that what it lacks is lost. That is true of a
    directory and of a GGUF file, but not of a file that was named by itself."""
    can_run: bool = field(default=True, kw_only=True)
    """False for a snapshot whose tokenizer cannot be rebuilt. The handle is then the new one's."""
    inventory: Inventory | None = field(default=None, kw_only=True)
    """None for a snapshot that is too old to have one."""
    stop_tokens: Sequence[str] | None = field(default=None, kw_only=True)
    """The spellings of `TokenizerInfo.stop_ids`."""

    @classmethod
    def of(cls, handle: TokenizerHandle) -> "ModelFolder":
        config_files, path = handle.backend.config_files, handle.spec.path
        is_whole = path is not None and (config_files is None or path.is_dir())
        chat_format, inventory = ChatFormat.of(handle.info), handle.inventory
        folder = cls(file_view(handle), config_files, chat_format, is_whole, inventory=inventory)
        if (ids := handle.info.stop_ids) is None:
            return folder
        pieces = map(handle.backend.piece_or_placeholder, ids)
        return replace(folder, stop_tokens=[piece.spelling for piece in pieces])

    @property
    def file_name(self) -> str:
        """The name of the file that was read, or else the tokenizer's."""
        return self.handle.file.name if self.handle.file else self.handle.name

    @property
    def has_config(self) -> bool:
        """Whether anything besides the tokenizer came with it."""
        files = self.config_files
        return bool(self.chat_format.templates or (files and (files.files or files.errors)))

    @cached_property
    def tokenizer_class(self) -> FolderClass:
        return class_of(self.handle.backend, self.config_files or ConfigFiles())

    @cached_property
    def view(self) -> Backend:
        """The tokenizer that its name gives, with these config files."""
        if self.config_files is not self.handle.backend.config_files:
            for view in self.views_with(self.config_files or ConfigFiles()):
                return view
        return as_its_model_sees(self.handle).backend

    @property
    def view_handle(self) -> TokenizerHandle:
        return self.handle.running(self.view)

    def views_with(self, *alternatives: ConfigFiles) -> Iterator[Backend]:
        """Yield the tokenizer as it would be with other config files, if those make one.

        They change nothing about a file that was named by itself.
        """
        file, path = self.handle.backend, self.handle.spec.path
        for config_files in alternatives if path and path.is_dir() else ():
            with suppress(TokvizError):
                # Only a tokenizer.json is opened without regard to its config files.
                if file.info.format != "huggingface" and file.reopen:
                    yield with_control_tokens(file.reopen(config_files))
                else:
                    yield with_control_tokens(model_view(file, config_files))


def unread_files(old: ModelFolder, new: ModelFolder) -> tuple[list[str], bool]:
    """Return the files that differ and are not compared, and whether one may decide ids.

    That is a vocabulary that both have, or any file beside a class that tokviz does not know.
    """
    if old.inventory is None or new.inventory is None:
        return [], False
    for parse in (False, True):  # Parsing is slow, and files of the same bytes need none.
        before = old.inventory.with_digests(old.handle.spec, parse)
        after = new.inventory.with_digests(new.handle.spec, parse)
        if not (names := not_compared(before, after)):
            break
    in_both = set(names).intersection(before.digests or (), after.digests or ())
    is_known = old.tokenizer_class.known and new.tokenizer_class.known
    return names, any(map(may_hold_a_vocabulary, in_both)) or bool(names and not is_known)


def are_comparable(old: ModelFolder, new: ModelFolder) -> bool:
    """Tell whether to compare more than the tokenizers: a file by itself has lost no config."""
    return (old.is_whole and new.is_whole) or (old.has_config and new.has_config)
