"""The corpora on offer, such as those under a path given at launch."""

import os
import re
import stat
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tokviz.corpus.reading import files_under
from tokviz.formats import detect
from tokviz.runtime.files import confined
from tokviz.ui.state.roles import Role

_MOST_FILES = 5000
_MOST_OFFERS = 200
DATA_FILE = re.compile(
    r"(?!pytorch_model|training_args|optimizer|scheduler)"
    r".*\.(txt|jsonl|ndjson|csv|tsv|parquet|arrow|dev|devtest|(?P<shard>bin|npy|ds))(\.gz|\.zstd?)?",
    re.IGNORECASE,
)

SAMPLES = "Sample sentences (16 languages)"
FAULTY_DATA = "Example with every fault"
CONTROLS = ["diff_corpus", "data_corpus", "stats_corpus", "train_corpus", "dev_corpus"]
CONTROLS += ["edit_corpus", "edit_keep"]
"""The controls that name a corpus."""
BUILT_IN = (SAMPLES, FAULTY_DATA)


class Offer(NamedTuple):
    path: Path
    roots: tuple[Path, ...] | None = None
    named_from: Path | None = None
    """As in `Corpus`."""

    @property
    def is_shard(self) -> bool:
        match = DATA_FILE.fullmatch(self.path.name)
        return bool(match and match["shard"])


def typed_path(text: str) -> str:
    """Strip the quotes with which file managers copy a path."""
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def corpora_under(root: Path, role: Role) -> dict[str, Offer]:
    """Find the corpora under a path, by label: files, and folders that hold no tokenizer."""
    if not os.path.exists(root):  # noqa: PTH110
        return {}
    root = Path(os.path.abspath(root))  # noqa: PTH100
    roots = None if role is Role.OWNER else (root.resolve(),)
    with confined(roots):
        files = [*islice(files_under(root), _MOST_FILES)] if root.is_dir() else [root]
        named = [file for file in files if DATA_FILE.fullmatch(file.name)]
        parts = {folder: detect.contents(folder) for folder in {file.parent for file in named}}
    found = [file for file in named if file not in parts[file.parent]]
    found = [file for file in found if not (parts[file.parent] and Offer(file).is_shard)]
    folders = [file.parent for file in found if file != root and not parts[file.parent]]
    if role is Role.UNINVITED:
        found, folders = [*filter(_is_public, found)], []
    paths = [*dict.fromkeys([*folders, *found])][:_MOST_OFFERS]
    return {str(path.relative_to(root.parent)): Offer(path, roots, root.parent) for path in paths}


def _is_public(file: Path) -> bool:
    """Tell whether every account can read a file anyway. Windows' modes do not say."""
    file = file.resolve()
    is_reachable = all(folder.stat().st_mode & stat.S_IXOTH for folder in file.parents)
    return os.name == "posix" and is_reachable and bool(file.stat().st_mode & stat.S_IROTH)
