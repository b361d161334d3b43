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
    def __init__(self, native: Tokenizer) -> None:
        self._recorder = _Recorder()
        self._lock = threading.Lock()
        steps = [pre_tokenizers.PreTokenizer.custom(self._recorder)]
        if native.pre_tokenizer is not None:
            steps.insert(0, native.pre_tokenizer)
        self._plain = _bare_clone(native, native.pre_tokenizer)
        self._watched = _bare_clone(native, pre_tokenizers.Sequence(steps))

    def encode(self, text: str) -> Encoding:
        """Ids alone, at up to twice the speed."""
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


def _bare_clone(native: Tokenizer, pre_tokenizer: Any) -> Tokenizer:
    """Shares the model, so it costs next to nothing."""
    clone = Tokenizer(native.model)
    clone.normalizer = native.normalizer
    clone.pre_tokenizer = pre_tokenizer
    clone.add_tokens([token for _, token in sorted(native.get_added_tokens_decoder().items())])
    return clone


def normalizer_steps(native: Tokenizer) -> list[Rewrite]:
    """Each step as a function. `ByteLevel` only respells the text, so it is left out."""
    steps: list[Rewrite] = []
    for settings in step_settings(native.normalizer):
        if settings["type"] != "ByteLevel":
            step = normalizers.Sequence([])
            step.__setstate__(json.dumps(settings).encode())
            steps.append(step.normalize_str)
    return steps
