"""Turns keywords into the library's options. The library checks the values; this checks types."""

import numbers
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from . import _native
from ._keywords import Keywords

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Files = Path | Iterable[Path]
Features = Mapping[str, str] | Iterable[str] | str
State = Mapping[str, Any]

# Each option's values, as text. Only the repeatable ones have several.
Settings = dict[str, list[str]]

_TABLE = _native.list_options()
_ALIASES = {row["alias"]: name for name, row in _TABLE.items() if row["alias"]}
_ALIASES["features"] = "feature"
_FLAGS = (bool, np.bool_)


def _wrong_type(keyword: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{keyword} must be {wanted}, not {type(value).__name__} ({value!r:.60})")


def whole_number(keyword: str, value: Any, minimum: int) -> int:
    if isinstance(value, _FLAGS) or not hasattr(value, "__index__"):
        raise _wrong_type(keyword, "int", value)
    if value < minimum:
        raise ValueError(f"{keyword} must be at least {minimum}, not {value}")
    return int(value)


def _paths(keyword: str, value: Any) -> list[str]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    paths = list(value) if several else [value]
    for path in paths:
        if not isinstance(path, str | bytes | os.PathLike):
            raise _wrong_type(keyword, "a path or a list of paths", path)
    if not paths:
        raise ValueError(f"{keyword} is empty")
    return [os.fsdecode(path) for path in paths]


def _quoted(name: str) -> str:
    if name and all(letter.isalnum() or letter in "_/.-" for letter in name):
        return name
    escaped = (
        f"\\x{ord(letter):02x}" if letter < " " else "\\" * (letter in '"\\') + letter
        for letter in name
    )
    return f'"{"".join(escaped)}"'


def _features(keyword: str, value: Any) -> list[str]:
    if isinstance(value, Mapping):
        for name, kind in value.items():
            if not isinstance(name, str):
                raise _wrong_type(f"a name in {keyword}", "a str", name)
            if not isinstance(kind, str):
                raise _wrong_type(f"{keyword}[{name!r}]", 'a str such as "int64[-1]"', kind)
        return [f"{_quoted(name)}:{kind}" for name, kind in value.items()]
    features = (
        list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    )
    for feature in features:
        if not isinstance(feature, str):
            raise _wrong_type(keyword, 'like {"ids": "int64[-1]"} or ["ids:int64[-1]"]', feature)
    return features


def position_in(state: object) -> str:
    if not isinstance(state, Mapping):
        raise _wrong_type("the state", "what state_dict() returned", state)
    position = state.get("position")
    if not isinstance(position, str) or not position:
        raise ValueError(f"the state is not from Loader.state_dict(): it is {state!r:.200}")
    return position


def _text(keyword: str, name: str, value: Any) -> str:
    """The keyword's annotation is what is checked, so the two cannot disagree."""
    annotation = Keywords.__init__.__annotations__.get(name, "bool | float | str")
    types = {part.partition("[")[0] for part in annotation.split(" | ")}
    if isinstance(value, _FLAGS):
        if name == "shuffle":
            return "auto" if value else "none"
        if "bool" in types:
            return "true" if value else "false"
    elif isinstance(value, str):
        if types & {"str", "Literal", "Path"}:
            return value
    elif isinstance(value, numbers.Integral) and types & {"int", "float"}:
        return str(int(value))
    elif isinstance(value, numbers.Real) and "float" in types:
        return np.format_float_positional(float(value), trim="-")
    elif isinstance(value, bytes | os.PathLike) and "Path" in types:
        return os.fsdecode(value)
    elif isinstance(value, Mapping) and "State" in types:
        return position_in(value)
    raise _wrong_type(keyword, annotation.removesuffix(" | None"), value)


def _texts(keyword: str, name: str, value: object) -> list[str]:
    if name == "files":
        return _paths(keyword, value)
    if name == "feature":
        return _features(keyword, value)
    values = value if _TABLE[name]["repeatable"] and isinstance(value, list | tuple) else [value]
    return [_text(keyword, name, each) for each in values]


def _unknown(keyword: str) -> TypeError:
    from difflib import get_close_matches

    known = Keywords.__init__.__annotations__.keys() - {"unknown", "return"}
    hint = "".join(f"; did you mean {name}?" for name in get_close_matches(keyword, known, 1))
    return TypeError(f"there is no keyword {keyword}{hint}")


def settings_from(keywords: Mapping[str, object]) -> Settings:
    """The options that these keywords set, less those that are None or at their default."""
    settings: Settings = {}
    spelled: dict[str, str] = {}
    for keyword, value in keywords.items():
        name = _ALIASES.get(keyword, keyword)
        if name not in _TABLE:
            raise _unknown(keyword)
        if value is None:
            continue
        texts = _texts(keyword, name, value)
        if any("\0" in text for text in texts):
            raise ValueError(f"{keyword} has a null character in it")
        if texts == [_TABLE[name]["default"]]:
            continue
        if name in settings:
            raise TypeError(f"{spelled[name]} and {keyword} are the same option; give one")
        settings[name], spelled[name] = texts, keyword
    if "files" not in settings:
        raise TypeError("files is required: a path, a pattern or a list of them")
    return settings


def _encoded(name: str, text: str) -> bytes:
    return text.encode(errors="surrogateescape") if name == "feature" else os.fsencode(text)


def make_options(settings: Settings) -> _native.Options:
    return _native.Options(
        *((name, _encoded(name, text)) for name, texts in settings.items() for text in texts)
    )
