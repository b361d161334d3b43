"""What a report says of one row of a file whose ids are not the tokenizer's."""

from pathlib import Path

import pytest

import tokviz

FAULTY = Path(__file__).parents[3] / "sample_texts" / "faulty_data"


@pytest.mark.parametrize("name", ["other-width.npy", "other-tokenizer.bin"])
def test_its_row_is_not_called_sound(name):
    html = tokviz.audit("demo:instruct", FAULTY / name, row=1).to_html()
    assert "this row was not fully checked" in html
    assert "No fault was found in this row" not in html
