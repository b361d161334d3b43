"""What to do about each kind of failure, in the terms of the target's program.

The flags here are those of llama-server, vLLM and llama.cpp's converter.
"""

from enum import StrEnum


class Kind(StrEnum):
    """What a target is."""

    GGUF = "GGUF"
    FOLDER = "folder"
    """Or any other tokenizer that tokviz reads from files."""
    ENGINE = "engine"
    TRANSFORMERS = "transformers"
    LLAMA_SERVER = "llama-server"
    VLLM = "vLLM"
    OLLAMA = "Ollama"


_CONVERT = "Convert the model's own folder again, with convert_hf_to_gguf.py."
_COPY = "Save the model's tokenizer into it, with save_pretrained."
_TOKENIZER = "Start vLLM with --tokenizer set to the model's folder."
_ITS_VERSION = "Install the version of transformers that the model was trained with."
_SAME_TOKENIZER = {
    Kind.GGUF: _CONVERT,
    Kind.FOLDER: _COPY,
    Kind.ENGINE: "Give the engine the model's own tokenizer files.",
    Kind.TRANSFORMERS: _ITS_VERSION,
    Kind.LLAMA_SERVER: f"Check which file -m names. {_CONVERT}",
    Kind.VLLM: f"{_TOKENIZER} If it has that, its transformers reads the folder otherwise.",
    Kind.OLLAMA: f"Check which file the Modelfile's FROM names. {_CONVERT}",
}
_GO_TEMPLATE = (
    "Put a TEMPLATE into the Modelfile that writes the model's markup, and run `ollama create` "
    "again. Ollama's templates are in Go's syntax: it does not run the model's Jinja."
)
_SAME_TEMPLATE = {
    Kind.GGUF: "Set tokenizer.chat_template to the model's template, as with gguf-new-metadata "
    "--chat-template-file chat_template.jinja.",
    Kind.FOLDER: _COPY,
    Kind.TRANSFORMERS: _ITS_VERSION,
    Kind.LLAMA_SERVER: "Start llama-server with --jinja --chat-template-file chat_template.jinja, "
    "naming the model's template, and without --chat-template.",
    Kind.VLLM: "Start vLLM with --chat-template set to the file of the model's template.",
    Kind.OLLAMA: _GO_TEMPLATE,
}
_SAME_RENDERING = _SAME_TEMPLATE | {
    Kind.GGUF: "Set tokenizer.ggml.bos_token_id and eos_token_id to the model's, since the "
    "template writes those tokens.",
    Kind.LLAMA_SERVER: "Start llama-server with --jinja, and without --no-jinja or "
    "--chat-template-kwargs. If that is so already, its own Jinja engine differs: change this "
    "part of the template, or render in the client and send the text to /completion.",
    Kind.VLLM: "Start vLLM with --chat-template set to the file of the model's template, and "
    "check --chat-template-content-format and --default-chat-template-kwargs.",
}
_TYPES = dict.fromkeys(
    [Kind.GGUF, Kind.LLAMA_SERVER],
    "In tokenizer.ggml.token_type, a special token must be 3 (control), another added token 4 "
    f"(user-defined), and no other token either. {_CONVERT}",
)
_OWN = (
    "No conversion changes this. If your texts have nothing like the witness, ignore the code "
    "{code}. Otherwise tokenize in the client, and send ids to /completion."
)

