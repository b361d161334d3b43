"""An answered chat does not start with its prompt, so the model is trained and prompted unalike."""

import re
from dataclasses import replace

from tokviz.analysis.lint.context import FIRST_ANSWER, Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule
from tokviz.model.text import first_difference
from tokviz.runtime.wording import quoted

_QUOTED = 24
"""The characters that are quoted before and after the place where two renderings part."""
_NAMES_THE_SPEAKER = re.compile("assistant|model|bot|response", re.IGNORECASE)
RULE = Rule(
    "prompt-not-prefix",
    "warning",
    "The model is trained on another start than it is prompted with, and a mask by the prompt's "
    "length is misplaced.",
    "Make the generation prompt the exact start of an assistant's turn, and end it where a token "
    "ends.",
    IN_TEMPLATE,
)
_NO_HEADER = RULE._replace(
    consequence="The model is not told that it is its turn, and can go on as the user.",
    remedy="Write the start of an assistant's turn if add_generation_prompt is true.",
)
_REWRITTEN = RULE._replace(
    severity="info",
    consequence="In training on whole chats, earlier answers lack the start that they were written "
    "after. A cache of the earlier turns cannot be kept.",
    remedy="Train on each answer with its own prompt, or with a template that keeps old turns.",
)


def check(context: Context) -> Findings:
    chats = context.chats
    for prompt, whole, place in (
        (chats.prompt, chats.answered, 1),
        (chats.second_prompt, chats.answered_twice, 3),
    ):
        if prompt is None or whole is None:
            continue
        if parting := _in_text(prompt, whole) or _in_ids(context, prompt, whole):
            message = f"A chat with its answer does not start with the ids of its prompt. {parting}"
            yield RULE.finding(message, prompt, conversation=chats.conversations[place])
            return
    before, answer, _ = (chats.answered or "").partition(FIRST_ANSWER)
    gap = before[len(chats.prompt or before) :]
    if answer and _lacks_the_header(context, gap):
        header = quoted(gap.strip())
        message = f"add_generation_prompt adds nothing, though an answer starts with {header}."
        yield _NO_HEADER.finding(message, chats.prompt, conversation=chats.conversations[0])
    later = chats.second_prompt
    if answer and later is not None and (parting := _in_text(before + answer, later)):
        message = f"A turn is written differently once another follows it. {parting}"
        yield _REWRITTEN.finding(message, later, conversation=chats.conversations[2])


def _lacks_the_header(context: Context, gap: str) -> bool:
    """Tell whether the text between a prompt and its answer is a header that no prompt gets."""
    if not _NAMES_THE_SPEAKER.search(gap):
        return False
    unprompted = replace(context.chats.conversations[0], add_generation_prompt=False)
    return context.render([unprompted])[0].text == context.chats.prompt


def _in_text(start: str, whole: str) -> str | None:
    """Say where a text departs from a longer one that should start with it, if it does."""
    if whole.startswith(start):
        return None
    place = first_difference(start, whole)
    before = start[max(0, place - _QUOTED) : place]
    first, second = (quoted(text[place:], _QUOTED) for text in (start, whole))
    return f"After {quoted(before)} the shorter has {first}, and the longer {second}."


def _in_ids(context: Context, start: str, whole: str) -> str | None:
    ids = (context.model.encode(text, specials=False).tolist() for text in (start, whole))
    for pair in zip(*ids, strict=False):
        if pair[0] != pair[1]:
            first, second = (context.name_ids([id]) for id in pair)
            return f"Its text does, but where the prompt has {first}, the whole has {second}."
    return None
