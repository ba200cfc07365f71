"""Brings a stored chat, however it was saved, into the form that one template takes."""

from __future__ import annotations

import json
from collections.abc import Callable
from itertools import product
from typing import Any

from ._chat_template import Message, Template
from ._errors import DamagedError, MismatchError

_ROLES = ("system", "developer", "user", "assistant", "tool")
_OTHER_NAMES = {"human": "user", "gpt": "assistant", "model": "assistant", "bot": "assistant"}
_THINKING = ("reasoning_content", "thinking", "reasoning")
_TEXT_PARTS = ("text", "input_text", "output_text")


def parsed(value: Any, what: str) -> Any:
    """Tables often hold nested values as JSON text."""
    if not isinstance(value, str | bytes):
        return value
    try:
        return json.loads(value) if value.strip() else None
    except ValueError as error:
        raise MismatchError(f"{what} is text, but not JSON: {error}") from error


def objects(value: Any, what: str) -> list[dict[str, Any]]:
    items = parsed(value, what) or []
    if isinstance(items, list):
        items = [parsed(item, f"an item of {what}") for item in items]
        if all(isinstance(item, dict) for item in items):
            return items
    raise MismatchError(f"{what} must be a list of objects, not {str(value)[:60]!r}")


def without_nulls(value: Any, kept: str | None = None) -> Any:
    if isinstance(value, list):
        return [without_nulls(item, kept) for item in value]
    if isinstance(value, dict):
        return {k: without_nulls(v, kept) for k, v in value.items() if v is not None or k == kept}
    return value


def has_null_padding(messages: list[Message]) -> bool:
    """In a table, a struct has every field that any row has, and nulls stand for absent ones."""
    return any(m.get("role") == "user" and m.get("tool_calls", ()) is None for m in messages)


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise DamagedError(
                f"the chat has half of a surrogate pair, in {value[: error.end][-30:]!a}"
            ) from error
        return change(value)
    if isinstance(value, list | tuple):
        return [with_strings(item, change) for item in value]
    if isinstance(value, dict):
        return {with_strings(k, change): with_strings(v, change) for k, v in value.items()}
    if isinstance(value, bytes):
        return with_strings(value.decode(errors="surrogateescape"), change)
    return value if isinstance(value, int | float | None) else change(str(value))


def text_of(message: Message) -> str:
    """Of a message that Dialect.message() gave."""
    content = message["content"]
    if isinstance(content, list):
        return str(content[0]["text"])
    return content if isinstance(content, str) else ""


def thinking_of(message: Message) -> str:
    return str(next(filter(None, map(message.get, _THINKING)), ""))


def _is_parts(content: Any) -> bool:
    return isinstance(content, list) and all(
        isinstance(part, dict) and part.get("type") in _TEXT_PARTS for part in content
    )


def _joined(content: Any, what: str) -> str:
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise MismatchError(f"the content of {what} is {type(content).__name__}, not text")
    texts = []
    for part in content:
        fields = part if isinstance(part, dict) else {"text": part}
        if (kind := fields.get("type") or "text") not in _TEXT_PARTS:
            raise MismatchError(f"{what} has a part of type {kind!r}, but Chat takes only text")
        if not isinstance(fields.get("text"), str):
            raise MismatchError(f'{what} has a part with no "text"')
        texts.append(fields["text"])
    return "".join(texts)


