"""Watch the real pipeline cut a text into words."""

import json
import threading
from typing import Any, NamedTuple

from tokenizers import Encoding, Tokenizer, normalizers, pre_tokenizers

from tokviz.formats.huggingface.spelling import step_settings
from tokviz.offsets.tracing import Rewrite

Split = tuple[str, tuple[int, int], list[Any] | None]
"""A pre-token, the library's idea of its byte span, and its token if it is an added one."""


class Observation(NamedTuple):
    encoding: Encoding
    """Before the template, truncation and padding. Its word ids count the splits."""
    splits: list[Split]


class Observer:
    """Runs a tokenizer with a last pre-tokenizer step that records the pre-tokens."""

    def __init__(self, native: Tokenizer) -> None:
        self._recorder = _Recorder()
        self._lock = threading.Lock()
        steps = [pre_tokenizers.PreTokenizer.custom(self._recorder)]
        if native.pre_tokenizer is not None:
            steps.insert(0, native.pre_tokenizer)
        self._plain = _without_post_processing(native, native.pre_tokenizer)
        self._watched = _without_post_processing(native, pre_tokenizers.Sequence(steps))

    def encode(self, text: str) -> Encoding:
        """Encode without recording the pre-tokens, which is up to twice as fast."""
        encoding: Encoding = self._plain.encode_batch_fast([text])[0]
        return encoding

    def observe(self, text: str) -> Observation:
        with self._lock:
            encoding = self._watched.encode_batch([text])[0]  # Unlike `encode`, frees the GIL.
            splits, self._recorder.splits = self._recorder.splits, []
        return Observation(encoding, splits)


class _Recorder:
    def __init__(self) -> None:
        self.splits: list[Split] = []

    def pre_tokenize(self, text: Any) -> None:
        self.splits = text.get_splits("original", "byte")


def _without_post_processing(native: Tokenizer, pre_tokenizer: Any) -> Tokenizer:
    """Copy a tokenizer up to its model. The model is shared, so this is cheap."""
    clone = Tokenizer(native.model)
    clone.normalizer = native.normalizer
    clone.pre_tokenizer = pre_tokenizer
    clone.add_tokens([token for _, token in sorted(native.get_added_tokens_decoder().items())])
    clone.encode_special_tokens = native.encode_special_tokens
    return clone


def normalizer_steps(native: Tokenizer) -> list[Rewrite]:
    """Return each normalizer step as a function, except `ByteLevel`, which only respells."""
    steps: list[Rewrite] = []
    for settings in step_settings(native.normalizer):
        if settings["type"] != "ByteLevel":
            step = normalizers.Sequence([])
            step.__setstate__(json.dumps(settings).encode())
            steps.append(step.normalize_str)
    return steps
