"""Each cause has the right stage and a minimal witness, as the native libraries confirm."""

import json
import sys

import pytest

import tokviz
from tests import real
from tests.analysis.diff.pairs import ROWS, definition, native, proto, save, shift_ids, token
from tests.analysis.inspecting import checked_texts
from tests.formats.bare_cases import gpt2_ranks, rank_lines
from tests.formats.test_engines import EXAMPLES, SMOLLM2, command
from tests.scale import THOROUGH, thorough

pytestmark = pytest.mark.slow


def without_each(text):
    return {text[:n] + text[n + 1 :] for n in range(len(text))}


def published(name):
    return tokviz.load(real.abridged(name) / "tokenizer.json")


def stages(result):
    return [cause.stage for cause in result.causes]


@pytest.mark.parametrize("name", ROWS)
def test_a_reported_regression(name, tmp_path):
    row = ROWS[name]
    files = row.files(tmp_path, whole=THOROUGH or name == "last merge")
    old, new = map(native, files)
    loaded = [*map(tokviz.load, files)]
    result = tokviz.diff(*loaded)
    assert (result.verdict, set(stages(result))) == ("different", {row.stage})
    assert row.says in " ".join(cause.summary for cause in result.causes)
    for cause in result.causes:
        assert old(cause.witness) != new(cause.witness)
        assert (cause.old_ids, cause.new_ids) == (old(cause.witness)[0], new(cause.witness)[0])
        assert all(old(text) == new(text) for text in without_each(cause.witness))
    assert all(checked_texts(*loaded, result.causes))

    on_text = tokviz.diff(*loaded, text=row.differs_on)
    assert set(stages(on_text)) == {row.stage}
    assert on_text.documents == {"total": 1, "different": 1}
    assert {cause.documents for cause in on_text.causes} == {1}


def test_a_text_without_the_difference_proves_nothing(tmp_path):
    result = tokviz.diff(*ROWS["last merge"].files(tmp_path), text="She gazes out.")
    assert (result.verdict, result.causes) == ("no_difference_found", [])
    assert "azed" in result.unexercised[0].summary


