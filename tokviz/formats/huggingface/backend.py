"""Recognise and run any `tokenizer.json`."""

import copy
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from tokviz.formats.corpus_encoding import cuts
from tokviz.formats.file_format import FileFormat, TokenizerFile, json_with
from tokviz.formats.huggingface import cutting, definitions, guards
from tokviz.formats.huggingface.conflicts import config_conflicts
from tokviz.formats.huggingface.observer import Observer, normalizer_steps
from tokviz.formats.huggingface.spans import SpanFinder
from tokviz.formats.huggingface.spelling import Spelling, step_settings
from tokviz.formats.roles import conventional_roles
from tokviz.model.backend import Backend, EncodedBatch, TokenizerInfo
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Definition, PreTokenized, Stage
from tokviz.model.piece import Piece, PieceKind
from tokviz.model.spans import (
    ByteStatus,
    TokenSpans,
    end_to_end,
    index_pieces,
    join_spans,
    reorder_runs,
)
from tokviz.model.text import Ints, Mask
from tokviz.offsets.repeated_words import spans_by_distinct_words
from tokviz.runtime.errors import native_errors
from tokviz.runtime.notices import Notice

_ID_RANGE = 2**32
_RECENT_PIECES = 20_000
"""The pieces that are cached between texts. After a keystroke, nearly all are needed again."""
_LONG = 20_000
_CACHED = ("definition", "pieces", "unlimited", "_observer", "_span_finder", "_recent_piece")


