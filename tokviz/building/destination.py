"""Write a tokenizer's directory whole or not at all, and never over other files."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tokviz.building.source_files import SourceFiles
from tokviz.formats import detect
from tokviz.formats.credentials import without_credentials
from tokviz.formats.detect import STAND_INS
from tokviz.formats.flavor import META_FILE, MODEL_FILES, read_meta
from tokviz.model import config_files
from tokviz.runtime.errors import TokvizError, file_error
from tokviz.runtime.files import behind, read_file
from tokviz.runtime.json_files import parse_object, read_object
from tokviz.runtime.notices import Option
from tokviz.runtime.scratch import Scratch, is_scratch

TOKENIZER_JSON = "tokenizer.json"
SENTENCEPIECE_MODEL = "tokenizer.model"
"""The name under which transformers finds one."""
RANK_FILE = "tokenizer.tiktoken"
_WRITTEN_VOCABULARIES = {*MODEL_FILES.values(), "vocab.json", SENTENCEPIECE_MODEL, RANK_FILE}
_WRITTEN_VOCABULARIES |= {*STAND_INS}
_TOKENIZER_KEY = re.compile(r"tokenizer_class|added_tokens_decoder|\w+_(token|special_tokens)")


class Destination:
    """The directory that a command writes. One that exists is written into, and stays itself."""

    def __init__(self, out: Path, overwrite: bool, source: SourceFiles | None = None) -> None:
        """Raise an error unless `out` is absent, is empty, or holds only a tokenizer to overwrite.

        `source` has the files that will be copied there.
        """
        self.path = Path(os.path.realpath(os.path.expanduser(out)))  # noqa: PTH111
        self.out, self._overwrite = out, overwrite
        self._source = source or SourceFiles(Path())
        with self._reporting_errors():
            self._files_to_replace()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a temporary folder from which `receive` can rename."""
        with self._reporting_errors(), Scratch(self.path) as scratch:
            yield scratch

    def receive(self, finished: Path) -> None:
        """Move a folder in the scratch here. If that fails half way, the old files are put back."""
        old = self._files_to_replace()  # Files can have appeared there meanwhile.
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            finished.rename(self.path)
            return
        new = [*_files_in(finished)]
        # If this folder is more open than the new one, the files' own modes make up for that.
        entry_mode = finished.stat().st_mode | ~self.path.stat().st_mode
        for name in new:
            mode = behind(entry_mode, (finished / name).stat().st_mode)
            (finished / name).chmod(
                mode & (self.path / name).stat().st_mode if name in old else mode
            )
        with ExitStack() as undo:
            for names, origin, target in (
                (old, self.path, finished.with_name("replaced")),
                (new, finished, self.path),
            ):
                for name in names:
                    (target / name).parent.mkdir(parents=True, exist_ok=True)
                    (origin / name).rename(target / name)
                    undo.callback((target / name).rename, origin / name)
            undo.pop_all()

    def _files_to_replace(self) -> list[str]:
        if not self.path.exists():
            return []
        if not self.path.is_dir():
            raise TokvizError(f"{self.out}: it exists, and is a file. Name a new directory.")
        names = []
        for name in _files_in(self.path):
            if not self._is_replaceable(name):
                raise TokvizError(
                    f"{self.out}: it exists, and holds more than a tokenizer, such as {name}. "
                    "Name a new directory."
                )
            names.append(name)
        if names and not self._overwrite:
            raise TokvizError(f"{self.out}: it exists.", Option.OVERWRITE)
        return names

    def _is_replaceable(self, name: str) -> bool:
        """Tell by its content whether a file is a tokenizer's, or is a copy of the source's."""
        file, source = self.path / name, self._source
        is_copied = name in source.tokenizer or name in source.others
        if not file.is_file():
            return False
        try:
            if is_copied and read_file(file) == source.read(name):
                return True
            if name == META_FILE:
                return read_meta(self.path) is not None
            if name == config_files.CONFIG or (is_copied and name == config_files.ROLE_MAP):
                return any(map(_TOKENIZER_KEY.fullmatch, without_credentials(read_object(file))))
            if is_copied and name == config_files.ADDED:
                return all(type(id) is int for id in read_object(file).values())
            if is_copied and name in (config_files.MODEL_CONFIG, config_files.GENERATION_CONFIG):
                copied = parse_object(name, source.read(name).decode(errors="replace"))
                return _without_token_ids(read_object(file)) == _without_token_ids(copied)
        except TokvizError:
            return False
        is_vocabulary = name in source.tokenizer or name in _WRITTEN_VOCABULARIES
        return is_vocabulary and detect.is_recognized(file) and not detect.is_model(file)

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise file_error(f"{self.out}: cannot be written", error) from error


def _files_in(folder: Path) -> Iterator[str]:
    """Yield the path of everything under a folder that is no plain directory, or scratch."""
    for entry in sorted(folder.iterdir()):
        if entry.is_symlink() or not entry.is_dir():
            yield entry.name
        elif not is_scratch(entry):
            yield from (f"{entry.name}/{name}" for name in _files_in(entry))


def _without_token_ids(config: object) -> object:
    """Drop the keys of a model's config that an edit sets."""
    if not isinstance(config, dict):
        return config
    return {k: _without_token_ids(v) for k, v in config.items() if not k.endswith("_token_id")}
