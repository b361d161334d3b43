import csv
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import tokviz
from tests import real, slow
from tests.analysis.diff.pairs import CUT, ROWS, definition, save
from tests.formats.test_engines import EXAMPLES, command
from tests.scale import scaled
from tokviz.analysis.stats.formulas import gini
from tokviz.corpus import lines
from tokviz.render.reports import stats as stats_report
from tokviz.runtime.resources import DEMOS, SAMPLE_TEXTS
from tokviz.runtime.samples import parallel_samples, topic_samples

PARALLEL = SAMPLE_TEXTS / "parallel"
# Petrov, La Malfa, Torr and Bibi (NeurIPS 2023): GPT-2, XLM-RoBERTa and UTF-8 bytes on FLORES-200.
FLORES = {
    "eng_Latn": (52_567, 59_656, 259_396),
    "deu_Latn": (112_600, 69_727, 307_304),
    "fra_Latn": (104_971, 77_352, 320_613),
    "arb_Arab": (231_316, 70_160, 413_881),
    "zho_Hans": (168_850, 57_887, 240_075),
    "hin_Deva": (392_092, 74_861, 661_374),
    "jpn_Jpan": (157_858, 66_414, 329_167),
    "shn_Mymr": (986_091, 263_999, 1_020_993),
}


def cells(result):
    return {(row["tokenizer"], row["group"]): row for row in result.rows}


def test_the_published_figures(outside_data, tmp_path):
    due = {name: FLORES[name] for name in scaled(["eng_Latn", "zho_Hans"], FLORES)}
    for language in due:
        files = [outside_data / "flores200" / p / f"{language}.{p}" for p in ("dev", "devtest")]
        text = " ".join(line for file in files for line in file.read_bytes().decode().split("\n"))
        (tmp_path / language).write_bytes(text.encode())
    rows = tokviz.stats(real.load("gpt2"), real.load("xlmr"), "bytes", corpus=tmp_path).rows
    assert {name: tuple(r["tokens"] for r in rows if r["group"] == name) for name in due} == due


def test_flores_as_it_is_downloaded(outside_data, tmp_path):
    folder = shutil.copytree(
        outside_data / "flores200", tmp_path / "flores", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    (folder / "metadata_dev.tsv").write_text("URL\tdomain\n")
    result = tokviz.stats("bytes", corpus=folder)
    assert (result.reference, {row["documents"] for row in result.rows}) == ("eng_Latn", {2009})
    assert len(result.notices) == 1


@pytest.mark.slow
def test_against_the_library_and_the_scorer():
    from tokenization_scorer import score

    native = Tokenizer.from_file(str(real.path("gpt2")))
    encoded = {
        name: [native.encode(line) for line in text.splitlines()]
        for name, text in parallel_samples().items()
    }
    totals = {name: sum(len(line.ids) for line in lines) for name, lines in encoded.items()}
    result = tokviz.stats(real.load("gpt2"), corpus=PARALLEL, reference="DEU_latn")
    german, hindi = (cells(result)["gpt2", name] for name in ("deu_Latn", "hin_Deva"))
    assert hindi["premium"] == totals["hin_Deva"] / totals["deu_Latn"]
    assert german["fertility"] == totals["deu_Latn"] / len(parallel_samples()["deu_Latn"].split())
    assert german["distinct_ids"] == len({id for line in encoded["deu_Latn"] for id in line.ids})
    one_byte = Counter(len(token) for line in encoded["hin_Deva"] for token in line.tokens)[1]
    assert (hindi["byte_piece_rate"], hindi["byte_fallback_rate"]) == (
        one_byte / hindi["tokens"],
        0,
    )
    unspaced = {row["group"] for row in result.rows if row["fertility"] is None}
    assert unspaced == {"jpn_Jpan", "tha_Thai", "zho_Hans"}
    text = [" ".join(map(str, line.ids)) for lines in encoded.values() for line in lines]
    assert result.tokenizers[0]["renyi_efficiency"] == pytest.approx(
        score(text, metric="renyi", power=2.5)
    )


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=20))
def test_gini_is_the_mean_difference(values):
    differences = sum(abs(a - b) for a in values for b in values)
    assert gini(np.array(values, float)) == pytest.approx(
        differences / (2 * len(values) * sum(values))
    )


