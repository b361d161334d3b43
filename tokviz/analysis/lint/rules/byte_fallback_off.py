"""Text becomes the unknown token, which byte fallback would have spelled out for the model."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Files
from tokviz.analysis.lint.round_trips import Outcome
from tokviz.analysis.lint.rule import RETRAINING, Findings, Rule
from tokviz.formats.huggingface import steps
from tokviz.formats.huggingface.spelling import flatten
from tokviz.runtime.wording import quoted

RULE = Rule(
    "byte-fallback-off",
    "warning",
    "The model cannot read or write it, and token counts look better than they are.",
    "Train with byte fallback, or on bytes, if such text will occur.",
    RETRAINING,
)


def check(context: Context) -> Findings:
    trips = context.round_trips
    if count := trips.unused_byte_pieces:
        text = trips.lost_to_unused_pieces
        yield RULE.finding(
            f"The vocabulary has {count} <0xNN> pieces, but byte fallback is off.",
            text,
            context.losing(text),
            severity="error" if text else "warning",
            consequence="What the model learned as bytes now reaches it as the unknown token, or "
            "not at all.",
            remedy='Set "byte_fallback" to true.',
            fix=fix if context.backend.info.algorithm in ("BPE", "Unigram") else None,
        )
    if trips.lacks_byte_pieces and (text := trips.examples.get(Outcome.UNKNOWN)):
        message = f"Text such as {quoted(text)} is unknown, for lack of byte fallback."
        yield RULE.finding(message, text, context.losing(text))


def fix(files: Files) -> None:
    files.tokenizer["model"]["byte_fallback"] = True
    decoder = [*flatten(files.tokenizer.get("decoder"))]
    if decoder and all(step["type"] != "ByteFallback" for step in decoder):
        files.tokenizer["decoder"] = steps.sequence("decoder", [{"type": "ByteFallback"}, *decoder])
