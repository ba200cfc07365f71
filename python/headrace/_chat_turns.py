"""Finds the text that the assistant wrote, in what a template renders.

A turn is learned as the model would meet it. Its prompt is the messages before it, rendered with
the generation prompt. Its reply is what the template adds for the turn when that is the last, up
to the end-of-turn token. Turns share a sample if the later one's text begins with the earlier
one's; a template that rewrites earlier turns thus gives several samples. No message's text is ever
searched for, so it does not matter where else it occurs.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from ._chat_messages import Dialect, text_of, thinking_of
from ._chat_template import Message, Template
from ._chat_tokens import Encoder, Sample, any_of
from ._errors import MismatchError, UnsupportedError

_PROBE = "Zq7Probe"
_TAG = re.compile(r"[<\[][^\s<>\[\]]{1,30}[>\]]")
_WORD = re.compile(r"[A-Za-z0-9]+")
_USE_MARKERS = "give a chat_template that has the assistant's turns in {% generation %} blocks"


class _Turn(NamedTuple):
    text: str  # The prompt, the reply, and whatever the template writes after the last turn.
    start: int  # Of the reply.
    end: int


def _shared(one: str, other: str) -> int:
    """The length of their common prefix."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _refuse_missing(what: str) -> MismatchError:
    return MismatchError(f"the chat template leaves out {what}; give a chat_template that has it")


def _has_words(reply: str, text: str) -> bool:
    """Templates change the white space, and the tags around thinking."""
    if text.strip() in reply:
        return True
    bare = _TAG.sub(" ", reply)
    words = set(bare.split())
    return all(word in words or word in bare for word in _TAG.sub(" ", text).split())


def _check_prompt(messages: list[Message], numbers: Iterable[int], prompt: str) -> None:
    """Many templates pass over a role that they do not know. Some quote the text, so try a word."""
    for number in numbers:
        words = _WORD.findall(_TAG.sub(" ", text_of(messages[number])[:200]))
        if max(words, key=len, default="") not in prompt:
            raise _refuse_missing(f"message {number}, whose role is {messages[number]['role']!r}")


