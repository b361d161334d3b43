"""Finds a file of ids that another tokenizer wrote, from which the model learns gibberish.

Example: GPT-2's ids, decoded by Llama's tokenizer, give a text that it encodes to other ids.
"""

from tokviz.analysis.audit.origin import SampledFile
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.rules import wrong_width
from tokviz.runtime.notices import Notice, Option


def check_file(file: SampledFile) -> str | None:
    if file.own.verdict != "no" or wrong_width.check_file(file):
        return None
    seen = f"{file.own.share:.0%} of a sample comes back when it is decoded and encoded again."
    seen += f" Perhaps {wrong_width.WRAPPED}." * file.is_too_narrow
    if not file.others:
        return Notice(RULE.code, seen, Option.CANDIDATES)
    shares = {name: other.share for name, other in file.others.items() if other.verdict == "yes"}
    if not shares:
        return f"{seen} None of the other tokenizers is seen to have written it."
    best = max(shares, key=shares.__getitem__)
    return f"{seen} With {best}, {shares[best]:.0%} does."


RULE = Rule(
    "wrong-tokenizer",
    "error",
    rank=20,
    having="ids that this tokenizer did not write",
    consequence="The model learns other text than was meant, and nothing fails until it is used.",
    remedy="Train with the tokenizer that wrote them, or tokenize the text again.",
    check_file=check_file,
)
