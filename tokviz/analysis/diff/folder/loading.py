"""Find the byte-order marks in a folder, which tokviz skips and transformers does not."""

import codecs
from contextlib import suppress
from pathlib import Path

from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import FILES
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import confined, open_binary
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing


def byte_order_marks(spec: TokenizerSpec) -> list[Notice]:
    """Return a notice if JSON files that transformers reads start with a byte-order mark."""
    names = [name for name in ("tokenizer.json", *FILES) if name.endswith(".json")]
    with confined(spec.roots):
        marked = [file.name for file in spec.files() if file.name in names and _has_mark(file)]
    notice = Notice(
        "byte-order-mark",
        f"There is a byte-order mark in {listing([*dict.fromkeys(marked)], 6)}. tokviz skips it, "
        "but transformers fails on such a file, or ignores it: save it without one.",
    )
    return [notice] if marked else []


def _has_mark(path: Path) -> bool:
    with suppress(TokvizError), open_binary(path) as file:
        return file.read(3) == codecs.BOM_UTF8
    return False