def test_formatting_cannot_matter(tmp_path):
    tree = definition("gpt2")
    tree["model"]["merges"] = [*map(" ".join, tree["model"]["merges"])]
    tree["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [tree["pre_tokenizer"]]}
    (tmp_path / "new").write_text(json.dumps(tree, indent=3, sort_keys=True))
    assert tokviz.diff(published("gpt2"), tmp_path / "new").verdict == "identical"
    assert (
        tokviz.diff(published("gpt2"), save(definition("gpt2"), tmp_path / "x")).verdict
        == "identical"
    )


def test_a_change_that_no_text_shows_is_listed(tmp_path):
    tree = definition("gpt2")
    tree["model"]["dropout"] = 0.1
    merges = tree["model"]["merges"]
    merges[-2:] = merges[:-3:-1]
    result = tokviz.diff(published("gpt2"), save(tree, tmp_path / "new"))
    assert result.verdict == "no_difference_found"
    assert [change.stage for change in result.unexercised] == ["model", "model"]


@pytest.mark.usefixtures("fewer_probes")
def test_independent_changes_each_get_a_witness(tmp_path):
    tree = definition("bert")
    shift_ids(tree)
    tree["normalizer"]["lowercase"] = False
    tree["normalizer"]["strip_accents"] = True
    tree["post_processor"] = None
    tree["decoder"]["cleanup"] = False
    token(tree, "[MASK]")["single_word"] = True
    del tree["model"]["vocab"]["##ing"]
    result = tokviz.diff(published("bert"), save(tree, tmp_path / "new"))
    expected = ["added_tokens", "normalizer", "model", "post_processor", "decoder", "ids"]
    assert stages(result) == expected
    assert len({cause.witness for cause in result.causes}) == len(expected)
    assert "lowercase" in result.causes[1].summary


def test_changes_that_make_up_for_each_other_are_no_cause(tmp_path):
    tree = definition("bert")
    steps = [
        tree["normalizer"] | {"lowercase": False, "strip_accents": True},
        {"type": "Lowercase"},
    ]
    tree["normalizer"] = {"type": "Sequence", "normalizers": steps}
    del tree["model"]["vocab"]["zebra"]
    result = tokviz.diff(published("bert"), save(tree, tmp_path / "new"))
    assert [(cause.stage, cause.witness) for cause in result.causes] == [("model", "zebra")]


def test_two_merges_that_trade_ranks_show_where_they_compete(tmp_path):
    model = {"type": "BPE", "vocab": {p: n for n, p in enumerate(["x", "y", "z", "xy", "yz"])}}
    merges = [["x", "y"], ["y", "z"]]
    old = save({"model": model | {"merges": merges}}, tmp_path / "old")
    new = save({"model": model | {"merges": merges[::-1]}}, tmp_path / "new")
    assert [cause.witness for cause in tokviz.diff(old, new).causes] == ["xyz"]


@pytest.mark.usefixtures("fewer_probes")
def test_byte_fallback_lost_in_a_conversion(tmp_path):
    tree = definition("mistral-json", whole=True)
    tree["model"]["byte_fallback"] = False
    result = tokviz.diff(real.load("mistral"), save(tree, tmp_path / "new"))
    (cause,) = (cause for cause in result.causes if "Byte fallback is off" in cause.summary)
    assert (cause.stage, len(cause.witness), cause.new_ids[-1]) == ("model", 1, 0)
    on_text = tokviz.diff(real.load("mistral"), tmp_path / "new", text="a 🦙\nb")
    assert stages(on_text) == ["model"]


def test_a_faithful_conversion_differs_only_where_the_formats_do(tmp_path):
    result = tokviz.diff(
        real.load("mistral"), save(definition("mistral-json", whole=True), tmp_path / "new")
    )
    found = {cause.stage: cause.witness for cause in result.causes}
    assert found.keys() == {"added_tokens", "pre_tokenizer"}
    assert found["added_tokens"] in ("<s>", "</s>", "<unk>")


@pytest.mark.thorough
def test_t5s_two_files():
    old, new = real.load("t5-spm"), real.load("t5")
    result = tokviz.diff(old, new)
    assert any(checked_texts(old, new, result.causes))
    assert {"added_tokens", "post_processor"} <= set(stages(result))
    assert not {"ids", "unexplained"} & set(stages(result))
    on_text = tokviz.diff(old, new, text="a</s>b")
    found = {cause.stage: cause.witness for cause in on_text.causes}
    assert found == {"added_tokens": "</s>", "post_processor": ""}


@pytest.mark.thorough
def test_renumbering_does_not_bury_xlm_rs_lost_accent():
    old, new = real.load("xlmr-spm"), real.load("xlmr")
    result = tokviz.diff(old, new)
    assert "ids +1 from 3" in result.causes[-1].summary
    assert "unexplained" not in stages(result)
    assert any(checked_texts(old, new, result.causes))

    def pieces(text):
        return [[t.piece for t in side.inspect(text, specials=False).tokens] for side in (old, new)]

    witnesses = [cause.witness for cause in result.causes if cause.stage == "normalizer"]
    assert any(not witness.isspace() and not witness.isascii() for witness in witnesses)
    for witness in witnesses:
        assert pieces(witness)[0] != pieces(witness)[1]
        assert all(a == b for a, b in map(pieces, without_each(witness)))
    on_text = tokviz.diff(old, new, text="Vie\u0323\u0302t Nam")
    assert stages(on_text) == ["normalizer", "post_processor", "ids"]


@pytest.mark.usefixtures("fewer_probes")
def test_transformers_against_the_file_that_it_loads():
    folder = real.directory(SMOLLM2)
    (cause,) = tokviz.diff(folder / "tokenizer.json", f"transformers:{folder}").causes
    assert (cause.stage, len(cause.witness)) == ("pre_tokenizer", 2)
    folder = real.abridged("bert")
    assert tokviz.diff(folder, f"transformers:{folder}", text="a").verdict == "no_difference_found"


@pytest.mark.thorough
def test_gguf_against_its_original(outside_data):
    folder = outside_data / "llama-cpp-vocabs"
    same = tokviz.diff(real.load("gpt2"), folder / "ggml-vocab-gpt-2.gguf")
    assert same.verdict == "no_difference_found"
    bert = tokviz.diff(real.load("bert"), folder / "ggml-vocab-bert-bge.gguf")
    assert "normalizer" in stages(bert)
    assert not {"ids", "unexplained"} & set(stages(bert))


@pytest.mark.thorough
def test_rank_files(tmp_path):
    ranks = gpt2_ranks()
    (tmp_path / "old").write_bytes(rank_lines(ranks))
    assert tokviz.diff(real.load("gpt2"), tmp_path / "old").verdict == "identical"
    digits = tokviz.load(tmp_path / "old", assume={"pattern": "qwen2"})
    assert stages(tokviz.diff(real.load("gpt2"), digits)) == ["pre_tokenizer"]
    assert stages(tokviz.diff(tmp_path / "old", digits)) == ["pre_tokenizer"]


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("last merge", "unexplained"),
        thorough("truncation", "post_processor"),
        ("template", "post_processor"),
    ],
)
def test_an_engine_is_judged_by_its_ids_alone(name, stage, tmp_path):
    old, new = ROWS[name].files(tmp_path)
    engine = command(EXAMPLES / "tokenizers_library.py", new)
    (cause,) = tokviz.diff(old, engine, text=ROWS[name].differs_on.removeprefix("<s>")).causes
    assert cause.stage == stage
    assert cause.new_ids == native(new)(cause.witness)[0] != cause.old_ids


@pytest.mark.usefixtures("fewer_probes")
def test_an_engine_is_searched_and_never_identical():
    def engine(ids):
        loop = f"for t in map(json.loads, sys.stdin): print({ids}, flush=True)"
        return command("-c", f"import json, sys\n{loop}", python=sys.executable)

    assert tokviz.diff("bytes", engine("[*t.encode()]")).verdict == "no_difference_found"
    (cause,) = tokviz.diff("bytes", engine("[*t.replace('ß', 'ss').encode()]")).causes
    assert (cause.stage, cause.witness) == ("unexplained", "ß")
    assert stages(tokviz.diff("bytes", engine("[b + 3 for b in t.encode()]"))) == ["ids"]


def test_unrelated_tokenizers_get_a_short_summary():
    result = tokviz.diff(real.load("gpt2"), real.load("smollm2"))
    assert (result.verdict, len(result.causes)) == ("different", 1)
    old, new = (set(definition(name, True)["model"]["vocab"]) for name in ("gpt2", "smollm2"))
    assert result.similarity.vocabulary_overlap == pytest.approx(
        len(old & new) / len(old | new), 0.01
    )
    assert 0.3 < result.similarity.boundary_agreement < 1


def test_a_loaded_tokenizer_outlives_its_file(tmp_path):
    model = proto()
    old = tokviz.load(save(model, tmp_path / "m"))
    model.normalizer_spec.add_dummy_prefix = False
    assert stages(tokviz.diff(old, save(model, tmp_path / "m"))) == ["normalizer"]