@pytest.mark.slow
def test_a_trimmed_first_space_is_lost_though_a_prefix_takes_its_place():
    assert real.load("t5-spm").inspect(" one", specials=False).losses == [("dropped", 0, 1)]


@pytest.mark.parametrize(
    "name", [*slow.params(["smollm2", "bert", "t5", "t5-spm"]), "demo:small-bpe", "demo:char"]
)
def test_lost_bytes_are_what_inspection_shows(name, tmp_path):
    tokenizer = real.load(name) if name in real.NAMES else tokviz.load(name)
    texts = [*topic_samples().values(), *(text[:400] for text in parallel_samples().values())]
    documents = [
        line for text in [*texts, "a\x04b  c"] for line in text.splitlines() if line.strip()
    ]
    documents += ["end.\u200e", "\u200bstart", " one", "two \x01", "a\u200c b", " both "]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, documents)))
    (row,) = tokviz.stats(tokenizer, corpus=tmp_path).rows
    exact = sum(tokenizer.inspect(text, specials=False).counts.lost_bytes for text in documents)
    assert row["bytes_lost"] == exact


@pytest.mark.slow
def test_it_never_flatters():
    result = tokviz.stats(real.load("t5"), real.load("gpt2"), "demo:pa", corpus=PARALLEL)
    t5, gpt2 = (cells(result)[name, "jpn_Jpan"] for name in ("t5-small", "gpt2"))
    assert t5["tokens"] < gpt2["tokens"]
    assert (t5["lossy"], t5["best"], gpt2["lossy"]) == (True, False, False)
    assert "training text of pa_demo" in result.notices[0]
    uneven = tokviz.stats("bytes", corpus=SAMPLE_TEXTS / "topics")
    assert {row["premium"] for row in uneven.rows} == {uneven.tokenizers[0]["gini"]} == {None}


@pytest.mark.slow
def test_no_specials_padding_or_truncation(tmp_path):
    file = save(definition("bert") | {"truncation": CUT}, tmp_path / "t")
    (tmp_path / "text").write_text("a " * 100)
    assert tokviz.stats(file, corpus=tmp_path / "text").rows[0]["tokens"] == 100


def test_conditions_are_compared_with_an_interval(tmp_path):
    for condition, demo in (("starved", "bpe"), ("destarved", "pa")):
        folder = shutil.copytree(DEMOS / demo, tmp_path / condition)
        (folder / "meta.json").write_text(json.dumps({"flavor": "bpe", "condition": condition}))
    result = tokviz.stats(sorted(tmp_path.iterdir()), corpus=PARALLEL)
    assert stats_report.by_condition(result).headings[1:] == ["bpe_starved / bpe_destarved"]
    assert result.ratios
    assert all(
        ratio["interval"][0] < ratio["ratio"] < ratio["interval"][1] for ratio in result.ratios
    )
    assert all(ratio["interval"][1] - ratio["interval"][0] < 0.3 for ratio in result.ratios)


@pytest.mark.slow
def test_batches_add_up_and_a_faster_engine_changes_nothing(run, monkeypatch):
    words = ["stats", real.path("bert"), "demo:bpe", "--corpus", PARALLEL, "--json"]
    expected = run(*words)
    monkeypatch.setattr(lines, "CHARACTERS", 2000)
    assert run(*words) == expected
    assert run(*words, "--via", command(EXAMPLES / "tokenizers_library.py") + " {}") == expected


@pytest.mark.slow
def test_an_engine_with_other_ids_is_refused(run, tmp_path):
    old, new = ROWS["last merge"].files(tmp_path)
    (tmp_path / "text").write_text("She gazed")
    engine = command(EXAMPLES / "tokenizers_library.py", new)
    status, output = run("stats", old, "--corpus", tmp_path / "text", "--via", engine)
    assert (status, "gives other ids for 'She gazed'" in output) == (2, True)


def test_a_name_stays_text_in_every_output(run, tmp_path):
    (tmp_path / "=1+<b>[red].txt").write_text("a")
    files = ["--csv", tmp_path / "out.csv", "--html", tmp_path / "out.html"]
    assert "=1+<b>[red]" in run("stats", "bytes", "--corpus", tmp_path, *files)[1]
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["group"], row["tokens"]) == ("'=1+<b>[red]", "1")
    assert "=1+&lt;b&gt;" in (tmp_path / "out.html").read_text("utf-8")
