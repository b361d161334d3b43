"""A chat or a text starts with BOS twice, which the model never saw in training."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.finding import Files
from tokviz.analysis.lint.rule import Findings, Rule, Shown
from tokviz.formats.huggingface.spelling import flatten
from tokviz.model.definition import TEXT_SLOT, Stage

RULE = Rule(
    "double-bos",
    "warning",
    "The model sees a start that it was not trained on, and answers worse.",
    "Let only one place add it.",
    "Either the chat template or the post-processor can drop it.",
)


def check(context: Context) -> Findings:
    def twice(text: str, id: int | None) -> Shown | None:
        return context.showing([text], lambda got: id is not None and got.ids.count(id) > 1)

    if (chat := context.chats.first) and chat.doubled_bos:
        shown, given = twice(chat.text, context.file.info.bos), context.chats.conversations[0]
        yield RULE.finding(chat.doubled_bos, chat.text, shown, conversation=given)
    before_text = []
    for step in context.steps(Stage.POST_PROCESSOR, "Template"):
        if TEXT_SLOT in step["tokens"]:
            before_text += step["tokens"][: step["tokens"].index(TEXT_SLOT)]
    if repeated := next((token for token in before_text if before_text.count(token) > 1), None):
        message = f"The template puts {repeated} twice before every text."
        yield RULE.finding(message, "a", twice("a", context.backend.find(repeated)), fix=fix)


def fix(files: Files) -> None:
    """Drop each token that is repeated before a text. RoBERTa's `</s></s>` in a pair stays."""
    for step in flatten(files.tokenizer["post_processor"]):
        if step["type"] != "TemplateProcessing":
            continue
        single = [part.get("SpecialToken", {}).get("id") for part in step["single"]]
        start = single[: single.index(None)]
        repeated = {name for name in start if start.count(name) > 1}
        for key in ("single", "pair"):
            kept, seen = [], set[str | None]()
            for part in step[key]:
                name = part.get("SpecialToken", {}).get("id")
                if name not in seen & repeated:
                    kept.append(part)
                seen = seen | {name} if name else set()
            step[key] = kept
