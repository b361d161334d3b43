"""Put an `Audit` into words, for the terminal and for HTML alike."""

from tokviz.analysis.audit.findings import KINDS, OF_A_FILE, DataFinding
from tokviz.analysis.audit.origin import STRETCH
from tokviz.analysis.audit.result import Audit, Bin
from tokviz.analysis.audit.row_view import RowView, ShownSequence
from tokviz.render.text import lint as lint_text
from tokviz.runtime.wording import counted, listing

_LAYOUTS = {
    "messages": "conversations",
    "sharegpt": "ShareGPT conversations",
    "prompt-completion": "prompts and completions",
    "alpaca": "Alpaca instructions",
    "preference": "chosen and rejected answers",
    "text": "plain text",
    "input_ids": "rows of ids",
    "nanogpt": "a bare nanoGPT shard",
    "llm.c": "an llm.c shard",
    "megatron": "a Megatron shard",
    "datatrove": "a datatrove shard",
    "npy": "a NumPy shard",
}
_VERDICTS = {
    "yes": "they fit this tokenizer",
    "no": "it did not write them, or not all",
    "some": "it did not write some of the files",
    "unknown": "too few ids to tell, or others would fit it as well",
}
_MOST_PLACES = 8

ORIGIN_METHOD = (
    f"Agreement is the share of sampled stretches of {STRETCH} ids that come back when they are "
    "decoded and encoded again."
)


def read_as(audit: Audit) -> str:
    """Say what the files were taken for."""
    kinds = []
    for file in (scanned.to_dict() for scanned in audit.files):
        kinds.append(_LAYOUTS[file["layout"]] + (f" of {file['dtype']}" if file["dtype"] else ""))
    what = audit.files[0].name if len(audit.files) == 1 else counted(len(audit.files), "file")
    return f"Read {what} as {listing([*dict.fromkeys(kinds)], 6)}."


def sizes(audit: Audit) -> str:
    documents = f" with {counted(audit.documents, 'document')}" * (audit.documents > audit.rows)
    share = f" ({audit.trained_tokens / audit.tokens:.0%})" if audit.tokens else ""
    return (
        f"{counted(audit.rows, 'row')}{documents}: {counted(audit.tokens, 'token')}, and "
        f"{audit.trained_tokens:,} trained{share}."
    )


def lengths(audit: Audit) -> str:
    return "Lengths: " + ", ".join(f"{name} {n:,}" for name, n in audit.lengths.items()) + "."


def cut(audit: Audit) -> str:
    if audit.cut is None:
        return ""
    max_len, rows, tokens, trained = audit.cut
    if not rows:
        return f"A maximum length of {max_len:,} cuts nothing."
    return (
        f"A maximum length of {max_len:,} cuts {counted(rows, 'row')}: {counted(tokens, 'token')}, "
        f"and {trained:,} of them trained."
    )


def origin_rows(audit: Audit) -> list[tuple[str, str, str]]:
    """Return each tokenizer that was tried, its agreement, and what that means."""
    return [(name, f"{share:.0%}", _VERDICTS[verdict]) for name, share, verdict in audit.origin]


def bin_label(bin: Bin) -> str:
    return f"{bin.start:,}" + f"–{bin.stop - 1:,}" * (bin.stop - bin.start > 1)


def facts(finding: DataFinding, several_files: bool) -> list[tuple[str, str]]:
    """Return the terms and values that are listed under a finding's message."""
    by_file: dict[str, list[str]] = {}
    for file, row in finding.rows[:_MOST_PLACES]:
        by_file.setdefault(file, []).append(str(row))
    if finding.code in OF_A_FILE:
        term, places = "files", ", ".join(by_file)
    else:
        listed = (f"{file}: " * several_files + ", ".join(rows) for file, rows in by_file.items())
        term, places = "rows", "; ".join(listed)
    more = finding.count - _MOST_PLACES
    return [(term, places + f" and {more:,} more" * (more > 0)), *lint_text.facts(finding)]


def row_faults(view: RowView) -> list[tuple[str, str]]:
    """Return the code of each fault of a row, and a sentence on it."""
    if "empty" in view.evidence:
        return [("skipped", "Its text is empty.")]
    return [
        (code, f"It has {kind.having}{': ' * bool(found.detail)}{found.detail}.")
        for code, kind in KINDS.items()
        if (found := view.evidence.get(code))
    ]


def sequence_summary(sequence: ShownSequence) -> str:
    shown, title = len(sequence.labels), f"{sequence.title.capitalize()}: " * bool(sequence.title)
    if shown < sequence.length:
        last = sequence.first + shown
        return f"{title}Tokens {sequence.first + 1:,} to {last:,} of {sequence.length:,}."
    return f"{title}{counted(shown, 'token')}, and {sum(sequence.trained):,} trained."