class Dialect:
    """What a template expects, found by trying. Given another form, many write wrong text."""

    def __init__(self, template: Template) -> None:
        self._template = template
        self._thinking = next((name for name in _THINKING if name in template.names), None)
        self._takes_parts = False
        self._takes_parts = not self._shows([{"role": "user", "content": "Probe"}])
        self._takes_objects, self._takes_object_results = True, False
        self._no_content: str | None = ""

        function = {"name": "f", "arguments": {"key": "Probe"}}
        call = {"role": "assistant", "tool_calls": [{"id": "call00001", "function": function}]}
        chat: list[Message] = [{"role": "user", "content": "Hello"}, call]
        for form in product((True, False), ("", None)):
            self._takes_objects, self._no_content = form
            if self._shows(chat):
                break
        else:
            self._takes_objects, self._no_content = True, ""

        function["arguments"] = {}
        result = {"role": "tool", "tool_call_id": "call00001", "content": {"key": "Probe"}}
        self._takes_object_results = True
        self._takes_object_results = self._shows([*chat, result])

    def _shows(self, chat: list[Message]) -> bool:
        """Whether the word Probe comes out, and neither as Python's repr nor as JSON in JSON."""
        try:
            text = self._template.render([self.message(each, "", False) for each in chat], {})
        except MismatchError:
            return False
        return "Probe" in text and "'Probe'" not in text and '\\"Probe' not in text

    def _role(self, stored: Any, what: str) -> str:
        if not isinstance(stored, str):
            raise MismatchError(f'{what} has neither "role" nor ShareGPT\'s "from"')
        role = _OTHER_NAMES.get(stored.lower(), stored.lower())
        if role in _ROLES:
            return role
        if stored in self._template.names and stored != "function_call":
            return stored
        raise MismatchError(
            f"{what} has the role {stored!r}, which is neither the chat template's nor one of "
            f'{", ".join(_ROLES)}; an assistant calls tools with "tool_calls"'
        )

    def _call(self, stored: dict[str, Any], what: str, is_padded: bool) -> dict[str, Any]:
        call = {key: value for key, value in stored.items() if value is not None}
        function = call.get("function", call)
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise MismatchError(f'a tool call in {what} has no "name"')
        arguments = function.get("arguments")
        if is_padded:
            arguments = without_nulls(arguments)
        arguments = parsed(arguments, f'"arguments" in {what}') or {}
        if isinstance(arguments, list) and isinstance(arguments[0], tuple):  # A table's map.
            arguments = dict(arguments)
        if not self._takes_objects:
            arguments = json.dumps(arguments, ensure_ascii=False, default=str)
        named = {"name": function["name"], "arguments": arguments}
        beside = {key: value for key, value in call.items() if key not in named}
        return {"type": "function"} | beside | {"function": named}

    def _content(self, message: Message, what: str, is_padded: bool) -> Any:
        content = message.get("content")
        if not content and "tool_calls" in message and self._no_content is None:
            return None
        if content is None:
            if "tool_calls" not in message and self._thinking not in message:
                raise MismatchError(f'{what} has neither "content" nor ShareGPT\'s "value"')
            content = ""
        if message["role"] == "tool" and not isinstance(content, str) and not _is_parts(content):
            content = without_nulls(content) if is_padded else content
            if isinstance(content, dict) and self._takes_object_results:
                return content
            content = json.dumps(content, ensure_ascii=False, default=str)
        text = _joined(content, what)
        return [{"type": "text", "text": text}] if self._takes_parts else text

    def message(self, stored: Message, what: str, is_padded: bool) -> Message:
        # Templates ask `"tool_calls" in message`, so a null field must be absent.
        message = {key: value for key, value in stored.items() if value is not None}
        if "role" not in message:
            message["role"], message["content"] = (
                message.pop("from", None),
                message.pop("value", None),
            )
        message["role"] = self._role(message["role"], what)
        calls = objects(message.pop("tool_calls", None), f'"tool_calls" in {what}')
        if older_call := message.pop("function_call", None):
            calls = calls or objects([older_call], f'"function_call" in {what}')
        if calls:
            message["tool_calls"] = [self._call(call, what, is_padded) for call in calls]
        if self._thinking and (thinking := thinking_of(message)):
            message[self._thinking] = thinking
        message["content"] = self._content(message, what, is_padded)
        return message

    def with_system_prompt(self, chat: list[Message], prompt: Any, what: str) -> list[Message]:
        """chat is of messages that message() gave, and may open with the same prompt already."""
        content = with_strings(prompt, str)
        first = self.message({"role": "system", "content": content}, what, False)
        if not chat or chat[0]["role"] not in ("system", "developer"):
            return [first, *chat]
        if text_of(chat[0]) != text_of(first):
            raise MismatchError(
                f"{what} and the chat's first message are different system prompts; to go by the "
                "message alone, give Chat system=None"
            )
        return chat
