"""How much the tests try: a seeded sample, or with `HYPOTHESIS_PROFILE=thorough` all of it."""

import os

import pytest
from hypothesis import settings

PROFILE = os.environ.get("HYPOTHESIS_PROFILE", "quick")
THOROUGH = PROFILE == "thorough"


def scaled(usual, thorough):
    """Return the value for this run's profile."""
    return thorough if THOROUGH else usual


def few_examples(test):
    """Give a property a fifth of the examples, since it runs once for each of many tokenizers."""
    return settings(max_examples=scaled(10, settings().max_examples))(test)


def thorough(*values, **options):
    """Return a parameter that only the thorough profile runs, as it repeats another's check."""
    return pytest.param(*values, marks=[pytest.mark.slow, pytest.mark.thorough], **options)
