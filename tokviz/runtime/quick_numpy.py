"""Import NumPy without its linear algebra's threads, in a process that tokviz owns.

tokviz has no use for them, and they spin while the process starts. The variable is put back, so
that it reaches neither torch nor an engine.
"""

import os
from importlib import import_module

_VARIABLE = "OPENBLAS_NUM_THREADS"


def import_numpy() -> None:
    if _VARIABLE not in os.environ:
        os.environ[_VARIABLE] = "1"
        try:
            import_module("numpy")
        finally:
            del os.environ[_VARIABLE]
