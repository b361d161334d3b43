"""`vocab.txt`: a piece per line, for WordPiece or, as chemists use it for SMILES, for a regex.

Each match of the regex is looked up whole, so `[C@@H]Cl` is two tokens. Other text is dropped.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.bare.builder import TokenizerJsonBuilder, lines
from tokviz.formats.file_format import FileFormat, TokenizerFile, first_lines
from tokviz.formats.huggingface import steps
from tokviz.formats.patterns import PATTERNS
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import counted

_UNKNOWN_LINE = re.compile(rb"(?:\A|[\r\n])(?:\[UNK\]|<unk>)[ \t]*(?:[\r\n]|\Z)")
_SMILES = r"%\([0-9]{3}\)|%[0-9]{2}|\[[^\]]+\]|Br?|Cl?|>>?|[NOSPFIbcnosp0-9|().=#+\\/:~@?*$-]"
"""Matches what rxnfp's pattern does: ring numbers, atoms, the arrow, bonds and other signs."""
_TELLING_ATOMS = ("[C@H]", "[C@@H]", "[nH]", "[O-]", "[N+]")
_BERT = "bert"
_REASON = "by its pieces"


def _recognizes(head: bytes) -> bool:
    """Look for a line that is the unknown token, among lines that are mostly one word."""
    prose = [line for line in first_lines(head) if len(line.split()) > 1]
    return len(prose) < 3 and bool(_UNKNOWN_LINE.search(head.lstrip()))


def _open(file: TokenizerFile) -> Backend:
    """Build BERT's pipeline, or a pattern's, around the pieces. An id is a line's number from 0."""
    path, text, config_files, assume = file.path, file.text, file.config_files, file.assume
    pieces = [line.rstrip(" \t") for line in lines(text.rstrip("\r\n \t"))]
    ids = {piece: id for id, piece in enumerate(pieces)}
    builder = TokenizerJsonBuilder(path, ids, config_files)
    if (unknown := builder.role("unk")) not in ids:
        raise TokvizError(
            f"{path}: no line holds the unknown token {unknown or '[UNK]'}, which WordPiece needs. "
            "If the file was cut, copy it again."
        )
    if "" in ids:
        sentence = (
            f"{path.name} has {counted(pieces.count(''), 'empty line')}, the first at line "
            f"{pieces.index('') + 1}. Each takes an id, as in other loaders."
        )
        builder.notices.append(Notice("empty-lines", sentence))

    first, last = builder.role("bos"), builder.role("eos")
    template = ([first], [last]) if first and last else ([], [])
    if (pattern := _word_pattern(assume, ids)) is not None:
        return builder.open(  # As rxnfp's `SmilesTokenizer` does.
            "vocab-txt",
            {"type": "WordLevel", "unk_token": unknown},
            template,
            pre_tokenizer=[steps.only_matches(pattern)],
            decoder=[{"type": "WordPiece", "prefix": "##", "cleanup": False}],
        )

    # An uncased vocabulary holds capitals only in its special tokens.
    uncased = not any(piece.isalpha() and piece != piece.lower() and piece[1:] for piece in pieces)
    casing = config_files.setting("do_lower_case", uncased, _REASON)
    lower = assume.flag("lowercase", *casing)
    accents = config_files.setting("strip_accents", lower, "as in BERT")
    chinese = config_files.setting("tokenize_chinese_chars", True, "as in BERT")
    normalizer = steps.bert_normalizer(
        lower, assume.flag("strip-accents", *accents), assume.flag("split-chinese", *chinese)
    )
    return builder.open(
        "vocab-txt",
        steps.word_piece(unknown),
        template,
        normalizer=[normalizer],
        pre_tokenizer=[{"type": "BertPreTokenizer"}],
        decoder=[{"type": "WordPiece", "prefix": "##", "cleanup": True}],
    )


def _word_pattern(assume: Assumptions, pieces: Collection[str]) -> str | None:
    """Return the regex whose matches are the pieces, or None to split as BERT does.

    For a vocabulary that is not of SMILES, the assumption is listed only if the user made it.
    """
    if any(piece.startswith("##") and piece.strip("#") for piece in pieces):
        return None  # Only WordPiece reaches such pieces.
    is_smiles = sum(atom in pieces for atom in _TELLING_ATOMS) >= 2
    default = "smiles" if is_smiles else _BERT
    pattern = assume.choose("pattern", default, _REASON, [_BERT, "smiles"], free=True)
    if pattern.strip().lower() in PATTERNS:  # That name is meant for a byte-level BPE beside it.
        pattern = default
        assume.made[-1] = replace(assume.made[-1], value=default, reason=_REASON)
    if not is_smiles and assume.made[-1].reason == _REASON:
        assume.made.pop()
    if pattern not in (_BERT, "smiles") and pattern.replace("-", "_").isidentifier():
        raise TokvizError(f"No pattern is called {pattern!r}. Give a regex, bert or smiles.")
    return {_BERT: None, "smiles": _SMILES}.get(pattern, pattern)


FORMAT = FileFormat(
    name="vocab.txt",
    recognizes=_recognizes,
    open=_open,
    file_names=("vocab.txt",),
    has_signature=False,
)
