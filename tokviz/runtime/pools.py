"""The workers that run tokenizers, in several pools, so that no short job waits behind a long."""

import os

from tokviz.runtime import limits, workers

CORES = min(os.cpu_count() or 1, limits.SIDE_BY_SIDE)
"""How many long jobs run at once."""

QUICK = workers.Pool(2)
"""For short jobs, such as the one behind a keystroke."""
SLOW = workers.Pool(max(CORES, 2))
"""For long texts, corpora and whole vocabularies."""
LINT = workers.Pool(1, workers.WorkerLimits(niceness=10))
"""For the cards' lint, which runs unasked and can take seconds to import transformers."""
