"""Render a chat template as transformers does, in a sandbox and a process of its own."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from tokviz.runtime import limits, workers
from tokviz.runtime.errors import TokvizError, native_errors

if TYPE_CHECKING:
    from jinja2 import Environment

Message = Mapping[str, str]
"""Has a `role` and a `content`."""

_MAX_REFUSAL_LENGTH = 400

_POOL = workers.Pool(
    2,
    workers.WorkerLimits(
        stalled="it did not finish in time. Look for a loop in it.",
        died="it ran out of memory. Look for a loop or a repeat in it.",
        time_share=0.25,
        memory=1000 * limits.MB,
    ),
)


def render(template: str, messages: Sequence[Message], variables: Mapping[str, object]) -> str:
    """Return the text of a chat. A template is untrusted code, with limited time and memory."""
    context = {"messages": messages, "tools": None, "documents": None, **variables}
    return _POOL.run(partial(_render, template, context), "The chat template")


def _render(template: str, context: dict[str, object]) -> str:
    """Render in the worker, part by part, so that endless output stops at the limit."""
    from jinja2 import TemplateSyntaxError  # Only workers need Jinja.

    environment = _environment()
    parts = []
    size = 0
    with native_errors("The chat template failed"):
        try:
            compiled = environment.from_string(template)
        except TemplateSyntaxError as error:
            raise TokvizError(f"The chat template, line {error.lineno}: {error.message}") from error
        for part in compiled.generate(context):
            size += len(part)
            limits.check_size("The chat template's output", size, limits.CHAT_BYTES)
            parts.append(part)
    return "".join(parts)


def _environment() -> "Environment":
    """Return a sandbox with the options, tags, filters and functions that transformers gives."""
    from jinja2 import ext, nodes, parser, sandbox

    class GenerationTag(ext.Extension):
        """`{% generation %}` marks the assistant's part for training, and changes no text."""

        tags = {"generation"}  # noqa: RUF012

        def parse(self, parser: parser.Parser) -> list[nodes.Node]:
            next(parser.stream)
            return parser.parse_statements(("name:endgeneration",), drop_needle=True)

    environment = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, ext.loopcontrols]
    )
    environment.filters["tojson"] = _to_json
    environment.globals |= {"raise_exception": _refuse, "strftime_now": _now}
    return environment


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Stand in for Jinja's `tojson`, which escapes for HTML and sorts the keys."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(message: object) -> NoReturn:
    reason = str(message)[:_MAX_REFUSAL_LENGTH]
    raise TokvizError(f"The chat template refuses these messages: {reason}")


def _now(format: str) -> str:
    return datetime.now().strftime(format)
