import pytest

from tests import served_model


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return served_model.write(tmp_path_factory.mktemp("verified") / "model")


@pytest.fixture(autouse=True)
def _fewer_probes(fewer_probes):
    """`diff`'s own tests cover the largest batches of probes."""
