r"""Learn from a few short chats how a template opens and ends the assistant's turn.

>>> def render(chat):
...     turns = "".join(f"<s>{m['role']}\n{m['content']}</s>\n" for m in chat.messages)
...     return turns + "<s>assistant\n" * chat.add_generation_prompt
>>> learn(render, Conversation([]), ControlTokens(("<s>", "</s>"), (), ("</s>",)))
TurnFormat(headers=('<s>assistant\n',), ends=('</s>',), after_results=())
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tokviz.analysis.chat.control_tokens import ControlTokens, pattern_of
from tokviz.analysis.chat.conversation import Conversation, Message
from tokviz.model.text import common_prefix

_QUESTION, _ANSWER, _FOLLOW_UP, _RESULT = "Qzx one", "Azx two", "Qzx three", "Rzx four"
_FUNCTION = {"name": "fzx", "arguments": {"azx": 1}}
_CALL_WORDS_END = "zx"
_MARKER = re.compile(r"<\|\w+\|>")
_OPEN_TAG = re.compile(r"<[^<>\s]*$")
"""What `<think>` and `</think>` have in common is no part of a header."""
_ASK: Message = {"role": "user", "content": _QUESTION}
_REPLY: Message = {"role": "assistant", "content": _ANSWER}
_CALL: Message = {
    "role": "assistant",
    "content": "",
    "tool_calls": [{"id": "call00001", "type": "function", "function": _FUNCTION}],
}
_TOOL: Message = {"role": "tool", "content": _RESULT, "name": "fzx", "tool_call_id": "call00001"}


class TurnFormat(NamedTuple):
    headers: tuple[str, ...]
    """What stands before an answer, and is given to the model and not written by it."""
    ends: tuple[str, ...]
    """What ends an answer, without the white space after it."""
    after_results: tuple[str, ...] = ()
    """The control tokens that close a tool's result, if the answer goes on without a header."""


def learn(
    render: Callable[[Conversation], str | None], like: Conversation, tokens: ControlTokens
) -> TurnFormat:
    """Probe with the tools and the variables of `like`. `render` gives None on failure."""

    def text(*messages: Message, prompt: bool = False) -> str:
        return render(replace(like, messages=messages, add_generation_prompt=prompt)) or ""

    def after(word: str, rendered: str) -> str:
        return rendered.rpartition(word)[2] if word in rendered else ""

    answered = text(_ASK, _REPLY)
    continued = text(_ASK, _REPLY, {"role": "user", "content": _FOLLOW_UP})
    asked, prompted = (after(_QUESTION, text(_ASK, prompt=prompt)) for prompt in (False, True))
    # A generation prompt can go further than an answer does, as into `<think>`.
    leads = [after(_QUESTION, chat).partition(_ANSWER)[0] for chat in (answered, continued)]
    shared = [_OPEN_TAG.sub("", common_prefix(prompted, lead)) for lead in leads]
    headers = [lead[len(common_prefix(asked, prompted)) :] for lead in shared]
    with_answer = after(_RESULT, text(_ASK, _CALL, _TOOL, _REPLY))
    if not any(header.strip() for header in headers):
        # The turn before opens the answer, as `[/INST]` does.
        after_tool = after(_RESULT, text(_ASK, _CALL, _TOOL, prompt=True))
        headers = [*shared, common_prefix(after_tool, with_answer)]
    between = with_answer.partition(_ANSWER)[0]
    has_header = pattern_of(_distinct(headers)).search(between)
    closers = () if has_header else _last_tokens(between, (*tokens.specials, *tokens.added))

    last, earlier = after(_ANSWER, answered), after(_ANSWER, continued).partition(_FOLLOW_UP)[0]
    call_tail = after(_CALL_WORDS_END, text(_ASK, _CALL)).rstrip()
    if not pattern_of((*tokens.specials, *tokens.added, *tokens.stops)).search(last):
        # The vocabulary lacks the template's markers, which then count as if it had them.
        markers = _MARKER.findall(last + earlier + call_tail)
        tokens = tokens._replace(specials=(*tokens.specials, *markers))
    ends = [*_ends(last, earlier, tokens), *tokens.stops]
    # A tool call can have an end of its own.
    if call_tail and not any(end in call_tail for end in ends):
        ends += [token for token in tokens.specials if call_tail.endswith(token)]
    return TurnFormat(_distinct(headers), _distinct(ends), closers)


def _ends(last: str, earlier: str, tokens: ControlTokens) -> list[str]:
    """Return what ends a turn, from what follows the last answer and an earlier one."""
    control = pattern_of((*tokens.specials, *tokens.added))
    ends = []
    for following in (last, earlier) if last.strip() else ():
        run, rest = [], following.lstrip()
        while token := control.match(rest):
            run.append(token[0])
            rest = rest[token.end() :]
        # Of `<|END_RESPONSE|><|END_OF_TURN|>`, the one on which generation stops ends the turn.
        ends += [next((token for token in run if token in tokens.stops), run[0])] if run else []
    return ends or [common_prefix(last, earlier).strip() or last.strip()]


def _last_tokens(text: str, control: tuple[str, ...]) -> tuple[str, ...]:
    """Return the control tokens with which a text ends."""
    last = max(filter(text.endswith, control), key=len, default="")
    return (*_last_tokens(text.removesuffix(last), control), last) if last else ()


def _distinct(strings: list[str]) -> tuple[str, ...]:
    return tuple(string for string in dict.fromkeys(strings) if string.strip())
