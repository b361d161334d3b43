"""Ollama. It renders chats and lists a model's GGUF keys, but cannot tokenize a text."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from tokviz.formats.engines.program import ChatRequest, Prompt, RefusalError
from tokviz.formats.engines.servers.server import WAITS_FOR_THE_MODEL, Server, as_text
from tokviz.formats.gguf.header import PREFIX
from tokviz.formats.gguf.pre_tokenizers import PRE_TOKENIZERS
from tokviz.runtime.errors import TokvizError


class Modelfile(NamedTuple):
    """What `ollama show` tells of a model."""

    template: str
    """In Go's syntax."""
    system: str
    stop_strings: list[str]
    keys: Mapping[str, Any]
    """Those of its GGUF file."""
    has_renderer: bool
    """Whether code that is built into Ollama takes the template's place."""

    @property
    def adds_bos(self) -> bool:
        """Tell whether BOS goes before each prompt, by the file's key or llama.cpp's default."""
        pre = PRE_TOKENIZERS.get(str(self.keys.get(f"{PREFIX}pre")))
        default = self.keys.get(f"{PREFIX}model") == "llama" or bool(pre and pre.add_bos)
        return bool(self.keys.get(f"{PREFIX}add_bos_token", default))


class NoRenderingError(TokvizError):
    """This version of Ollama does not show its prompts. The field for that is not documented."""


class Ollama(Server):
    title = "Ollama"
    at_once = 1
    gives_ids = closes_answers = False

    def encode(self, texts: list[str], specials: bool) -> NoReturn:
        raise TokvizError(
            f"{self.name}: Ollama gives no ids, so only `verify` and `chat` take it. For ids, name "
            "the GGUF file."
        )

    def tokens(self, text: str, specials: bool) -> NoReturn:
        self.encode([text], specials)

    def decode(self, ids: list[int]) -> NoReturn:
        self.encode([], specials=False)

    @cached_property
    def modelfile(self) -> Modelfile:
        request = {"model": self.model, "verbose": True}
        with self._client.answer("/api/show", request, WAITS_FOR_THE_MODEL) as shown:
            lines = (line.partition(" ") for line in shown.get("parameters", "").split("\n"))
            stops = [_unquoted(value.strip()) for name, _, value in lines if name == "stop"]
            template, system = (as_text(shown.get(key, "")) for key in ("template", "system"))
            has_renderer = "\nRENDERER " in shown.get("modelfile", "")
            keys = dict(shown.get("model_info") or {})
            return Modelfile(template, system, stops, keys, has_renderer)

    def load(self) -> None:
        """Have it load the model, as a chat without messages does. It writes no token."""
        request = {"model": self.model, "messages": [], "stream": False}
        with self._client.answer("/api/chat", request, WAITS_FOR_THE_MODEL):
            pass

    def prompt(self, chat: ChatRequest) -> Prompt:
        with self._chat(chat, _debug_render_only=True) as found:
            if "_debug_info" not in found:
                cause = "this version of Ollama does not show the prompts that it makes"
                raise NoRenderingError(f"{self.name}: {cause}.")
            return Prompt(as_text(found["_debug_info"].get("rendered_template", "")))

    def prompt_length(self, chat: ChatRequest) -> int:
        """Have the model write one token, and return how many the prompt had."""
        with self._chat(chat) as found:
            return int(found.get("prompt_eval_count", 0))

    def _chat(self, chat: ChatRequest, **more: object) -> AbstractContextManager[Any]:
        variables = dict(chat.variables)
        request = {"model": self.model, "messages": [*map(_message, chat.messages)], **more}
        request |= {"tools": chat.tools, "think": variables.pop("enable_thinking", None)}
        if variables:
            raise RefusalError(self.name, f"Ollama has no variable {next(iter(variables))}")
        request |= {"stream": False, "truncate": False, "options": {"num_predict": 1}}
        return self._client.answer("/api/chat", request, WAITS_FOR_THE_MODEL)


def _message(message: Mapping[str, Any]) -> dict[str, Any]:
    """Write a message as Ollama's own API has it."""
    content = message.get("content") or ""
    if isinstance(content, list):
        content = "".join(p.get("text", "") if isinstance(p, dict) else str(p) for p in content)
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    renamed = {"thinking": reasoning, "tool_name": message.get("name")}
    calls = [*map(_with_parsed_arguments, message.get("tool_calls") or ())]
    return {**renamed, **message, "content": content, "tool_calls": calls}


def _with_parsed_arguments(call: Mapping[str, Any]) -> Mapping[str, Any]:
    with suppress(LookupError, TypeError, ValueError):
        arguments = json.loads(call["function"]["arguments"])
        return {**call, "function": {**call["function"], "arguments": arguments}}
    return call


def _unquoted(value: str) -> str:
    try:
        return str(json.loads(value))
    except ValueError:  # Go has escapes that JSON lacks.
        return value.strip('"')
