"""What llama.cpp knows of a token by its spelling or the model's name, whatever the file says.

GGUF numbers its token types as SentencePiece does.
"""

from collections.abc import Callable, Mapping, Sequence

from tokviz.formats.gguf.cpp_order import hash_map_order
from tokviz.formats.gguf.header import PREFIX, Header
from tokviz.formats.sentencepiece.proto import PieceType

TYPE_NAMES = {int(kind): kind.name.lower().replace("_", "-") for kind in PieceType}
MATCHED_WHOLE = (PieceType.UNKNOWN, PieceType.CONTROL, PieceType.USER_DEFINED)
"""The types of the tokens that are cut out of a text before the model sees it."""

_ENDINGS = (
    "<|eot_id|> <|eom_id|> <|im_end|> <|end|> <|return|> <|call|> <|calls|> <|flush|> "
    "<|endoftext|> <|end_of_text|> <end_of_turn> <end_of_utterance> </s> <eos> <turn|> "
    "<|tool_response> <EOT> _<EOT> [EOT] [EOS] <\uff5cend\u2581of\u2581sentence\uff5c>"
)
# One spelling takes each fill-in-the-middle role for which the file gives no id.
_INFILL = {
    "fim_pre": "<|fim_prefix|> <fim-prefix> <fim_prefix> <\uff5cfim\u2581begin\uff5c> "
    "<PRE> \u2581<PRE> <|code_prefix|> <|prefix|>",
    "fim_suf": "<|fim_suffix|> <fim-suffix> <fim_suffix> <\uff5cfim\u2581hole\uff5c> "
    "<SUF> \u2581<SUF> <|code_suffix|> <|suffix|>",
    "fim_mid": "<|fim_middle|> <fim-middle> <fim_middle> <\uff5cfim\u2581end\uff5c> "
    "<MID> \u2581<MID> <|code_middle|> <|middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|>",
}
_STOPPING_ROLES = ("eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep")
CUSTOMARY_STOPS = {*" ".join([_ENDINGS, *(_INFILL.get(r, "") for r in _STOPPING_ROLES)]).split()}
"""The spellings on which llama.cpp can stop, though no key of the file names them."""
ALWAYS_SHOWN = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")
_MASK_TAKES_SPACE = {
    f"{PREFIX}pre": ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert"),
    "general.architecture": ("nomic-bert-moe", "jina-bert-v3"),
}

Stripping = Callable[[str], tuple[bool, bool]]
"""Tells whether an added token swallows the white space on its left, and on its right."""


def type_name(kind: int) -> str:
    return TYPE_NAMES.get(kind, f"undefined ({kind})")


def customary_roles(
    tokens: Sequence[str], ids: Mapping[str, int], stated: Mapping[str, int]
) -> dict[str, int]:
    """Return the fill-in-the-middle roles that go by spelling, since the file does not state them.

    Of several spellings, llama.cpp takes the one that comes first in its hash map of all tokens.
    """
    found = {
        role: [ids[spelling] for spelling in spellings.split() if spelling in ids]
        for role, spellings in _INFILL.items()
        if role not in stated
    }
    if any(len(rivals) > 1 for rivals in found.values()):
        order = hash_map_order([token.encode(errors="surrogateescape") for token in tokens])
        return {role: min(rivals, key=order.index) for role, rivals in found.items() if rivals}
    return {role: rivals[0] for role, rivals in found.items() if rivals}


def retype(
    ids: Mapping[str, int], roles: Mapping[str, int], customary: Mapping[str, int]
) -> tuple[dict[int, PieceType], list[int]]:
    """Return the types that llama.cpp gives tokens by their spelling, and the ids that it stops on.

    `roles` are by the file's keys and llama.cpp's defaults, and `customary` those by spelling.
    """
    endings = {ids[spelling] for spelling in _ENDINGS.split() if spelling in ids}
    types = dict.fromkeys([*customary.values(), *endings], PieceType.CONTROL)
    types |= {ids[token]: PieceType.USER_DEFINED for token in ALWAYS_SHOWN if token in ids}
    stops = endings | {id for role, id in {**roles, **customary}.items() if role in _STOPPING_ROLES}
    # In gpt-oss and Solar, <|end|> closes a message within a turn.
    has_calls = "<|call|>" in ids or "<|calls|>" in ids
    if has_calls and ("<|return|>" in ids or "<|flush|>" in ids) and "<|end|>" in ids:
        stops.remove(ids["<|end|>"])
        types[ids["<|end|>"]] = PieceType.USER_DEFINED
    if "<|tool_response>" in ids and "</s>" in ids:  # In Gemma 4 it is an HTML tag.
        stops.remove(ids["</s>"])
        types[ids["</s>"]] = PieceType.NORMAL
    return types, sorted(stops)


def stripping(header: Header) -> Stripping:
    """Return the rule for white space beside added tokens, which goes by the model's names."""
    if any(
        name in header.get(key, "") for key, names in _MASK_TAKES_SPACE.items() for name in names
    ):
        return lambda token: (token == "<mask>", False)
    name = header.get("general.name", "").lower()
    if "phi-3" in name or "phi3" in name:
        return lambda token: (False, token not in ("<unk>", "<s>", "<|endoftext|>"))
    return lambda token: ("modern-bert" in name and token == "[MASK]", False)
