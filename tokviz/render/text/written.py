"""Say what `edit` and `convert` wrote, for the terminal and for HTML alike."""

import os
from pathlib import Path

from tokviz.building.written import Written
from tokviz.runtime.wording import counted, listing


def files(result: Written) -> str:
    """Say which files were written, and where."""
    if not result.written:
        return "Nothing was written: this is a dry run."
    folder = os.path.commonpath([Path(path).parent for path in result.written])
    names = [os.path.relpath(path, folder) for path in result.written]
    return f"Wrote {counted(len(names), 'file')} to {folder}: {listing(names, 8)}."
