"""The report of `audit`."""

from collections.abc import Iterator

from tokviz.analysis.audit.layouts import RowFormat
from tokviz.analysis.audit.origin import STRETCH
from tokviz.analysis.audit.result import Audit, DataFinding
from tokviz.analysis.audit.row_view import RowView
from tokviz.analysis.audit.training import ASSISTANT, COMPLETION
from tokviz.render.blocks import (
    Bar,
    Block,
    Chart,
    Code,
    Entry,
    Heading,
    Paragraph,
    Report,
    Section,
    Table,
    Verdict,
    notes,
)
from tokviz.render.reports import chat, lint
from tokviz.runtime.wording import counted, listing

_LAYOUTS = {
    "messages": "conversations",
    "sharegpt": "ShareGPT conversations",
    "prompt-completion": "prompts and completions",
    "alpaca": "Alpaca instructions",
    "preference": "chosen and rejected answers",
    "text": "plain text",
    "input_ids": "rows of ids",
    "rollout": "rollouts",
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

_ORIGIN_METHOD = (
    f"Agreement is the share of sampled stretches of {STRETCH} ids that come back when they are "
    "decoded and encoded again."
)


def report(audit: Audit) -> Report:
    """Return the findings, each with its first row, or else the one row that was asked for."""
    blocks: list[Block] = [verdict(audit), *notes(audit.notices)]
    rest: list[Block] = []
    for finding in audit.findings:
        first = audit.first_rows.get(finding.code)
        rest.append(Section([entry(audit, finding), *([_titled(first, True)] if first else [])]))
    rest += [_titled(view, True) for view in audit.batch]
    rest += figures(audit)
    blocks += [_titled(audit.row, False), Section(rest, optional=True)] if audit.row else rest
    return Report(f"{audit.name}: {audit.files[0].name}", blocks)


def verdict(audit: Audit) -> Verdict:
    kinds = [
        _LAYOUTS[file["layout"]] + (f" of {file['dtype']}" if file["dtype"] else "")
        for file in (scanned.to_dict() for scanned in audit.files)
    ]
    what = audit.files[0].name if len(audit.files) == 1 else counted(len(audit.files), "file")
    documents = f" with {counted(audit.documents, 'document')}" * (audit.documents > audit.rows)
    sizes = f"{counted(audit.rows, 'row')}{documents}: {counted(audit.tokens, 'token')}"
    answer = lint.verdict(audit, sizes + _trained(audit), *_coverage(audit))
    read = f"Read {what} as {listing([*dict.fromkeys(kinds)], 6)}."
    return answer._replace(detail=f"{read} {answer.detail}".strip())


def _trained(audit: Audit) -> str:
    """Say how many tokens are trained. Where the loss is an assumption, give both numbers."""
    trained, tokens = audit.trained_tokens, audit.tokens
    if any(isinstance(f.how, RowFormat) and f.how.ids.labels_are_targets for f in audit.files):
        return f", and {trained:,} more as targets."
    share = f" ({trained / tokens:.0%})" if 0 < tokens >= trained else ""
    if audit.assumed == ASSISTANT:
        own = f"{trained:,}{share} with a loss on the assistant's turns"
        return f". Trained: {own}, or all {tokens:,} by TRL's default."
    if audit.assumed == COMPLETION:
        own = f"{trained:,}{share} with a loss on the completion"
        return f". Trained: {own}, which is TRL's default, or else all {tokens:,}."
    return f", and {trained:,} trained{share}."


def _coverage(audit: Audit) -> Iterator[str]:
    if audit.stored_chats:
        yield f"Held {counted(audit.stored_chats, 'stored chat')} to the chat template."
    if any(file.shard for file in audit.files):
        yield "Of a shard, only a sample is encoded again, and no chat is read back into turns."


def entry(audit: Audit, finding: DataFinding) -> Entry:
    by_file: dict[str, list[str]] = {}
    for file, number in finding.rows[:_MOST_PLACES]:
        by_file.setdefault(file, []).append(str(number))
    if finding.counts_files:
        term, places = "files", ", ".join(by_file)
    else:
        is_named = len(audit.files) > 1 or [*by_file] != [audit.files[0].name]
        listed = (f"{file}: " * is_named + ", ".join(rows) for file, rows in by_file.items())
        term, places = "rows", "; ".join(listed)
    more = finding.count - _MOST_PLACES
    where = [(term, places + f" and {more:,} more" * (more > 0))] if places else []
    return lint.entry(finding, [*where, *lint.facts_of(finding)])


def figures(audit: Audit) -> list[Block]:
    """Return who wrote the ids, and the documents' lengths. Bars past the cut are marked."""
    origin = [(name, f"{share:.0%}", _VERDICTS[verdict]) for name, share, verdict in audit.origin]
    about = ", ".join(f"{name} {length:,}" for name, length in audit.lengths.items()) + "."
    limit, rows, tokens, trained = audit.cut or (0, 0, 0, 0)
    if limit:
        cut = f"{counted(rows, 'row')}: {counted(tokens, 'token')}, and {trained:,} of them trained"
        about += f" A maximum length of {limit:,} cuts {cut if rows else 'nothing'}."
    bars = [
        Bar(f"{start:,}" + f"–{stop - 1:,}" * (stop - start > 1), count, 0 < limit < start)
        for start, stop, count in audit.histogram
    ]
    return [
        Table("Origin of the ids", ["tokenizer", "agreement", "meaning"], origin, _ORIGIN_METHOD),
        Heading("Lengths", about),
        Chart(("tokens", "documents"), bars),
    ]


def row(view: RowView) -> list[Block]:
    """Return one row's faults, and its tokens."""
    blocks: list[Block] = [Entry(code, sentence, "bad") for code, sentence in view.sentences]
    if view.is_foreign:
        unchecked = "The file has the wrong width or tokenizer, so this row was not fully checked."
        blocks.append(Paragraph(unchecked, "small"))
    elif not blocks:
        blocks.append(Paragraph("No fault was found in this row.", "small"))
    blocks += [Code("row", [view.source])] if view.source else []
    for part in view.sequences:
        shown, start = len(part.labels), part.first + 1
        summary = f"{counted(shown, 'token')}, and {sum(part.trained):,} trained."
        if shown < part.length:
            summary = f"Tokens {start:,} to {part.first + shown:,} of {part.length:,}."
        blocks.append(
            Paragraph(f"{part.title.capitalize()}: " * bool(part.title) + summary, "small")
        )
        blocks += chat.struck(part.dropped)
        view_options = {"focus": part.focus, "decoding": True}
        blocks.append(chat.labelled(part.result, "loss", part.labels, (), start, **view_options))
    return blocks


def _titled(view: RowView, optional: bool) -> Section:
    return Section([Heading(f"Row {view.row:,} of {view.file}"), *row(view)], optional)
