"""Identify and name the cause of a difference: a change, or else a symptom."""

from tokviz.analysis.diff.changes import sentences
from tokviz.analysis.diff.changes.change import Change, ModelTypeChange
from tokviz.analysis.diff.outputs import Aspect
from tokviz.analysis.diff.pair import TokenizerPair
from tokviz.analysis.diff.result import Cause
from tokviz.analysis.diff.symptoms import Symptom, diagnose
from tokviz.model.definition import Stage
from tokviz.model.readings import Speller

CauseId = int | Symptom
"""Tells the causes of one comparison apart: an index into `TokenizerPair.changes`, or else the
symptom that the cause's texts share. Unlike a `Change`, it means the same in every worker."""


def change_as_cause(change: Change, witness: str, speller: Speller) -> Cause:
    """Return a cause that still lacks its witness's outputs and its counts. `report` adds them."""
    summary = sentences.describe(change, speller.name)
    return Cause(str(change.stage), summary, witness, key=change.key)


def diagnosed_cause(pair: TokenizerPair, text: str, aspect: Aspect) -> CauseId:
    """Return the cause of a text that differs in this aspect, going by its symptom."""
    return cause_of_symptom(pair, diagnose(pair.old, pair.new, text, aspect).symptom, text)


def cause_of_symptom(pair: TokenizerPair, symptom: Symptom, text: str) -> CauseId:
    """Return the change that must be behind a text's symptom, or else the symptom itself."""
    named = [n for n, change in enumerate(pair.changes) if change.stage is symptom.stage]
    if pair.conversion and named:
        # A change is the cause if it names a piece that only one side gives for the text.
        old, new = ({p.spelling for p in side.pieces(text)} for side in (pair.old, pair.new))
        for index in named:
            change = pair.changes[index]
            if not (old ^ new).isdisjoint([*change.affected_tokens, *change.affected_pieces]):
                return index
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
