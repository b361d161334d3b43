"""Ids that are decoded one at a time lose their spaces, so streamed text runs together."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_CALLER, Findings, Rule
from tokviz.runtime.wording import quoted

_TEXT = "one small step"
RULE = Rule(
    "stream-decode-differs",
    "info",
    "A server that decodes each token by itself streams other text than it returns whole.",
    "Decode each new id along with those before it, as DecodeStream in tokenizers does.",
    IN_CALLER,
)


def check(context: Context) -> Findings:
    ids, whole = context.round_trips.run(_TEXT) or ([], "")
    if whole != _TEXT:
        return
    streamed = "".join(context.backend.decode([id], keep_specials=True) for id in ids)
    if streamed != _TEXT:
        message = f"Decoded one by one, the ids of {quoted(_TEXT)} give {quoted(streamed)}."
        yield RULE.finding(message, _TEXT)