_REMEDIES: dict[str, dict[Kind, str]] = {
    "does-not-load": {
        Kind.GGUF: _CONVERT,
        Kind.FOLDER: _COPY,
        Kind.TRANSFORMERS: f"{_ITS_VERSION} Or have tokviz fix a copy of the folder, which writes "
        "it for versions 4 and 5.",
    },
    "other-piece": _SAME_TOKENIZER,
    "other-ids": _SAME_TOKENIZER,
    "added-around": {
        Kind.GGUF: "Convert it again with {keys}, or start llama-server with {overrides} added.",
        Kind.LLAMA_SERVER: "Start llama-server with {overrides} or set that in the GGUF file.",
        Kind.FOLDER: "Give it the model's post_processor in tokenizer.json, and the model's "
        "add_bos_token and add_eos_token in tokenizer_config.json.",
    },
    "token-not-matched": _TYPES,
    "token-hidden": _TYPES,
    "pre-tokenizer": {
        Kind.GGUF: "Set tokenizer.ggml.pre to {pre}, which cuts text {as_the_model}.",
        Kind.LLAMA_SERVER: "Start llama-server with --override-kv tokenizer.ggml.pre=str:{pre} "
        "so that it cuts text {as_the_model}. If it has that already, convert the model again.",
    },
    "llama-cpp-ids": dict.fromkeys(Kind, _OWN),
    "llama-cpp-chat": dict.fromkeys(Kind, _OWN),
    "no-template": _SAME_TEMPLATE,
    "other-template": _SAME_TEMPLATE,
    "other-rendering": _SAME_RENDERING,
    "chat-refused": _SAME_RENDERING,
    "system-prompt": {Kind.OLLAMA: "Take SYSTEM out of the Modelfile, or train with that prompt."},
    "variable-set": {
        Kind.LLAMA_SERVER: "Start llama-server with --chat-template-kwargs '{setting}' (for "
        "thinking, also --reasoning {switch}), or train with that variable set.",
        Kind.VLLM: "Start vLLM without that in --default-chat-template-kwargs, or train with it.",
        Kind.OLLAMA: 'Send "think": {value} with each request.',
    },
    "chat-bos": {
        Kind.GGUF: "Convert it again with add_bos_token set to {adds} in tokenizer_config.json, or "
        "start llama-server with --override-kv tokenizer.ggml.add_bos_token=bool:{adds} added.",
        Kind.LLAMA_SERVER: "Start llama-server with --override-kv "
        "tokenizer.ggml.add_bos_token=bool:{adds} or set that in the GGUF file.",
        Kind.OLLAMA: "Leave BOS out of the Modelfile's TEMPLATE, and set "
        "tokenizer.ggml.add_bos_token to {adds} in the GGUF file.",
    },
    "chat-ids": _SAME_TOKENIZER,
    "tool-chat": {},
    "does-not-stop": {
        Kind.GGUF: "Set tokenizer.ggml.eos_token_id to {id}, as with gguf-set-metadata. To keep "
        "its EOS, convert it again with eot_token_id set to {id}.",
        Kind.LLAMA_SERVER: "Start llama-server with --override-kv "
        "tokenizer.ggml.eot_token_id=int:{id} or set that in the GGUF file.",
        Kind.OLLAMA: "Add this line to the Modelfile: PARAMETER stop {quoted}",
        Kind.VLLM: "Add {id} to eos_token_id in the generation_config.json that vLLM reads, and "
        "restart it. Or send stop_token_ids with each request.",
        **dict.fromkeys(
            [Kind.FOLDER, Kind.TRANSFORMERS],
            "In generation_config.json, have {id} in eos_token_id and not in suppress_tokens.",
        ),
    },
    "ignores-eos": {Kind.LLAMA_SERVER: "Start llama-server without --ignore-eos."},
    "stops-early": {
        Kind.LLAMA_SERVER: "Start llama-server with --override-kv "
        "tokenizer.ggml.{role}_token_id=int:{id} or set that in the GGUF file.",
        **dict.fromkeys(
            [Kind.GGUF, Kind.OLLAMA], "Set tokenizer.ggml.{role}_token_id to {id} in the GGUF file."
        ),
        Kind.FOLDER: "Set eos_token_id to {id} in generation_config.json.",
    },
    "stop-string": {
        Kind.LLAMA_SERVER: "Start llama-server without that --reverse-prompt.",
        Kind.OLLAMA: "Take that PARAMETER stop out of the Modelfile.",
        Kind.FOLDER: "Take that out of stop_strings in generation_config.json.",
    },
}
CODES = [*_REMEDIES]
_IF_TRAINED_SO = (
    "If the model was trained on AutoTokenizer's ids, {}. If on the file's, as with transformers "
    "4, llama.cpp is right: ignore the code {{ignoring}}."
)
_REMEDIES["class-departs"] = {
    Kind.GGUF: _IF_TRAINED_SO.format("set tokenizer.ggml.pre to {pre}"),
    Kind.LLAMA_SERVER: _IF_TRAINED_SO.format(
        "start llama-server with --override-kv tokenizer.ggml.pre=str:{pre} added"
    ),
}


def remedy(code: str, kind: Kind, **values: object) -> str:
    """Word a remedy. Where a program has none of its own, it needs the model's tokenizer."""
    return _REMEDIES[code].get(kind, _SAME_TOKENIZER[kind]).format(code=code, **values)


def gguf_keys(keys: dict[str, bool | int]) -> dict[str, str]:
    """Spell some keys under `tokenizer.ggml.`, for a file and as llama-server's flag.

    >>> gguf_keys({"add_bos_token": True, "bos_token_id": 1})["overrides"]
    '--override-kv tokenizer.ggml.add_bos_token=bool:true,tokenizer.ggml.bos_token_id=int:1'
    """
    named = [(f"tokenizer.ggml.{k}", type(v).__name__, str(v).lower()) for k, v in keys.items()]
    return {
        "keys": " and ".join(f"{key} set to {value}" for key, _, value in named),
        "overrides": "--override-kv " + ",".join(f"{k}={type}:{v}" for k, type, v in named),
    }
