"""Find the byte-order marks in a folder, which tokviz skips and transformers does not."""

from tokviz.formats.folder_files import has_byte_order_mark
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.config_files import FILES
from tokviz.runtime.files import confined
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing


def byte_order_marks(spec: TokenizerSpec) -> list[Notice]:
    """Return a notice if JSON files that transformers reads start with a byte-order mark."""
    names = [name for name in ("tokenizer.json", *FILES) if name.endswith(".json")]
    with confined(spec.roots):
        marked = [f.name for f in spec.files() if f.name in names and has_byte_order_mark(f)]
    notice = Notice(
        "byte-order-mark",
        f"There is a byte-order mark in {listing([*dict.fromkeys(marked)], 6)}. tokviz skips it, "
        "but transformers fails on such a file, or ignores it: save it without one.",
    )
    return [notice] if marked else []
