"""Score each token by its surprisal under a causal language model: -log2 of its probability."""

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
from tokviz.loading.weights import require_readers, weight_files
from tokviz.model.spans import ByteStatus, TokenSpans, covered
from tokviz.model.tokenization import Tokenization
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError, native_errors
from tokviz.runtime.files import Stamp, confined, may_read, stamp

_JOB_SIZE = 30 * limits.MB
"""The job gets the time that a worker has for so much text."""
_MAX_WINDOW = 1024


@dataclass(frozen=True)
class Surprisal:
    """How many bits a language model needs for a text."""

    bits: NDArray[np.float64]
    """For each token; NaN for a first one that has nothing before it."""
    bits_per_byte: float | None
    """None if nothing was scored. Unlike bits per token, it compares across tokenizers."""

    def to_dict(self) -> dict[str, object]:
        bits = [None if math.isnan(value) else value for value in self.bits.tolist()]
        return {"bits": bits, "bits_per_byte": self.bits_per_byte}


def surprisal(handle: TokenizerHandle, weights: Path, result: Tokenization) -> Surprisal:
    """Score the tokens of a result. The model sees BOS first, where the tokenizer has one."""
    require_readers(whole=True)
    spans = result.spans
    if len(spans) > limits.SURPRISAL_TOKENS:
        raise TokvizError(
            f"The text has {len(spans):,} tokens; the limit for surprisal is "
            f"{limits.SURPRISAL_TOKENS:,}."
        )
    ids, bos = result.ids, handle.info.bos
    added_bos = [] if bos is None or ids[:1] == [bos] else [bos]
    job = partial(_bits_per_token, weights, handle.spec.roots, [*added_bos, *ids])
    bits = np.array(run_isolated(job, [handle], _JOB_SIZE, slow=True)[len(added_bos) :])
    return Surprisal(bits, _bits_per_byte(bits, spans))


def _bits_per_byte(bits: NDArray[np.float64], spans: TokenSpans) -> float | None:
    """Leave out inserted special tokens, truncated bytes, and an unscored token with its bytes."""
    inserted_specials = spans.inserted & spans.where(lambda piece: not piece.bytes)
    scored = ~np.isnan(bits) & ~inserted_specials
    text_bytes = len(spans.status)
    unscored_bytes = covered(spans.start[~scored], spans.end[~scored], text_bytes)
    unscored_bytes |= spans.status == ByteStatus.TRUNCATED
    scored_bytes = text_bytes - int(unscored_bytes.sum())
    return float(bits[scored].sum() / scored_bytes) if scored_bytes else None


def _bits_per_token(weights: Path, roots: tuple[Path, ...] | None, ids: list[int]) -> list[float]:
    """Run the model over the ids, in windows that overlap by half.

    Past the first window, each token thus has at least half a window of context.
    """
    import torch

    folder = weights if weights.is_dir() else weights.parent
    with confined(roots):
        if not all(map(may_read, folder.iterdir())):
            raise TokvizError(
                f"{folder}: a file in it leads outside the paths that this app shares."
            )
        model = _load_language_model(folder, tuple(map(stamp, weight_files(folder))))
    if not ids:
        return []
    if max(ids) >= model.get_input_embeddings().num_embeddings:
        raise TokvizError(f"{weights}: the model has no id {max(ids)}. Use its own tokenizer.")
    window = min(getattr(model.config, "max_position_embeddings", _MAX_WINDOW), _MAX_WINDOW)
    bits = [math.nan]  # Nothing predicts the first token.
    while len(bits) < len(ids):
        start = max(0, len(bits) - window // 2)
        window_ids = torch.tensor(ids[start : start + window])
        with torch.inference_mode():
            logits = model(window_ids[None]).logits[0, :-1].float()
        nats = torch.nn.functional.cross_entropy(logits, window_ids[1:], reduction="none")
        already_scored = len(bits) - (start + 1)  # `nats` begins at the window's second token.
        bits += (nats / math.log(2)).tolist()[already_scored:]
    return bits


@lru_cache(maxsize=1)
def _load_language_model(folder: Path, file_stamps: tuple[Stamp, ...]) -> Any:
    """Load a causal model without running code of its own. New `file_stamps` load it again."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    import transformers

    transformers.utils.logging.disable_progress_bar()
    remedy = "It needs config.json and the weights of a causal language model."
    with native_errors(f"{folder}: transformers cannot load it", remedy):
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder, trust_remote_code=False, local_files_only=True, weights_only=True
        )
    # BERT loads as a causal model too, but would see the token that it is to predict.
    is_encoder = getattr(model.config, "is_decoder", None) is False
    if is_encoder and "ForMaskedLM" in str(model.config.architectures):
        raise TokvizError(f"{folder}: a masked language model. {remedy}")
    return model
