"""Make the table of a result's `to_frame()`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pd.DataFrame"


def frame(rows: Sequence[Any], columns: list[str] | None = None) -> Frame:
    import pandas as pd  # Slow to import, and the command line rarely needs it.

    return pd.DataFrame(list(rows), columns=columns)
