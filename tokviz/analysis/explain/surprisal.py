"""How surprised a causal language model is by each token."""

import math
import os
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.isolation import run_isolated
from tokviz.loading.weights import require, weight_files
from tokviz.model.spans import covered
from tokviz.model.tokenization import Tokenization
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.files import Stamp, confined, may_read, stamp

_SIZE = 30 * limits.MB
_WINDOW = 1024


@dataclass(frozen=True)
class Surprisal:
    bits: NDArray[np.float64]
    """For each token; NaN for a first one that has nothing before it."""
    bits_per_byte: float | None
    """Unlike bits per token, this compares across tokenizers."""

    def to_dict(self) -> dict[str, object]:
        bits = [None if math.isnan(value) else value for value in self.bits.tolist()]
        return {"bits": bits, "bits_per_byte": self.bits_per_byte}


def surprisal(handle: TokenizerHandle, weights: Path, result: Tokenization) -> Surprisal:
    """The model sees BOS first, where the tokenizer has one."""
    require("torch", "transformers")
    if len(result.spans) > limits.SURPRISAL_TOKENS:
        raise TokvizError(
            f"The text has {len(result.spans):,} tokens; the limit for surprisal is "
            f"{limits.SURPRISAL_TOKENS:,}."
        )
    ids, bos = result.ids, handle.info.bos
    lead = [] if bos is None or ids[:1] == [bos] else [bos]
    job = partial(_bits, weights, handle.spec.roots, [*lead, *ids])
    bits = np.array(run_isolated(job, [handle], _SIZE, slow=True)[len(lead) :])
    spans = result.spans
    scored = ~np.isnan(bits) & ~(spans.inserted & spans.where(lambda piece: not piece.bytes))
    skipped = covered(spans.start[~scored], spans.end[~scored], len(spans.status))
    size = len(spans.status) - int(skipped.sum())
    return Surprisal(bits, float(bits[scored].sum() / size) if size else None)


def _bits(weights: Path, roots: tuple[Path, ...] | None, ids: list[int]) -> list[float]:
    import torch

    folder = weights if weights.is_dir() else weights.parent
    with confined(roots):
        if not all(map(may_read, folder.iterdir())):
            raise TokvizError(
                f"{folder}: a file in it leads outside the paths that this app shares."
            )
        model = _model(folder, tuple(map(stamp, weight_files(folder))))
    rows = model.get_input_embeddings().num_embeddings
    if ids and max(ids) >= rows:
        raise TokvizError(f"{weights}: the model has no id {max(ids)}. Use its own tokenizer.")
    window = min(getattr(model.config, "max_position_embeddings", _WINDOW), _WINDOW)
    bits = [math.nan] * bool(ids)
    while len(bits) < len(ids):  # Past the first window, each token has half a window before it.
        start = max(0, len(bits) - window // 2) if len(bits) > 1 else 0
        part = torch.tensor(ids[start : start + window])
        with torch.inference_mode():
            logits = model(part[None]).logits[0, :-1].float()
        nats = torch.nn.functional.cross_entropy(logits, part[1:], reduction="none")
        bits += (nats / math.log(2)).tolist()[len(bits) - start - 1 :]
    return bits


@lru_cache(maxsize=1)
def _model(folder: Path, _: tuple[Stamp, ...]) -> Any:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    import transformers

    transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    remedy = "It needs config.json and the weights of a causal language model."
    with native_errors(f"{folder}: transformers cannot load it", remedy):
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, trust_remote_code=False, local_files_only=True, weights_only=True
        )
    if getattr(model.config, "is_decoder", None) is False and "ForMaskedLM" in str(
        model.config.architectures
    ):
        raise TokvizError(f"{folder}: a masked language model. {remedy}")
    return model
