"""Renders a Transformers chat template, and can show which part of the text came from where."""

from __future__ import annotations

import datetime
import json
import re
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ._chat_tokens import GUARD
from ._errors import InvalidError, MismatchError

Message = dict[str, Any]

# A traced text has marks: a name between two halves of surrogate pairs, which valid text lacks.
_MARK = re.compile("\udb7d(\\w+)\udb7e")
_ESCAPED_GUARD = ascii(GUARD)[1:-1]


def _mark(name: object) -> str:
    return f"\udb7d{name}\udb7e"


def _trace(argument: nodes.Expr) -> nodes.Output:
    call = nodes.Call(nodes.Name("headrace_trace", "load"), [argument], [], None, None)
    return nodes.Output([call], lineno=1)


class _Generation(Extension):  # type: ignore[misc]
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope([_trace(nodes.Const("on")), *body, _trace(nodes.Const("off"))])


def _trace_outer_loops(node: nodes.Node) -> None:
    for child in node.iter_child_nodes():
        if isinstance(child, nodes.For):
            if isinstance(child.target, nodes.Name):
                child.body.insert(0, _trace(nodes.Name(child.target.name, "load")))
        elif not isinstance(child, nodes.Macro | nodes.AssignBlock):
            _trace_outer_loops(child)


def _searched_strings(tree: nodes.Template) -> frozenset[str]:
    """The X of each `X in text`, `text.split(X)` and the like."""
    found = [test.expr for test in tree.find_all(nodes.Compare) if "in" in test.ops[0].op]
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and call.node.attr != "get":
            found += call.args[:1]
    values = (node.value for node in found if isinstance(node, nodes.Const))
    return frozenset(value for value in values if isinstance(value, str) and value.strip())


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _tojson(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


class Template:
    """Gives the text that apply_chat_template does, on a day that never changes.

    Attributes:
        has_markers: Whether it has {% generation %} blocks.
        may_think: Whether it is for a model that thinks.
        names: Its strings and attributes, among which are the roles and the fields that it knows.
        searched: The strings that it looks for in a text, such as </think>.
    """

    def __init__(self, source: str, variables: dict[str, Any], date: datetime.date) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        environment.filters["tojson"] = _tojson
        environment.globals |= {"raise_exception": _raise_exception, "strftime_now": date.strftime}
        try:
            tree = environment.parse(source)
            self.has_markers = any(
                name.name == "headrace_trace" for name in tree.find_all(nodes.Name)
            )
            self.searched = _searched_strings(tree)
            self.names = {node.attr for node in tree.find_all(nodes.Getattr)}
            self.names |= {str(node.value) for node in tree.find_all(nodes.Const)}
            if not self.has_markers:
                _trace_outer_loops(tree)
            self._compiled = environment.from_string(tree.set_environment(environment))
        except jinja2.TemplateSyntaxError as error:
            raise InvalidError(f"line {error.lineno} of the chat template: {error}") from error
        self.may_think = "think" in source
        self._variables = {"tools": None, "documents": None} | variables

    def render(
        self, messages: list[Message], variables: dict[str, Any], *, prompt: bool = False
    ) -> str:
        return self._run(messages, variables, prompt, lambda _: "")

    def trace(
        self, messages: list[Message], variables: dict[str, Any], text: str
    ) -> list[tuple[str, int]] | None:
        """The marks in `text`, which render() gave: each one's name and offset.

        A generation block is between "on" and "off". Without such blocks, a message's number is
        where a loop came to that message. Gives None if marks change what the template writes.
        """
        numbers = {id(message): _mark(number) for number, message in enumerate(messages)}
        mark = _mark if self.has_markers else lambda item: numbers.get(id(item), "")
        parts = _MARK.split(self._run(messages, variables, False, mark))
        if "".join(parts[::2]) != text:
            return None
        marks, offset = [], 0
        for before, name in zip(parts[:-1:2], parts[1::2], strict=True):
            offset += len(before)
            marks.append((name, offset))
        return marks

    def _run(
        self, messages: list[Message], variables: dict[str, Any], prompt: bool, mark: Any
    ) -> str:
        own = {"messages": messages, "add_generation_prompt": prompt, "headrace_trace": mark}
        try:
            text: str = self._compiled.render(self._variables | variables | own)
        except (jinja2.TemplateError, TypeError, ValueError, LookupError) as error:
            raise MismatchError(f"the chat template fails on this chat: {error}") from error
        # A template that prints a dict, or JSON in ASCII, spells a guard as an escape sequence.
        if _ESCAPED_GUARD in text and GUARD in _tojson([messages, variables]):
            return text.replace(_ESCAPED_GUARD, GUARD)
        return text
