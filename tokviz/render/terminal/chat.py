"""Print rendered conversations, for `tokviz chat`."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from tokviz.analysis.chat.chat_tokens import Chat
from tokviz.render.terminal.common import line, print_notices
from tokviz.render.terminal.labelled import print_labelled
from tokviz.render.text import chat as chat_text
from tokviz.render.text.labels import visible


def print_chats(console: Console, chats: Sequence[Chat]) -> None:
    for number, chat in enumerate(chats):
        console.line(min(number, 1))
        line(console, Text.assemble((f"{visible(chat.name)}: ", "bold"), chat_text.totals(chat)))
        print_notices(console, chat.notices)
        print_labelled(console, chat.result, chat_text.labels(chat, "trained"), chat.roles)
