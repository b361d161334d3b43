import tokviz
from tests import zoo


def test_text_after_a_marker_in_fallback_bytes_keeps_its_spans(tmp_path):
    result = tokviz.load(zoo.build("no-marker-piece", tmp_path)).inspect("My é")
    marker = ["<0xE2>", "<0x96>", "<0x81>"]
    pieces = [*marker, "<0x4D>", "<0x79>", *marker, "<0xC3>", "<0xA9>"]
    spans = [*[(0, 0)] * 3, (0, 1), (1, 2), *[(2, 3)] * 3, (3, 4), (4, 5)]
    assert [token.piece for token in result.tokens] == pieces
    assert [(token.start, token.end) for token in result.tokens] == spans
    assert result.losses == [("rewritten", 2, 3)]
