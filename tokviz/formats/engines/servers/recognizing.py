"""Tell which server answers at an address."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tokviz.formats.engines.program import RefusalError
from tokviz.formats.engines.servers.address import Address
from tokviz.formats.engines.servers.client import Client
from tokviz.formats.engines.servers.llama import LlamaServer
from tokviz.formats.engines.servers.ollama import Ollama
from tokviz.formats.engines.servers.server import Server
from tokviz.formats.engines.servers.vllm import Vllm

_BY_OWNER: dict[str, type[Server]] = {"llamacpp": LlamaServer, "vllm": Vllm}
"""llama-server and vLLM name themselves as the owner of each model."""
_BY_ENDPOINT: list[tuple[type[Server], str, object, str]] = [
    (Ollama, "/api/version", None, "version"),
    (LlamaServer, "/props", None, "chat_template"),
    (Vllm, "/tokenize", {"prompt": "a"}, "count"),
]
"""Otherwise, a request and a field of its answer tell."""


def connect(address: Address) -> Server:
    client = Client(address)
    listed: Sequence[Mapping[str, Any]] = [{"id": address.model}]  # A proxy may hide the list.
    with _unless_absent(), client.answer("/v1/models") as found:
        listed = found["data"] or []
        if listed and (kind := _BY_OWNER.get(listed[0].get("owned_by"))):
            return kind(client, address.model, listed)
    for kind, path, body, field in _BY_ENDPOINT:
        is_that_kind = False
        with _unless_absent(), client.answer(path, body) as found:
            is_that_kind = field in found
        if is_that_kind:
            return kind(client, address.model, listed)
    raise client.failure(
        "it answers, but not as llama-server, vLLM or Ollama does. Check the address"
    )


@contextmanager
def _unless_absent() -> Iterator[None]:
    """Go on if the server has no such path."""
    try:
        yield
    except RefusalError as error:
        if not error.is_absent:
            raise
