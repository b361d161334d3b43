"""Record the files that an upload leaves out, so that `diff` can name them as not compared.

The browser sends only the types of file that tokviz reads, and the names of all that were chosen.
The record is a file of the upload, so a workspace carries it too.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tokviz.formats import detect
from tokviz.formats.folder_files import ADAPTER_CONFIG, code_files, digests, is_harmless
from tokviz.loading.archives import inside
from tokviz.loading.spec import Listed, TokenizerSpec, listed_below
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import read_object
from tokviz.runtime.scratch import Scratch
from tokviz.ui.state.uploads import Files, Upload, write

_RECORD = ".left-out.json"
_UNKNOWN = "files that were not uploaded"
"""Stands in for the names in a stored workspace whose folder was uploaded without them."""


def recorded(sent: Files, chosen: Iterable[str]) -> Files:
    """Return the files to store: those that tokviz reads. Of any other, only a digest is kept.

    A script or a log can hold a secret, and a workspace file carries uploads to others.
    """
    files = {inside(path): data for path, data in sent.items()}
    unread = dict.fromkeys({*map(inside, chosen)} - {*files, ""}, "") | _unread(files)
    record = {name: digest for name, digest in unread.items() if _may_matter(name)}
    kept = {path: data for path, data in files.items() if path not in unread}
    return kept | ({_RECORD: json.dumps(record, sort_keys=True).encode()} if record else {})


def listed(upload: Upload, folder: Path) -> Listed:
    """Return `TokenizerSpec.listed` for a folder within an upload."""
    record = {}
    with suppress(TokvizError):
        record = read_object(upload.folder / _RECORD)
    paths = {folder / n if n == _UNKNOWN else Path(n): str(id) for n, id in record.items()}
    return listed_below(folder, paths)


def _may_matter(name: str) -> bool:
    """Go by the file's own name, since a harmless folder such as `checkpoint-5` can be opened."""
    *folders, file = name.split("/")
    return not (is_harmless(file) or any(folder.startswith(".") for folder in folders[1:]))


def _unread(files: Files) -> dict[str, str]:
    """Return the digest of each file that opening no tokenizer would read."""
    with Scratch() as scratch:
        write(root := scratch / "upload", files.items())
        read = set()
        for folder in {(root / path).parent for path in files}:
            if detect.contents(folder) or (folder / ADAPTER_CONFIG).is_file():
                read |= {file for file in TokenizerSpec(folder).files() if file.suffix != ".py"}
                read |= {folder / ADAPTER_CONFIG, *code_files(folder)}
        return {p: next(iter(digests(root / p)), "") for p in files if root / p not in read}
