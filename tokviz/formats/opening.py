"""Open a tokenizer's file with the format that it has, and apply the config files beside it."""

import codecs
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

from tokviz.formats import detect, unread
from tokviz.formats.assumptions import Assumptions
from tokviz.formats.auto.choosing import MISTRAL_COMMON, has_own_code, stated_class
from tokviz.formats.auto.model_view import model_view
from tokviz.formats.auto.python_classes import MARIAN
from tokviz.formats.auto.rebuilding import class_of, named_tokens
from tokviz.formats.auto.tables import registered_class
from tokviz.formats.config_files import config_notices
from tokviz.formats.file_format import FileFormat, TokenizerFile
from tokviz.formats.registry import FORMATS
from tokviz.formats.roles import CUSTOMARY, first_named
from tokviz.model.backend import Backend, TokenizerInfo
from tokviz.model.config_files import CONFIG, FILES, MODEL_CONFIG, ConfigFiles
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice

_UTF_16_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_TEKKEN = "tekken.json"


def open_file(
    path: Path, assume: Assumptions, as_folder: bool = False, hub_name: str = ""
) -> Backend:
    """Open the file, and complete its roles and chat template from the config files beside it.

    `as_folder` says that the user named its directory, and means the ids of the model in it.
    `hub_name` is the repository's name, if the user gave that.
    """
    file = TokenizerFile(path, assume, detect.contents, hub_name)
    file.check_downloaded()
    format = _format_of(file)
    if format.part_of:
        return open_file(_main_file(file, format.part_of), assume)
    return _open(file, format, as_folder)


def _main_file(part: TokenizerFile, format_name: str) -> Path:
    """Find the file that a part goes with. Alone, the part can be all of another format."""
    try:
        return part.companion(format_name).path
    except TokvizError as error:
        if not part.siblings(format_name) and (
            description := unread.describe(part.path, part.head)
        ):
            raise TokvizError(f"{error} If there never was one, it {description}") from error
        raise


def _open(file: TokenizerFile, format: FileFormat, as_folder: bool) -> Backend:
    assert format.open
    in_file, config = format.open(file), file.config_files if format.reads_config_files else None
    if config is None:
        return in_file
    view = _folder_view(file, in_file, config) if as_folder else in_file
    if as_folder:
        notices = [*_class_notices(file, view, config), *view.info.notices]
        view.info = replace(view.info, notices=notices)
    has_class = view.info.tokenizer_class and config.describes_a_tokenizer
    for backend in filter(None, (view, view.in_file)):
        backend.config_files = config
        backend.reopen = partial(_reopen, file.path, file.assume, format, as_folder)
        backend.info = _with_config(backend, config, format.records_roles and not has_class)
    return view


def _class_notices(file: TokenizerFile, view: Backend, config: ConfigFiles) -> list[Notice]:
    """Say so if the folder's class may give other ids than the view."""
    folder_class = class_of(view.in_file or view, config)
    if view.info.tokenizer_class == MARIAN and not has_own_code(config):
        return []  # Its files tell the class.
    model_type = str(config.file(MODEL_CONFIG).get("model_type"))
    is_mistral = MISTRAL_COMMON in (registered_class(model_type), stated_class(config).name)
    if is_mistral and folder_class.known and file.path.with_name(_TEKKEN).is_file():
        sentence = (
            f"If mistral-common is installed, AutoTokenizer runs that on {_TEKKEN}, so the model's "
            "ids may differ from these. Compare them with a transformers: engine."
        )
        return [Notice("unknown-class", sentence)]
    return folder_class.notices(config)


def _folder_view(file: TokenizerFile, in_file: Backend, config: ConfigFiles) -> Backend:
    """Return what `AutoTokenizer` makes of the folder, whose config can send it to another file."""
    name = config.versioned_file
    if name in (None, file.path.name) or not (path := file.path.with_name(name)).is_file():
        return model_view(in_file, config)
    versioned = replace(file, path=path)
    versioned.config_files = config
    view = model_view(_open(versioned, _format_of(versioned), as_folder=False), config)
    info, notices = in_file.info, [*in_file.info.notices]
    if info.format == "huggingface":
        sentence = f"AutoTokenizer reads {name} in place of {file.path.name}, as {CONFIG} says."
        notices.append(Notice("versioned-file", sentence))
    view.in_file = in_file
    view.info = replace(
        view.info, format=info.format, other_files=[*info.other_files, name], notices=notices
    )
    return view


