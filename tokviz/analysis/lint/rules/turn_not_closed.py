"""A finished turn of the assistant lacks the token that ends the others, or none has an end.

Example: a template writes `<|im_end|>` after an answer, but not after a tool call, or not after the
last message. A model that is trained on that does not learn to stop there.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from tokviz.analysis.chat.control_tokens import TAG, ControlTokens, is_control
from tokviz.analysis.chat.conversation import Conversation
from tokviz.analysis.chat.examples import OWN_WORDS
from tokviz.analysis.chat.template import Rendering
from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import IN_TEMPLATE, Findings, Rule
from tokviz.analysis.lint.stopping import (
    NAMES_AN_END,
    answer_endings,
    generation_stops,
    opens_a_turn,
    stop_strings,
)
from tokviz.analysis.lint.trial import Fault, Trial
from tokviz.model.config_files import DEFAULT_TEMPLATE

_OF_THE_USER = re.compile("user|human|prompt|inst|question|query|observ", re.IGNORECASE)
_ENDS_ONLY_THE_CALL = re.compile(r"^[<\[]\|?/|(tool|function).?call|action", re.IGNORECASE)
_ENDS_ONLY_TURNS = re.compile(r"im_end|eot|end_of_turn|<\|end\|>|<turn\|>", re.IGNORECASE)
RULE = Rule(
    "turn-not-closed",
    "error",
    "A model that is trained on such a turn does not learn to stop, and a prompt with one runs two "
    "turns together.",
    "Write {end} after every finished turn. continue_final_message leaves a turn open on request.",
    IN_TEMPLATE,
)


def check(context: Context) -> Findings:
    for trial in context.trials:
        findings = [*_unlike_the_others(context, trial)]
        yield from findings
        if not findings and trial.name == DEFAULT_TEMPLATE:
            yield from _ended_by_a_header(context)


def _unlike_the_others(context: Context, trial: Trial) -> Findings:
    tokens = ControlTokens.of(context.named)
    spellings = sorted((*tokens.stops, *tokens.specials), key=len, reverse=True)
    written = [spelling for spelling in spellings if spelling in trial.text_of("uaua")]
    marker = re.compile("|".join([*map(re.escape, written), TAG.pattern]))
    end_after = partial(_end_after, trial, marker, tokens.stops)
    earlier, last = end_after("uau", "Hello 2."), end_after("ua", "Hello 2.")
    # With no end on any turn but the last, the next turn's header ends each, by design.
    usual = earlier or end_after("ua", "Hi 1.")
    if usual and ((id := context.model.find(usual)) is None or not opens_a_turn(context, id)):
        ends = [usual, *filter(None, [last]), *tokens.stops]
        yield from trial.search(partial(_open_turns, ends, _own_end_of_a_call(trial, marker)))


def _ended_by_a_header(context: Context) -> Findings:
    """Report an answer that runs into the next turn's header, unless the model is made for that."""
    model, endings, stops = context.model, answer_endings(context), generation_stops(context)
    if not endings or not opens_a_turn(context, endings[0]):
        return
    header = model.piece_or_placeholder(endings[0]).spelling
    others = [id for id in stops if id not in endings and is_control(model, id)]
    ends = [model.piece_or_placeholder(id).spelling for id in others]
    turn_ends = [*filter(_ENDS_ONLY_TURNS.search, ends)]
    if not turn_ends and ({*endings} & {*stops} or header in stop_strings(context)):
        return
    end = next(iter(turn_ends or ends), "an end token")
    rule = RULE.filled(end=end)
    if not turn_ends:  # The model may have no token for it.
        remedy = (
            f"Write {end} after every finished turn, unless the model was trained without one, as "
            "GLM was. Such a model needs the stop tokens that its makers give."
        )
        is_gguf = model.info.stop_ids is not None
        rule = rule._replace(remedy=remedy, severity="error" if is_gguf else "warning")
    yield rule.finding(
        f"The chat template does not end the answer, in message 2, with {end}, as it goes straight "
        f"on to {header}, which opens the next turn.",
        context.chats.second_prompt,
        conversation=context.chats.conversations[2],
    )


def _end_after(
    trial: Trial, marker: re.Pattern[str], stops: Sequence[str], order: str, words: str
) -> str | None:
    """Return the marker that ends a message, of those that directly follow its words."""
    rest, run = trial.text_of(order).partition(words)[2], []
    while found := marker.match(rest := rest.lstrip()):
        run.append(found[0])
        rest = rest[found.end() :]
    ends = [m for m in run if (m in stops or NAMES_AN_END.search(m)) and not _OF_THE_USER.search(m)]
    return next((end for end in ends if end in stops), ends[-1] if ends else None)


def _own_end_of_a_call(trial: Trial, marker: re.Pattern[str]) -> list[str]:
    """Return a token such as `<|call|>`, if calls end in one. `</tool_call>` ends no turn."""
    calls = (chat for chat, _ in trial.tried if "tool_calls" in chat.messages[-1])
    text = next(filter(None, (trial.render(chat).text for chat in calls)), "").rstrip()
    last = marker.findall(text)[-1:]
    return [end for end in last if text.endswith(end) and not _ENDS_ONLY_THE_CALL.search(end)]


def _open_turns(
    ends: list[str], call_ends: list[str], conversation: Conversation, rendering: Rendering
) -> Iterator[Fault]:
    text = rendering.text or ""
    for place, message in enumerate(conversation.messages, 1):
        own = OWN_WORDS.findall(str(message))
        if message["role"] != "assistant" or not own or own[-1] not in text:
            continue
        # The text beside a call can be written before the call, or after it.
        places = (text.rfind(words) + len(words) for words in own if words in text)
        rests = [text[start:] for start in places if start > text.rfind(own[-1])]
        following = "".join(OWN_WORDS.split(rest, maxsplit=1)[0] for rest in rests)
        is_call = "tool_calls" in message
        if not any(end in following for end in [*ends, *call_ends * is_call]):
            kind = "tool call" if is_call else "answer"
            which = "last" if place == len(conversation.messages) else "earlier"
            sentence = f"does not end the {which} {kind}, in message {place}, with {ends[0]}"
            finding = RULE.filled(end=ends[0]).finding(f"{sentence}, as it ends other turns")
            yield Fault(kind, finding, cause=which)
