"""Finds documents that end, but mask every end token, so that the model never learns to stop.

Example: `Hi </s> </s>` with the labels `Hi -100 -100`, from a collator that masks padding by id.
"""

from tokviz.analysis.audit.documents import Documents
from tokviz.analysis.audit.id_table import END
from tokviz.analysis.audit.rule import Rule
from tokviz.analysis.audit.rules.labels_differ import has_sound_mask
from tokviz.analysis.audit.rules.missing_eos import last_word_or_end
from tokviz.analysis.audit.runs import NONE, Runs


def check(documents: Documents) -> Runs:
    chosen = documents.should_end & has_sound_mask(documents) & (documents.trained_lengths > 0)
    if not chosen.any():
        return NONE
    trained_ends = documents.having(END, documents.trained & documents.tokens)
    chosen &= trained_ends.count(documents.edges) == 0
    last = last_word_or_end(documents, chosen)
    return Runs.at(last[documents.table.has(documents.ids[last], END)])


RULE = Rule(
    "eos-not-trained",
    "error",
    rank=80,
    having="no end token that is trained",
    consequence="The model never learns to stop.",
    remedy="Mask padding by position and not by id, and take the end token into the answer's mask.",
    check=check,
    needs_right_tokenizer=True,
)