def _with_config(backend: Backend, config_files: ConfigFiles, file_wins: bool) -> TokenizerInfo:
    """Return the backend's info, with the roles and the chat templates of the config files.

    With `file_wins`, the config files fill in only the roles that the tokenizer's file leaves open.
    """
    info = backend.info
    pad = first_named(info.specials, CUSTOMARY["pad"]) if info.pad is None else info.pad
    in_file = dict(info.named_tokens)
    if file_wins or not config_files.describes_a_tokenizer:
        spellings = {piece.id: piece.spelling for piece in info.specials}
        ids = {"bos_token": info.bos, "eos_token": info.eos, "pad_token": pad}
        in_file = in_file or {name: spellings[id] for name, id in ids.items() if id in spellings}
    named = named_tokens(backend, config_files, in_file)

    def choose(role: str, in_file: int | None) -> int | None:
        if file_wins and in_file is not None:
            return in_file
        if config_files.leaves_empty(role):
            return None
        token = named.get(f"{role}_token")
        in_config = backend.find(token) if token else None
        return in_file if in_config is None else in_config

    return replace(
        info,
        bos=choose("bos", info.bos),
        eos=choose("eos", info.eos),
        pad=choose("pad", pad),
        chat_templates=config_files.chat_templates,
        named_tokens=named,
        notices=[*info.notices, *config_notices(config_files)],
    )


def _reopen(
    path: Path, assume: Assumptions, format: FileFormat, as_folder: bool, other: ConfigFiles
) -> Backend:
    file = TokenizerFile(path, deepcopy(assume), detect.contents)
    file.config_files = other
    return _open(file, format, as_folder)


def why_no_tokenizer(directory: Path) -> str:
    """Say what is wrong with the likeliest file in a directory without a tokenizer."""
    names = detect.CUSTOMARY_NAMES
    parts = [file for file, format in detect.contents(directory).items() if format.part_of]
    unrecognized = [*directory.glob("*.json"), *directory.glob("*.model")]
    candidates = parts or [file for file in unrecognized if file.name not in FILES]
    known = unread.describe_directory(directory)
    if len(candidates) == 1 and candidates[0].is_file() and (parts or not known):
        try:
            open_file(candidates[0], Assumptions())
        except TokvizError as error:
            return str(error)
    if broken := [name for name in names if (directory / name).is_symlink()]:
        return f"{broken[0]} is a link to a file that is gone. Download it again."
    if below := sorted(
        {file.parent.name for name in names for file in directory.glob(f"*/{name}")}
    ):
        return f"Name one of the directories in it: {', '.join(below[:10])}."
    if known:
        return known
    if (directory / CONFIG).is_file():
        return f"It has {CONFIG}, but the vocabulary is missing. Add {detect.EXPECTED}."
    return f"Expected {detect.EXPECTED}."


def _format_of(file: TokenizerFile) -> FileFormat:
    """Tell the format from the file's start if that settles it, else from all of it or its name."""
    if detect.is_snapshot(file.path):
        raise TokvizError(f"{file.path}: a snapshot, not a tokenizer. Name the tokenizer first.")
    format = detect.identify(file.head)
    if format and format.accepts_json is None:
        return format
    # Reading UTF-16 as JSON fails with a message that names the encoding.
    if file.data.lstrip().startswith(b"{") or file.data.startswith(_UTF_16_BOMS):
        return _json_format_of(file)
    format = detect.identify(file.data)
    if not format and (description := unread.describe(file.path, file.head)):
        raise TokvizError(f"{file.path}: it {description}")
    format = format or detect.CUSTOMARY_NAMES.get(file.path.name.lower())
    if format and not format.has_signature:
        return format
    raise TokvizError(f"{file.path}: not a tokenizer. Expected {detect.EXPECTED}.")


def _json_format_of(file: TokenizerFile) -> FileFormat:
    for format in FORMATS:
        if format.accepts_json and format.accepts_json(file):
            return format
    if file.path.name in FILES:
        raise TokvizError(
            f"{file.path}: a config file, not a tokenizer. Name its directory instead."
        )
    raise TokvizError(f"{file.path}: this JSON is not a tokenizer. Expected {detect.EXPECTED}.")
