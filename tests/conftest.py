import gc
import json
import os
import pickle
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests import scale
from tokviz.analysis.chat import template
from tokviz.analysis.diff.probes import general, plan
from tokviz.cli.main import main
from tokviz.runtime import pools
from tokviz.runtime.workers import GC_THRESHOLD, Pool

pytest_plugins = ["tests.slow"]
pytest.register_assert_rewrite("tests.contract")

# Hypothesis also draws the constants of whichever modules are imported. Its examples would then
# depend on the tests that ran before, and a failure could not be run again.
providers._get_local_constants = lambda: providers._local_constants

settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=3000)
settings.load_profile(scale.PROFILE)

# As in the command: a vocabulary is many small objects, which every collection would walk again.
gc.set_threshold(GC_THRESHOLD)


def pytest_configure(config):
    config.addinivalue_line("markers", "thorough: runs only with HYPOTHESIS_PROFILE=thorough")


def pytest_collection_modifyitems(config, items):
    # With the browser's tests first, one worker takes them all, and the other starts no app.
    items.sort(key=lambda item: item.path.parent != Path(__file__).with_name("ui"))
    if not scale.THOROUGH:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("thorough")])
        items[:] = [item for item in items if not item.get_closest_marker("thorough")]


def pytest_sessionfinish():
    """Spare pytest's last collections a walk through torch and every shared vocabulary."""
    gc.freeze()


@pytest.fixture(scope="session")
def outside_data():
    if "TOKVIZ_TEST_DATA" not in os.environ:
        pytest.skip("TOKVIZ_TEST_DATA does not name the folder with FLORES and llama.cpp's data")
    return Path(os.environ["TOKVIZ_TEST_DATA"])


@pytest.fixture
def run(capsys):
    """Run a command, and return its exit status with its JSON or else its text."""

    def run(*words):
        status = main([*map(str, words)])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words and status < 2 else out + err

    return run


@pytest.fixture
def short_time_limit(monkeypatch):
    """Give a chat template half a second. A worker keeps the limit under which it was started."""
    monkeypatch.setenv("TOKVIZ_TIMEOUT", "2")
    monkeypatch.setattr(template, "_POOL", Pool(1, template._POOL._limits))


@pytest.fixture
def fewer_probes(monkeypatch):
    """Leave out the largest batches of probes, for a test that is not about `diff`'s search.

    The jobs of the workers run in this process, which has the change. They are still pickled.
    """

    def run_here(job, *_, **__):
        return _through_a_pickle(_through_a_pickle(job)())

    if not scale.THOROUGH:
        monkeypatch.setattr(plan, "_RANDOM_TEXTS", 100)
        monkeypatch.setattr(plan, "_RANDOM_TEXTS_DECODED", 100)
        monkeypatch.setattr(plan, "_LONG_TEXT_TOKENS", 50)
        for name in ("unicode_sweep", "character_triples"):
            monkeypatch.setattr(general, name, list)
        for pool in (pools.QUICK, pools.SLOW):
            monkeypatch.setitem(vars(pool), "run", run_here)


def _through_a_pickle(value):
    return pickle.loads(pickle.dumps(value))
