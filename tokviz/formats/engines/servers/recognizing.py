"""Tell which server answers at an address."""

from tokviz.formats.engines.program import RefusalError
from tokviz.formats.engines.servers.address import Address
from tokviz.formats.engines.servers.client import Client
from tokviz.formats.engines.servers.llama import LlamaServer
from tokviz.formats.engines.servers.ollama import Ollama
from tokviz.formats.engines.servers.server import Server
from tokviz.formats.engines.servers.vllm import Vllm

_BY_OWNER: dict[str, type[Server]] = {"llamacpp": LlamaServer, "vllm": Vllm}
"""llama-server and vLLM name themselves as the owner of each model."""


def connect(address: Address) -> Server:
    client = Client(address)
    try:
        with client.answer("/v1/models") as found:
            listed = found["data"] or []
            kind = _BY_OWNER.get(listed[0].get("owned_by")) if listed else None
            return (kind or _ollama(client))(client, address.model, listed)
    except RefusalError as error:
        if error.status not in (404, 405):
            raise
        cause = "it answers, but not as llama-server, vLLM or Ollama does. Check the address"
        raise client.failure(cause) from error


def _ollama(client: Client) -> type[Server]:
    with client.answer("/api/version") as found:
        if not found["version"]:
            raise ValueError
    return Ollama
