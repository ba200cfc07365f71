"""Prints the Python reference from the package's docstrings: write_reference.py PACKAGE_FOLDER.

It parses the source, since the integrations cannot be imported without their trainers.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from write_keywords import FEATURES, PYTHON_ONLY, SOURCE_FILES, WEIGHT, Keyword

Definition = ast.ClassDef | ast.FunctionDef

HEADING = """<!-- Generated from the docstrings by `make update-docs`; do not edit. -->
# Python reference

[The Python guide](../guides/python.md) shows these in use."""

# Their other keywords are the options, which have a page of their own.
KEYWORDS = {
    "Loader": ("files, features=None, **keywords", [FEATURES, *PYTHON_ONLY]),
    "Source": ("files, **keywords", [SOURCE_FILES, WEIGHT]),
}
OTHER_KEYWORDS = {
    "Loader": "Every [option](options.md) is a keyword too.",
    "Source": "The [options](options.md) of formats, filters and shuffles are keywords too.",
}
INTEGRATIONS = {
    "transformers": ["Trainer"],
    "accelerate": ["prepare", "PreparedLoader"],
    "torchtitan": ["DataLoader"],
}
SECTION = re.compile(r"(Args|Attributes|Raises|Returns):\n(.*)", re.DOTALL)


def public_definitions(body: list[ast.stmt]) -> dict[str, Definition]:
    return {
        node.name: node
        for node in body
        if isinstance(node, Definition) and (node.name == "__len__" or node.name[0] != "_")
    }


def table(title: str, rows: list[tuple[str, str]]) -> str:
    cells = (f"| `{name}` | {' '.join(text.split())} |" for name, text in rows)
    return "\n".join([f"| {title} | |", "|---|---|", *cells])


def paragraphs(node: Definition) -> Iterator[str]:
    for paragraph in (ast.get_docstring(node) or "").split("\n\n"):
        if section := SECTION.fullmatch(paragraph):
            entry = r"^    (\S[^:]*): (.*(?:\n     .*)*)"
            yield table(section[1], re.findall(entry, section[2], re.MULTILINE))
        elif paragraph:
            yield paragraph


def parameters(function: ast.FunctionDef) -> str:
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return re.sub(r"^self(, )?", "", ast.unparse(function.args))


def keyword_table(keywords: list[Keyword]) -> str:
    return table("Args", [(keyword.name, keyword.help) for keyword in keywords])


def describe_class(name: str, node: ast.ClassDef) -> Iterator[str]:
    functions = [each for each in node.body if isinstance(each, ast.FunctionDef)]
    constructor = next((each for each in functions if each.name == "__init__"), None)
    if node.name in KEYWORDS:
        yield f"`{name}({KEYWORDS[node.name][0]})`"
    elif constructor and "Args:" in f"{ast.get_docstring(node)}{ast.get_docstring(constructor)}":
        yield f"`{name}({parameters(constructor)})`"
    yield from paragraphs(node)
    yield from paragraphs(constructor) if constructor else ()
    if node.name in KEYWORDS:
        yield keyword_table(KEYWORDS[node.name][1])
        yield OTHER_KEYWORDS[node.name]
    for member in public_definitions(node.body).values():
        if isinstance(member, ast.FunctionDef) and ast.get_docstring(member):
            is_property = "property" in map(ast.unparse, member.decorator_list)
            call = "" if is_property else f"({parameters(member)})"
            yield f"### `{node.name}.{member.name}{call}`"
            yield from paragraphs(member)


def describe(name: str, node: Definition) -> Iterator[str]:
    yield f"## {name}"
    if isinstance(node, ast.ClassDef):
        yield from describe_class(name, node)
    else:
        yield f"`{name}({parameters(node)})`"
        yield from paragraphs(node)


def page(package: Path) -> Iterator[str]:
    exported: dict[str, Definition] = {}
    for node in ast.parse((package / "__init__.py").read_text()).body:
        if isinstance(node, ast.ImportFrom) and node.module != "_native":
            found = public_definitions(ast.parse((package / f"{node.module}.py").read_text()).body)
            exported |= {alias.name: found[alias.name] for alias in node.names}
    errors = {
        name: node
        for name, node in exported.items()
        if isinstance(node, ast.ClassDef) and "Error" in map(ast.unparse, node.bases)
    }
    yield HEADING
    for name in ("Loader", "Source", "inspect", "Report", "Bytes", "Ragged", "Chat", "Writer"):
        yield from describe(name, exported.pop(name))
    for name in sorted(exported.keys() - errors.keys()):
        yield from describe(name, exported[name])
    rows = [
        (name, f"{ast.get_docstring(node)} Its other base is `{ast.unparse(node.bases[1])}`.")
        for name, node in errors.items()
    ]
    yield table("Its subclasses", rows)
    for trainer, names in INTEGRATIONS.items():
        source = (package / "integrations" / f"{trainer}.py").read_text()
        found = public_definitions(ast.parse(source).body)
        for name in names:
            yield f"## integrations.{trainer}.{name}"
            yield from paragraphs(found[name])


if __name__ == "__main__":
    print("\n\n".join(page(Path(sys.argv[1]))))
