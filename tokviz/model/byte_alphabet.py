"""The byte-level alphabet, in which GPT-2 and its successors spell their pieces.

It writes a visible Latin-1 byte as itself, and the others from U+0100 on.

>>> spell_bytes(" é".encode())
'ĠÃ©'
>>> unspell_bytes("ĠÃ©").decode()
' é'
"""

_HIDDEN = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
# `str.translate` is several times as fast with a table in which no lookup fails.
_TO_LATIN_1 = [*range(0x100), *_HIDDEN]
_FROM_LATIN_1 = [0x100 + _HIDDEN.index(byte) if byte in _HIDDEN else byte for byte in range(0x100)]


def spell_bytes(data: bytes) -> str:
    """Write bytes in the byte-level alphabet, where a space is `Ġ`."""
    return data.decode("latin-1").translate(_FROM_LATIN_1)


def unspell_bytes(spelled: str) -> bytes:
    try:
        return spelled.translate(_TO_LATIN_1).encode("latin-1")
    except UnicodeEncodeError:  # A piece outside the alphabet is plain text.
        return spelled.encode()
