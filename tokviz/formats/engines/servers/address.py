"""Read a server's name, `http[s]://HOST[:PORT][/PREFIX][#MODEL]`.

>>> Address.parse("HTTP://localhost:8000/team/v1/#my%20model")
Address(base='http://localhost:8000/team', model='my model')
"""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from tokviz.runtime.errors import TokvizError

KEY_VARIABLE = "TOKVIZ_API_KEY"

_SCHEME = re.compile(r"\s*https?://", re.IGNORECASE)
_HUB = re.compile(r"\s*https?://(www\.)?(huggingface\.co|hf\.co)(?![\w.:@-])", re.IGNORECASE)
_OPENAI_PATH = re.compile(r"(/v1(/models|(/chat)?/completions)?)?/*$")
"""What an OpenAI client's setting has after the server's own address."""


def names_a_server(name: object) -> bool:
    return isinstance(name, str) and bool(_SCHEME.match(name)) and not _HUB.match(name)


class Address(NamedTuple):
    base: str
    model: str
    """Empty if the name has none."""

    @classmethod
    def parse(cls, name: str) -> "Address":
        """Refuse a login or a query, and repeat neither: it may be a key."""
        place, _, model = name.strip().partition("#")
        if "?" in place or "@" in place:
            raise TokvizError(
                f"A server's address can have no login and no query. Put a key into {KEY_VARIABLE}."
            )
        try:
            parts = urlsplit(place)
            is_valid = parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", place)
        except ValueError:
            is_valid = False
        if not is_valid:
            raise TokvizError(f"{name}: not a server's address, such as http://127.0.0.1:8080.")
        prefix = _OPENAI_PATH.sub("", parts.path, count=1)
        return cls(f"{parts.scheme}://{parts.netloc}{prefix}", unquote(model))

    def __str__(self) -> str:
        return f"{self.base}#{self.model}" if self.model else self.base
