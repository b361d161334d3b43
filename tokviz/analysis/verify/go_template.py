"""Write a Modelfile's TEMPLATE that renders plain chats as the model's Jinja template does.

The Jinja template is not translated. It is run on two chats, and the markup that it writes between
the messages is copied. A third, longer chat then has to be that markup and nothing else.
"""

import json
import re
from datetime import datetime

from tokviz.analysis.chat.conversation import ChatFormat
from tokviz.analysis.chat.examples import OWN_WORDS, example
from tokviz.analysis.chat.template import render_all

_NEEDS_QUOTING = re.compile(r'[{}"\x00-\x1f]+')


def go_template(chat_format: ChatFormat, without_bos: str) -> str | None:
    """Return the line, or None if the markup depends on more than each message's role."""
    if any("strftime_now" in source for source in chat_format.templates.values()):
        return None
    renderings = render_all(chat_format, [*map(example, ["su", "uau", "suauau"])], datetime.now())
    match [OWN_WORDS.split((r.text or "").removeprefix(without_bos)) for r in renderings]:
        case [[before_system, after_system, prompt], [start, after_user, after_answer, _], whole]:
            turns = [after_user, after_answer] * 2
            if whole != [before_system, after_system, *turns, prompt]:
                return None
        case _:
            return None
    closing = _text(prompt)
    if after_user != prompt:
        is_last = "eq (len (slice $.Messages $i)) 1"
        closing = f"{{{{ if {is_last} }}}}{closing}{{{{ else }}}}{_text(after_user)}{{{{ end }}}}"
    parts = [
        *("{{ if .System }}", _text(before_system), "{{ .System }}", _text(after_system)),
        *("{{ else }}", _text(start), "{{ end }}{{ range $i, $_ := .Messages }}"),
        *('{{ if eq .Role "user" }}{{ .Content }}', closing),
        *('{{ else if eq .Role "assistant" }}{{ .Content }}', _text(after_answer)),
    ]
    return 'TEMPLATE """' + "".join(parts) + '{{ end }}{{ end }}"""'


def _text(markup: str) -> str:
    """Quote what Go or a Modelfile would misread, and line ends, so that all fits on one line."""
    return _NEEDS_QUOTING.sub(lambda found: f"{{{{ {json.dumps(found[0])} }}}}", markup)
