"""Open a tokenizer that Python code holds in memory, as it is at this moment.

It is saved to a temporary folder, so that each analysis works as it does for files, and later
changes to the object leave the result alone. No library is imported here: one that is not loaded
has no objects.
"""

import copy
import json
import shutil
import sys
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokviz.formats.auto.choosing import KEEPS_FILE_NAME
from tokviz.formats.auto.file_differs import differing_stages
from tokviz.formats.engines.auto_tokenizer import from_object
from tokviz.loading.handle import TokenizerHandle, file_view, open_spec
from tokviz.loading.names import spec_of_encoding
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.backend import Backend
from tokviz.model.config_files import CONFIG
from tokviz.runtime import scratch
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.notices import Notice
from tokviz.runtime.samples import topic_samples

_TOKENS_TRIED = 50


def open_object(tokenizer: Any) -> TokenizerHandle | None:
    """Return a handle for a library's tokenizer, or None for any other object."""
    if _is_a(tokenizer, "transformers.tokenization_utils_base", "PreTrainedTokenizerBase"):
        handle = _from_transformers(tokenizer)
    elif _is_a(tokenizer, "tiktoken", "Encoding"):
        handle = open_spec(spec_of_encoding(tokenizer))
    elif _is_a(tokenizer, "sentencepiece", "SentencePieceProcessor"):
        handle = _from_sentencepiece(tokenizer)
    elif _is_a(tokenizer, "tokenizers", "Tokenizer"):
        handle = _from_tokenizers(tokenizer)
    elif _is_a(tokenizer, "tokenizers.implementations", "BaseTokenizer"):
        handle = _from_tokenizers(tokenizer._tokenizer)
    else:
        return None
    assert handle.spec.path
    weakref.finalize(handle.backend, shutil.rmtree, handle.spec.path, ignore_errors=True)
    return handle


def _is_a(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _from_tokenizers(tokenizer: Any) -> TokenizerHandle:
    if tokenizer.encode_special_tokens:
        raise TokvizError("The Tokenizer has encode_special_tokens on, which no file can hold.")
    folder = scratch.new_folder("Tokenizer")
    with native_errors("The Tokenizer cannot be saved, so tokviz cannot read it"):
        (folder / "tokenizer.json").write_text(tokenizer.to_str(), encoding="utf-8")
    return open_spec(TokenizerSpec(folder))


def _from_sentencepiece(processor: Any) -> TokenizerHandle:
    folder = scratch.new_folder("SentencePieceProcessor")
    with native_errors("The SentencePieceProcessor has no model"):
        (folder / "tokenizer.model").write_bytes(processor.serialized_model_proto())
        text = topic_samples()["welcome"]
        ids = processor.encode(text, out_type=int)
    handle = open_spec(TokenizerSpec(folder))
    if handle.backend.encode(text, specials=True).tolist() == ids:
        return handle
    sentence = "The ids are its model's. The processor's options, such as add_bos, are not applied."
    notice = Notice("options-not-applied", sentence)
    return replace(handle, info=replace(handle.info, notices=[*handle.info.notices, notice]))


def _from_transformers(tokenizer: Any) -> TokenizerHandle:
    """Read its saved files if they give its ids. Otherwise run a copy of the object itself."""
    name = Path(str(tokenizer.name_or_path)).name or type(tokenizer).__name__
    folder = scratch.new_folder(name)
    with native_errors(f"{name}: the tokenizer cannot be copied and saved"):
        native = copy.deepcopy(tokenizer)
        native("")  # A call switches off the truncation and padding of the call before.
        native.save_pretrained(folder)
        added = [token.content for token in native.added_tokens_decoder.values()]
        texts = [*topic_samples().values(), *(f"a {t} b{t}c" for t in added[-_TOKENS_TRIED:])]
        ids = native(texts, verbose=False)["input_ids"]

    def agrees(backend: Backend) -> bool:
        return [row.tolist() for row in backend.encode_batch(texts, True).split()] == [*ids]

    spec = TokenizerSpec(folder)
    handle = open_spec(spec) if hasattr(native, "backend_tokenizer") else None
    if handle and agrees(file_view(handle).backend):
        if differing_stages(handle.backend):
            # Its pipeline was changed in memory, and its class would undo that.
            config = json.loads((folder / CONFIG).read_bytes())
            (folder / CONFIG).write_text(json.dumps(config | {"tokenizer_class": KEEPS_FILE_NAME}))
            handle = open_spec(spec)
        if not differing_stages(handle.backend):
            # Whatever its class is, the saved file has the pipeline that the class built.
            notices = [notice for notice in handle.info.notices if notice.code != "unknown-class"]
            return replace(handle, info=replace(handle.info, notices=notices))
    backend = from_object(folder, native, lambda: open_spec(spec).backend)
    spec = replace(spec, transformers=True)
    return TokenizerHandle(name, spec, spec.file_stamps(), backend.info, _backend=backend)
