import pytest

from tests import real
from tokviz.analysis.vocabulary import catalogue
from tokviz.analysis.vocabulary.catalogue import Query
from tokviz.loading.handle import open_spec
from tokviz.loading.names import locate
from tokviz.loading.spec import TokenizerSpec


@pytest.fixture(scope="module")
def gpt2():
    return catalogue.catalogue(open_spec(TokenizerSpec(real.path("gpt2"))))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "ids"),
    [
        (Query("solidgold"), [43453]),
        (Query("Ġgazed"), [50255]),
        (Query("^ gaze[ds]$", "regex"), [50255]),
        (Query("[7, 50254-99999]", "id"), [7, 50254, 50255, 50256]),
        (Query("<0xF0>9F 98", "hex bytes", ["partial"]), [30325, 47249]),
        (Query("", statuses=["special"]), [50256]),
        (Query("", scripts=["Katakana"], lengths=(19, 19)), [45545]),
    ],
)
def test_search(gpt2, query, ids):
    assert catalogue.search(gpt2, query)["id"].tolist() == ids


@pytest.mark.parametrize("query", [Query("(", "regex"), Query("x", "id"), Query("f", "hex bytes")])
def test_a_bad_query(query):
    pieces = catalogue.catalogue(open_spec(locate("bytes")))
    with pytest.raises(ValueError, match=r"Write|regular expression"):
        catalogue.search(pieces, query)


@pytest.mark.slow
def test_shares_and_overlap(gpt2):
    others = {name: catalogue.catalogue(open_spec(locate(name))) for name in ("bytes", "demo:char")}
    frames = {"gpt2": gpt2, **others}
    scripts = catalogue.script_shares(frames, most=5)
    assert scripts.groupby("tokenizer")["share"].sum().tolist() == pytest.approx([1, 1, 1])
    assert (
        scripts[scripts["tokenizer"] == "demo:char"].nlargest(1, "share")["script"].item()
        == "Armenian"
    )
    overlap = catalogue.overlaps(frames).set_index(["tokenizer", "other"])["share"]
    assert (overlap["bytes", "gpt2"], overlap["gpt2", "bytes"]) == (1, 256 / 50256)
