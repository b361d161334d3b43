"""Show what a chat template makes of a conversation, and which tokens are trained."""

import argparse
from pathlib import Path

from tokviz.analysis.chat import parsing
from tokviz.analysis.chat.chat_tokens import chat
from tokviz.cli import options, output
from tokviz.cli.declaring import argument, flag
from tokviz.render.reports.chat import report
from tokviz.runtime import limits

ARGUMENTS = [
    options.TOKENIZERS,
    argument(
        "--messages",
        "FILE",
        'JSON: a list of messages, or an object with "messages" and "tools"; - is stdin',
        type=Path,
        required=True,
    ),
    argument("--tools", "FILE", "a JSON list of tools", type=Path),
    *options.TEMPLATE,
    flag("--no-generation-prompt", "do not open the assistant's turn"),
    options.ENCODING,
    *options.REPORTS,
    options.LOADING,
]


def run(arguments: argparse.Namespace) -> int:
    def read(path: Path) -> tuple[str, str]:
        return options.read_input(path, arguments.encoding, limits.CHAT_BYTES)

    text, origin = read(arguments.messages)
    conversation = parsing.with_arguments(
        parsing.read_conversation(parsing.parse_json(text, origin), origin),
        parsing.parse_json(*read(arguments.tools)) if arguments.tools else None,
        parsing.parse_variables(arguments.set),
        False if arguments.no_generation_prompt else None,
    )
    template = options.template_of(arguments, arguments.encoding)
    handles = options.open_handles(arguments.tokenizers, arguments, or_cached=True)
    chats = [chat(handle, conversation, template) for handle in handles]
    output.present(report(chats), arguments, lambda: {"results": [c.to_dict() for c in chats]})
    return 0
