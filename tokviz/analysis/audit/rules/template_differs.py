r"""Finds stored chats whose markup is not what the chat template writes.

Example: `<|im_end|><|im_start|>` from a format string, where the template has `\n` between them.
"""

from tokviz.analysis.audit.rule import Fault, Rule
from tokviz.runtime.wording import quoted


def detail(fault: Fault) -> str:
    stored = quoted(fault.text(0, 8), 50)
    if fault.first == 0:
        return f"the template would not start a chat with {stored}"
    return f"the template would not write {stored} at token {fault.first + 1:,}"


RULE = Rule(
    "template-differs",
    "error",
    rank=65,
    having="markup that is not the chat template's",
    consequence="The model is trained on one format and prompted in another.",
    remedy="Tokenize again with apply_chat_template, or ship the template that wrote these ids.",
    check=lambda documents: documents.at(documents.chats.departures),
    detail=detail,
    needs_right_tokenizer=True,
)
