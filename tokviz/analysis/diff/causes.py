"""What the search and the corpus comparison call a cause: a change, or else a symptom."""

from typing import NamedTuple

from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import Change, ModelTypeChange
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.symptoms import Symptom
from tokviz.model.definition import Stage
from tokviz.model.readings import Speller

CauseId = int | Symptom
"""Tells the causes of one comparison apart: an index into `TokenizerPair.changes`, or else the
symptom that the cause's texts share. Unlike a `Change`, it means the same in every worker."""


class FoundCause(NamedTuple):
    """A cause and its witness. `report` adds the outputs and the counts, to make a `Cause`."""

    stage: Stage
    key: str
    summary: str
    witness: str

    @classmethod
    def of_change(cls, change: Change, witness: str, speller: Speller) -> "FoundCause":
        return cls(change.stage, change.key, sentences.describe(change, speller.name), witness)

    @classmethod
    def of_symptom(cls, symptom: Symptom, summary: str, witness: str) -> "FoundCause":
        return cls(symptom.stage, symptom.key, summary, witness)


def cause_of_symptom(pair: TokenizerPair, symptom: Symptom) -> CauseId:
    """Return the change that must be behind a symptom, or else the symptom itself."""
    if symptom.stage is Stage.MODEL and pair.spelled_alike:
        for index, change in enumerate(pair.changes):
            if isinstance(change, ModelTypeChange):
                return index
    if pair.complete and not pair.patched:
        # No change can be tried alone, but all are known. If only one fits, it is the cause.
        possible = [n for n, change in enumerate(pair.changes) if change.stage is not Stage.IDS]
        at_that_stage = [n for n in possible if pair.changes[n].stage is symptom.stage]
        fitting = at_that_stage or possible
        if len(fitting) == 1:
            return fitting[0]
    return symptom
