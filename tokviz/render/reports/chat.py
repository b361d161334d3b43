"""The report of `chat`."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby, islice, starmap
from typing import NamedTuple

from tokviz.analysis.chat.chat_tokens import Chat
from tokviz.analysis.chat.conservation import Dropped
from tokviz.model.text import describe_position, first_difference
from tokviz.model.tokenization import Tokenization
from tokviz.render.blocks import (
    Block,
    Code,
    Entry,
    Heading,
    Paragraph,
    Report,
    Run,
    Struck,
    Tokens,
    notes,
)
from tokviz.render.text.labels import piece_label
from tokviz.render.web import token_view
from tokviz.runtime.wording import counted, quoted

COLOURINGS = {"role": "Role", "trained": "What is trained"}
_QUOTED = 30
_MOST_DROPPED = 12


class Failed(NamedTuple):
    """A tokenizer whose template gave no text."""

    name: str
    error: str


def report(chats: Sequence[Chat | Failed]) -> Report:
    blocks: list[Block] = []
    for chat in chats:
        if isinstance(chat, Failed):
            blocks += [Heading(chat.name), Entry("failed", chat.error, "bad")]
            continue
        blocks += [Heading(chat.name, totals(chat)), *notes(chat.notices), *struck(chat.dropped)]
        if not chat.is_served:
            blocks.append(_by_role(chat)._replace(runs=()))
        blocks.append(tokens(chat, "trained"))
    return Report(" · ".join(chat.name for chat in chats), blocks)


def tokens(chat: Chat, colouring: str) -> Tokens | Code:
    """Label each token by its role, or by whether it is trained. Without ids, show the text."""
    if not chat.has_ids:
        return Code("prompt", chat.text.replace("\n", "↵\n").removesuffix("\n").split("\n"))
    if colouring == "role" or chat.is_served:
        return _by_role(chat)
    labels = ["trained" if is_trained else "masked" for is_trained in chat.trained]
    return labelled(chat.result, "loss", labels, chat.roles)


def _by_role(chat: Chat) -> Tokens:
    return labelled(chat.result, "role", [role or "template" for role in chat.roles])


def labelled(
    result: Tokenization,
    title: str,
    labels: Sequence[str],
    roles: Sequence[str | None] = (),
    first: int = 1,
    **view: object,
) -> Tokens:
    """Return tokens that each have a label. `first` numbers the first, and `view` sets the view."""
    pieces = [piece_label(piece) for piece in result.spans.pieces]
    shown = [pieces[row] for row in result.spans.index.tolist()]
    runs, place = [], 0
    for (label, role), run in groupby(zip(labels, roles or [None] * len(labels), strict=True)):
        count = len([*run])
        runs.append(Run(first + place, label, role or "", shown[place : place + count]))
        place += count
    return Tokens(partial(token_view.pack_labelled, result, title, labels, **view), runs)


def struck(dropped: Sequence[Dropped]) -> list[Block]:
    """Show the first places that lose text. A long stretch keeps only its two ends."""

    def shortened(text: str, is_lost: bool) -> tuple[str, bool]:
        most = 150 if is_lost else 40
        text = text if len(text) <= 2 * most else f"{text[:most]} … {text[-most:]}"
        return text.replace("\n", "↵"), is_lost

    places: dict[str, list[tuple[str, bool]]] = {}
    for string in dropped:
        parts = places.setdefault(string.where, [])
        parts += [(" · ", False)] * bool(parts) + string.parts()
    blocks: list[Block] = []
    for where, parts in islice(places.items(), _MOST_DROPPED):
        more = [(" …", False)] * (len(parts) > _MOST_DROPPED)
        blocks.append(Struck(where, [*starmap(shortened, parts[:_MOST_DROPPED]), *more]))
    if (rest := len(places) - _MOST_DROPPED) > 0:
        blocks.append(Paragraph(f"… and {rest:,} more. The JSON lists all.", "small"))
    return blocks


def totals(chat: Chat) -> str:
    content, trained = int(chat.is_content.sum()), sum(chat.trained)
    if chat.is_served:
        counts = f", of {counted(len(chat.ids), 'token')}: {content:,} of content" * chat.has_ids
        return f"The server's own prompt{counts}."
    how = " (inferred)" if chat.inferred else ""
    return f"{counted(len(chat.ids), 'token')}: {content:,} of content, {trained:,} trained{how}."


def comparison(original: Chat, edited: Chat) -> str:
    """Say how an edited template's result differs from the original's."""
    if original.text != edited.text:
        at = first_difference(original.text, edited.text)
        rests = original.text[at:], edited.text[at:]
        before, after = (quoted(rest, _QUOTED) if rest else "nothing more" for rest in rests)
        return (
            f"The texts part at {describe_position(original.text, at)}: the original has {before}, "
            f"and the edited one {after}."
        )
    if changed := int((original.is_trained != edited.is_trained).sum()):
        return f"The ids are the same, but the mask differs on {counted(changed, 'token')}."
    return "For this conversation, both give the same ids and the same mask."
