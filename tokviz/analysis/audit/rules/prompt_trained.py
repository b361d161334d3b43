"""Finds a system's, a user's or a tool's turn that is trained, though the loss should spare it.

Example: labels that are a plain copy of the ids, in data that is meant for an assistant-only loss.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.rules.labels_differ import has_sound_mask
from tokviz.analysis.audit.runs import NONE, Runs
from tokviz.analysis.audit.sequences import EncodedChat, RowSequence, StoredRow
from tokviz.model.text import Ints


def check(documents: Documents) -> Runs:
    if not documents.training.spares_prompts:
        return NONE
    prompts = documents.stored_prompts | documents.in_each(RowSequence, _trained_prompts)
    is_sound = has_sound_mask(documents) | ~documents.has_mask
    return prompts & documents.trained & documents.tokens & documents.whole(is_sound)


def _trained_prompts(row: RowSequence, _: IdTable) -> Ints | list[int]:
    if row.trained is None:
        return []
    if isinstance(row, EncodedChat):
        messages, contents = row.conversation.messages, row.rendered.contents
        spans = [span for n, span in contents.items() if messages[n]["role"] != "assistant"]
        return np.flatnonzero(row.overlapping(spans) & row.trained)
    return (
        np.flatnonzero(row.trained[: row.prompt_length or 0]) if isinstance(row, StoredRow) else []
    )


RULE = Rule(
    "prompt-trained",
    "error",
    rank=84,
    having="a system's, a user's or a tool's turn that is trained",
    consequence="The model learns to write prompts and the results of tools.",
    remedy="Set the labels of those turns to -100. If that training is meant, choose the loss all.",
    check=check,
    needs_right_tokenizer=True,
)
