"""What must hold of every tokenization, whatever the format."""

from itertools import pairwise

from hypothesis import strategies as st

TRAPS = [
    *[" ", "  ", "\t", "\n", "\r\n", "\xa0", "\u3000", "\u200b", "\u2028", "\xad", "\ufeff"],
    *["\x00", "\x01", "\x04", "\x7f", "\x85", "\ufffd", "▁", "Ġ", "##", "##a", "</w>", "<0x41>"],
    *["a", "b", "ab", "the", "The", " cat", "X", "!", ",", "'s", "``", "1", "2024", "ﬁx"],
    *["½", "ﬁ", "ﷺ", "İ", "ß", "ΟΔΟΣ", "é", "e\u0301", "Vie\u0323\u0302t", "e\u0302\u0323", "¨"],
    *["中", "日本語", "ｶﾞ", "한", "ㄱㅏ", "क्षत्रिय", "\u095c", "السلام", "բարև", "鉄", "＜/s＞"],
    *["😀", "👍🏽", "👨‍👩‍👧", "🇮🇳", "🦙", "\U000e0067"],
    *["<s>", "</s>", "<unk>", "<mask>", "<bos>", "[UNK]", "[MASK]", "[PAD]", "[INST]"],
    *["<|endoftext|>", "<|im_end|>", "<|0.00|>", "<|user|>", "<extra_id_0>", "[REFERENCE_DOC_0]"],
]
texts = st.lists(st.sampled_from(TRAPS) | st.text(max_size=3), max_size=12).map("".join)

LOSS_KINDS = {"dropped", "rewritten", "unknown", "truncated", "separator"}


def spans(result):
    return [(token.piece, token.start, token.end) for token in result.tokens]


def check_accounting(result):
    """Spans are in order, and every byte lies in a token or a loss."""
    data = result.text.encode()
    accounted = set()
    for part in [*result.tokens, *result.losses]:
        assert 0 <= part.start <= part.end <= len(data)
        accounted.update(range(part.start, part.end))
    assert accounted == set(range(len(data)))
    assert all(a.start <= b.start for a, b in pairwise(result.tokens))
    assert all(a.end <= b.start for a, b in pairwise(result.losses))
    assert all(loss.start < loss.end and loss.kind in LOSS_KINDS for loss in result.losses)
    assert all(token.inserted == (token.start == token.end) for token in result.tokens)
    assert result.round_trip == (result.decoded == result.text)


def check_contract(result, inserts=b" "):
    """Also, each token is the text that it lies on, unless a loss says why not."""
    check_accounting(result)
    data = result.text.encode()
    fate = {at: loss.kind for loss in result.losses for at in range(loss.start, loss.end)}
    placed = [token for token in result.tokens if not token.inserted]
    for token in placed:
        span = range(token.start, token.end)
        fates = {fate.get(at) for at in span}
        if token.kind == "unknown":
            assert fates & {"unknown", "truncated"}
        elif not fates & {"rewritten", "unknown", "truncated"}:
            kept = bytes(data[at] for at in span if at not in fate)
            own = token.piece.encode() if token.kind == "special" else token.bytes
            assert kept in own
            assert kept.strip(inserts) == own.strip(inserts)
    for a, b in pairwise(placed):
        assert all(at in fate for at in range(b.start, a.end))
    unknown = {at for t in placed if t.kind == "unknown" for at in range(t.start, t.end)}
    assert {at for at, kind in fate.items() if kind == "unknown"} <= unknown or "truncated" in set(
        fate.values()
    )
    for loss in result.losses:
        if loss.kind == "separator":
            assert data[loss.start : loss.end].decode().isspace()
