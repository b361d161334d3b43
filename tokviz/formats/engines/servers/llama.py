"""llama.cpp's `llama-server`."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from itertools import pairwise
from typing import Any
from urllib.parse import urlencode

from tokviz.formats.engines.program import ChatRequest, Prompt, RefusalError, failures_are_errors
from tokviz.formats.engines.servers.client import Client
from tokviz.formats.engines.servers.server import (
    WAITS_FOR_THE_MODEL,
    Server,
    as_ids,
    as_text,
    openai_chat,
)
from tokviz.model.backend import EncodedBatch
from tokviz.model.piece import Piece

_BETWEEN_TEXTS = -1
_CHARACTERS_PER_REQUEST = 50_000
_TEXTS_PER_REQUEST = 500
_PIECES_PER_REQUEST = 20_000
_OVERWHELMING_BIAS = 1000


class LlamaServer(Server):
    title = "llama-server"
    closes_answers = False

    def __init__(self, client: Client, model: str, listed: Sequence[Mapping[str, Any]]) -> None:
        super().__init__(client, model, listed)
        # A router would otherwise load the model, and perhaps unload another.
        is_router = len(listed) > 1 or "status" in self._listed
        self._query = f"?{urlencode({'model': self.model, 'autoload': 'false'})}" * is_router
        with client.answer("/props" + self._query) as props:
            self.template = as_text(props.get("chat_template", ""))
            self.eos = as_text(props.get("eos_token", ""))
            settings = props.get("default_generation_settings", {})
            self.ignores_eos = bool(settings.get("params", {}).get("ignore_eos"))
            self.vocab_size = int((self._listed.get("meta") or {}).get("n_vocab", 0))

    @cached_property
    def takes_lists(self) -> bool:
        """Whether /tokenize takes several texts and ids at once, which a proxy may not pass on."""
        with (
            suppress(RefusalError),
            failures_are_errors(),
            self._post("/tokenize", content=["a", 0]) as found,
        ):
            return bool(found["tokens"] == [*self._ids("a", False), 0])
        return False

    def encode(self, texts: list[str], specials: bool) -> EncodedBatch:
        """Only the first text of a request gets the template's tokens, so those go one by one."""
        if specials or len(texts) == 1 or not self.takes_lists:
            return EncodedBatch.of(self.each(lambda text: self._ids(text, specials), texts))
        batches, size = list[list[str]](), _CHARACTERS_PER_REQUEST
        for text in texts:
            if size >= _CHARACTERS_PER_REQUEST or len(batches[-1]) == _TEXTS_PER_REQUEST:
                batches.append([])
                size = 0
            batches[-1].append(text)
            size += len(text)
        return EncodedBatch.of([ids for rows in self.each(self._rows, batches) for ids in rows])

    def tokens(self, text: str | list[int], specials: bool) -> list[Piece]:
        with self._post("/tokenize", content=text, add_special=specials, with_pieces=True) as found:
            ids = as_ids([token["id"] for token in found["tokens"]])
            return [_piece(id, t["piece"]) for id, t in zip(ids, found["tokens"], strict=True)]

    def pieces(self) -> list[Piece]:
        """Return the whole vocabulary. A piece that only fills a spare row has no bytes."""
        ids, step = range(self.vocab_size), _PIECES_PER_REQUEST
        parts = [[*ids[start : start + step]] for start in ids[::step]]
        return [p for part in self.each(lambda ids: self.tokens(ids, False), parts) for p in part]

    def decode(self, ids: list[int]) -> str:
        with self._post("/detokenize", tokens=ids) as found:
            return as_text(found["content"])

    def prompt(self, chat: ChatRequest) -> Prompt:
        """The server takes a template's BOS off if it adds one itself, as it tokenizes the text."""
        with self._post("/apply-template", **openai_chat(chat)) as found:
            text = as_text(found["prompt"])
        return Prompt.of(text, self.tokens(text, specials=True))

    def stops_on(self, id: int) -> bool:
        """Force the model to write a token twice, and tell whether it stops after the first."""
        if self.ignores_eos:  # It would write some other token, whatever the bias.
            return False
        if "\ufffd" in self.decode([id]):  # It fails on an answer that is not UTF-8.
            raise RefusalError(self.name, "its token of that id is part of a character")
        forcing = {"logit_bias": [[id, _OVERWHELMING_BIAS]], "temperature": 0, "n_predict": 2}
        request = {"prompt": "a", "return_tokens": True, "cache_prompt": False, **forcing}
        with (
            failures_are_errors(),
            self._post("/completion", WAITS_FOR_THE_MODEL, **request) as found,
        ):
            written, reason = as_ids(found.get("tokens", [id])), found["stop_type"]
        if written[:1] != [id]:
            raise RefusalError(self.name, "it did not write the token that was forced")
        return written == [id] and reason in ("eos", "word")

    def all_stops(self) -> tuple[list[int], list[str]]:
        """Return the ids and the strings on which it stops, as far as it tells them.

        Told to ignore EOS, it bans each such id, and repeats that among the request's settings.
        """
        request = {"prompt": "a", "n_predict": 0, "ignore_eos": True, "cache_prompt": False}
        request["grammar"] = "root ::= [a-z]+"  # It still writes a token, which must be UTF-8.
        with (
            suppress(RefusalError),
            failures_are_errors(),
            self._post("/completion", WAITS_FOR_THE_MODEL, **request) as found,
        ):
            settings = found.get("generation_settings") or {}
            ids = as_ids([banned["token"] for banned in settings.get("logit_bias") or ()])
            return ids, [*map(as_text, settings.get("stop") or ())]
        return [], []

    def _ids(self, text: str, specials: bool) -> list[int]:
        with self._post("/tokenize", content=text, add_special=specials) as found:
            return as_ids(found["tokens"])

    def _rows(self, texts: list[str]) -> list[list[int]]:
        """Encode several texts in one request.

        The server tokenizes each string of a list alone, and passes a number through as it is.
        """
        content = [part for text in texts for part in (text, _BETWEEN_TEXTS)]
        try:
            with self._post("/tokenize", content=content) as found:
                ends = [at for at, id in enumerate(found["tokens"]) if id == _BETWEEN_TEXTS]
                rows = [as_ids(found["tokens"][a + 1 : b]) for a, b in pairwise([-1, *ends])]
        except RefusalError:  # It fails on one of the texts, or is of a build that checks numbers.
            rows = []
        return rows if len(rows) == len(texts) else [self._ids(text, False) for text in texts]

    def _post(self, path: str, patience: int = 1, **body: object) -> AbstractContextManager[Any]:
        return self._client.answer(path + self._query, {"model": self.model, **body}, patience)


def _piece(id: int, told: Any) -> Piece:
    """Read a piece, which comes as a list of bytes if it is not whole characters."""
    data = bytes(told) if isinstance(told, list) else as_text(told).encode()
    return Piece(id, data.decode(errors="backslashreplace"), data)
