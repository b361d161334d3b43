"""A model has the tokens of a chat and no template, so each server guesses how to lay one out."""

from tokviz.analysis.lint.context import Context
from tokviz.analysis.lint.rule import Findings, Rule
from tokviz.runtime.wording import listing

_CHAT_MARKERS = (
    *("<|im_start|>", "<|im_end|>", "<|im_user|>", "<|start_header_id|>", "<|header_start|>"),
    *("<|eot_id|>", "<start_of_turn>", "<end_of_turn>", "<|turn>", "[INST]", "<|user|>"),
    *("<|assistant|>", "<｜User｜>", "<｜Assistant｜>", "<|START_OF_TURN_TOKEN|>"),
    *("<|start_of_role|>", "<|message|>", "<|role_end|>", "[|assistant|]"),
)
RULE = Rule(
    "no-chat-template",
    "info",
    "apply_chat_template fails, and a server falls back on a template of its own, or on none.",
    "If the model was trained on chats, save it with that template. A base model needs none.",
    "The files do not tell which template the model was trained with.",
)


def check(context: Context) -> Findings:
    info, path = context.file.info, context.named.spec.path
    config_files = context.backend.config_files
    is_a_model = info.format == "gguf" or (
        path and path.is_dir() and config_files and config_files.files
    )
    if info.chat_templates or not is_a_model:
        return
    if markers := [marker for marker in _CHAT_MARKERS if context.model.find(marker) is not None]:
        yield RULE.finding(f"The vocabulary has {listing(markers)}, but there is no chat template.")
