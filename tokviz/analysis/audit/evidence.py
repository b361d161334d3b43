"""Say what one sequence shows of a fault."""

from tokviz.analysis.audit.id_table import IdTable
from tokviz.analysis.audit.sequences import TokenSequence
from tokviz.analysis.audit.tally import Evidence
from tokviz.model.text import Ints
from tokviz.runtime.wording import counted

_AROUND = 8
"""The tokens on each side of a fault that an example has."""


def evidence(code: str, sequence: TokenSequence, positions: Ints, table: IdTable) -> Evidence:
    ids, first = sequence.ids, int(positions[0])
    id, labels = int(ids[first]), sequence.labels
    spelling = table.view.piece_or_placeholder(id).spelling
    match code:
        case "id-out-of-range":
            detail = f"token {first + 1:,} has the id {id}"
        case "labels-differ" if labels is not None and len(labels) != len(ids):
            detail = f"there are {len(labels):,} labels for {len(ids):,} ids"
        case "labels-differ" if labels is not None:
            is_next = first + 1 < len(ids) and labels[first] == ids[first + 1]
            detail = f"token {first + 1:,} has the id {id} and the label {labels[first]}"
            detail += ", which is the next token's id" * bool(is_next)
        case "over-length" | "answer-cut":
            noun = "token" if code == "over-length" else "trained token"
            detail = f"the cut takes {counted(len(positions), noun)}"
        case "padding-trained":
            detail = f"the loss counts {counted(len(positions), 'padding token')}"
        case "text-lost" if sequence.loss_detail:
            detail = sequence.loss_detail
        case "nothing-trained":
            detail = ""
        case "missing-eos":
            detail = f"no end token follows token {first + 1:,}"
        case _:
            detail = f"see token {first + 1:,}, {spelling}"
    around = ids[max(0, first - _AROUND) : first + _AROUND + 1].tolist()
    data = b"".join(
        piece.surface or piece.spelling.encode()
        for piece in map(table.view.piece_or_placeholder, around)
    )
    return Evidence(detail, data.decode(errors="ignore"))
