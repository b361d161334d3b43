import pytest

from tests import scale, served_model
from tokviz.analysis.diff.probes import general, plan


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return served_model.write(tmp_path_factory.mktemp("verified") / "model")


@pytest.fixture(autouse=True)
def _fewer_probes(monkeypatch):
    """Leave out the largest batches of probes, which `diff`'s own tests cover."""
    if not scale.THOROUGH:
        monkeypatch.setattr(plan, "_RANDOM_TEXTS", 100)
        monkeypatch.setattr(plan, "_LONG_TEXT_TOKENS", 50)
        for name in ("unicode_sweep", "character_triples"):
            monkeypatch.setattr(general, name, list)
