"""Keep the `slow` marker true, so that `pytest -m "not slow"` stays quick and works offline.

A test is slow if it needs a browser, a published tokenizer, outside data, torch, transformers or
another engine, or if it takes over a second or two. Its fixtures can mark it. Otherwise it needs
`@pytest.mark.slow`, and fails without that when it reaches for one of those things. Neither its
time nor what its subprocesses do is watched.
"""

import sys

import huggingface_hub.errors
import pytest

SLOW_FIXTURES = {"browser", "url", "outside_data"}
SLOW_IMPORTS = {"torch", "transformers"}

_in_quick_test = False


def params(names, quick=()):
    """Return the names as parameters of a test, each marked slow unless it is among `quick`."""
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


def require_mark(need):
    """Fail the running test unless it is marked slow. Do nothing outside a test."""
    if _in_quick_test:
        pytest.fail(f"This test needs {need}. Mark it, or this parameter, with pytest.mark.slow.")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left out of `make quick`; see tests/slow.py")
    config.addinivalue_line("markers", "kept_tab: shares a loaded page; see tests/ui/kept_tab.py")
    config.addinivalue_line("markers", "with_chart: opens Inspect on its first tab, as users do")


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Watch an unmarked test. A fixture would start too late for those of wider scope."""
    if item.get_closest_marker("slow"):
        return (yield)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(globals(), "_in_quick_test", True)
        for download in ("hf_hub_download", "snapshot_download", "list_repo_tree"):
            patch.setitem(vars(huggingface_hub), download, _without_the_hub)
        return (yield)


def _without_the_hub(repository, *_, **__):
    """A mistyped path, which tests call `nowhere`, is looked up as a Hub name too."""
    if repository != "nowhere":
        require_mark("the Hub")
    raise huggingface_hub.errors.LocalEntryNotFoundError(repository)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    absent = SLOW_IMPORTS - sys.modules.keys()
    outcome = yield
    if imported := absent & sys.modules.keys():
        require_mark(" and ".join(sorted(imported)))
    return outcome
