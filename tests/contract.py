"""What must hold of every tokenization, whatever the format."""

from itertools import pairwise

from hypothesis import strategies as st

# Fragments that tokenizers are known to drop, rewrite, split oddly or take for special tokens.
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
SPACE_MARKER = "▁".encode()


def spans(result):
    """Return each token's piece, start and end."""
    return [(token.piece, token.start, token.end) for token in result.tokens]


def check_accounting(result):
    """Check what holds even of ids that did not come from the text.

    Spans are in order, every byte lies in a token or a loss, and neither the `inserted` flags nor
    the round trip contradict the rest.
    """
    data = result.text.encode()
    accounted = set()
    for part in [*result.tokens, *result.losses]:
        assert 0 <= part.start <= part.end <= len(data)
        accounted.update(range(part.start, part.end))
    assert accounted == set(range(len(data)))
    assert all(a.start <= b.start for a, b in pairwise(result.tokens))
    assert all(a.end <= b.start for a, b in pairwise(result.losses))
    assert all(loss.start < loss.end and loss.kind in LOSS_KINDS for loss in result.losses)

    # Where the tokens spell the text, each came from it. Only spaces can have been made up.
    if _without_spaces(_joined_bytes(result.tokens)) == _without_spaces(data):
        assert _without_spaces(_inserted_bytes(result)) == b""

    # The native decoder knows nothing of spans. If it restores the text, then the ids held all of
    # it but white space, which a decoder can guess.
    if result.round_trip:
        for loss in result.losses:
            if loss.kind in ("dropped", "truncated"):
                assert data[loss.start : loss.end].isspace(), loss


def check_contract(result):
    """Check a text's tokenization: as `check_accounting` does, and that each token lies on the
    text that it spells, unless a loss says why not."""
    check_accounting(result)
    data = result.text.encode()
    loss_at = {at: loss.kind for loss in result.losses for at in range(loss.start, loss.end)}
    placed = [token for token in result.tokens if not token.inserted]
    for token in placed:
        _check_token(token, data, loss_at)

    # A tokenizer makes up only special tokens, which have no bytes, and the space before a word.
    assert _without_spaces(_inserted_bytes(result)) == b""

    # Tokens overlap only on text that was changed, such as the "½" behind "1", "⁄" and "2".
    for a, b in pairwise(placed):
        assert all(at in loss_at for at in range(b.start, a.end))

    # Unknown text lies under an unknown token, unless truncation removed that token.
    if "truncated" not in loss_at.values():
        unknown_tokens = [token for token in placed if token.kind == "unknown"]
        covered = {at for token in unknown_tokens for at in range(token.start, token.end)}
        assert {at for at, kind in loss_at.items() if kind == "unknown"} <= covered

    for loss in result.losses:
        if loss.kind == "separator":
            assert data[loss.start : loss.end].decode().isspace()


def _check_token(token, data, loss_at):
    span = range(token.start, token.end)
    losses = {loss_at[at] for at in span if at in loss_at}
    if token.kind == "unknown":
        assert losses & {"unknown", "truncated"}
    elif not losses & {"rewritten", "unknown", "truncated"}:
        kept = bytes(data[at] for at in span if at not in loss_at)
        spelled = token.piece.encode() if token.kind == "special" else token.bytes
        assert kept in spelled
        assert kept.strip(b" ") == spelled.strip(b" ")


def _joined_bytes(tokens):
    return b"".join(token.bytes for token in tokens)


def _inserted_bytes(result):
    return _joined_bytes(token for token in result.tokens if token.inserted)


def _without_spaces(data):
    """Remove the marker too: a vocabulary that lacks it spells a space by the marker's bytes."""
    return data.replace(SPACE_MARKER, b"").replace(b" ", b"")
