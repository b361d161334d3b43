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
        is_word = ~table.has(ids[at], BLANK) & counted.has(at)
        return (table.has(ids[at], END) | is_word) & tokens.has(at)

    numbers = np.flatnonzero(chosen & (documents.lengths > 0))
    first, last = tokens.nth(ranks[numbers]), tokens.nth(ranks[numbers + 1] - 1)
    return seek(ids, last, first, -1, is_wanted)


def check(documents: Documents) -> Runs:
    # A quick look at the last position clears most documents of a shard.
    table, ids, stops = documents.table, documents.ids, documents.edges[1:] - 1
    has_ended = table.has(ids[stops], END) & documents.tokens.has(stops) if len(ids) else np.True_
    last = last_word_or_end(documents, documents.should_end & ~has_ended)
    return Runs.at(last[~table.has(ids[last], END)])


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
