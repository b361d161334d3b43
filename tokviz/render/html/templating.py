"""Call the macros in `templates/`. All of tokviz's HTML is made this way.

Beside autoescape, there are two rules that the author of a template must know:

- Every text goes through `visible`, so that a control character is shown and cannot act.
- Line breaks and indentation in a template are dropped, since white space between inline elements
  would show. Keep a tag on one line, and write a space at either end of a line as `{{ " " }}`.
"""

import re
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from tokviz.render.text.labels import show_spaces, visible
from tokviz.runtime.notices import in_app
from tokviz.runtime.resources import asset

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")


def render(template: str, macro: str, /, *values: object, **named: object) -> Markup:
    """Return the HTML of one macro. Every argument that is not `Markup` is shown as text.

    >>> print(render("app.html", "bold", "1 < 2\\n"))  # doctest: +ELLIPSIS
    <...>1 &lt; 2⟨LF⟩<...>
    """
    html: Markup = getattr(environment().get_template(template).module, macro)(*values, **named)
    return html


@cache
def environment() -> "Environment":
    import jinja2  # Slow to import, and most commands write no HTML.

    loader = jinja2.FunctionLoader(lambda name: re.sub(r"\n\s*", "", asset(_TEMPLATES / name)))
    made = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, finalize=_make_visible
    )
    made.filters.update(show_spaces=show_spaces, in_app=in_app, thousands="{:,}".format)
    return made


def _make_visible(value: object) -> object:
    """Prepare the value of a `{{ ... }}`. Autoescape runs on the result."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value
