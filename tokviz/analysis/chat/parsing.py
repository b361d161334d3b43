"""Read a conversation as people write one, in the form of OpenAI or of ShareGPT.

>>> read_messages([{"From": "human", "Value": "Hi"}])
[{'role': 'user', 'content': 'Hi'}]
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from tokviz.analysis.chat.conversation import OPTIONS, Conversation, Message, without_nulls
from tokviz.corpus.records import MESSAGE_LISTS, decoded, fold_keys
from tokviz.runtime import limits
from tokviz.runtime.errors import TokvizError
from tokviz.runtime.json_files import RefusedJsonError, loads

_KEYS = {"role": "role", "from": "role", "content": "content", "value": "content"}
_ROLES = {role: role for role in ("system", "user", "assistant", "tool")}
_ROLES |= dict.fromkeys(["gpt", "chatgpt", "bing", "bard", "model"], "assistant")
_ROLES |= dict.fromkeys(["observation", "function", "function_response", "tool_response"], "tool")
_ROLES |= {"human": "user"}
_CALLERS = ("function_call", "tool_call")
"""ShareGPT's speakers whose value is the JSON of one call or of several."""
SYSTEM_FIELDS = ("system", "system_prompt")
PROMPT = "add_generation_prompt"
_ARGUMENTS = ("messages", "tools", PROMPT)
_VARIABLES = ("chat_template_kwargs", "variables")
_BESIDE_THE_MESSAGES = ("documents", *OPTIONS)
"""The variables that can also be keys of a conversation's object, as in a request to vLLM."""


def parse_json(text: str, origin: str) -> Any:
    """Parse JSON. Objects on lines of their own, as in JSON Lines, count as a list."""
    limits.check_size(origin, len(text), limits.CHAT_BYTES)
    try:
        try:
            return loads(text, strict=False)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            return [loads(line, strict=False) for line in text.split("\n") if line.strip()]
    except json.JSONDecodeError as error:
        raise TokvizError(f"{origin}: not valid JSON: {error}.") from error
    except RefusedJsonError as error:
        raise TokvizError(f"{origin}: {error}.") from error


def read_conversation(value: object, origin: str) -> Conversation:
    """Read a list of messages, or an object with `messages` and `apply_chat_template`'s arguments.

    It has the generation prompt, unless the object says otherwise.
    """
    try:
        if not isinstance(value, Mapping):
            return Conversation(read_messages(value), add_generation_prompt=True)
        record = fold_keys(value)
        name = next((name for name in MESSAGE_LISTS if name in record), None)
        if name is None and not {"role", "from"} & record.keys():
            raise TokvizError('expected a list of messages, or an object with "messages"')
        conversation = from_record(record, record[name] if name else [value])
        if not isinstance(prompt := record.get(PROMPT), bool | None):
            raise TokvizError(f"{PROMPT} is neither true nor false")
        beside = {key: record[key] for key in _BESIDE_THE_MESSAGES if record.get(key) is not None}
        variables = checked_variables({**beside, **conversation.variables})
        return replace(conversation, add_generation_prompt=prompt is not False, variables=variables)
    except TokvizError as error:
        raise TokvizError(f"{origin}: {error}.") from error


def unread_keys(record: Mapping[str, Any]) -> list[str]:
    """List the keys beside a conversation's messages that `read_conversation` does not follow."""
    known = {*MESSAGE_LISTS, *SYSTEM_FIELDS, *_ARGUMENTS, *_VARIABLES, *_BESIDE_THE_MESSAGES}
    has_messages = record.keys() & {*MESSAGE_LISTS}
    return [key for key in record if key not in known] if has_messages else []


def with_arguments(
    conversation: Conversation, tools: object, variables: Mapping[str, Any], prompt: bool | None
) -> Conversation:
    """Add what was given apart from the messages, if not None. It wins over what came with them."""
    try:
        given_tools = conversation.tools if tools is None else read_tools(tools)
        all_variables = checked_variables({**conversation.variables, **variables})
    except TokvizError as error:
        raise TokvizError(f"The conversation cannot be rendered: {error}.") from error
    prompt = conversation.add_generation_prompt if prompt is None else prompt
    return Conversation(conversation.messages, given_tools, prompt, all_variables)


