"""Length percentiles, and what the terminal, the CSV and the report say about the figures."""

import csv
import io
import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

import tokviz
from tests.release.cases import page_text
from tokviz.analysis.stats.formulas import percentile
from tokviz.analysis.stats.result import CELL_METRICS, PERCENTILES
from tokviz.analysis.stats.totals import KEPT_LENGTHS
from tokviz.render.csv_output import stats_csv
from tokviz.render.reports import stats as stats_report
from tokviz.render.reports.stats import conclusion, corpus_description
from tokviz.runtime.resources import DEMOS, SAMPLE_TEXTS
from tokviz.runtime.samples import parallel_samples

PARALLEL = SAMPLE_TEXTS / "parallel"


def by_numpy(lengths):
    return [np.percentile(lengths, p, method="inverted_cdf") for p in PERCENTILES.values()]


@given(st.lists(st.integers(0, 50), min_size=1), st.integers(0, 100))
def test_a_percentile_is_the_nearest_rank(lengths, percent):
    counts = {length: lengths.count(length) for length in lengths}
    reaching = [n for n in lengths if 100 * sum(m <= n for m in lengths) >= percent * len(lengths)]
    assert percentile(counts, percent) == min(reaching)


def test_lengths_are_those_of_the_library():
    native = Tokenizer.from_file(str(DEMOS / "bpe" / "tokenizer.json"))
    lengths = {
        group: [len(native.encode(line)) for line in text.splitlines()]
        for group, text in parallel_samples().items()
    }
    result = tokviz.stats("demo:bpe", corpus=PARALLEL)
    assert {row["group"] for row in result.rows} == lengths.keys()
    for row in result.rows:
        assert [row[key] for key in PERCENTILES] == by_numpy(lengths[row["group"]])
    whole = np.concatenate([*lengths.values()])
    assert [result.tokenizers[0][key] for key in PERCENTILES] == by_numpy(whole)


def test_lengths_stay_exact_over_many_batches(tmp_path):
    choose = random.Random(0)
    lengths = sorted(choose.randint(1, 90) for _ in range(2 * KEPT_LENGTHS + 1))
    (tmp_path / "a.txt").write_text("".join("a" * length + "\n" for length in lengths))
    (row,) = tokviz.stats("bytes", corpus=tmp_path).rows
    assert [row[key] for key in PERCENTILES] == by_numpy(lengths)


def test_line_ends_are_named_only_where_they_are_left_out(tmp_path):
    (tmp_path / "a.txt").write_text("ab\n")
    (tmp_path / "b.jsonl").write_text(json.dumps("ab\n"))
    plain, rows, both = (
        tokviz.stats("bytes", corpus=tmp_path / n) for n in ("a.txt", "b.jsonl", "")
    )
    assert [result.tokenizers[0]["tokens"] for result in (plain, rows, both)] == [2, 3, 5]
    assert corpus_description(plain.corpus) == (
        f"Corpus: {tmp_path / 'a.txt'} (1 document, 2 B of text). "
        "Each non-empty line is a document, counted without its line end."
    )
    assert "line end" not in corpus_description(rows.corpus).partition("text)")[2]
    assert "In plain text files, each" in corpus_description(both.corpus)


def test_the_conclusion_comes_first_and_the_order_is_the_users(run, tmp_path):
    names, report = ["bytes", "demo:unigram", "demo:bpe"], tmp_path / "out.html"
    text = run("stats", *names, "--corpus", PARALLEL, "--html", report)[1]
    lines = [line for text in parallel_samples().values() for line in text.splitlines()]
    unigram, bpe = (sum(map(len, tokviz.load(name).encode_batch(lines))) for name in names[1:])
    opening = f"bpe_demo needs the fewest tokens: {bpe:,}, which is {1 - bpe / unigram:.1%} fewer"
    shown = page_text(report.read_text("utf-8"))
    for first, second in (text.splitlines()[:2], shown[2:4]):
        assert first.startswith(opening)
        assert second.startswith(f"Corpus: {PARALLEL} (640 documents in 16 groups")
    assert "group bytes unigram_demo bpe_demo" in " ".join(text.split())
    assert "group bytes unigram_demo bpe_demo" in " ".join(shown)
    assert "⚠" not in text + "".join(shown)
    assert "Tokens per document" in shown


def test_a_lossy_tokenizer_never_wins(run):
    result = tokviz.stats("demo:char", "bytes", corpus=PARALLEL)
    assert result.tokenizers[0]["tokens"] < result.tokenizers[1]["tokens"]
    assert conclusion(result).startswith("bytes needs ")
    assert "char loses over 10% of the text in at least one group" in conclusion(result)
    assert conclusion(tokviz.stats("demo:char", corpus=PARALLEL)).startswith("char loses")
    assert "⚠ Over 10%" in run("stats", "demo:char", "--corpus", PARALLEL)[1]
    assert "⚠ Over 10%" in result.to_html()


def test_a_tie_has_no_winner_and_no_star():
    result = tokviz.stats("bytes", "bytes", corpus=PARALLEL)
    assert conclusion(result).startswith("bytes (1) and bytes (2) tie for the fewest tokens")
    assert "★" not in result.to_html()


def test_the_star_marks_the_best_value_of_its_table():
    result = tokviz.stats("bytes", "demo:char", "demo:bpe", "demo:unigram", corpus=PARALLEL)
    for key, metric in CELL_METRICS.items():
        grid = stats_report.by_group(result, key)
        assert ("★" in grid.about) == any("★" in cell for row in grid.rows for cell in row)
        assert grid.rows
        for _, *cells in grid.rows:
            fair = {c: float(c.strip("★ %").replace(",", "")) for c in cells if c[0] not in "⚠–"}
            best = (max if key == "bytes_per_token" else min)(fair.values(), default=None)
            starred = {value for cell, value in fair.items() if "★" in cell}
            assert starred <= {best}
            assert starred or metric.best is None or len({*fair.values()}) < 2


def test_the_csv_has_every_figure():
    result = tokviz.stats("demo:bpe", "bytes", corpus=PARALLEL)
    lines = list(csv.DictReader(io.StringIO(stats_csv(result))))
    whole = {record["tokenizer"]: record for record in result.tokenizers}
    assert lines
    for line, row in zip(lines, result.rows, strict=True):
        figures = [*row.items(), ("reference", "eng_Latn")]
        figures += [
            (f"corpus_{key}" if f"corpus_{key}" in line else key, value)
            for key, value in whole[row["tokenizer"]].items()
        ]
        for key, value in figures:
            assert line[key] == ("" if value is None else str(value))


@pytest.mark.parametrize(("count", "is_cut"), [(4, False), (5, True)])
def test_the_report_says_how_many_ratios_it_leaves_out(count, is_cut):
    report = tokviz.stats(["bytes"] * count, corpus=PARALLEL / "eng_Latn.txt").to_html()
    assert ("… and 4 more. The JSON has every pair" in report) == is_cut
