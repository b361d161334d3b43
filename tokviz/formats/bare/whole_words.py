"""A `vocab.txt` whose pieces are the matches of a regex, as chemists use it for SMILES.

Each match is looked up whole, so `[C@@H]Cl` is two tokens. Text that no match covers is dropped.
"""

from collections.abc import Collection
from dataclasses import replace

from tokviz.formats.assumptions import Assumptions
from tokviz.formats.bare.builder import TemplateTokens, TokenizerJsonBuilder
from tokviz.formats.huggingface import steps
from tokviz.formats.patterns import PATTERNS
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError

_SMILES = r"%\([0-9]{3}\)|%[0-9]{2}|\[[^\]]+\]|Br?|Cl?|>>?|[NOSPFIbcnosp0-9|().=#+\\/:~@?*$-]"
"""Matches what rxnfp's pattern does: ring numbers, atoms, the arrow, bonds and other signs."""
_TELLING_ATOMS = ("[C@H]", "[C@@H]", "[nH]", "[O-]", "[N+]")
_BERT = "bert"
_REASON = "by its pieces"


def choose_word_pattern(assume: Assumptions, pieces: Collection[str]) -> str | None:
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


def open_whole_words(
    builder: TokenizerJsonBuilder, pattern: str, template: TemplateTokens
) -> Backend:
    """Open the vocabulary as rxnfp's `SmilesTokenizer` does, with this pattern."""
    return builder.open(
        "vocab-txt",
        {"type": "WordLevel", "unk_token": builder.role("unk")},
        template,
        pre_tokenizer=steps.split(pattern) | {"behavior": "Removed", "invert": True},
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": False},
    )
