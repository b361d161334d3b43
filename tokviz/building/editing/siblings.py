"""Keep the other vocabularies of a folder in step with its extended `tokenizer.json`."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from google.protobuf.message import DecodeError

from tokviz.building.destination import TOKENIZER_JSON
from tokviz.building.draft import Draft
from tokviz.building.editing.sentencepiece_file import append_learned
from tokviz.building.extending import vocabulary
from tokviz.building.extending.extension import Learned
from tokviz.formats import detect
from tokviz.formats.exporting import TokenizerJson
from tokviz.formats.sentencepiece.proto import new_model
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.files import decode_text
from tokviz.runtime.json_files import read_object
from tokviz.runtime.notices import Notice
from tokviz.runtime.wording import listing


def extend_others(draft: Draft, content: TokenizerJson, pieces: Sequence[Learned]) -> list[Notice]:
    """Append the pieces to each file in which they get the same ids, and leave the rest out."""
    ids = vocabulary.ids_of(content["model"])
    formats = {path.name: format for path, format in detect.contents(draft.folder).items()}
    stale = []
    for file in detect.tokenizer_files(draft.folder):
        if file.name == TOKENIZER_JSON:
            continue
        kind = formats[file.name].name
        parts = [name for name, format in formats.items() if format.part_of == kind]
        held = _pieces_of(file, kind)
        lacking = sorted(ids.keys() - held.keys(), key=ids.__getitem__)
        is_in_step = bool(held) and held.items() <= ids.items()
        follows = [ids[piece] for piece in lacking] == [*range(len(held), len(ids))]
        if is_in_step and kind == "vocab.json" and len(parts) == 1 and _fits_merges(pieces):
            draft.write_bytes(file.name, json.dumps(ids, ensure_ascii=False).encode())
            _append_lines(
                draft, parts[0], [" ".join(p.piece.merge) for p in pieces if p.piece.merge]
            )
        elif is_in_step and follows and kind == "vocab.txt" and "\n" not in "".join(lacking):
            _append_lines(draft, file.name, lacking)
        elif is_in_step and kind == "SentencePiece" and len(held) == pieces[0].id:
            model = new_model().FromString(file.read_bytes())
            append_learned(model, content, pieces)
            draft.write_bytes(file.name, model.SerializeToString())
        else:
            stale += [file.name, *parts]
    for name in stale:
        draft.remove(name)
    notice = Notice(
        "files-left-out",
        f"Left out, since the new pieces cannot have the same ids there: {listing(stale, 6)}.",
    )
    return [notice] if stale else []


def _pieces_of(file: Path, kind: str) -> dict[str, int]:
    """Return the ids of the pieces that a file itself lists, or none if it is not to be changed."""
    pieces = []
    with suppress(TokvizError, DecodeError):
        if kind == "vocab.json":
            return read_object(file)
        if kind == "vocab.txt":
            pieces = re.split("\r?\n", decode_text(file.read_bytes(), str(file)).rstrip("\r\n"))
        elif kind == "SentencePiece":
            pieces = [entry.piece for entry in new_model().FromString(file.read_bytes()).pieces]
    return {piece: id for id, piece in enumerate(pieces)}


def _fits_merges(pieces: Sequence[Learned]) -> bool:
    return all(len(learned.piece.spelling.split()) == 1 for learned in pieces)


def _append_lines(draft: Draft, name: str, lines: Sequence[str]) -> None:
    data = (draft.folder / name).read_bytes()
    end = "\r\n" if b"\r\n" in data else "\n"
    draft.write_bytes(name, data.rstrip(b"\r\n") + end.join(["", *lines, ""]).encode())
