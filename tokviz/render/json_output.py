"""Results as JSON, for `--json` and for downloads."""

import json
from collections.abc import Mapping

VERSION = 1


def to_json(fields: Mapping[str, object]) -> str:
    return json.dumps({"version": VERSION, **fields})
