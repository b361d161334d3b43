"""Show what a chat template makes of a conversation, and which tokens are trained."""

import argparse
from pathlib import Path

from tokviz.analysis.chat import parsing
from tokviz.analysis.chat.chat_tokens import chat
from tokviz.cli import options, output
from tokviz.render.reports.chat import report
from tokviz.runtime import limits


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tokenizers", nargs="+", metavar="TOKENIZER", help=options.NAME_HELP)
    parser.add_argument(
        "--messages",
        type=Path,
        required=True,
        metavar="FILE",
        help='JSON: a list of messages, or an object with "messages" and "tools"; - is stdin',
    )
    parser.add_argument("--tools", type=Path, metavar="FILE", help="a JSON list of tools")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=JSON",
        help="a variable, such as enable_thinking=false; chat_template=NAME picks a named template",
    )
    parser.add_argument(
        "--no-generation-prompt", action="store_true", help="do not open the assistant's turn"
    )
    parser.add_argument(
        "--template", type=Path, metavar="FILE", help="render with this template instead"
    )
    options.add_encoding(parser)
    options.add_reports(parser)
    options.add_loading(parser)


def run(arguments: argparse.Namespace) -> int:
    def read(path: Path) -> tuple[str, str]:
        return options.read_input(path, arguments.encoding, limits.CHAT_BYTES)

    text, origin = read(arguments.messages)
    conversation = parsing.with_arguments(
        parsing.read_conversation(parsing.parse_json(text, origin), origin),
        parsing.parse_json(*read(arguments.tools)) if arguments.tools else None,
        parsing.parse_variables(arguments.set),
        not arguments.no_generation_prompt,
    )
    template = read(arguments.template)[0].replace("\r\n", "\n") if arguments.template else None
    handles = options.open_handles(arguments.tokenizers, arguments)
    chats = [chat(handle, conversation, template) for handle in handles]
    output.present(report(chats), arguments, lambda: {"results": [c.to_dict() for c in chats]})
    return 0
