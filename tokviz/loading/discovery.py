"""Find the tokenizers under a directory.

>>> sorted(["step-1000", "final", "Step-500", "step-500b"], key=natural_order)
['final', 'Step-500', 'step-500b', 'step-1000']
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tokviz.formats.detect import tokenizer_files
from tokviz.loading import adapters, hub
from tokviz.loading.display_names import short_name
from tokviz.loading.spec import TokenizerSpec
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import may_read

# Enough for a run's checkpoints or a Hub cache; a whole disk would hold the page up.
_MOST_DIRECTORIES = 5000
_SKIPPED = {"blobs", "node_modules", "site-packages", "__pycache__"}


def discover(root: Path) -> dict[str, str]:
    """Return the path of each tokenizer in or below `root`, with a label for it."""
    if not root.is_dir():
        return {str(root): short_name(root)}
    found: dict[str, str] = {}
    for directory in islice(_directories(root), _MOST_DIRECTORIES):
        label = hub.cached_repository(directory) or str(directory.relative_to(root.parent))
        if label in found.values():  # Another revision of a cached repository.
            label += f"@{directory.name[:7]}"
        with suppress(TokvizError):
            for number, file in enumerate(filter(may_read, tokenizer_files(directory))):
                if number == 0 and not adapters.lacks_a_tokenizer(TokenizerSpec(directory)):
                    found[str(directory)] = label
                else:
                    found[str(file)] = f"{label}/{file.name}"
    return found


def natural_order(name: str) -> list[str | int]:
    """Return a sort key in which a run of digits counts as its number."""
    parts = re.split("([0-9]+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def _directories(root: Path) -> Iterator[Path]:
    """Walk the readable directories in order, each once however many links lead to it."""
    seen = set()
    for directory, below, _ in os.walk(root, followlinks=True):
        real = os.path.realpath(directory)
        wanted = sorted(n for n in below if n not in _SKIPPED and not n.startswith("."))
        below[:] = sorted(wanted, key=natural_order)
        if real in seen or not may_read(Path(real)):
            below.clear()
        else:
            seen.add(real)
            yield Path(directory)