def from_record(record: Mapping[str, Any], messages: object) -> Conversation:
    """Make a conversation of some messages, with their record's system prompt and arguments."""
    listed = read_messages(messages)
    system = system_prompt(record)
    if system and listed[0]["role"] != "system":
        listed.insert(0, {"role": "system", "content": system})
    variables = decoded(next(filter(None, map(record.get, _VARIABLES)), {}))
    if not isinstance(variables, Mapping):
        raise TokvizError("the template's variables are not an object")
    stated = {name: value for name, value in variables.items() if value is not None}
    return Conversation(listed, read_tools(record.get("tools")), False, checked_variables(stated))


def system_prompt(record: Mapping[str, Any]) -> str:
    system = next(filter(None, map(record.get, SYSTEM_FIELDS)), "")
    return system if isinstance(system, str) else ""


def read_messages(value: object) -> list[Message]:
    """Return messages that each have a `role`. Raise with a clause, to follow the origin's name."""
    messages = decoded(value)
    if not isinstance(messages, list | tuple) or not messages:
        raise TokvizError("there is no list of messages" if messages else "there are no messages")
    return [_message(message, number) for number, message in enumerate(messages, 1)]


def read_tools(value: object) -> list[Mapping[str, Any]] | None:
    tools = decoded(value) if value != "" else None
    if isinstance(tools, Mapping):
        tools = tools.get("tools", [tools])
    if tools is None:
        return None
    if not isinstance(tools, list | tuple) or not all(isinstance(t, Mapping) for t in tools):
        raise TokvizError("the tools are not a list of objects")
    return list(tools)


def parse_variables(settings: Iterable[str]) -> dict[str, Any]:
    """Read `KEY=JSON` settings. What is no JSON is a string, but for True, False and None."""
    variables = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (equals and name):
            raise TokvizError(f"{setting}: write KEY=JSON, such as enable_thinking=false.")
        try:
            variables[name] = loads(text)
        except RefusedJsonError as error:
            raise TokvizError(f"The variable {name}: {error}.") from error
        except json.JSONDecodeError:
            variables[name] = {"true": True, "false": False, "none": None}.get(text.lower(), text)
    return variables


def checked_variables(variables: Mapping[str, Any]) -> Mapping[str, Any]:
    if taken := [name for name in _ARGUMENTS if name in variables]:
        raise TokvizError(f"{taken[0]} is an argument of its own, and cannot be set as a variable")
    documents = variables.get("documents") or []
    if not (isinstance(documents, list | tuple) and all(isinstance(d, Mapping) for d in documents)):
        raise TokvizError("the documents are not a list of objects")
    return variables


def _message(value: object, number: int) -> Message:
    if not isinstance(value, Mapping):
        raise TokvizError(f"message {number} is not an object")
    role = value.get("role")
    if not (isinstance(role, str) and role.strip() and "content" in value):
        # A role under its usual key reaches a template as it is, and so it does here.
        roles = {} if "role" in value else _ROLES
        value = {_KEYS.get(str(k).strip().lower(), str(k)): entry for k, entry in value.items()}
        role = value.get("role")
        if not isinstance(role, str) or not role.strip():
            raise TokvizError(f"message {number} has no role")
        value["role"] = roles.get(role.strip().lower(), role)
        if roles and role.strip().lower() in _CALLERS and (calls := _calls(value.get("content"))):
            value |= {"role": "assistant", "content": "", "tool_calls": calls}
    content = value.get("content")
    if not (isinstance(content, str | list) or any(value.get(k) for k in value if k != "role")):
        raise TokvizError(f"message {number} has no content")
    return without_nulls(value)


def _calls(value: object) -> list[dict[str, Any]]:
    """Turn ShareGPT's calls into OpenAI's. Return none if the value holds anything else."""
    parsed = decoded(value)
    calls = parsed if isinstance(parsed, list) else [parsed]
    if not all(isinstance(call, dict) and isinstance(call.get("name"), str) for call in calls):
        return []
    functions = ({**call, "arguments": decoded(call.get("arguments", {}))} for call in calls)
    return [{"type": "function", "function": function} for function in functions]


def has_filled_keys(messages: object) -> bool:
    """Tell whether a user's message has calls that are null, which only Arrow writes."""
    return isinstance(messages, list) and any(
        isinstance(m, dict) and m.get("tool_calls", ()) is None and m.get("role") == "user"
        for m in messages
    )
