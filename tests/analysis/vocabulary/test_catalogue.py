import re

import pytest
from tokenizers import Tokenizer

import tokviz
from tests import real
from tests.analysis.diff.pairs import save
from tokviz.analysis.vocabulary import catalogue
from tokviz.analysis.vocabulary.catalogue import Query
from tokviz.loading.handle import open_spec
from tokviz.loading.names import locate
from tokviz.loading.spec import TokenizerSpec
from tokviz.render import tables

MULTILINGUAL_BERT = "google-bert/bert-base-multilingual-cased"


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
    assert (overlap["bytes", "gpt2"], overlap["gpt2", "bytes"]) == (1, 256 / 50257)


def of_pieces(folder, pieces, **settings):
    model = {"type": "BPE", "vocab": {piece: id for id, piece in enumerate(pieces)}, "merges": []}
    return catalogue.catalogue(open_spec(TokenizerSpec(save({"model": model | settings}, folder))))


@pytest.mark.parametrize(
    "pattern", [r"^\w+$", r"\bд", r"^\d+$", r"\s", r"^\W+$", r"(?i)ДА", r"(?<=a)b", r"(.)\1"]
)
def test_a_regex_reads_unicode_as_python_does(pattern, tmp_path):
    pieces = ["да", "ода", "ab", "b", "٣٣", "12", "\u3000", "a b", "中", "!?", "é"]
    found = catalogue.search(of_pieces(tmp_path / "t", pieces), Query(pattern, "regex"))
    assert found["piece"].tolist() == [piece for piece in pieces if re.search(pattern, piece)]
    assert len(found)


def test_the_letters_of_the_byte_alphabet_are_no_word_characters():
    pieces = catalogue.catalogue(open_spec(locate("demo:bpe")))
    native = Tokenizer.from_file(str(open_spec(locate("demo:bpe")).file))
    found = catalogue.search(pieces, Query(r"^\w{2,}$", "regex", scripts=["Cyrillic", "Latin"]))
    assert {"Cyrillic", "Latin"} == set(found["script"])
    assert all(re.fullmatch(r"\w+\n?", native.decode([id])) for id in found["id"])
    assert len(catalogue.search(pieces, Query("^Ġ", "regex"))) == sum(
        piece.startswith("Ġ") for piece in native.get_vocab()
    )
    assert catalogue.search(pieces, Query("a", "regex", lengths=(999, 999))).shape == (0, 8)


@pytest.mark.parametrize(
    ("pattern", "says"),
    [
        ("(", "missing ) at position 1"),
        ("[z-a]", "bad character range"),
        ("*", "nothing to repeat"),
        ("(?au)", "Not a valid regular expression"),
        ("(?V0V1)", "Not a valid regular expression"),
        ("(" * 2000 + ")" * 2000, "nested too deeply"),
        ("^(a|aa|aaa)*$", "takes too long"),
        ("a{999999999}", "repeats too much"),
        ("((a{999}){999}){999}", "repeats too much"),
        ("(" * 40 + "a" + ")+" * 40, "repeats too much"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_regex_gets_its_own_error(pattern, says, tmp_path):
    with pytest.raises(ValueError, match=re.escape(says)):
        catalogue.search(of_pieces(tmp_path / "t", ["a" * 200 + "!"]), Query(pattern, "regex"))


def shared(frames):
    return catalogue.overlaps(dict(zip("ab", frames, strict=True)))["pieces"].tolist()


def test_overlap_tells_the_start_of_a_word_from_its_rest(tmp_path):
    word_piece = of_pieces(tmp_path / "a", ["the", "##ing", "on"], continuing_subword_prefix="##")
    spaced = of_pieces(tmp_path / "b", [" the", "ing", "on", " ing"])
    assert shared([word_piece, spaced]) == [3, 2, 2, 4]
    shown = ["id", "piece", "text", "bytes", "length", "status", "script"]
    assert "key" not in tables.readable(spaced)
    assert set(shown) <= set(tables.readable(spaced))


@pytest.mark.slow
@pytest.mark.thorough
def test_overlap_of_xlm_r_and_multilingual_bert():
    files = real.path("xlmr"), real.directory(MULTILINGUAL_BERT) / "tokenizer.json"
    xlmr, bert = (Tokenizer.from_file(str(file)).get_vocab() for file in files)
    respelled = {piece[2:] if re.match("##.", piece) else f"▁{piece}" for piece in bert}
    frames = [catalogue.catalogue(open_spec(TokenizerSpec(file))) for file in files]
    assert shared(frames)[1] == len(respelled & xlmr.keys()) == 68_709
    assert tokviz.diff(*files, text="a").similarity.shared_pieces == 68_709


@pytest.mark.parametrize("descending", [False, True])
def test_the_order_by_length(descending):
    handle = open_spec(locate("demo:bpe"))
    pieces = sorted(handle.backend.pieces, key=lambda p: len(p.bytes), reverse=descending)
    ordered = catalogue.in_order(catalogue.catalogue(handle), "length", descending)
    assert ordered["id"].tolist() == [piece.id for piece in pieces]
