"""vLLM's OpenAI-compatible server."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from tokviz.formats.engines.program import ChatRequest, Prompt, RefusalError, failures_are_errors
from tokviz.formats.engines.servers.server import (
    WAITS_FOR_THE_MODEL,
    Server,
    as_ids,
    as_text,
    openai_chat,
)
from tokviz.formats.huggingface.spelling import Spelling
from tokviz.model.backend import EncodedBatch
from tokviz.model.piece import Piece


class Vllm(Server):
    title = "vLLM"

    def encode(self, texts: list[str], specials: bool) -> EncodedBatch:
        def ids(text: str) -> list[int]:
            with self._post("/tokenize", prompt=text, add_special_tokens=specials) as found:
                return as_ids(found["tokens"])

        return EncodedBatch.of(self.each(ids, texts))

    def tokens(self, text: str, specials: bool) -> list[Piece]:
        return self._pieces(prompt=text, add_special_tokens=specials)

    def decode(self, ids: list[int]) -> str:
        with self._post("/detokenize", tokens=ids) as found:
            return as_text(found["prompt"])

    def prompt(self, chat: ChatRequest) -> Prompt:
        """vLLM tells only a conversation's ids, so the text is their decoding."""
        tokens = self._pieces(**openai_chat(chat))
        try:
            return Prompt.of(self.decode([token.id for token in tokens]), tokens)
        except RefusalError as error:  # That is no verdict on the conversation.
            raise self._client.failure(f"it does not decode its own ids: {error.reason}") from error

    def stops_on(self, id: int) -> bool:
        """Allow the model only one token, twice, and tell whether it stops after the first."""
        forcing = {"allowed_token_ids": [id], "temperature": 0, "max_tokens": 2}
        request = {"prompt": "a", "return_token_ids": True, **forcing}
        with (
            failures_are_errors(),
            self._post("/v1/completions", WAITS_FOR_THE_MODEL, **request) as found,
        ):
            (choice,), count = found["choices"], found["usage"]["completion_tokens"]
            written, reason = as_ids(choice.get("token_ids") or [id]), choice["finish_reason"]
        if written[0] != id:
            raise RefusalError(self.name, "it did not write the token that was forced")
        return bool(reason == "stop" and count == 1)

    def _pieces(self, **request: object) -> list[Piece]:
        return [self._spelling.piece(id, spelled) for id, spelled in self._spelled(**request)]

    def _spelled(self, **request: Any) -> list[tuple[int, str]]:
        with self._post("/tokenize", return_token_strs=True, **request) as found:
            ids = as_ids(found["tokens"])
            if spellings := found.get("token_strs"):
                return [*zip(ids, map(as_text, spellings), strict=True)]
        distinct = [*{*ids}]  # An older version does not tell the spellings.
        texts = dict(zip(distinct, self.each(self.decode, [[id] for id in distinct]), strict=True))
        return [(id, texts[id]) for id in ids]

    @cached_property
    def _spelling(self) -> Spelling:
        return Spelling.guessed(spelling for _, spelling in self._spelled(prompt="a a"))

    def _post(self, path: str, patience: int = 1, **body: object) -> AbstractContextManager[Any]:
        return self._client.answer(path, {"model": self.model or None, **body}, patience)
