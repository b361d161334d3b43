"""Ask transformers whether a finding's conversation shows its fault.

It imports nothing of tokviz, so that any interpreter with transformers can run it:
`python confirming.py FOLDER < FINDINGS.json` prints, for each finding, whether it is confirmed.
"""

import json
import re
import sys
from datetime import datetime
from unittest import mock

ADDRESS = re.compile(r" at 0x[0-9a-f]+")
WORDS = r"(?:Hi|Hello|Sunny|Wait|Be brief)(?: again)? \d+|Bern|Oslo|Lima|Riga|Zürich|Greifen"
WORDS += "|blue light the most|And at sunset"


def needs_transformers_4(finding):
    return "transformers 4.57" in finding["message"]


def render(tokenizer, conversation, **options):
    arguments = {key: conversation[key] for key in ("tools", "add_generation_prompt")}
    arguments |= options | conversation["variables"]
    return tokenizer.apply_chat_template(conversation["messages"], tokenize=False, **arguments)


def is_confirmed(tokenizer, finding, **options):
    from jinja2 import TemplateError

    code, message, conversation = finding["code"], finding["message"], finding["conversation"]
    try:
        text = render(tokenizer, conversation, **options)
    except Exception as error:
        is_refusal = type(error) is TemplateError
        return code == "chat-template-fails" or (code == "template-crashes" and not is_refusal)
    quoted = re.findall("“(.*?)…?”", message, re.DOTALL)
    number = re.search(r"(?:of|in) message (\d+)", message)
    messages, place = conversation["messages"], number and int(number[1]) - 1
    if code == "template-depends-on-date":
        with mock.patch("transformers.utils.chat_template_utils.datetime") as clock:
            renderings = set()
            for now in (datetime(2001, 2, 3, 4, 5, 6), datetime(2012, 11, 20, 17, 38, 49)):
                clock.now.return_value = now
                renderings.add(ADDRESS.sub("", render(tokenizer, conversation, **options)))
        return len(renderings) > 1
    if code == "template-leaks-repr":
        return quoted[-1] in ADDRESS.sub("", text)
    if code == "template-drops-content":
        if "leaves out the tools" in message:
            return any(tool["function"]["name"] not in text for tool in conversation["tools"])
        # What never reaches the rendering can be changed without any effect on it.
        given = json.dumps(messages[place], ensure_ascii=False)
        changed = [*messages]
        changed[place] = json.loads(given.replace(quoted[-1], "4321"))
        other = render(tokenizer, conversation | {"messages": changed}, **options)
        return quoted[-1] in given and _lasting(other) == _lasting(text)
    if code == "turn-not-closed":
        end = re.search(r"with (\S+), as", message)[1]
        own = [words for words in re.findall(WORDS, str(messages[place])) if words in text]
        return bool(own) and end not in re.split(WORDS, text.rpartition(own[-1])[2])[0]
    if code == "marker-not-token":
        marker = re.search(r"writes (\S+?),? ", message)[1]
        return tokenizer.tokenize(text).count(marker) < text.count(marker)
    return False


def _lasting(text):
    """The text without what differs from one moment to the next."""
    return re.sub(r"\d\d:\d\d(:\d\d)?", "", ADDRESS.sub("", text))


if __name__ == "__main__":
    import transformers

    native = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
    answers = [is_confirmed(native, f, chat_template=f["template"]) for f in json.load(sys.stdin)]
    print(json.dumps({"version": transformers.__version__, "confirmed": answers}))
