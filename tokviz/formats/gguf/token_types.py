"""What llama.cpp knows of a token by its spelling or the model's name, whatever the file says.

GGUF numbers its token types as SentencePiece does.
"""

from collections.abc import Callable

from tokviz.formats.gguf.header import Header
from tokviz.formats.sentencepiece.proto import PieceType

_ENDINGS = (
    "<|eot_id|> <|eom_id|> <|eot|> <|im_end|> <|ifm|im_end|> <|end|> <|return|> <|call|> <|calls|> "
    "<|flush|> <|endoftext|> <|end_of_text|> <end_of_turn> <end_of_utterance> </s> <eos> <turn|> "
    "<|tool_response> <EOT> _<EOT> [EOT] [EOS] [e~[ <\uff5cend\u2581of\u2581sentence\uff5c>"
)
# One spelling takes each fill-in-the-middle role for which the file gives no id.
_INFILL = {
    ("fim_pre", "prefix"): "<|fim_prefix|> <fim-prefix> <fim_prefix> <\uff5cfim\u2581begin\uff5c> "
    "<PRE> \u2581<PRE> <|code_prefix|> <|prefix|>",
    ("fim_suf", "suffix"): "<|fim_suffix|> <fim-suffix> <fim_suffix> <\uff5cfim\u2581hole\uff5c> "
    "<SUF> \u2581<SUF> <|code_suffix|> <|suffix|>",
    ("fim_mid", "middle"): "<|fim_middle|> <fim-middle> <fim_middle> <\uff5cfim\u2581end\uff5c> "
    "<MID> \u2581<MID> <|code_middle|> <|middle|>",
    ("fim_pad",): "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    ("fim_rep",): "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    ("fim_sep",): "<|file_sep|>",
}
_ALWAYS_SHOWN = "<|channel|> <|message|> <|start|> <|constrain|>"
_MASK_TAKES_SPACE = ("jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert")


def correct_types(header: Header, ids: dict[str, int], types: list[int]) -> None:
    def known(spellings: str) -> list[int]:
        return [ids[spelling] for spelling in spellings.split() if spelling in ids]

    controls = known(_ENDINGS)
    if "<|tool_response>" in ids and "</s>" in ids:  # In Gemma 4 it is an HTML tag.
        controls.remove(ids["</s>"])
        types[ids["</s>"]] = PieceType.NORMAL
    for roles, spellings in _INFILL.items():
        if not any(f"tokenizer.ggml.{role}_token_id" in header.values for role in roles):
            controls += known(spellings)[:1]
    for id in controls:
        types[id] = PieceType.CONTROL
    for id in known(_ALWAYS_SHOWN):
        types[id] = PieceType.USER_DEFINED


def stripping(header: Header) -> Callable[[str], tuple[bool, bool]]:
    """Tell whether an added token swallows the white space on its left, and on its right."""
    name = header.get("general.name", "").lower()
    pre, architecture = header.get("tokenizer.ggml.pre", ""), header.get("general.architecture", "")
    if pre in _MASK_TAKES_SPACE or architecture in ("nomic-bert-moe", "jina-bert-v3"):
        return lambda token: (token == "<mask>", False)
    if "phi-3" in name or "phi3" in name:
        return lambda token: (False, token not in ("<unk>", "<s>", "<|endoftext|>"))
    return lambda token: ("modern-bert" in name and token == "[MASK]", False)
