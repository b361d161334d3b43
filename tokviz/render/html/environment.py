"""The Jinja environment of the HTML templates.

Beside autoescape, it has two rules that the author of a template must know:

- Every text goes through `visible`, so that a control character is shown and cannot act.
- Line breaks and indentation in a template are dropped, since white space between inline elements
  would show. Keep a tag on one line, and write a space at either end of a line as `{{ " " }}`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.ext import Extension
from jinja2.lexer import TOKEN_DATA, Token, TokenStream
from markupsafe import Markup

from tokviz.render.text.labels import show_spaces, visible
from tokviz.runtime.notices import in_app

_LINE_BREAK_AND_INDENT = re.compile(r"\n\s*")


class _JoinLines(Extension):
    """Drop line breaks and indentation from a template's literal text, when it is compiled."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == TOKEN_DATA:
                yield token._replace(value=_LINE_BREAK_AND_INDENT.sub("", token.value))
            else:
                yield token


def _make_visible(value: object) -> object:
    """Prepare the value of a `{{ ... }}`. Autoescape runs on the result."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return visible(value)
    return value


ENVIRONMENT = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_make_visible,
    extensions=[_JoinLines],
)
ENVIRONMENT.filters["show_spaces"] = show_spaces
ENVIRONMENT.filters["in_app"] = in_app
ENVIRONMENT.filters["thousands"] = "{:,}".format