class HuggingFace(Backend):
    unrecorded: tuple[str, ...] = ()
    """As in `Definition`, for a `tokenizer.json` that was built from another format."""
    _tables_from: "HuggingFace | None" = None
    """The backend whose pieces, scores and merges this one shares."""

    def __init__(self, path: Path, definition: dict[str, Any], text: str | None = None) -> None:
        """Open a parsed `tokenizer.json`. `text` is its JSON, if the caller has that at hand.

        With `text`, the parsed tables are kept, so the caller must not change them.
        """
        self._path = path
        guards.check_vocabulary(path, definition)
        self._text = text or json.dumps(definition)
        with native_errors(f"{path}: not a valid tokenizer", "Correct that, or export it again."):
            native = Tokenizer.from_str(self._text)
        self._model = {k: v for k, v in definition["model"].items() if k not in ("vocab", "merges")}
        self._parsed_model = definition["model"] if text else None
        self._listed = definition.get("added_tokens") or []
        self._use(native, self._model)

    def _use(self, native: Tokenizer, model: dict[str, Any]) -> None:
        """Run this native tokenizer from now on, and describe it in `info`."""
        self._native = native
        guards.check_lengths(self._path, native)
        processors = [*step_settings(native.post_processor)]
        guards.check_template(self._path, processors)
        self._has_template = any(step["type"] != "ByteLevel" for step in processors)
        self._spelling = Spelling.of(native, model)
        self._added = native.get_added_tokens_decoder()
        unknown = model.get("unk_token")
        self._unknown_id = native.model.token_to_id(unknown) if unknown else model.get("unk_id")
        self._unknown_ids: set[int] = set() if self._unknown_id is None else {self._unknown_id}

        notices = []
        if dropout := model.get("dropout"):
            native.model.dropout = None
            sentence = f"The stored BPE dropout of {dropout} is switched off, so ids repeat."
            notices.append(Notice("dropout-off", sentence))
        special_ids = {id for id, token in self._added.items() if token.special}
        specials = [*filter(None, map(self.piece, sorted(special_ids | self._unknown_ids)))]
        bos, eos = conventional_roles(specials)
        self.info = TokenizerInfo(
            format="huggingface",
            algorithm=type(native.model).__name__,
            vocab_size=native.get_vocab_size(),
            specials=specials,
            byte_fallback=self._spelling.byte_fallback,
            byte_level=self._spelling.byte_level,
            limits_length=bool(native.truncation or native.padding),
            bos=bos,
            eos=eos,
            pad=(native.padding or {}).get("pad_id"),
            notices=notices,
        )

    def piece(self, id: int) -> Piece | None:
        if not 0 <= id < _ID_RANGE or self._native.id_to_token(id) is None:
            return None
        return self._piece_as_matched(id, id in self._added and id != self._unknown_id)

    def find(self, spelling: str) -> int | None:
        id: int | None = self._native.token_to_id(spelling)
        return id

    def encode(self, text: str, specials: bool) -> Ints:
        return self._encode([text], specials).ids

    def encode_batch(self, texts: list[str], specials: bool) -> EncodedBatch:
        if self._native.padding:  # In a batch, a text would be padded to the longest.
            return super().encode_batch(texts, specials)
        return self._encode(texts, specials)

    def decode(self, ids: list[int], keep_specials: bool) -> str:
        # Unlike `decode`, this frees the GIL.
        decode = partial(self._native.decode_batch, skip_special_tokens=not keep_specials)
        return "".join(decode([part])[0] for part in cutting.id_parts(self._native, ids))

    def encode_with_spans(self, text: str, specials: bool) -> TokenSpans:
        guards.check_words(self._path, self._native, text)
        if len(parts := cuts.parts(self, text, space=" ")) == 1:
            return self._post_process(*self._spans(text), specials)
        found, size, template = [], 0, None
        for part in parts:
            encoding, spans = self._spans(part)
            found.append((size, spans))
            size += len(spans.status)
            template = encoding if template is None or not len(template) else template
        assert template is not None
        joined = join_spans(found, size, ByteStatus.KEPT)
        return joined.surround(*self._around(template, specials)[:2])

    @cached_property
    def pieces(self) -> list[Piece]:
        ids, irregular = self.definition.ids, {*self._added, *self._unknown_ids}
        pieces = dict(zip(ids.values(), self._spelling.pieces(ids), strict=True))
        pieces |= {id: self.piece_or_placeholder(id) for id in irregular}
        return [*map(pieces.__getitem__, sorted(pieces))]

    def content_key(self, piece: Piece) -> bytes:
        return self._spelling.with_boundaries(piece) or super().content_key(piece)

    def pre_tokenize(self, text: str) -> PreTokenized:
        guards.check_words(self._path, self._native, text)
        return self._span_finder.pre_tokenize(text, self._observer.observe(text))

    @cached_property
    def outline(self) -> Definition:
        """The definition without its scores and merges, which take far longer to read."""
        outline = definitions.outline(self._native, self._model, self._listed)
        return replace(outline, unrecorded=self.unrecorded)

    @cached_property
    def definition(self) -> Definition:
        if self._tables_from is None:
            model, self._parsed_model = self._parsed_model, None
            whole = definitions.with_tables(self.outline, model or json.loads(self._text)["model"])
        else:
            whole = self._tables_from._with_tables(self.outline)
        return replace(whole, build=self._with_definition)

    def with_outline(self, outline: Definition) -> "HuggingFace":
        """Return a tokenizer with other steps or added tokens around the same vocabulary.

        It shares the native model, unless that model's own settings differ.
        """
        if outline.steps[Stage.MODEL] != self.outline.steps[Stage.MODEL]:
            return self._with_definition(self._with_tables(outline))
        return self._patched(outline, self.outline)

    def tokenizer_json(self) -> dict[str, Any]:
        """Return the content of a `tokenizer.json` that gives this tokenizer."""
        content: dict[str, Any] = json.loads(self._text or self._native.to_str())
        return content

    def _with_tables(self, outline: Definition) -> Definition:
        whole = self.definition
        return replace(outline, ids=whole.ids, scores=whole.scores, merges=whole.merges)

    def _with_definition(self, definition: Definition) -> "HuggingFace":
        """Return a copy of this backend that follows a patched definition."""
        patched = self._patched(definition, self.definition)
        patched.definition = replace(definition, build=patched._with_definition)
        return patched

    def _patched(self, changed: Definition, original: Definition) -> "HuggingFace":
        patched = copy.copy(self)
        for name in _CACHED:
            vars(patched).pop(name, None)
        patched._text, patched._tables_from, patched.in_file = "", self, None
        patched.outline = changed
        with native_errors(f"{self._path}: not valid with this change"):
            patched._use(*definitions.build(changed, original, self._native))
        return patched

    @cached_property
    def _observer(self) -> Observer:
        return Observer(self._native)

    @cached_property
    def _span_finder(self) -> SpanFinder:
        steps = normalizer_steps(self._native)
        lookup = lru_cache(_RECENT_PIECES)(self._piece_as_matched)
        return SpanFinder(self._spelling, steps, self._added, lookup)

    @cached_property
    def _recent_piece(self) -> Callable[[int], Piece]:
        return lru_cache(_RECENT_PIECES)(self.piece_or_placeholder)

    @property
    def _has_byte(self) -> Mask:
        """For each byte, whether a byte-level model has a piece for it."""
        find = self._native.model.token_to_id
        return np.array([find(piece) is not None for piece in spell_bytes(bytes(range(256)))])

    @property
    def _only_drops_bytes(self) -> bool:
        """Whether no step but the model can lose text."""
        return self._native.normalizer is None and all(
            step["type"] in ("ByteLevel", "Digits") or step.get("behavior") == "Isolated"
            for step in step_settings(self._native.pre_tokenizer)
        )

    def _spans(self, text: str) -> tuple[Encoding, TokenSpans]:
        return (
            self._spans_end_to_end(text) or self._spans_by_words(text) or self._spans_observed(text)
        )

    def _spans_end_to_end(self, text: str) -> tuple[Encoding, TokenSpans] | None:
        """Lay the tokens end to end, or return None unless their bytes add up to the text.

        This is the fastest way, and it nearly always works for a byte-level model. A byte that the
        vocabulary lacks is dropped, so the tokens pass over it.
        """
        if not self._spelling.byte_level:
            return None
        # The text's alphabet shows at little cost whether that is worth trying.
        probe = "".join(sorted(set(text), reverse=True))
        if len(probe) < len(text) // 20 and self._spans_end_to_end(probe) is None:
            return None
        encoding = self._observer.encode(text)
        pieces, index = index_pieces(np.array(encoding.ids, np.int64), self._recent_piece)
        surfaces = [piece.surface for piece in pieces]
        if not all(surfaces):
            return None
        lengths = np.array([*map(len, surfaces)], np.int64)
        spelled = np.frombuffer(b"".join(surfaces), np.uint8)[reorder_runs(lengths, index)]
        spans = end_to_end(pieces, index, lengths[index])
        if spelled.tobytes() == text.encode():
            return encoding, spans
        data = np.frombuffer(text.encode(), np.uint8)
        kept = np.flatnonzero(self._has_byte[data])
        if not np.array_equal(spelled, data[kept]) or not self._only_drops_bytes:
            return None
        status = np.full(len(data), ByteStatus.DROPPED, np.uint8)
        status[kept] = ByteStatus.KEPT
        return encoding, TokenSpans(
            pieces, index, kept[spans.start], kept[spans.end - 1] + 1, status
        )

    def _spans_by_words(self, text: str) -> tuple[Encoding, TokenSpans] | None:
        """Find a long text's spans from its distinct words, or return None if the ids differ."""
        if len(text) < _LONG:
            return None
        native: list[Encoding] = []

        def spans_of_words(words: str) -> TokenSpans:
            with ThreadPoolExecutor(1) as pool:  # The library frees the GIL.
                whole = pool.submit(self._observer.encode, text)
                spans = self._spans_observed(words)[1]
            native.append(whole.result())
            return spans

        spans = spans_by_distinct_words(text, spans_of_words)
        if spans is None or spans.ids.tolist() != native[0].ids:
            return None
        return native[0], spans

    def _spans_observed(self, text: str) -> tuple[Encoding, TokenSpans]:
        """Find the spans by watching the pipeline. This is the slowest way, and always works."""
        observed = self._observer.observe(text)
        return observed.encoding, self._span_finder.encode_with_spans(text, observed)

    def _post_process(self, encoding: Encoding, spans: TokenSpans, specials: bool) -> TokenSpans:
        """Apply truncation, the template and padding, as the library does."""
        native = self._native
        if not (native.truncation or native.padding or self._has_template):
            return spans
        before, after, count = self._around(encoding, specials)
        cut_left = native.truncation and native.truncation["direction"] == "left"
        skipped = len(spans) - count if cut_left else 0
        return spans.keep(skipped, skipped + count).surround(before, after)

    def _around(self, encoding: Encoding, specials: bool) -> tuple[list[Piece], list[Piece], int]:
        """Return the tokens that go before and after an encoding, and how many of its own stay."""
        length = len(encoding)
        final = self._native.post_process(encoding, add_special_tokens=specials)
        ids = final.ids
        from_text = np.append(np.array(final.special_tokens_mask) == 0, False)
        first = int(from_text.argmax())
        count = min(int(from_text[first:].argmin()), length)
        before, after = ids[:first], ids[first + count :]
        added = {id: (self.piece(id) or Piece(id, "")).as_special() for id in {*before, *after}}
        return [added[id] for id in before], [added[id] for id in after], count

    def _piece_as_matched(self, id: int, matched_as_added: bool) -> Piece:
        """Return the piece for an id, as the model made it or as an added token matched.

        One id can be both: `[UNK]` is special when typed, and an added `é` is the byte E9 when a
        byte-level model produces it.
        """
        token = self._added.get(id)
        if token and matched_as_added:
            if token.special:
                return Piece(id, token.content, kind=PieceKind.SPECIAL)
            data = self._spelling.unmark(token.content).encode()
            return Piece(id, token.content, data, PieceKind.ADDED)
        spelling = self._native.model.id_to_token(id)
        if id == self._unknown_id:
            return Piece(id, spelling, kind=PieceKind.UNKNOWN)
        piece = self._spelling.piece(id, spelling)
        if token and piece.bytes == self._spelling.unmark(token.content).encode():
            return self._piece_as_matched(id, matched_as_added=True)
        return piece

    def _encode(self, texts: list[str], specials: bool) -> EncodedBatch:
        guards.check_words(self._path, self._native, *texts)
        encodings = self._native.encode_batch_fast(texts, add_special_tokens=specials)
        return EncodedBatch.of([encoding.ids for encoding in encodings])


def _open(file: TokenizerFile) -> Backend:
    backend = HuggingFace(file.path, file.json, file.text)
    conflicts = config_conflicts(backend, file.json, file.config_files)
    unread = definitions.unread_keys(file.json, backend._native)
    backend.info = replace(
        backend.info, config_conflicts=conflicts, flags_specials=True, unread_keys=unread
    )
    return backend


FORMAT = FileFormat(
    name="tokenizer.json",
    recognizes=json_with(
        rb'"added_tokens"\s*:\s*\[|"pre_tokenizer"\s*:\s*[{n]'
        rb'|"type"\s*:\s*"(?:BPE|Unigram|WordPiece|WordLevel)"'
    ),
    open=_open,
    file_names=("tokenizer.json",),
    accepts_json=lambda file: isinstance(file.json.get("model"), dict),
)
