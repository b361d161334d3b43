"""Finds an assistant's turn with nothing in it, which teaches the model to stop at once.

Example: `{"role": "assistant", "content": " "}`, where a generation failed.
"""

from collections.abc import Iterator

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.sequences import EncodedChat, EncodedText
from tokviz.analysis.chat.conversation import is_untrained
from tokviz.analysis.chat.strings import says_nothing


def check(documents: Documents) -> Runs:
    stored = documents.at(documents.chats.empty) & documents.trained
    return documents.in_each(EncodedText, empty_answers) | stored


def empty_answers(row: EncodedText, _: IdTable) -> Iterator[int]:
    if isinstance(row, EncodedChat):
        for index, message in enumerate(row.conversation.messages):
            if message["role"] == "assistant" and says_nothing(message):
                yield from [] if is_untrained(message) else [row.token_near(index)]
    elif row.answer is not None and not row.answer.strip():
        yield len(row.ids) - 1


RULE = Rule(
    "empty-answer",
    "warning",
    rank=35,
    having="an answer that is empty",
    consequence="The model learns to end its turn without saying anything.",
    remedy="Remove those rows, or fill in their answers.",
    check=check,
    needs_right_tokenizer=True,
)
