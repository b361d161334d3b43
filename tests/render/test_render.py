import csv
import io

import pytest

import tokviz
from tests import real
from tokviz.model.piece import Piece, PieceKind
from tokviz.render import tables
from tokviz.render.charts import tokenizers as charts
from tokviz.render.text import labels


@pytest.mark.parametrize(
    ("piece", "label"),
    [
        (Piece(0, "ĠÃ©", " é".encode()), "␣é"),
        (Piece(0, "▁é", " é".encode()), "▁é"),
        (Piece(0, "##s", b"s"), "##s"),
        (Piece(0, "ĠÃ", b" \xc3"), "20 C3"),
        (Piece(0, "<0x41>", b"A", PieceKind.BYTE_FALLBACK), "41"),
        (Piece(0, "\u093f", "\u093f".encode()), "◌\u093f"),
        (Piece(0, "\x1b\u202e", "\x1b\u202e".encode()), "⟨ESC⟩⟨U+202E⟩"),
        (Piece(0, ""), "⟨empty⟩"),
    ],
)
def test_a_piece_label_is_readable(piece, label):
    assert labels.piece_label(piece) == label


@pytest.mark.slow
def test_the_csv_holds_no_formula():
    data = tables.token_csv(
        [tokviz.load("demo:codepoint").inspect(""), real.load("gpt2").inspect('a=b@c,"')]
    )
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    assert [row["piece"] for row in rows] == ["a", "'=", "b", "'@", "c", ',"']
    assert (rows[1]["tokenizer"], rows[1]["id"], rows[-1]["bytes"]) == ("gpt2", "28", "2c 22")


def test_a_cell_steers_no_terminal():
    assert labels.spreadsheet_safe("=\x1b[2J\x9b\n") == "'=⟨ESC⟩[2J⟨U+009B⟩\n"


@pytest.mark.slow
def test_the_chart_counts_each_token_once():
    results = [real.load(name).inspect("a🦙") for name in ("gpt2", "mistral", "bert")]
    frame = charts.counts_frame(results)
    assert frame.groupby("tokenizer", sort=False).tokens.sum().tolist() == [4, 5, 3]
    assert frame[frame.tokens > 0].status.tolist() == [
        *["whole characters", "partial characters", "whole characters", "byte fallback"],
        *["special", "unknown"],
    ]
