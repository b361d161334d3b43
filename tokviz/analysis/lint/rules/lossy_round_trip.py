"""A text does not come back from its ids, so the model reads or writes another than was meant."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Files
from tokviz.analysis.lint.round_trips import Outcome, has_control_code
from tokviz.analysis.lint.rule import RETRAINING, Findings, Rule
from tokviz.analysis.lint.rules import byte_fallback_off
from tokviz.formats.huggingface import steps
from tokviz.model.byte_alphabet import spell_bytes
from tokviz.model.definition import Stage
from tokviz.runtime.wording import listing, quoted

RULE = Rule(
    "lossy-round-trip",
    "info",
    "The exact text cannot be had back from the ids.",
    "Keep the source text, or its offsets, where that matters.",
    "The tokenizer does this by design.",
)
_UNKNOWN = byte_fallback_off.RULE._replace(
    code=RULE.code, severity="info", why_not_fixed=RULE.why_not_fixed
)
_DROPPED = Rule(
    RULE.code,
    "error",
    "Different texts get the same ids, and nothing marks the gap.",
    "Add an unknown token or the missing characters, or train on all 256 bytes.",
    RETRAINING,
)
_GARBLED = _DROPPED._replace(
    consequence="All generated text comes out wrong.",
    remedy="Give it the decoder that matches its pre-tokenizer.",
)
_BY_DESIGN = {
    Outcome.NORMALIZED: (Stage.NORMALIZER, "rewrites text"),
    Outcome.RESPACED: (Stage.PRE_TOKENIZER, "does not keep the spacing"),
}


def check(context: Context) -> Findings:
    backend, trips = context.backend, context.round_trips
    for outcome, text in trips.examples.items():
        ids, decoded = trips.run(text) or ([], "")
        change = f"{quoted(text)} decodes as {quoted(decoded)}"
        if outcome is Outcome.DROPPED:
            message = (
                f"The model drops what its vocabulary lacks, such as {quoted(text)}, in silence."
            )
            # The probes with control codes come last, so no other text was dropped.
            rule = _DROPPED._replace(severity="warning") if has_control_code(text) else _DROPPED
            yield rule.finding(message, text, context.losing(text))
        elif outcome is Outcome.UNKNOWN and not trips.lacks_byte_pieces:
            message = f"Text such as {quoted(text)} is unknown."
            yield _UNKNOWN.finding(message, text, context.losing(text))
        elif outcome is Outcome.GARBLED:
            # The byte-level decoder is right only if the pieces have no marker beside the bytes.
            spelled = "".join(backend.piece_or_placeholder(id).spelling for id in ids)
            is_bytes = backend.info.byte_level and spelled == spell_bytes(trips.model_input(text))
            message = f"The decoder does not undo the model's spelling: {change}."
            yield _GARBLED.finding(
                message, text, context.losing(text), fix=fix if is_bytes else None
            )
        elif outcome in _BY_DESIGN:
            stage, effect = _BY_DESIGN[outcome]
            if types := [step["type"] for step in context.steps(stage)]:
                effect += f" ({listing(types, 6)})"
            yield RULE.finding(f"By design it {effect}: {change}.", text, context.losing(text))


def fix(files: Files) -> None:
    files.tokenizer["decoder"] = steps.byte_level()
