"""One run's padding was saved in the file, so its loaders pad every text."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Files
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.model.definition import Stage
from tokviz.model.tokenization import Tokenization
from tokviz.runtime.wording import counted

RULE = Rule(
    "baked-padding",
    "warning",
    "Token counts are too high, and padding reaches code that passes no mask.",
    'Set "padding" to null, and pad where the model is called.',
)


def check(context: Context) -> Findings:
    def is_padded(result: Tokenization) -> bool:
        return any(t.inserted and step["token"] in (t.piece, t.id) for t in result.tokens)

    for step in context.steps(Stage.POST_PROCESSOR, "Padding"):
        length = counted(step["length"], "token") if step["length"] else "a batch's longest"
        texts = ["a", "a b"] if step["length"] or step["pad_to_multiple_of"] else []
        message, shown = f"The file pads every text to {length}.", context.showing(texts, is_padded)
        yield RULE.finding(message, texts[0] if texts else None, shown, fix=fix)


def fix(files: Files) -> None:
    stored, files.tokenizer["padding"] = files.tokenizer["padding"], None
    files.config.pop("pad_to_multiple_of", None)
    if not files.tokenizer.get("truncation"):
        files.config.pop("max_length", None)
    if stored["direction"] == "Left":  # transformers took the side and the token from the file.
        files.config.setdefault("padding_side", "left")
    if files.find(stored["pad_token"]) is not None and "pad" not in files.roles:
        files.config["pad_token"] = stored["pad_token"]
