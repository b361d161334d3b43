"""BPE by a list of merges: the tokenizer models `gpt2`, `gemma4` and `whitespace`.

The tokenizers library cuts the words and applies the merges.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tokenizers import models

from tokviz.formats.gguf import patterns, tokenizer_json
from tokviz.formats.gguf.missing_symbols import MissingSymbols
from tokviz.formats.gguf.partition import Part
from tokviz.formats.gguf.reconstruction import Reconstruction
from tokviz.formats.gguf.roles import Ends
from tokviz.formats.gguf.unicode_version import NEWER, as_llama_cpp_reads
from tokviz.formats.gguf.vocabulary import MARKER, NOT_UTF_8, Vocabulary
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.backend import HuggingFace
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.model.backend import EncodedBatch
from tokviz.model.definition import Definition, Merge, PreTokenized, Stage, Step
from tokviz.model.piece import FALLBACK_SPELLING, Piece
from tokviz.model.spans import TokenSpans
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError

_BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]


class GgufBpe(Reconstruction):
    def __init__(
        self,
        path: Path,
        vocabulary: Vocabulary,
        ends: Ends,
        outline: Definition,
        whole_line_ends: bool,
        stored_merges: Sequence[str] = (),
        tables_of: "GgufBpe | None" = None,
    ) -> None:
        """The merges are the file's strings, or else the outline's. `tables_of` has the same."""
        self._outline, self._stored_merges = outline, stored_merges
        self._takes_line_ends_whole = whole_line_ends
        (self._settings,) = outline.steps[Stage.MODEL]
        cuts = {step["type"] for step in outline.steps_of(Stage.PRE_TOKENIZER)}
        marks = any(step.get("content") == MARKER for step in outline.steps_of(Stage.NORMALIZER))
        spelling = Spelling("ByteLevel" in cuts, self._settings["byte_fallback"], MARKER * marks)
        unknown = vocabulary.ids.get(self._settings["unk_token"])
        unknown_ids = [] if unknown is None else [unknown]
        super().__init__(path, vocabulary, ends, "BPE", spelling, "Metaspace" in cuts, unknown_ids)
        if tables_of and tables_of._spelling == spelling:
            self._first_missing: int = tables_of._first_missing
            self._library: HuggingFace = tables_of._library
        else:
            self._first_missing = len(vocabulary.tokens)
            self._library = self._open_library()

    @cached_property
    def merges(self) -> Sequence[Merge]:
        return [*_pairs(self._stored_merges)] if self._stored_merges else self._outline.merges

    @cached_property
    def approximation(self) -> HuggingFace:
        stages = (Stage.NORMALIZER, Stage.PRE_TOKENIZER, Stage.DECODER)
        pipeline: Step = steps.stages(
            **{str(stage): [*map(_complete, self._outline.steps_of(stage))] for stage in stages}
        )
        pipeline["model"] = self._settings | {"merges": []}
        content = tokenizer_json.whole(pipeline, self.vocabulary, self.ends, self.merges)
        return HuggingFace(self.path, content)

    def _encode_plain(self, texts: list[str]) -> EncodedBatch:
        return self._model_for(texts).encode(texts)

    def _plain_spans(self, text: str) -> TokenSpans:
        return self._model_for([text]).spans(text)

    def _plain_words(self, text: str) -> PreTokenized:
        """Cut at missing bytes as the definition does, unless a merge or a token holds one."""
        words, stated = self._model_for([text]).words(text), self._model_as_stated.words(text)
        ids = ([id for word in found.words for id in word.ids] for found in (words, stated))
        return stated if next(ids) == next(ids) and not NEWER.search(text) else words

    def _describe(self) -> Definition:
        return replace(self._outline, merges=self.merges)

    def _rebuilt(self, definition: Definition, vocabulary: Vocabulary, ends: Ends) -> "GgufBpe":
        own = self.definition
        same_tables = definition.ids is own.ids and definition.merges is own.merges
        is_shared = same_tables and definition.steps[Stage.MODEL] == own.steps[Stage.MODEL]
        whole, lender = self._takes_line_ends_whole, self if is_shared else None
        return GgufBpe(self.path, vocabulary, ends, definition, whole, tables_of=lender)

    def _parts(self, text: str) -> list[Part]:
        parts = super()._parts(text)
        if self._whole_line_ends and "\n\n" in text:
            return [smaller for part in parts for smaller in self._cut_at_line_ends(part)]
        return parts

    def _cut_at_line_ends(self, part: Part) -> Iterator[Part]:
        start = part.start
        for text in filter(
            None, re.split("(\n\n+)", part.text) if part.id is None else [part.text]
        ):
            yield Part(start, text, self._whole_line_ends.get(text, part.id))
            start += len(text)

    @cached_property
    def _whole_line_ends(self) -> dict[str, int]:
        """The runs of line ends that are taken whole, though the merges do not build them."""
        if not self._takes_line_ends_whole:
            return {}
        runs = {
            t: id for t, id in self.vocabulary.ids.items() if t[0] == "\n" and not t.strip("\n")
        }
        return {run: id for run, id in runs.items() if len(self._library.encode(run, False)) > 1}

    def _model_for(self, texts: list[str]) -> MissingSymbols:
        has_newer = any(not text.isascii() and NEWER.search(text) for text in texts)
        return self._model_for_any_text if has_newer else self._usual_model

    @cached_property
    def _usual_model(self) -> MissingSymbols:
        """Serves texts whose characters all have the same classes in llama.cpp and the library."""
        return self._with_cuts(self._cuts)

    @cached_property
    def _model_as_stated(self) -> MissingSymbols:
        return self._with_cuts(self._outline.steps_of(Stage.PRE_TOKENIZER))

    @cached_property
    def _model_for_any_text(self) -> MissingSymbols:
        cuts = []
        for step in self._cuts:
            if step.get("use_regex"):
                cuts.append(steps.split(as_llama_cpp_reads(patterns.GPT2)))
                cuts.append(step | {"use_regex": False})
            elif step["type"] == "Split":
                cuts.append(steps.split(as_llama_cpp_reads(step["pattern"]["Regex"])))
            else:
                cuts.append(step)
        return self._with_cuts(cuts)

    @property
    def _cuts(self) -> Sequence[Step]:
        """The pre-tokenizer, without the cut at missing bytes: here those are symbols too."""
        cuts = self._outline.steps_of(Stage.PRE_TOKENIZER)
        is_last = (place for place, step in enumerate(cuts, 1) if step["type"] == "ByteLevel")
        return cuts[: next(is_last, len(cuts))]

    def _with_cuts(self, cuts: Sequence[Step]) -> MissingSymbols:
        bare, normalizer = self._library.outline, self._outline.steps_of(Stage.NORMALIZER)
        stages = {**bare.steps, Stage.NORMALIZER: normalizer, Stage.PRE_TOKENIZER: cuts}
        model = self._library.with_outline(replace(bare, steps=stages))
        return MissingSymbols(model, self._first_missing, self._spell_out)

    def _open_library(self) -> HuggingFace:
        """Give the library the model alone. It gets the steps around that by `_with_cuts`."""
        ids = self.vocabulary.ids
        if _library_checks(self._stored_merges, ids):
            with suppress(TokvizError):
                return self._library_with(self._symbols([]), self._stored_merges)
        merges = self._applicable_merges()
        outside = [(a, b) for a, b in merges if not (a in ids and b in ids and a + b in ids)]
        return self._library_with(self._symbols(outside), merges)

    def _library_with(self, symbols: dict[str, int], merges: Sequence[object]) -> HuggingFace:
        content = {"model": self._settings | {"vocab": symbols, "merges": merges}}
        return HuggingFace(self.path, content, json.dumps(content, ensure_ascii=False))

    def _symbols(self, merges: Iterable[Merge]) -> dict[str, int]:
        """Return the tokens, and then the missing symbols: bytes, and those of these merges."""
        ids, spelling = self.vocabulary.ids, self._spelling
        needed = tokenizer_json.missing_bytes(ids) if spelling.byte_level else []
        needed += _BYTE_TOKENS if spelling.byte_fallback else []
        needed += [symbol for left, right in merges for symbol in (left, right, left + right)]
        missing = [symbol for symbol in dict.fromkeys(needed) if symbol not in ids]
        return {**ids, **{symbol: id for id, symbol in enumerate(missing, self._first_missing)}}

    def _applicable_merges(self) -> Sequence[Merge]:
        """Leave out the merges of byte tokens: llama.cpp falls back to those after it merges."""
        if not self._spelling.byte_fallback:
            return self.merges
        never_met = {*_BYTE_TOKENS}.difference(map("".join, self.merges))
        return [merge for merge in self.merges if never_met.isdisjoint(merge)]

    def _spell_out(self, symbol: str) -> list[Piece]:
        """Return the tokens for a missing symbol: those bytes of its spelling that have one."""
        vocabulary, symbols = self.vocabulary, [symbol]
        if self._spelling.byte_fallback and FALLBACK_SPELLING.fullmatch(symbol):
            return []
        if self._settings["ignore_merges"] and len(symbol) > 1:
            # The library took the word whole, but llama.cpp does so only with a token.
            symbols = [token.value for token in self._always_merging.tokenize(symbol)]
        ids: list[int | None] = []
        for part in symbols:
            if part in vocabulary.ids:
                ids.append(vocabulary.ids[part])
            elif self._spelling.byte_level:
                ids += [
                    vocabulary.ids.get(chr(byte))
                    if byte < 0x80
                    else vocabulary.bare_bytes.get(byte)
                    for byte in part.encode()
                ]
            else:
                ids += [vocabulary.ids.get(_BYTE_TOKENS[byte]) for byte in part.encode()]
        return [self._as_matched(id, is_whole=False) for id in ids if id is not None]

    @cached_property
    def _always_merging(self) -> models.BPE:
        return models.BPE(self._symbols(self.merges), [(a, b) for a, b in self.merges])


def _complete(step: Step) -> Step:
    """Give a step of a definition the settings that the library asks for."""
    return steps.byte_level() | step if step["type"] == "ByteLevel" else step


def _pairs(stored: Sequence[str]) -> Iterable[Merge]:
    """Return the merges that can apply, as llama.cpp reads them: of equal ones, the first."""
    joined = "".join(stored)
    if "\0" in joined or NOT_UTF_8.search(joined):
        stored = [m for m in (m.partition("\0")[0] for m in stored) if not NOT_UTF_8.search(m)]
    places = ((m, m.find(" ", 1)) for m in stored if len(m) <= limits.PIECE_CHARACTERS + 1)
    return dict.fromkeys((m[:at], m[at + 1 :]) for m, at in places if 0 < at < len(m) - 1)


def _library_checks(stored: Sequence[str], ids: Iterable[str]) -> bool:
    """Tell whether the library reads the merges as llama.cpp does, or else reports an error.

    That is much faster than checking them here. But it ranks the last of equal merges, skips one
    that starts with `#version`, merges byte tokens, and panics at a merge longer than every token.
    """
    joined = "".join(stored)
    if not stored or "#version" in joined or "<0x" in joined or NOT_UTF_8.search(joined):
        return False
    longest = (max(map(len, map(str.encode, texts)), default=0) for texts in (stored, ids))
    return len(set(stored)) == len(stored) and next(longest) <= next(longest) + 1
