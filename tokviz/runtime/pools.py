"""The workers that run tokenizers: two pools, so that no keystroke waits behind a long text."""

import os

from tokviz.runtime import limits, workers

CORES = min(os.cpu_count() or 1, limits.SIDE_BY_SIDE)

QUICK = workers.Pool(2)
SLOW = workers.Pool(max(CORES, 2))
