"""A stand-in for vLLM's server, which cannot run here.

Its fields and defaults follow vLLM's `TokenizeCompletionRequest`, `TokenizeChatRequest`,
`DetokenizeRequest` and `CompletionRequest`, and it stops as `check_stop` does. Like vLLM, it has
the real transformers tokenize and render.
"""

import json
import threading
from contextlib import contextmanager

from tests import real, servers


@contextmanager
def vllm(folder, models=("served",), template=None, defaults=None, has_token_strs=True, hidden=()):
    """Yield the address and the requests. `template` and `defaults` stand for `--chat-template`
    and `--default-chat-template-kwargs`."""
    tokenizer, lock = real.auto_tokenizer(folder), threading.Lock()
    generation = folder / "generation_config.json"
    stated = json.loads(generation.read_text())["eos_token_id"] if generation.exists() else []
    stops = {tokenizer.eos_token_id, *(stated if isinstance(stated, list) else [stated])}

    def tokenize(body):
        if "messages" in body:
            text = tokenizer.apply_chat_template(
                [*map(_parsed, body["messages"])],
                tools=body.get("tools"),
                chat_template=template,
                tokenize=False,
                add_generation_prompt=body.get("add_generation_prompt", True),
                continue_final_message=body.get("continue_final_message", False),
                **(defaults or {}) | body.get("chat_template_kwargs", {}),
            )
        else:
            text = body["prompt"]
        specials = body.get("add_special_tokens", "messages" not in body)
        ids = tokenizer.encode(text, add_special_tokens=specials)
        wanted = has_token_strs and body.get("return_token_strs")
        spellings = tokenizer.convert_ids_to_tokens(ids) if wanted else None
        return {"count": len(ids), "max_model_len": 4096, "tokens": ids, "token_strs": spellings}

    def complete(body):
        (id,) = body["allowed_token_ids"]
        ids, reason = ([id], "stop") if id in stops else ([id] * body["max_tokens"], "length")
        choice = {"index": 0, "text": "", "finish_reason": reason, "token_ids": ids}
        return {"choices": [choice], "usage": {"completion_tokens": len(ids)}}

    listed = [{"id": name, "object": "model", "owned_by": "vllm"} for name in models]
    routes = {
        "/v1/models": lambda _: {"object": "list", "data": listed},
        "/tokenize": tokenize,
        "/detokenize": lambda body: {"prompt": tokenizer.decode(body["tokens"])},
        "/v1/completions": complete,
    }

    def answer(path, body):
        if path not in routes or path in hidden:
            return 404, {"detail": "Not Found"}
        if body and body.get("model") not in (None, *models):
            return 404, {"error": {"message": "The model does not exist.", "code": 404}}
        try:
            with lock:
                return 200, routes[path](body)
        except Exception as error:
            return 400, {"error": {"message": str(error), "type": "BadRequestError", "code": 400}}

    with servers.mock(answer) as running:
        yield running


def _parsed(message):
    """vLLM takes a call's arguments only as a string of JSON, and gives the template an object."""
    calls = [
        {**c, "function": {**c["function"], "arguments": json.loads(c["function"]["arguments"])}}
        for c in message.get("tool_calls", [])
    ]
    message = {**message, "content": message.get("content") or ""}
    return {**message, "tool_calls": calls} if calls else message
