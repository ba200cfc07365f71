"""Turns keywords into the library's options. The library checks the values; this checks types."""

import numbers
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._keywords import Keywords
from ._state import position_in

if TYPE_CHECKING:
    from ._credentials import Keychain
    from ._map import Mapper

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Files = Path | Iterable[Path]
Features = Mapping[str, str] | Iterable[str] | str

# Each option's values, as text. Only the repeatable ones have several.
Settings = dict[str, list[str]]

_TABLE = _native.list_options()
_ALIASES = {row["alias"]: name for name, row in _TABLE.items() if row["alias"]}
_ALIASES["features"] = "feature"
_DECLARED = Keywords.__init__.__annotations__
_NOT_PATHS = ("feature", "where", "map_input", "map_version", "tokenizer_json")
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


def quoted(name: str) -> str:
    if name and all(letter.isalnum() or letter in "_/.-" for letter in name):
        return name
    escaped = (
        f"\\x{ord(letter):02x}" if letter < " " else "\\" * (letter in '"\\') + letter
        for letter in name
    )
    return f'"{"".join(escaped)}"'


def without_secrets(text: str) -> str:
    """With no login in a URL, and only up to the first query of a web URL."""
    return re.sub(r"(?is)(https?://[^?]*)\?.*", r"\1", re.sub(r"://[^/]*@", "://", text))


def _features(keyword: str, value: Any) -> list[str]:
    if isinstance(value, Mapping):
        for name, kind in value.items():
            if not isinstance(name, str):
                raise _wrong_type(f"a name in {keyword}", "a str", name)
            if not isinstance(kind, str):
                raise _wrong_type(f"{keyword}[{name!r}]", 'a str such as "int64[-1]"', kind)
        return [f"{quoted(name)}:{kind}" for name, kind in value.items()]
    features = (
        list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    )
    for feature in features:
        if not isinstance(feature, str):
            raise _wrong_type(keyword, 'like {"ids": "int64[-1]"} or ["ids:int64[-1]"]', feature)
    return features


def _strings(keyword: str, value: Any) -> list[str]:
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    texts = list(value) if several else [value]
    if not all(isinstance(text, str) for text in texts):
        raise _wrong_type(keyword, "a str or a list of str", value)
    # The order of a set differs from one process to the next.
    return sorted(texts) if isinstance(value, set | frozenset) else texts


def _numbers(keyword: str, value: Any) -> str:
    several = isinstance(value, Sequence) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if not several or isinstance(value, str | bytes):
        raise _wrong_type(keyword, "a list of int", value)
    return ",".join(str(whole_number(f"each of {keyword}", number, 1)) for number in value)


def _text(keyword: str, name: str, value: Any, annotation: str) -> str:
    """The keyword's annotation is what is checked, so the two cannot disagree."""
    types = {part.partition("[")[0] for part in annotation.split(" | ")}
    if "Sequence[int]" in annotation:
        return _numbers(keyword, value)
    if "Sequence[str]" in annotation and isinstance(value, list | tuple | set | frozenset):
        if not all(isinstance(word, str) for word in value):
            raise _wrong_type(keyword, "a str or a list of str", value)
        return ",".join(sorted(value))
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
    elif isinstance(value, Mapping | list | tuple) and "State" in types:
        return position_in(value)
    raise _wrong_type(keyword, annotation.removesuffix(" | None"), value)


def texts_of(keyword: str, name: str, value: object, declared: Mapping[str, str]) -> list[str]:
    if name == "files":
        texts = _paths(keyword, value)
    elif name == "feature":
        texts = _features(keyword, value)
    elif name in ("where", "map_input"):
        texts = _strings(keyword, value)
    else:
        texts = [_text(keyword, name, value, declared[name])]
    if any("\0" in text for text in texts):
        raise ValueError(f"{keyword} has a null character in it")
    return texts


def unknown_keyword(keyword: str, declared: Iterable[str], whose: str = "") -> TypeError:
    from difflib import get_close_matches

    known = set(declared) - {"unknown", "return"}
    hint = "".join(f"; did you mean {name}?" for name in get_close_matches(keyword, known, 1))
    if keyword in ("source", "sources"):
        hint = "; give a Loader a list of headrace.Source as its files"
    return TypeError(f"there is no keyword {keyword}{whose}{hint}")


def settings_from(keywords: Mapping[str, object]) -> Settings:
    """The options that these keywords set, less those that are None or at their default."""
    settings: Settings = {}
    spelled: dict[str, str] = {}
    for keyword, value in keywords.items():
        name = _ALIASES.get(keyword, keyword)
        if name not in _TABLE or name not in _DECLARED:
            raise unknown_keyword(keyword, _DECLARED)
        if value is None:
            continue
        texts = texts_of(keyword, name, value, _DECLARED)
        if texts == [_TABLE[name]["default"]] or (not texts and name != "feature"):
            continue
        if name in settings:
            raise TypeError(f"{spelled[name]} and {keyword} are the same option; give one")
        settings[name], spelled[name] = texts, keyword
    if "files" in keywords and "files" not in settings:
        raise TypeError("files is required: a path, a pattern or a list of them")
    return settings


def number_set(settings: Settings, name: str) -> int:
    """Of an option that has a default."""
    return int(settings.get(name, [_TABLE[name]["default"]])[0])


def _encoded(name: str, text: str) -> bytes:
    # These are made if they are missing, so a folder named ~ would be made in silence.
    if name in ("cache_dir", "index_dir"):
        text = os.path.expanduser(text)
    return text.encode(errors="surrogateescape") if name in _NOT_PATHS else os.fsencode(text)


def make_options(
    settings: Settings,
    listing: bytes = b"",
    mapper: "Mapper | None" = None,
    tokenizer: object = None,
    keychain: "Keychain | None" = None,
) -> _native.Options:
    settings = keychain.settings() | settings if keychain else settings
    pairs = ((name, _encoded(name, text)) for name, texts in settings.items() for text in texts)
    return _native.Options(tuple(pairs), listing, mapper, tokenizer, keychain)
