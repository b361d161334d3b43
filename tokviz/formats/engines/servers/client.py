"""Send JSON to one host, over kept connections and within time limits.

The connections lead to the named host alone. No redirect is followed, and no proxy is read from the
environment, so the key and the user's texts can go nowhere else.
"""

import json
import os
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import responses
from typing import Any

import urllib3
from urllib3 import exceptions

from tokviz.formats.engines.program import RefusalError
from tokviz.formats.engines.servers.address import KEY_VARIABLE, Address
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, TransientError

CONNECTIONS = 4
_MOST_CHARACTERS = 300
_CHUNK = 1 << 20
_UNAVAILABLE = {
    503: "it is loading its model, or is busy",
    429: "it has too many requests",
    **dict.fromkeys([408, 502, 504], "the server behind it does not answer"),
}


class Client:
    def __init__(self, address: Address) -> None:
        self.name = str(address)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise TokvizError(f"{KEY_VARIABLE} has a character that no key has. Set it anew.")
        self._headers = {"Content-Type": "application/json", "User-Agent": "tokviz"}
        self._headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            self._prefix = urllib3.util.parse_url(address.base).path or ""
            self._pool = urllib3.connection_from_url(address.base, maxsize=CONNECTIONS, block=True)
        except exceptions.HTTPError as error:
            raise TokvizError(f"{self.name}: not a server's address.") from error
        weakref.finalize(self, self._pool.close)

    @contextmanager
    def answer(self, path: str, body: object = None, patience: int = 1) -> Iterator[Any]:
        """Yield the JSON that a path gives. With a `body`, the request is a POST.

        If the block fails on the answer's shape, the server is blamed. `patience` multiplies the
        time limit, for a request that may wait for the model.
        """
        data = None if body is None else json.dumps(body, default=str).encode()
        status, content = self._exchange(path, data, patience * limits.seconds(len(data or "")))
        self._check_status(status, content)
        try:
            yield json.loads(content.decode(errors="replace"))
        except (TokvizError, TransientError):
            raise
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
            said = self.quotable(content[: 4 * _MOST_CHARACTERS + len(self._key)], most=100)
            raise self.failure(
                f"its answer to {path} is not one that llama-server, vLLM or Ollama gives: "
                f"“{said}”. Check the address"
            ) from error

    def failure(self, cause: str) -> TransientError:
        return TransientError(f"{self.name}: {cause}.")

    def quotable(self, words: object, most: int = _MOST_CHARACTERS) -> str:
        """Make a short line of a server's words, without the key, which it may repeat."""
        text = words.decode(errors="replace") if isinstance(words, bytes) else str(words)
        for form in (self._key, json.dumps(self._key)[1:-1]) if self._key else ():
            text = text.replace(form, "(the key)")
        text = " ".join(text.split())
        return text[:most] + "…" * (len(text) > most)

    def _exchange(self, path: str, data: bytes | None, seconds: float) -> tuple[int, bytes]:
        try:
            try:
                return self._send(path, data, seconds)
            except exceptions.ProtocolError:  # A server can close a kept connection at any moment.
                return self._send(path, data, seconds)
        except exceptions.NewConnectionError as error:  # To urllib3, this is a kind of timeout.
            cause = getattr(error.__cause__, "strerror", None) or "no connection"
            step = "Start the server, or check the address"
            raise self.failure(f"it cannot be reached ({cause}). {step}") from None
        except (exceptions.TimeoutError, TimeoutError):
            step = f"If it is only slow, {limits.ALLOW_MORE_TIME}".rstrip(".")
            raise self.failure(f"no answer in {seconds:.0f} seconds. {step}") from None
        except exceptions.SSLError as error:
            step = "Check whether it is http or https, and name a private CA in SSL_CERT_FILE"
            raise self.failure(f"no secure connection ({self.quotable(error)}). {step}") from None
        except (exceptions.HTTPError, OSError):
            raise self.failure("it broke off, or does not speak HTTP. Check its log") from None

    def _send(self, path: str, data: bytes | None, seconds: float) -> tuple[int, bytes]:
        deadline, content = time.monotonic() + seconds, bytearray()
        response = self._pool.urlopen(
            "GET" if data is None else "POST",
            self._prefix + path,
            data,
            self._headers,
            retries=False,
            redirect=False,
            timeout=seconds,
            preload_content=False,
        )
        try:
            while chunk := response.read1(_CHUNK):
                content += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(content) > (most := limits.TOKENIZER_FILE_BYTES):
                    raise self.failure(f"its answer is past the limit of {most // limits.MB} MB")
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()
        return response.status, bytes(content)

    def _check_status(self, status: int, content: bytes) -> None:
        if status < 300:
            return
        answered = f"{status} {responses.get(status, '')}".rstrip()
        if status < 400:
            step = "Name the address that it leads to"
            raise self.failure(f"it redirects ({answered}), which tokviz never follows. {step}")
        if status in (401, 403):
            if self._key:
                raise self.failure(f"it does not accept the key in {KEY_VARIABLE} ({answered})")
            raise self.failure(f"it wants a key ({answered}). Put that into {KEY_VARIABLE}")
        if status in _UNAVAILABLE:
            raise self.failure(f"{_UNAVAILABLE[status]} ({answered}). Try again later")
        raise RefusalError(self.name, self.quotable(_message_in(content) or answered), status)


def _message_in(content: bytes) -> str:
    """Find the message in an error, in any of the shapes that the three servers have."""
    try:
        answer = json.loads(content)
    except (ValueError, RecursionError):
        return ""
    match answer:
        case {"error": {"message": str(text)}} | {"error": str(text)} | {"message": str(text)}:
            return text
    return ""
