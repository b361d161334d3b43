"""Record which files of a folder were not uploaded, so that `diff` can name them as not compared.

The browser sends only the types of file that tokviz reads, and the names of all that were chosen.
The record is a file of the upload, so a workspace carries it too.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tokviz.formats.folder_files import code_files, digests, is_harmless
from tokviz.loading.spec import Listed, listed_below
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import read_object
from tokviz.runtime.scratch import Scratch
from tokviz.ui.state.uploads import Files, Upload, inside, write

_RECORD = ".left-out.json"
_UNKNOWN = "files that were not uploaded"
"""Stands in for the names in a stored workspace whose folder was uploaded without them."""


def recorded(sent: Files, chosen: Iterable[str]) -> Files:
    """Return the files to store. Of code that no `auto_map` names, only a digest is kept.

    A training script can hold a secret, and a workspace file carries uploads to others.
    """
    files = {inside(path): data for path, data in sent.items()}
    record = {name: "" for name in {*map(inside, chosen)} - {*files, ""} if _may_matter(name)}
    record |= _unread_code(files)
    kept = {path: data for path, data in files.items() if path not in record}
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


def _unread_code(files: Files) -> dict[str, str]:
    """Return the digest of each module that no `auto_map` leads to."""
    if not (modules := [path for path in files if path.endswith(".py")]):
        return {}
    with Scratch() as scratch:
        root = scratch / "upload"
        write(root, [(p, data) for p, data in files.items() if p.endswith((".py", "config.json"))])
        folders = {(root / module).parent for module in modules}
        read = {file for folder in folders for file in code_files(folder)}
        return {m: next(iter(digests(root / m)), "") for m in modules if root / m not in read}
