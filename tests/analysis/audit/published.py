"""Published chat templates on a small vocabulary, and data that transformers makes with them.

The templates are those that TRL ships. Every text has a number of its own, so that a plain search
tells whether it was written.
"""

import random
import re
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import tokviz
from tests import slow
from tests.analysis.audit.data import SENTENCES
from tokviz.runtime.resources import DEMOS

_SPECIAL = re.compile(
    r"<[|｜][^<>\s]{1,40}>|<[^<>\s]{1,40}\|>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,30}\]|</?s>"
)
_TURN_ENDS = "<|im_end|> <|eot_id|> <end_of_turn> <turn|> <|return|> <|end|> <|END_OF_TURN_TOKEN|>"
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Looks up the {name[4:]} of a place.",
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Where to look."},
                    "days": {"type": "integer", "description": "How far ahead."},
                },
                "required": ["city"],
            },
        },
    }
    for name in ("get_weather", "get_time")
]


def folder():
    return Path(find_spec("trl").submodule_search_locations[0], "chat_templates")


@cache
def tokenizers(name):
    """Return transformers' tokenizer with a template and its markers, and tokviz's copy of it."""
    slow.require_mark("transformers")
    from transformers import PreTrainedTokenizerFast

    template = (folder() / f"{name}.jinja").read_text("utf-8")
    markers = sorted({*_SPECIAL.findall(template)})
    eos = next((end for end in _TURN_ENDS.split() if end in markers), "</s>")
    native = PreTrainedTokenizerFast(
        tokenizer_file=str(DEMOS / "bpe" / "tokenizer.json"),
        bos_token="<s>",
        eos_token=eos,
        pad_token="<pad>",
        chat_template=template,
    )
    native.add_tokens(markers, special_tokens=True)
    native.add_tokens([tag for tag in ("<think>", "</think>") if tag in template])
    return native, tokviz.load(native)


def conversations(shapes, seed=0):
    """Yield a row for each shape, in which a letter stands for a message.

    `s`, `u` and `a` are a system prompt, a question and an answer. `r` is an answer with reasoning,
    `c` a call, `p` two calls, and `o` a result.
    """
    choose, numbers = random.Random(seed), count(1000)

    def text():
        return f"{choose.choice(SENTENCES)} No. {next(numbers)}."

    def call(name, **more):
        function = {"name": name, "arguments": {"city": f"Lisbon {next(numbers)}", **more}}
        return {"id": f"call0{next(numbers)}", "type": "function", "function": function}

    for shape in shapes:
        messages, pending = [], []
        for letter in shape:
            role = {"s": "system", "u": "user", "o": "tool"}.get(letter, "assistant")
            message = {"role": role, "content": "" if letter in "cp" else text()}
            if letter == "r":
                message["reasoning_content"] = text()
            elif letter in "cp":
                pending = [call("get_weather", days=2), call("get_time")][: 1 + (letter == "p")]
                message["tool_calls"] = [*pending]
            elif letter == "o":
                answered = pending.pop(0)
                message |= {"name": answered["function"]["name"], "tool_call_id": answered["id"]}
            messages.append(message)
        yield {"messages": messages, **({"tools": TOOLS} if "o" in shape else {})}


def rendered(native, row, **options):
    """Return the row's text, or None if the template does not take it."""
    try:
        return native.apply_chat_template(
            row["messages"], row.get("tools"), tokenize=False, **options
        )
    except Exception:
        return None


def labelled(native, row):
    """Tokenize a row as TRL does: by the template's marks, or else as a prompt and a completion."""
    messages, tools = row["messages"], row.get("tools")
    has_marks = "endgeneration" in native.chat_template
    whole = native.apply_chat_template(messages, tools, return_assistant_tokens_mask=has_marks)
    ids, mask = whole["input_ids"], whole.get("assistant_masks")
    if not has_marks:
        prompt = native.apply_chat_template(messages[:-1], tools, add_generation_prompt=True)
        pairs = enumerate(zip(prompt["input_ids"], ids, strict=False))
        shared = next((n for n, (a, b) in pairs if a != b), len(prompt["input_ids"]))
        mask = [n >= shared for n in range(len(ids))]
    return {"input_ids": ids, "labels": [i if m else -100 for i, m in zip(ids, mask, strict=True)]}
