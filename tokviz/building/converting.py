"""Write a tokenizer in another format, and compare the result with it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from tokviz.analysis.diff.diffing import SEARCH_SIZE
from tokviz.building import auto_config
from tokviz.building.destination import RANK_FILE, TOKENIZER_JSON
from tokviz.building.draft import Draft
from tokviz.building.older_transformers import keep_class_of_hub_name, load_in_both
from tokviz.building.written import Written, compare, drafting, name_for, open_copy
from tokviz.formats import detect, exporting
from tokviz.formats.detect import FOR_TRANSFORMERS, STAND_INS
from tokviz.formats.flavor import META_FILE
from tokviz.formats.ranks.encodings import rank_file
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG, VERSIONED_FILES
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing

TARGETS = {"huggingface": "A tokenizer.json", "tiktoken": "A rank file"}
"""The formats that can be written, each with what messages call it."""


def convert(source: TokenizerHandle, to: str, out: Path, overwrite: bool = False) -> Written:
    """Write the tokenizer into the directory `out`, as one of the `TARGETS`.

    It is written even if it differs. The result holds the proof, or else the witnesses.
    """
    to = to.strip().lower()
    if to not in TARGETS:
        raise TokvizError(f"tokviz cannot write {to!r}. Choose {' or '.join(TARGETS)}.")
    with drafting(source, out, overwrite) as draft:
        notices = run_isolated(partial(_write, draft, to), [source], SEARCH_SIZE, slow=True)
        result = compare(draft, open_copy(source, draft.folder, name_for(source, out, "converted")))
        written = draft.publish()
    notices = [*notices, *draft.files.notices(), *result.notices]
    return Written(**vars(replace(result, notices=notices)), written=written)


def write_tokenizer_json(draft: Draft, backend: Backend) -> list[Notice]:
    """Make a `tokenizer.json` the draft's tokenizer, and return notices."""
    source, dropped = draft.source, [*STAND_INS]
    if source.info.format == "huggingface" and source.file:
        (draft.folder / source.file.name).replace(draft.folder / TOKENIZER_JSON)
    else:
        draft.write_json(TOKENIZER_JSON, exporting.tokenizer_json(backend))
        dropped.append(META_FILE if source.info.flavor else "")
        if source.spec.path and not source.spec.path.is_dir():
            dropped += [file.name for file in detect.contents(draft.folder)]
    notices = _leave_out(draft, {*dropped} - {TOKENIZER_JSON})
    with draft.editing(CONFIG) as config:
        config.pop(VERSIONED_FILES, None)
        if source.info.format == "tiktoken":
            config.pop("pat_str", None)
    return [*notices, *_configure(draft, backend, TOKENIZER_JSON)]


def _write(draft: Draft, to: str) -> list[Notice]:
    try:
        keep_class_of_hub_name(draft)
        if to == "tiktoken":
            notices = _write_ranks(draft, draft.named.backend)
        else:
            notices = write_tokenizer_json(draft, draft.source.backend)
        return [*notices, *load_in_both(draft)]
    except exporting.CannotHoldError as reason:
        raise TokvizError(
            f"{draft.source.origin}: {TARGETS[to].lower()} cannot hold it: {reason}."
        ) from reason


def _write_ranks(draft: Draft, backend: Backend) -> list[Notice]:
    table = exporting.rank_table(backend)
    others = [file.name for file in detect.contents(draft.folder)]
    notices = _leave_out(draft, {*others, META_FILE if draft.source.info.flavor else ""})
    draft.write_bytes(RANK_FILE, rank_file(table.ranks))

    assert backend.definition
    added = backend.definition.added
    specials = [
        exporting.added_token(id, content, special=added[content].get("special", True))
        for content, id in sorted(table.specials.items(), key=lambda entry: entry[1])
    ]
    auto_config.number_tokens(draft, {token["content"]: token for token in specials})
    with draft.editing(CONFIG) as config:
        config |= {"pat_str": table.pattern, VERSIONED_FILES: [FOR_TRANSFORMERS]}
    content = exporting.tokenizer_json(draft.open(RANK_FILE).backend)
    draft.write_json(FOR_TRANSFORMERS, content | {"added_tokens": specials})
    if missing := sum(bytes([byte]) not in table.ranks for byte in range(256)):
        sentence = f"{missing} of the 256 bytes have no piece. tiktoken fails on such a byte."
        notices.append(Notice("missing-bytes", sentence))
    return [*_misplaced_merges(backend), *notices, *_configure(draft, backend, FOR_TRANSFORMERS)]


def _misplaced_merges(backend: Backend) -> list[Notice]:
    """Return a notice if the ids cannot serve as ranks."""
    assert backend.definition
    ids, merges = backend.definition.ids, backend.definition.merges
    order = [ids[piece] for piece in dict.fromkeys(map("".join, merges))]
    sentence = (
        "Its ids are not in the order of its merges, and a rank file has one number for both. "
        "The ids were kept, so the rank file merges in another order."
    )
    return [] if order == sorted(order) else [Notice("merge-order", sentence)]


def _configure(draft: Draft, backend: Backend, name: str) -> list[Notice]:
    """Give `AutoTokenizer` the ids of the file `name`, and the backend's roles."""
    files = backend.config_files
    if not (files and files.describes_a_tokenizer):
        auto_config.write_first_config(draft, backend)
    elif name == TOKENIZER_JSON and backend.info.format == "huggingface":
        return []  # The folder is as it was, and another class would change its ids.
    return auto_config.follow_file(draft, name, auto_config.role_tokens(backend))


def _leave_out(draft: Draft, names: set[str]) -> list[Notice]:
    """Remove those of the files that the draft has, and say which if a directory was named."""
    present = sorted(filter(draft.has, names))
    for name in present:
        draft.remove(name)
    path = draft.source.spec.path
    sentence = f"Left out, since they belong to the old format: {listing(present, 6)}."
    return [Notice("files-left-out", sentence)] if present and path and path.is_dir() else []
