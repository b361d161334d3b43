"""Files that ship with tokviz."""

from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
DEMOS = PACKAGE / "demos"

# These two lie at the top of a checkout, and inside the package in a wheel.
_TOP = PACKAGE if (PACKAGE / "sample_texts").is_dir() else PACKAGE.parent
SAMPLE_TEXTS = _TOP / "sample_texts"
STREAMLIT_CONFIG = _TOP / ".streamlit" / "config.toml"
FAULTY_DATA = SAMPLE_TEXTS / "faulty_data"


@cache
def asset(path: Path) -> str:
    """Return the text of a bundled style sheet or script."""
    return path.read_text(encoding="utf-8")
