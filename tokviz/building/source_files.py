"""Choose the files of a tokenizer's folder that a copy gets.

A run's folder also holds secrets, data and checkpoints, and people upload the copy. So files are
chosen from a list of what belongs to a tokenizer and to its model's description.
"""

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tokviz.formats import detect
from tokviz.formats.config_files import config_paths
from tokviz.formats.credentials import scrubbed
from tokviz.formats.flavor import META_FILE
from tokviz.formats.folder_files import code_files
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.hub import is_cached_file
from tokviz.runtime.errors import file_error
from tokviz.runtime.files import Roots, behind, confined, read_file
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

_DESCRIPTION = re.compile(
    r"(readme([-_][a-z]{2}){0,2}|(licen[cs]e|notice|copying|use_policy)([-_][\w-]+)?)"
    r"(\.(md|txt|rst))?"
    r"|((video_)?preprocessor|processor|adapter|quantize|sentence_\w+)_config\.json"
    r"|(config_sentence_transformers|modules|params)\.json|[0-9]+_\w+/config\.json"
    # Further vocabulary files of transformers' classes, which tokviz does not read.
    r"|(normalizer|entity_vocab|target_vocab|emoji|word_shape|word_pronunciation)\.json"
    r"|(source|target)\.spm|bpe\.codes|dict\.txt",
    re.IGNORECASE,
)
_TOKENIZER_PREFIXES = (
    "tokenizer",
    "special_tokens",
    "added_tokens",
    "chat_template",
    "generation_",
)
_NOT_WORTH_NAMING = (".git", ".cache")


@dataclass(frozen=True)
class SourceFiles:
    """The files that came with a tokenizer, by their paths within `folder`."""

    folder: Path
    roots: Roots = None
    tokenizer: Sequence[str] = ()
    """The tokenizer's own files, and the config files."""
    others: Sequence[str] = ()
    """The model's description: its other configs, its code, README and licence."""
    left_behind: Sequence[str] = ()
    """All else. A directory that gives nothing is named whole."""
    beside: Sequence[str] = ()
    """The model's other vocabularies, beside a file that was named."""
    mode: int = 0o777
    """The permissions of the folder."""
    file_mode: int = 0o666
    """Those of the tokenizer's main file, which a new file gets."""

    @classmethod
    def of(cls, source: TokenizerHandle) -> "SourceFiles":
        """Choose among a directory's files, or for a named file, those that were read with it."""
        path, roots = source.spec.path, source.spec.roots
        if path is None:
            return cls(Path())
        folder = path if path.is_dir() else path.parent
        try:
            with confined(roots):
                vocabularies = _vocabularies(folder, source)
                wanted = [*vocabularies, *config_paths(folder)]
                wanted += [folder / META_FILE] if source.info.flavor else []
                wanted = wanted if path == folder else _read_with(path, source)
                own = [file for file in wanted if file in vocabularies or _may_copy(folder, file)]
                others = _description(folder, own) if path == folder else []
            found = _entries(folder, [*own, *others]) if path == folder else wanted
            beside = {file for file in vocabularies if file.name in detect.CUSTOMARY_NAMES}
            return cls(
                folder,
                roots,
                _names(folder, own),
                _names(folder, others),
                _names(folder, {*found}.difference(own, others, [source.file])),
                _names(folder, beside - {*wanted}) if path.name in detect.CUSTOMARY_NAMES else [],
                folder.stat().st_mode & 0o777,
                (source.file or path).stat().st_mode & 0o666,
            )
        except OSError as error:
            raise file_error(f"{error.filename}: cannot be read", error) from error

    def read(self, name: str) -> bytes:
        """Return a file as a copy gets it: without credentials, or a byte-order mark in data."""
        with confined(self.roots):
            data = read_file(self.folder / name)
        is_data = name in self.tokenizer and name.endswith((".json", ".txt"))
        return scrubbed(name, data.removeprefix(codecs.BOM_UTF8) if is_data else data)

    def mode_of(self, name: str) -> int:
        """Return the permissions of a file in the copy, which its owner can always write to."""
        if name not in self.tokenizer and name not in self.others:
            return self.file_mode | 0o600
        path = self.folder / name
        mode = path.stat().st_mode & 0o777 | 0o600
        return mode if "/" not in name else behind(path.parent.stat().st_mode, mode)

    def notices(self) -> list[Notice]:
        reasons = {
            "as no part of the tokenizer or its model's description": self.left_behind,
            "since a file was named and not its directory": self.beside,
        }
        return [
            Notice("not-copied", f"Not copied, {why}: {listing(names, 12)}.")
            for why, names in reasons.items()
            if names
        ]


def _names(folder: Path, paths: Iterable[Path]) -> list[str]:
    return sorted({path.relative_to(folder).as_posix() + "/" * path.is_dir() for path in paths})


def _vocabularies(folder: Path, source: TokenizerHandle) -> list[Path]:
    """List the files that hold a tokenizer or a part of one, and no weights."""
    files = [
        file
        for file in detect.contents(folder)
        if not detect.is_model(file) and (detect.is_recognized(file) or _may_copy(folder, file))
    ]
    return [*files, source.file] if source.file and source.info.format != "gguf" else files


def _read_with(path: Path, source: TokenizerHandle) -> list[Path]:
    """List a file, its merges or its vocabulary, and the config files that count for it."""
    if source.info.format == "gguf":
        return []
    return [*detect.with_parts(path), *filter(Path.is_file, config_paths(path.parent))]


def _description(folder: Path, own: list[Path]) -> list[Path]:
    """List the files that describe the model, and the code that an `auto_map` names."""
    candidates = [*folder.iterdir(), *folder.glob("[0-9]*_*/config.json")]
    files = [f for f in candidates if _DESCRIPTION.fullmatch(f.relative_to(folder).as_posix())]
    return [f for f in (*files, *code_files(folder)) if f not in own and _may_copy(folder, f)]


def _may_copy(folder: Path, file: Path) -> bool:
    """Tell whether it is a plain file, or a link that leads to what its name promises.

    That is a file of the Hub's cache, or one of the same name. If any program could have a file of
    that name, such as `config.json`, it must also lie beside a tokenizer.
    """
    if not file.is_file():
        return False
    target = file.resolve()
    if target == folder.resolve() / file.relative_to(folder) or is_cached_file(target):
        return True
    is_specific = file.name.startswith(_TOKENIZER_PREFIXES) or file.suffix == ".jinja"
    return target.name == file.name and (is_specific or bool(detect.contents(target.parent)))


def _entries(folder: Path, copied: list[Path]) -> list[Path]:
    """List what is in the folder, and in each subfolder from which something is copied."""
    entered = {file.parent for file in copied} | {folder}
    entries = (entry for parent in entered for entry in parent.iterdir())
    return [e for e in entries if e not in entered and e.name not in _NOT_WORTH_NAMING]
