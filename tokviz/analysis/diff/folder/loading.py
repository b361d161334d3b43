"""What holds of two folders before they are opened side by side."""

import codecs
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tokviz.loading.handle import TokenizerHandle, open_spec
from tokviz.loading.isolation import open_isolated
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import CONFIG, FILES, MODEL_CONFIG
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, open_binary
from tokviz.runtime.wording import listing


def as_its_class_builds_it(handle: TokenizerHandle) -> TokenizerHandle:
    """Reopen a model's folder with a `tokenizer.json`, to compare it with one that has none.

    That one has the ids of its class, and the file's own would differ by what every class adds.
    """
    path = handle.spec.path
    is_folder = path and any((path / name).is_file() for name in (CONFIG, MODEL_CONFIG))
    if not is_folder or handle.info.format != "huggingface" or handle.info.flavor:
        return handle
    spec = replace(handle.spec, as_model=True)
    rebuilt = open_spec(spec) if handle.is_open else open_isolated(spec, slow=True)
    return replace(rebuilt, name=handle.name)


def byte_order_marks(spec: TokenizerSpec) -> list[str]:
    """Return a notice if JSON files that transformers reads start with a byte-order mark."""
    names = [name for name in ("tokenizer.json", *FILES) if name.endswith(".json")]
    with confined(spec.roots):
        marked = [file.name for file in spec.files() if file.name in names and _has_mark(file)]
    notice = (
        f"There is a byte-order mark in {listing([*dict.fromkeys(marked)], 6)}. tokviz skips it, "
        "but transformers fails on such a file, or ignores it: save it without one."
    )
    return [notice] if marked else []


def _has_mark(path: Path) -> bool:
    with suppress(TokvizError), open_binary(path) as file:
        return file.read(3) == codecs.BOM_UTF8
    return False
