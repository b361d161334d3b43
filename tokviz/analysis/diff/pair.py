"""Set two tokenizers side by side, and work out how closely they can be compared.

There are four cases, from the most that can be known to the least:

- One family and one type of model. `definition_diff` lists the changes, and `patched` can apply
  them if the format can build a tokenizer. Causes are found by `ablation`.
- Other formats or types of model, with much the same vocabulary. Causes are found by `symptoms`,
  unless there is a `proof` that the two agree. A GGUF file beside any other format belongs here
  (`conversion`).
- An engine: another program, which has no definition and shows only ids (`has_engine`).
- Vocabularies that share little (`unrelated`). Nearly every text differs, so no causes are sought.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import eq

from tokviz.analysis.diff.changes.change import (
    Change,
    ModelTypeChange,
    OtherSettingChange,
    Presence,
    Renumbering,
    UnmatchedPieces,
)
from tokviz.analysis.diff.changes.definition_diff import DefinitionDiff
from tokviz.analysis.diff.conversion import NOT_PROVEN, Conversion
from tokviz.analysis.diff.outputs import Aspect, Codebook, TokenizerRunner, as_rows, unequal_indices
from tokviz.analysis.diff.patching import PatchedTokenizer
from tokviz.analysis.diff.probes.surfaces import PieceSurfaces
from tokviz.analysis.diff.proof import EQUAL_DEFINITIONS, Proof, prove
from tokviz.analysis.diff.vocabularies import Vocabularies, are_unrelated
from tokviz.loading.handle import TokenizerHandle
from tokviz.model.backend import Backend
from tokviz.model.definition import Definition
from tokviz.model.readings import Speller


@dataclass(frozen=True, eq=False)
class TokenizerPair:
    """The old and the new tokenizer, ready to run, and what their definitions say of them."""

    old: TokenizerRunner
    new: TokenizerRunner
    has_engine: bool
    spelled_alike: bool
    """Whether they are of one family and share most pieces, so that spellings can be matched."""
    definition_diff: DefinitionDiff | None
    patched: PatchedTokenizer | None
    ids_only: bool
    """Whether a text differs only if its ids do, whatever their pieces and their decoding."""
    conversion: Conversion | None = None

    @classmethod
    def of(
        cls, old: Backend, new: Backend, origins: tuple[str, str], ids_only: bool = False
    ) -> "TokenizerPair":
        """Read and compare both definitions. `origins` name the tokenizers in errors."""
        before, after = old.definition, new.definition
        has_engine = before is None or after is None
        spelled_alike, diff = False, None
        if conversion := Conversion.of(old, new):
            old, new = conversion.sides
        elif before and after and _spelled_alike(before, after):
            spelled_alike = True
            if _model_type(old) == _model_type(new):
                diff = DefinitionDiff.of(before, after)

        codebook = Codebook(by_spelling=spelled_alike)
        # Formats differ by design in whether decoding skips special tokens.
        decodes_both_ways = diff is not None and diff.complete

        def make_runner(backend: Backend, origin: str = "") -> TokenizerRunner:
            return TokenizerRunner(
                backend, origin, codebook, decodes_both_ways, tolerates_failures=not has_engine
            )

        patched = None
        if diff is not None and diff.old.build and diff.new.build:
            patched = PatchedTokenizer(diff, make_runner)
        old_runner, new_runner = make_runner(old, origins[0]), make_runner(new, origins[1])
        return cls(
            old_runner, new_runner, has_engine, spelled_alike, diff, patched, ids_only, conversion
        )

    @cached_property
    def surfaces(self) -> PieceSurfaces:
        return PieceSurfaces([self.old.backend, self.new.backend])

    @cached_property
    def speller(self) -> Speller:
        return Speller.of(self.old.backend, self.new.backend)

    @cached_property
    def vocabularies(self) -> Vocabularies:
        return Vocabularies.of(self.old.backend, self.new.backend, self.spelled_alike)

    @property
    def unrelated(self) -> bool:
        return not self.spelled_alike and self.vocabularies.unrelated

    @property
    def has_one_llama_cpp(self) -> bool:
        """Whether just one side is llama.cpp, as a GGUF file or as its server."""
        formats = [side.backend.info.format for side in (self.old, self.new)]
        is_served = formats.count("llama-server") == 1 and "gguf" not in formats
        return is_served or self.conversion is not None

    @property
    def compares_decoding(self) -> bool:
        """An engine does not decode, and llama.cpp's programs each decode in their own way."""
        return not (self.has_engine or self.ids_only or self.conversion)

    @property
    def complete(self) -> bool:
        """Whether `changes` holds everything that can make a text differ."""
        return self.definition_diff is not None and self.definition_diff.complete

    @property
    def identical(self) -> bool:
        """Whether the definitions prove that no text can differ."""
        return self._has_equal_definitions or self.proof.is_whole

    @cached_property
    def proof(self) -> Proof:
        """What is proven across two formats. Within one, the definitions say it all."""
        old, new = self.old.backend, self.new.backend
        if self.has_one_llama_cpp:
            return Proof(obstacle=NOT_PROVEN)
        if old.info.format == new.info.format or not (old.definition and new.definition):
            return Proof()
        if self._has_equal_definitions:
            return EQUAL_DEFINITIONS
        is_byte_level = old.info.byte_level and new.info.byte_level
        if is_byte_level and not self.unrelated:
            return prove(old.definition, new.definition)
        return Proof()

    @property
    def _has_equal_definitions(self) -> bool:
        diff = self.definition_diff
        if diff is None or not diff.complete:
            return False
        return not (diff.changes or self.renumbering or diff.other_setting_changes)

    @cached_property
    def changes(self) -> list[Change]:
        """The changes that a text can show, in pipeline order."""
        return [] if self.identical else self.listed_changes

    @cached_property
    def listed_changes(self) -> list[Change]:
        """The changes between the definitions, even if a proof shows that they have no effect."""
        diff = self.definition_diff
        changes = diff.changes if diff else self._changes_across_formats()
        return [*changes, self.renumbering] if self.renumbering else list(changes)

    @cached_property
    def renumbering(self) -> Renumbering | None:
        if self.definition_diff and not self.definition_diff.renumbered:
            return None  # Known without listing either vocabulary, which is slow.
        if self.unrelated or not self.vocabularies.renumbered:
            return None
        return Renumbering(self.vocabularies.renumbered)

    @property
    def other_setting_changes(self) -> list[OtherSettingChange]:
        diff = None if self.identical else self.definition_diff
        return diff.other_setting_changes if diff else []

    def differing(self, texts: list[str], aspect: Aspect) -> list[str]:
        """Return the texts on which the two differ in this aspect."""
        if self.ids_only:
            texts = [] if aspect is Aspect.DECODED_TEXT else self.with_other_ids(texts, aspect)
        old, new = self.old.outputs(texts, aspect), self.new.outputs(texts, aspect)
        return [texts[index] for index in unequal_indices(old, new)]

    def is_witness(self, text: str, aspect: Aspect) -> bool:
        """Tell whether the text differs in this aspect, and also as users run the two tokenizers.

        The second test is needed because truncation can hide a difference in the pieces.
        """
        if not self.differing([text], aspect):
            return False
        limits_length = self.old.backend.info.limits_length or self.new.backend.info.limits_length
        if aspect is Aspect.PIECES and limits_length:
            return bool(self.differing([text], Aspect.FINAL_IDS))
        return True

    def with_other_ids(self, texts: list[str], aspect: Aspect) -> list[str]:
        """Return the texts whose native ids differ, be that by their pieces or by their numbers."""
        old_ids = as_rows(*self.old.encode(texts, aspect))
        new_ids = as_rows(*self.new.encode(texts, aspect))
        return [texts[index] for index in unequal_indices(old_ids, new_ids)]

    def with_other_results(self, texts: list[str], decodes: bool = True) -> list[str]:
        """Return the texts that users get other ids for or, with `decodes`, another decoding."""
        differing = self.with_other_ids(texts, Aspect.FINAL_IDS)
        if decodes:
            differing += self.differing(texts, Aspect.DECODED_TEXT)
        return list(dict.fromkeys(differing))

    def only_renumbered(self, texts: list[str], aspect: Aspect) -> list[str]:
        """Return the texts that get the same pieces from both, but other ids."""
        other_ids = self.with_other_ids(texts, aspect)
        other_pieces = set(self.differing(other_ids, aspect))
        return [text for text in other_ids if text not in other_pieces]

    def _changes_across_formats(self) -> list[Change]:
        """List the little that is known without comparable definitions."""
        if self.unrelated or self.has_engine:
            return []
        changes = self.conversion.changes() if self.conversion else []
        old_type, new_type = _model_type(self.old.backend), _model_type(self.new.backend)
        if old_type != new_type:
            changes.append(ModelTypeChange(old_type, new_type))
        if self.vocabularies.removed:
            changes.append(UnmatchedPieces(Presence.REMOVED, self.vocabularies.removed))
        if self.vocabularies.added:
            changes.append(UnmatchedPieces(Presence.ADDED, self.vocabularies.added))
        return changes


@lru_cache(maxsize=2)  # Two folders, and their own files.
def pair_of(old: TokenizerHandle, new: TokenizerHandle, ids_only: bool = False) -> TokenizerPair:
    """Return the pair of two handles. A process keeps it between the jobs of one comparison."""
    return TokenizerPair.of(old.backend, new.backend, (old.origin, new.origin), ids_only)


def _spelled_alike(old: Definition, new: Definition) -> bool:
    if old.family != new.family:
        return False
    smaller_size = min(len(old.ids), len(new.ids))
    if not are_unrelated(sum(map(eq, old.ids, new.ids)), smaller_size):  # Far quicker than a set.
        return True
    return not are_unrelated(sum(map(new.ids.__contains__, old.ids)), smaller_size)


def _model_type(backend: Backend) -> str:
    """Return the algorithm's name, without any details that follow a comma."""
    return backend.info.algorithm.partition(",")[0]
