"""`vocab.txt`: a piece per line, for WordPiece or, as chemists use it for SMILES, for a regex.

Each match of the regex is looked up whole, so `[C@@H]Cl` is two tokens. Other text is dropped.
ESM's protein models have such a file too: see `esm`.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.auto.choosing import GENERIC, ClassChoice
from tokviz.formats.bare import esm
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
_BERT, _ESM = "bert", "esm"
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
    builder = TokenizerJsonBuilder(path, ids, config_files, "vocab-txt")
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
    template = builder.class_template() or (([first], [last]) if first and last else ([], []))
    choice = builder.folder_class.choice
    if (pattern := _word_pattern(assume, ids, choice)) == _ESM:
        return esm.open_esm(builder, ids, config_files)
    if pattern is not None:
        return builder.open(  # As rxnfp's `SmilesTokenizer` does.
            {"type": "WordLevel", "unk_token": unknown},
            template,
            pre_tokenizer=[steps.only_matches(pattern)],
            decoder=[{"type": "WordPiece", "prefix": "##", "cleanup": False}],
        )

    # An uncased vocabulary holds capitals only in its special tokens.
    uncased = not any(piece.isalpha() and piece != piece.lower() and piece[1:] for piece in pieces)
    default = (True, f"from {choice.file}") if builder.pipeline else (uncased, _REASON)
    casing = config_files.setting("do_lower_case", *default)
    lower = assume.flag("lowercase", *casing)
    accents = config_files.setting("strip_accents", lower, "as in BERT")
    chinese = config_files.setting("tokenize_chinese_chars", True, "as in BERT")
    normalizer = steps.bert_normalizer(
        lower, assume.flag("strip-accents", *accents), assume.flag("split-chinese", *chinese)
    )
    return builder.open(
        steps.word_piece(unknown),
        template,
        normalizer=[normalizer],
        pre_tokenizer=[{"type": "BertPreTokenizer"}],
        decoder=[{"type": "WordPiece", "prefix": "##", "cleanup": True}],
    )


def _word_pattern(assume: Assumptions, pieces: Collection[str], choice: ClassChoice) -> str | None:
    """Return the regex whose matches are the pieces, `_ESM`, or None to split as BERT does.

    Splitting as BERT does is listed as an assumption only if the user made it.
    """
    default, reason = _BERT, _REASON
    if choice.name == esm.CLASS:
        default, reason = _ESM, f"from {choice.file}"
    elif any(piece.startswith("##") and piece.strip("#") for piece in pieces):
        return None  # Only WordPiece reaches such pieces.
    elif sum(atom in pieces for atom in _TELLING_ATOMS) >= 2:
        default = "smiles"
    elif choice.name == GENERIC and esm.looks_like(pieces):
        default = _ESM
    names = {_BERT: None, "smiles": _SMILES, _ESM: _ESM}
    pattern = assume.choose("pattern", default, reason, [*names], free=True)
    if pattern.strip().lower() in PATTERNS:  # That name is meant for a byte-level BPE beside it.
        pattern = default
        assume.made[-1] = replace(assume.made[-1], value=default, reason=reason)
    if default == _BERT and assume.made[-1].reason == reason:
        assume.made.pop()
    if pattern not in names and pattern.replace("-", "_").isidentifier():
        raise TokvizError(f"No pattern is called {pattern!r}. Give a regex, bert, smiles or esm.")
    return names.get(pattern, pattern)


FORMAT = FileFormat(
    name="vocab.txt",
    recognizes=_recognizes,
    open=_open,
    file_names=("vocab.txt",),
    has_signature=False,
)
