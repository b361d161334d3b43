"""Copy a tokenizer from this machine's disk into a workspace, as if its folder were uploaded."""

from collections.abc import Iterable
from pathlib import Path

from tokviz.formats import detect
from tokviz.formats.credentials import scrubbed
from tokviz.formats.folder_files import walk
from tokviz.formats.gguf.header import header_bytes
from tokviz.loading.display_names import marks_apart, short_name
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.files import confined, may_read, open_binary, read_file
from tokviz.runtime.scratch import folder_name
from tokviz.ui.state import left_out
from tokviz.ui.state.uploads import Files


def copy_of(
    spec: TokenizerSpec, beside: Iterable[TokenizerSpec], with_code: bool
) -> tuple[str, Files]:
    """Return the tokenizer's path within the copy, and the files that opening it reads.

    Its folder is named apart from its namesakes `beside` it. Configs lose their credentials. Of the
    folder's other files, only the names are recorded.
    """
    path = spec.path
    assert path
    directory, name = _directory(spec), short_name(_directory(spec))
    namesakes = [*{one for one in map(_directory, [spec, *beside]) if short_name(one) == name}]
    marks = dict(zip(namesakes, marks_apart(namesakes) if namesakes[1:] else (), strict=False))
    folder = folder_name(f"{name} ({marks[directory]})" if marks else name)
    with confined(spec.roots):
        others = (
            set() if path.is_dir() else {*detect.contents(directory)} - {*detect.with_parts(path)}
        )
        read = [
            file
            for file in spec.files()
            if file not in others and file.is_file() and may_read(file)
            if with_code or file.suffix != ".py"
        ]
        files = {f"{folder}/{file.relative_to(directory).as_posix()}": _read(file) for file in read}
        names = [*walk(directory), *dict(spec.listed)] if path.is_dir() else []
    files = {name: scrubbed(name, data) for name, data in files.items()}
    inside = folder if path.is_dir() else f"{folder}/{path.name}"
    return inside, left_out.recorded(files, [f"{folder}/{name}" for name in names])


def _directory(spec: TokenizerSpec) -> Path:
    assert spec.path
    return spec.path if spec.path.is_dir() else spec.path.parent


def _read(file: Path) -> bytes:
    if file.suffix.lower() != ".gguf":
        return read_file(file)
    with open_binary(file) as opened:
        return header_bytes(str(file), opened.read, file.stat().st_size)
