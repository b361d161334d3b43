"""A GGUF file of a BPE names no pre-tokenizer, or one that llama.cpp does not know."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import Findings, Rule

RULE = Rule(
    "unknown-pre-tokenizer",
    "warning",
    "llama.cpp cuts texts by its default pattern, which can give other ids than in training.",
    "Convert the model again with a current llama.cpp, or set tokenizer.ggml.pre to its name.",
    "tokviz does not write GGUF files.",
)


def check(context: Context) -> Findings:
    codes = {notice.code for notice in context.file.info.notices}
    if "missing-pre-tokenizer" in codes:
        yield RULE.finding("The file names no pre-tokenizer under tokenizer.ggml.pre.")
    if "unknown-pre-tokenizer" in codes:
        yield RULE.finding(
            "The name under tokenizer.ggml.pre is of no pre-tokenizer that tokviz knows.",
            consequence="llama.cpp refuses the file, unless it is a later version that knows it.",
        )
