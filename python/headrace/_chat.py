"""Chat: a map that gives a chat's tokens, with labels for the assistant's turns only."""

from __future__ import annotations

import datetime
import hashlib
import json
import warnings
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from ._chat_job import check_job
from ._chat_tokens import IGNORED, Encoder, Ids, Sample
from ._errors import InvalidError, MismatchError, SkippedRecordWarning

# Raise it whenever some chat comes to give other tokens, so that stored lengths are not used.
_REVISION = 1
_RECORD_VARIABLES = "chat_template_kwargs"


def _templates(tokenizer: Any, given: str | None) -> dict[str, str]:
    """By name. As in Transformers, "tool_use" is for chats that have tools."""
    stored = tokenizer.chat_template
    named = stored if isinstance(stored, dict) else {"default": stored}
    if given is not None:
        named = {"default": named.get(given, given)}
    if not named.get("default"):
        raise InvalidError("the tokenizer has no default chat template; give one as chat_template=")
    return {name: named[name] for name in ("default", "tool_use") if name in named}


class Chat:
    """A Loader's `map` that applies a chat template, and gives `input_ids` and `labels`.

        features = {"input_ids": "int64[-1],mask=attention_mask", "labels": "int64[-1],labels"}
        loader = Loader("chats.jsonl", features, map=Chat(tokenizer, max_length=2048))

    The labels are not shifted, and are -100 outside the assistant's turns. If the template rewrites
    earlier turns, a chat gives several records, so that each turn is learned after its true prompt.

    Args:
        tokenizer: A Transformers tokenizer. Later changes to it have no effect.
        max_length: Keep only so many tokens. A chat with nothing left to learn is dropped, with a
            warning.
        messages: The stored key of the messages.
        system: The stored key of a system prompt beside the messages, which a record may lack. None
            ignores it.
        tools: The stored key of the tools' schemas, which a record may lack. None ignores them.
        chat_template: A template, or the name of one of the tokenizer's, in place of its default.
        template_kwargs: Variables for the template, such as enable_thinking.
        special_tokens: What becomes of a special token that a message spells out. It stays "text",
            or is that token with "match". A list names the only ones to match.
        date: The day that a template takes for today, so that a run gives the same tokens tomorrow.

    Attributes:
        inputs: The stored keys that it reads.
        version: A digest of all that decides its results.
    """

    def __init__(
        self,
        tokenizer: Any,
        *,
        max_length: int | None = None,
        messages: str = "messages",
        system: str | None = "system",
        tools: str | None = "tools",
        chat_template: str | None = None,
        template_kwargs: Mapping[str, Any] | None = None,
        special_tokens: Literal["text", "match"] | Collection[str] = "text",
        date: datetime.date = datetime.date(2025, 1, 1),
    ) -> None:
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise InvalidError(
                "Chat takes a Transformers tokenizer that is backed by tokenizers, as "
                f"AutoTokenizer.from_pretrained gives, not a {type(tokenizer).__name__}"
            )
        if max_length is not None and (not isinstance(max_length, int) or max_length < 2):
            raise InvalidError(f"max_length must be an integer of 2 or more, not {max_length!r}")
        if isinstance(special_tokens, str) and special_tokens not in ("text", "match"):
            raise InvalidError(
                f'special_tokens must be "text", "match" or a list, not {special_tokens!r}'
            )
        # Calling a tokenizer leaves that call's truncation and padding in it.
        parts = json.loads(tokenizer.backend_tokenizer.to_str())
        parts |= {"truncation": None, "padding": None}
        is_named = isinstance(special_tokens, str)
        settings = {
            "revision": _REVISION,
            "tokenizer": json.dumps(parts),
            "templates": _templates(tokenizer, chat_template),
            "variables": {**tokenizer.special_tokens_map, **(template_kwargs or {})},
            "max_length": max_length,
            "messages": messages,
            "system": system,
            "tools": tools,
            "special_tokens": special_tokens if is_named else sorted(special_tokens),
            "date": date.isoformat(),
        }
        try:
            state = json.dumps(settings)
        except TypeError as error:
            raise InvalidError(f"template_kwargs must be what JSON can hold: {error}") from error
        self.__setstate__(state)

    def __getstate__(self) -> str:
        return self._state

    def __setstate__(self, state: str) -> None:
        # These need Jinja, which comes with Transformers but not with Headrace.
        from ._chat_template import Template
        from ._chat_turns import TurnFinder

        settings = json.loads(state)
        self._state = state
        self._messages_key: str = settings["messages"]
        self._system_key: str | None = settings["system"]
        self._tools_key: str | None = settings["tools"]
        self.max_length: int | None = settings["max_length"]
        keys = (self._messages_key, self._system_key, self._tools_key, _RECORD_VARIABLES)
        self.inputs = tuple(filter(None, keys))
        self.version = "chat-" + hashlib.sha256(state.encode()).hexdigest()[:32]

        self._encoder = Encoder(settings["tokenizer"])
        special, matched = self._encoder.special, settings["special_tokens"]
        self._matched = frozenset(
            {"text": (), "match": special}[matched] if isinstance(matched, str) else matched
        )
        if unknown := self._matched - special:
            raise InvalidError(f"special_tokens has {min(unknown)!r}, which is not a special token")
        variables, date = settings["variables"], datetime.datetime.fromisoformat(settings["date"])
        self._finders = {
            name: TurnFinder(
                Template(source, variables, date), self._encoder, variables.get("eos_token")
            )
            for name, source in settings["templates"].items()
        }

    def _check_job(self, settings: Mapping[str, Sequence[str]]) -> None:
        """A Loader calls this with its options."""
        check_job(settings, self.max_length)

    def _samples(self, record: Mapping[str, Any]) -> list[Sample]:
        from ._chat_messages import has_null_padding, objects, parsed, with_strings, without_nulls

        if record.get(self._messages_key) is None:
            raise MismatchError(
                f'the record has no "{self._messages_key}"; if its chat has another key, name '
                'that, as in Chat(tokenizer, messages="conversations")'
            )
        stored = objects(record[self._messages_key], f'"{self._messages_key}"')
        is_padded = has_null_padding(stored)
        variables = without_nulls(parsed(record.get(_RECORD_VARIABLES), _RECORD_VARIABLES)) or {}
        if not isinstance(variables, dict):
            raise MismatchError(f'"{_RECORD_VARIABLES}" must be an object')
        finder = self._finders["default"]
        if self._tools_key:
            # In a tool's schema, a null means something only as a default.
            tools = without_nulls(record.get(self._tools_key), None if is_padded else "default")
            if tools := objects(tools, f'"{self._tools_key}"'):
                variables["tools"] = tools
                finder = self._finders.get("tool_use", finder)

        guard = partial(self._encoder.guard, matched=self._matched)
        # A token that the template itself looks for in a reply, such as </think>, is markup there.
        guard_reply = partial(self._encoder.guard, matched=self._matched | finder.template.searched)
        chat = [
            finder.dialect.message(each, f"message {number}", is_padded)
            for number, each in enumerate(stored)
        ]
        if self._system_key and (prompt := record.get(self._system_key)):
            chat = finder.dialect.with_system_prompt(chat, prompt, f'"{self._system_key}"')
        messages, turns = [], []
        for number, message in enumerate(chat):
            is_reply = message["role"] == "assistant"
            messages.append(with_strings(message, guard_reply if is_reply else guard))
            # A greeting that opens the chat has no prompt to be learned from.
            if is_reply and number > 0 and message.get("weight") != 0:
                turns.append(number)
        if not turns:
            roles = ", ".join(message["role"] for message in messages[:8]) or "none"
            raise MismatchError(f"the chat has no assistant's turn to learn; its roles are {roles}")
        return finder.samples(messages[: turns[-1] + 1], with_strings(variables, guard), turns)

    def __call__(
        self, record: Mapping[str, Any], rng: object = None
    ) -> dict[str, Ids] | list[dict[str, Ids]] | None:
        results = []
        for sample in self._samples(record):
            ids, labels = self._encoder.encode(sample)
            is_learned = labels != IGNORED
            if is_learned.all() or not is_learned.any():
                raise MismatchError(
                    f"the chat template marks {'all' if is_learned.any() else 'none'} of the "
                    "chat's tokens as the assistant's"
                )
            if is_learned[1 : self.max_length].any():
                kept = slice(self.max_length)
                results.append({"input_ids": ids[kept], "labels": labels[kept]})
            else:
                warnings.warn(
                    f"chats are left out whose prompt alone fills max_length={self.max_length}",
                    SkippedRecordWarning,
                    stacklevel=1,
                )
        return results[0] if len(results) == 1 else results or None
