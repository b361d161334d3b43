"""What llama-server, vLLM and Ollama have in common."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tokviz.formats.engines.program import ChatRequest, Program
from tokviz.formats.engines.servers.client import CONNECTIONS, Client
from tokviz.model.config_files import CONTINUE
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.wording import listing

WAITS_FOR_THE_MODEL = 6
"""A request that loads or runs the model gets so many times the usual time."""


class Server(Program):
    at_once = CONNECTIONS

    def __init__(self, client: Client, model: str, listed: Sequence[Mapping[str, Any]]) -> None:
        """Pick a model from those `listed` at /v1/models. `model` may be empty if there is one."""
        self._client, self.name = client, client.name
        self._listed = self._pick(model, listed)
        self.model = as_text(self._listed["id"])
        self.about = self.title + f", with {client.quotable(self.model)}" * bool(self.model)

    def _pick(self, model: str, listed: Sequence[Mapping[str, Any]]) -> Mapping[str, Any]:
        for entry in listed:
            names = [entry["id"], *entry.get("aliases", ())]
            if model in names or f"{model}:latest" in names or (not model and len(listed) == 1):
                return entry
        if not listed:
            raise TokvizError(f"{self.name}: this {self.title} has no model.")
        models = [self._client.quotable(entry["id"]) for entry in listed]
        base = self.name.partition("#")[0]
        raise TokvizError(
            f"{self.name}: this {self.title} has {listing(models, 8)}. Name one, as in "
            f"{base}#{models[0]}."
        )


def openai_chat(chat: ChatRequest) -> dict[str, Any]:
    """Write a conversation as an OpenAI client sends it, with a call's arguments as a string."""

    def encoded(call: Mapping[str, Any]) -> Mapping[str, Any]:
        function = call.get("function") or {}
        if isinstance(arguments := function.get("arguments", {}), str):
            return call
        as_json = json.dumps(arguments, ensure_ascii=False, default=str)
        return {"type": "function", **call, "function": {**function, "arguments": as_json}}

    messages = [
        {**message, "tool_calls": [*map(encoded, calls)]}
        if (calls := message.get("tool_calls"))
        else message
        for message in chat.messages
    ]
    variables = dict(chat.variables)
    continued = bool(variables.pop(CONTINUE, False))
    prompted = chat.add_generation_prompt and not continued
    optional = {"tools": chat.tools, "chat_template_kwargs": variables, CONTINUE: continued}
    given = {key: value for key, value in optional.items() if value}
    return {"messages": messages, "add_generation_prompt": prompted, **given}


def as_ids(value: Any) -> list[int]:
    """Return a list of ids from an answer, or raise what `Client.answer` takes for nonsense."""
    is_list = isinstance(value, list) and {*map(type, value)} <= {int}
    if not is_list or min(value, default=0) < 0 or max(value, default=0) >= 2**31:
        raise TypeError
    return list(value)


def as_text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value.encode(errors="replace").decode()  # JSON can spell a lone surrogate.
