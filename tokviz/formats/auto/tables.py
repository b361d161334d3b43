"""Facts from transformers, which `scripts/transformers*_tables.py` copy into files."""

import json
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

TABLES_FILE = Path(__file__).with_name("tables.json")
TABLES_4_FILE = TABLES_FILE.with_name("tables_4.json")


def registered_class(model_type: str) -> str | None:
    """Return the name of the class that transformers has for a model type."""
    types_by_class = _tables()["model_types"].items()
    return next((name for name, types in types_by_class if model_type in types.split()), None)


def overrules_class(model_type: str) -> bool:
    """Tell whether transformers distrusts the class that this model type's folders name."""
    return model_type in _tables()["overruling_model_types"].split()


def keeps_file(hub_name: str) -> bool:
    """Tell whether transformers runs this Hub model's file as it is, whatever class it names."""
    return any(fnmatchcase(hub_name.lower(), name) for name in _tables()["hub_names"].split())


def whisper_language(name: str) -> str:
    """Return the code of a language that is given by its name or by that code."""
    codes: dict[str, str] = dict(e.split("=") for e in _tables()["whisper_languages"].split(","))
    return codes.get(name, name)


def language_codes(family: str) -> list[str]:
    """Return a translation model's language codes in the order of their ids, if they are known."""
    codes: str = _tables()["languages"].get(family, "")
    return codes.split()


@cache
def classes_in_4() -> dict[str, list[str]]:
    """Return each class of transformers 4.57, without `Fast`, with its model types."""
    stored = json.loads(TABLES_4_FILE.read_bytes())
    return {name: model_types.split() for name, model_types in stored.items()}


@cache
def _tables() -> dict[str, Any]:
    tables: dict[str, Any] = json.loads(TABLES_FILE.read_bytes())
    return tables