class TurnFinder:
    def __init__(self, template: Template, encoder: Encoder, eos_token: str | None) -> None:
        self.template = template
        self.dialect = Dialect(template)
        self._added = encoder.added
        question, self._answer, *more = (
            self.dialect.message({"role": role, "content": content}, "", False)
            for role, content in zip(
                ["user", "assistant"] * 2, ["A", _PROBE, "B", "C"], strict=True
            )
        )
        opening, found, closing = template.render([question, self._answer], {}).partition(_PROBE)
        if not found:
            raise UnsupportedError("the chat template does not write the assistant's text")
        self._study_opening(question, opening)
        later = template.render([question, self._answer, *more], {}).partition(_PROBE)[2]

        # The EOS token that some templates put after the whole chat is not the end of the turn.
        always = closing[: _shared(closing, later)]
        stop = any_of([eos_token] if eos_token else []).search(always)
        stop = (
            stop or any_of(encoder.special).search(closing) or any_of(self._added).search(closing)
        )
        if not stop and not template.has_markers:
            raise UnsupportedError(
                "the chat template ends the assistant's turn with no special token, so a model "
                f"would not learn to stop; {_USE_MARKERS}"
            )
        self._end_of_turn = closing[: stop.end()] if stop else ""
        self._trailer = closing[len(self._end_of_turn) :]

    def _study_opening(self, question: Message, opening: str) -> None:
        prompt = self.template.render([question], {}, prompt=True)
        unprompted = self.template.render([question], {})
        shared = _shared(prompt, opening)
        for token in any_of(self._added).finditer(prompt):
            if token.start() < shared < token.end():  # As <think> and </think> share a "<".
                shared = token.start()
        # The end of the generation prompt that a stored turn lacks, such as an open <think>.
        self._prefill = prompt[shared:]
        # What the model writes before its text, such as an empty block of thinking.
        self._lead = opening[shared:]
        # The role's header, in a template that ignores add_generation_prompt.
        self._unprompted_header = ""
        if prompt == unprompted and self._lead.strip():
            self._unprompted_header = self._lead.rstrip(" ")
            self._lead = self._lead.removeprefix(self._unprompted_header)
        self._header = opening.removesuffix(self._lead)[_shared(unprompted, opening) :]

    def samples(
        self, messages: list[Message], variables: dict[str, Any], turns: list[int]
    ) -> list[Sample]:
        """`turns` has the numbers of the messages to learn. The last message is one of them."""
        text = self.template.render(messages, variables)
        for tool in variables.get("tools") or ():
            function = tool.get("function", tool)
            if isinstance(function, dict) and str(function.get("name", "")) not in text:
                raise _refuse_missing("the chat's tools, which tools=None would ignore")
        if self.template.has_markers:
            return [self._marked(messages, variables, turns, text)]
        return self._derived(messages, variables, turns, text)

    def _check_reply(self, message: Message, number: int, reply: str) -> None:
        for call in message.get("tool_calls", ()):
            if call["function"]["name"] not in reply:
                raise _refuse_missing(f"the tool call in message {number}")
        text = text_of(message)
        # Some formats, such as Llama 3's, have no place for text beside a call.
        has_text = "tool_calls" in message or _has_words(reply, text)
        has_thinking = not self.template.may_think or _has_words(reply, thinking_of(message))
        if not has_text or not has_thinking:
            part = "the thinking in" if has_text or "</think>" in text else "text of"
            raise _refuse_missing(f"{part} message {number}, even as the last turn")

    def _marked(
        self, messages: list[Message], variables: dict[str, Any], turns: list[int], text: str
    ) -> Sample:
        replies = [n for n, message in enumerate(messages) if n and message["role"] == "assistant"]
        if replies != turns:
            raise MismatchError(
                'the chat has turns with "weight": 0, but {% generation %} blocks mark every turn'
            )
        self._check_reply(messages[-1], turns[-1], text)
        _check_prompt(messages, _messages_before(messages, turns[-1]), text)
        marks = self.template.trace(messages, variables, text)
        if marks is None or [name for name, _ in marks] != ["on", "off"] * (len(marks) // 2):
            raise MismatchError(
                "the chat template nests its {% generation %} blocks, leaves one early, or edits "
                "their text afterwards"
            )
        learned = []
        starts = [offset for _, offset in marks[::2]]
        for (start, limit), (_, end) in zip(
            pairwise([*starts, len(text)]), marks[1::2], strict=True
        ):
            # Some templates' blocks take in the header, and some stop before the end of the turn.
            if text.startswith(self._header, start, end):
                start += len(self._header)
            if text.startswith(self._end_of_turn, end, limit):
                end += len(self._end_of_turn)
            if start < end:
                learned.append((start, end))
        return Sample(text, learned)

    def _turn(
        self, messages: list[Message], variables: dict[str, Any], number: int, text: str
    ) -> _Turn:
        """`text` is the chat up to and with this turn."""
        before = messages[:number]
        prompt = self.template.render(before, variables, prompt=True) + self._unprompted_header
        if not text.startswith(prompt):
            prompt = prompt.removesuffix(self._prefill)
        if not text.startswith(prompt):
            # The reply changed what came before it: Mistral's template then drops the system
            # prompt. A stand-in for the reply shows where that begins.
            probed = self.template.render([*before, self._answer], variables)
            opening = probed.rpartition(_PROBE)[0].removesuffix(self._lead)
            if not opening or not text.startswith(opening) or not opening.endswith(prompt[-4:]):
                raise MismatchError(
                    f"the chat template does not write message {number} after its generation "
                    "prompt, so the start of that turn is not known; if it has thinking, the "
                    f"template may need enable_thinking in template_kwargs, or else {_USE_MARKERS}"
                )
            text = prompt + text[len(opening) :]
        end = len(text.removesuffix(self._trailer).rstrip())
        if not text.endswith(self._added, len(prompt), end):
            raise MismatchError(
                f"the chat template ends message {number} with no special token, so a model would "
                f"not learn to stop; {_USE_MARKERS}"
            )
        _check_prompt(messages, _messages_before(messages, number), prompt)
        return _Turn(text, len(prompt), end)

    def _kind(self, messages: list[Message], number: int, last_question: int) -> Hashable:
        """All that templates go by, when they write one turn otherwise than another."""
        message, text = messages[number], text_of(messages[number])
        return (
            frozenset(messages[n]["role"] for n in _messages_before(messages, number)),
            messages[number + 1]["role"],
            number < last_question,
            frozenset(key for key, value in message.items() if value),
            frozenset(string for string in self.template.searched if string in text),
            len(message.get("tool_calls", ())),
            (text[:1].isspace(), text[-1:].isspace(), text.lstrip().startswith(self._prefill)),
        )

    def _pieces(
        self, messages: list[Message], variables: dict[str, Any], text: str
    ) -> dict[int, tuple[int, int]]:
        """The range of `text` that the template's loop wrote for each message, if just one."""
        ranges: dict[int, list[tuple[int, int]]] = {}
        for (name, start), (_, end) in pairwise(
            self.template.trace(messages, variables, text) or ()
        ):
            if start < end:
                ranges.setdefault(int(name), []).append((start, end))
        return {number: found[0] for number, found in ranges.items() if len(found) == 1}

    def _derived(
        self, messages: list[Message], variables: dict[str, Any], turns: list[int], text: str
    ) -> list[Sample]:
        """Rendering the chat up to every turn takes quadratic time. So until a turn is seen to be
        rewritten, only the first of each kind is rendered, and the rest are cut out as that was.
        """
        last = self._turn(messages, variables, turns[-1], text)
        self._check_reply(messages[-1], turns[-1], last.text[last.start : last.end])
        may_skip = len(turns) > 2 and last.text == text
        pieces = self._pieces(messages, variables, text) if may_skip else {}
        last_question = max((n for n, m in enumerate(messages) if m["role"] == "user"), default=0)
        frames: dict[Hashable, tuple[str, str, str]] = {}  # Header, last token and trailer.
        whole = Sample(last.text, [])
        rewritten: list[_Turn] = []

        for number in turns[:-1]:
            piece = pieces.get(number)
            kind = piece and self._kind(messages, number, last_question)
            turn = _cut_out(text, piece, *frames[kind]) if piece and kind in frames else None
            if turn is None:
                so_far = self.template.render(messages[: number + 1], variables)
                turn = self._turn(messages, variables, number, so_far)
            self._check_reply(messages[number], number, turn.text[turn.start : turn.end])
            if turn.text is not text and not last.text.startswith(turn.text[: turn.end]):
                rewritten.append(turn)
                pieces = {}
                continue
            whole.learned.append((turn.start, turn.end))
            if piece and kind not in frames and piece[0] <= turn.start and turn.end <= piece[1]:
                stop = max((t for t in self._added if text.endswith(t, 0, turn.end)), key=len)
                frames[kind] = text[piece[0] : turn.start], stop, text[turn.end : piece[1]]
        whole.learned.append((last.start, last.end))

        samples = [*_share(rewritten), whole]
        if any(a[1] > b[0] for sample in samples for a, b in pairwise(sample.learned)):
            raise MismatchError(f"the chat template runs two turns together; {_USE_MARKERS}")
        return samples


def _messages_before(messages: list[Message], number: int) -> range:
    """Those since the assistant's previous turn."""
    first = number
    while first and messages[first - 1]["role"] != "assistant":
        first -= 1
    return range(first, number)


def _cut_out(
    text: str, piece: tuple[int, int], header: str, stop: str, trailer: str
) -> _Turn | None:
    start, end = piece[0] + len(header), piece[1]
    if text.startswith(header, *piece) and text.endswith(stop + trailer, start, end):
        return _Turn(text, start, end - len(trailer))
    return None


def _share(turns: list[_Turn]) -> list[Sample]:
    """A turn joins the next one's sample, if that begins with it."""
    samples: list[Sample] = []
    for turn in reversed(turns):
        if not samples or not samples[-1].text.startswith(turn.text[: turn.end]):
            samples.append(Sample(turn.text, []))
        samples[-1].learned.insert(0, (turn.start, turn.end))
    return samples[::-1]
