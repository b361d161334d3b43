"""Facts from transformers, which `scripts/transformers_tables.py` copies into a file."""

import json
from functools import cache
from pathlib import Path
from typing import Any

TABLES_FILE = Path(__file__).with_name("tables.json")


def registered_class(model_type: str) -> str | None:
    """Return the name of the class that transformers has for a model type."""
    types_by_class = _tables()["model_types"].items()
    return next((name for name, types in types_by_class if model_type in types.split()), None)


def overrules_class(model_type: str) -> bool:
    """Tell whether transformers distrusts the class that this model type's folders name."""
    return model_type in _tables()["overruling_model_types"].split()


def language_codes(family: str) -> list[str]:
    """Return a translation model's language codes in the order of their ids, if they are known."""
    codes: str = _tables()["languages"].get(family, "")
    return codes.split()


@cache
def _tables() -> dict[str, Any]:
    tables: dict[str, Any] = json.loads(TABLES_FILE.read_bytes())
    return tables
