"""Find padding where no attention mask marks it: a run of one padding token at either end.

In `<pad> <pad> <s> Hi </s> </s> </s>`, the first two tokens are padding, and so are the last two.
The unknown token pads too, but only before BOS or after an end token is it sure to be padding.
"""

import numpy as np

from tokviz.analysis.audit.id_table import BLANK, END, PAD, UNKNOWN, IdTable
from tokviz.analysis.audit.runs import Runs
from tokviz.analysis.audit.search import seek
from tokviz.model.text import Ints


def padding_in(table: IdTable, ids: Ints, documents: Runs) -> Runs:
    return _leading(table, ids, documents) | _trailing(table, ids, documents)


def _leading(table: IdTable, ids: Ints, documents: Runs) -> Runs:
    may_pad = table.has(ids[documents.start], PAD | UNKNOWN)
    start, stop = documents.start[may_pad], documents.stop[may_pad]
    after = seek(ids, start + 1, stop, 1, lambda at: ids[at] != ids[at - 1])
    after = np.where(after < stop, after, start)  # A run that fills the document is trailing.
    first, is_bos = ids[start], ids[start] == table.bos
    # A text can start with one EOS. Where that is BOS too, two are a doubled BOS.
    may_be_real = table.has(first, END) * (1 + is_bos)
    pads = (table.has(first, PAD) | (ids[after] == table.bos)) & (after - start > may_be_real)
    return Runs.between(start[pads], (after - is_bos)[pads])


def _trailing(table: IdTable, ids: Ints, documents: Runs) -> Runs:
    last = ids[documents.stop - 1]
    # A single end token is no padding, and that clears most documents of a shard at once.
    may_pad = ~table.has(last, END) | (last == ids[np.maximum(documents.stop - 2, 0)])
    may_pad[may_pad] = table.has(last[may_pad], PAD | UNKNOWN)
    start, stop, last = documents.start[may_pad], documents.stop[may_pad], last[may_pad]
    run = seek(ids, stop - 1, start, -1, lambda at: ids[at] != ids[at - 1])
    word = seek(ids, run - 1, start - 1, -1, lambda at: ~table.has(ids[at], BLANK))
    has_ended = (word >= start) & table.has(ids[word], END)
    # Where padding is EOS, the first of the run is real, unless the text has ended before it.
    is_real = table.has(last, END) & ~has_ended
    pads = has_ended | table.has(last, PAD)
    return Runs.between((run + is_real)[pads], stop[pads])
