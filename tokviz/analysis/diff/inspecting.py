"""Find a text that shows a cause when it is opened in the token view.

The witness does not always. A template's is the empty text, for which the view has nothing to draw.
And two decoders can differ only where special tokens are skipped, which the view never does.
"""

from tokviz.analysis.diff.causes import FoundCause
from tokviz.loading.handle import TokenizerHandle
from tokviz.loading.tokenizer import Tokenizer
from tokviz.model.definition import Stage
from tokviz.runtime.errors import TokvizError

_IN_PLACE_OF_THE_EMPTY_TEXT = ("Hello", "a")


def text_to_inspect(old: TokenizerHandle, new: TokenizerHandle, cause: FoundCause) -> str | None:
    """Return a text on which the view shows a difference at the cause's stage, if one is known."""
    texts = (cause.witness,) if cause.witness else _IN_PLACE_OF_THE_EMPTY_TEXT
    for text in texts:
        if _shown(old, text, cause.stage) != _shown(new, text, cause.stage):
            return text
    return None


def _shown(handle: TokenizerHandle, text: str, stage: Stage) -> object:
    """Return what the view shows of the text that this stage can affect. None is an error."""
    try:
        result = Tokenizer(handle).inspect(text)
    except TokvizError:
        return None
    if stage is Stage.DECODER:
        return [result.mismatch]  # Of the decoded text, the view shows only this.
    if stage is Stage.POST_PROCESSOR:
        inserted = [(t.id, t.piece, t.start) for t in result.tokens if t.inserted]
        return inserted, [loss for loss in result.losses if loss.kind == "truncated"]
    return result.tokens, result.mismatch
