"""White space is lost or gained beside an added token, though it is kept beside a word."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.round_trips import RoundTrips, equal_but_for_spacing
from tokviz.analysis.lint.rule import RETRAINING, Findings, Rule
from tokviz.model.piece import PieceKind
from tokviz.runtime.wording import counted, listing, quoted

_SPACINGS = ("a {} b", "a{}b", "a{}\nb")
_MOST_TOKENS = 5000
RULE = Rule(
    "added-token-changes-spacing",
    "warning",
    "The model sees other spacing than was written, and its output gains or loses spaces.",
    "Add the prefix space only at the start of a text, as Metaspace does with the "
    'prepend_scheme "first", unless training had it after each token.',
    RETRAINING,
)


def check(context: Context) -> Findings:
    trips, definition = context.round_trips, context.backend.definition
    spacings = [spacing for spacing in _SPACINGS if _is_kept(trips, spacing)]
    found = {}
    for token in context.added_tokens[:_MOST_TOKENS]:
        for text in (spacing.format(token.spelling) for spacing in spacings):
            ids, decoded = trips.run(text) or ([], "")
            if token.id in ids and text != decoded and equal_but_for_spacing(text, decoded):
                found[token] = text, decoded
                break
    if not found:
        return
    # A mask token is meant to swallow a space, and other specials seldom stand inside a text.
    templates = "".join(context.file.info.chat_templates.values())
    in_texts = [t for t in found if t.kind is PieceKind.ADDED or t.spelling in templates]
    tokens = [*dict.fromkeys([*in_texts, *found])]
    first, (text, decoded) = tokens[0], found[tokens[0]]
    flags, remedy = definition.added.get(first.spelling, {}) if definition else {}, RULE.remedy
    if strips := [flag for flag in ("lstrip", "rstrip") if flags.get(flag)]:
        remedy = f"Turn {listing(strips)} off for {first.spelling}, unless training had it on."
    message = (
        f"White space changes beside {counted(len(tokens), 'added token')} "
        f"({listing([t.spelling for t in tokens])}): {quoted(text)} decodes as {quoted(decoded)}."
    )
    shown = context.giving([text], first.id)
    yield RULE.finding(
        message, text, shown, severity="warning" if in_texts else "info", remedy=remedy
    )


def _is_kept(trips: RoundTrips, spacing: str) -> bool:
    """Tell whether a spacing survives around a letter, and is not altered around a sign."""
    letter, sign = spacing.format("a"), spacing.format("%")
    (_, of_letter), (_, of_sign) = (trips.run(text) or ([], "") for text in (letter, sign))
    return of_letter == letter and (of_sign == sign or not equal_but_for_spacing(sign, of_sign))
