"""Finds documents with no end token after their last trained word, where the model should stop.

Example: `<s> Hi`. White space, padding and masked tokens may follow the end token.
"""

import numpy as np

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import BLANK, END
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.rules.labels_differ import has_sound_mask
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.search import seek
from tokviz.model.text import Ints, Mask


def last_word_or_end(documents: Documents, chosen: Mask) -> Ints:
    """Return each chosen document's last end token or trained word, or else its first token."""
    table, ids, tokens, ranks = documents.table, documents.ids, documents.tokens, documents.ranks
    is_masked = has_sound_mask(documents) & (documents.trained_lengths > 0)
    counted = documents.trained | documents.whole(~is_masked)

    def is_wanted(at: Ints) -> Mask:
        return (
            table.has(ids[at], END) | (~table.has(ids[at], BLANK) & counted.has(at))
        ) & tokens.has(at)

    numbers = np.flatnonzero(chosen & (documents.lengths > 0))
    last = tokens.nth(ranks[numbers + 1] - 1)
    rest = ~table.has(ids[last], END)  # In most shards, no document is left to search.
    last[rest] = seek(ids, last[rest], tokens.nth(ranks[numbers[rest]]), -1, is_wanted)
    return last


def check(documents: Documents) -> Runs:
    last = last_word_or_end(documents, documents.should_end)
    return Runs.at(last[~documents.table.has(documents.ids[last], END)])


RULE = Rule(
    "missing-eos",
    "warning",
    rank=30,
    having="no end token after its last words",
    consequence="The model does not learn to stop there, and packed documents run into each other.",
    remedy="Append EOS to each document, and check whether truncation has cut it off.",
    check=check,
    detail=lambda fault: f"no end token follows token {fault.first + 1:,}",
    needs_right_tokenizer=True,
)
