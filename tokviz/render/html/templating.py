"""Call the macros in `templates/`. All of tokviz's HTML is made this way."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2.environment import TemplateModule
    from markupsafe import Markup


def render(template: str, macro: str, /, **arguments: object) -> "Markup":
    """Return the HTML of one macro. Every argument that is not `Markup` is shown as text.

    >>> print(render("app.html", "bold", text="1 < 2\\n"))  # doctest: +ELLIPSIS
    <...>1 &lt; 2⟨LF⟩<...>
    """
    html: Markup = getattr(_macros(template), macro)(**arguments)
    return html


@cache
def _macros(template: str) -> "TemplateModule":
    """Compile a template, once per process: the app renders on every keystroke."""
    # Jinja is slow to import, and most commands write no HTML.
    from tokviz.render.html.environment import ENVIRONMENT

    return ENVIRONMENT.get_template(template).module
