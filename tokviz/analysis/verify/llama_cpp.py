"""Tell llama.cpp's own behaviour from a conversion's faults.

llama.cpp tokenizes by code of its own, which gives some texts other ids than the model's tokenizer
however well it was converted: it has no NFC normalizer, say. So a target's ids are compared with
those of a faithful conversion too. Where they are those, converting again would not help.
"""

from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np

from tokviz.analysis.diff.probes import general
from tokviz.formats.gguf.faithful import Fit, faithful_conversion, fitting_pre_tokenizer
from tokviz.loading.handle import TokenizerHandle, as_its_model_sees, open_spec
from tokviz.loading.spec import TokenizerSpec
from tokviz.model.backend import Backend
from tokviz.runtime.errors import TokvizError

_DIGIT_RUNS = "1 12 123 1234 12345 1234567 a1 1a"


class LlamaCpp:
    """What llama.cpp should make of one model. Nothing is worked out until a text differs."""

    def __init__(self, model: TokenizerHandle) -> None:
        self._model, self.view = model, as_its_model_sees(model).backend
        self.file = (model.backend.in_file or model.backend).unlimited
        """The converter takes the pre-tokenizer from the file."""

    @cached_property
    def fit(self) -> Fit | None:
        return self.fit_of(self.file)

    def fit_of(self, backend: Backend) -> Fit | None:
        """Return the pre-tokenizers that cut like a backend. One in the model's name is first."""
        sample = " ".join([*general.varied_texts(), _DIGIT_RUNS, *general.character_pairs()])
        fit, called = fitting_pre_tokenizer(backend, sample), self._model.name.lower()
        return fit and fit._replace(names=sorted(fit.names, key=lambda name: name not in called))

    @cached_property
    def faithful(self) -> Backend | None:
        if self._model.info.format == "gguf":
            return None
        try:
            return faithful_conversion(self.view, self.fit, self._scores())
        except TokvizError:
            return None

    def _scores(self) -> Mapping[str, float]:
        """The converter reads a `tokenizer.model` if there is one, whatever transformers reads."""
        spec = self._model.spec
        if self.fit or not (spec.path and (file := spec.path / "tokenizer.model").is_file()):
            return {}
        definition = open_spec(TokenizerSpec(file, roots=spec.roots)).backend.definition
        return definition.scores if definition else {}

    def gives(self, text: str, specials: bool, ids: object) -> bool:
        """Tell whether a faithful conversion gives a text these ids."""
        return bool(self.faithful and np.array_equal(self.faithful.encode(text, specials), ids))  # type: ignore[arg-type]


llama_cpp_of = lru_cache(maxsize=1)(LlamaCpp)
