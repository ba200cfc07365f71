"""Tokenizers as Python objects, and serving `tokenize` with one that the library cannot run."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from ._errors import InvalidError, MismatchError, UnsupportedError
from ._map import Map, Mapper
from ._map_values import follow
from ._options import Settings, quoted

_PROBES = ("a", " Two words,\n  naïve 日本語 123.")
_ORIGINS = ("__source__", "__shard__", "__record__")

# Only a batch is encoded without the GIL. For a short text, getting it back costs more.
_LONG_TEXT = 2048

_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_NAME = re.compile(rf"\s*({_QUOTED}|[^:]*?)\s*:", re.DOTALL)
_PART = re.compile(rf"(?:(?<=[=\[,;])\s*(?:{_QUOTED})|\[(?:{_QUOTED}|[^\]])*\]|[^,])+", re.DOTALL)
_KEY = re.compile(rf"""\s*({_QUOTED}|[^;"'\s][^;]*?)\s*(?:;|$)""", re.DOTALL)
_ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t"}


class _Ready(Protocol):
    def get_vocab(self) -> dict[str, int]: ...


class _Editable(Protocol):
    def to_str(self) -> str: ...


# That of the package tokenizers, which in 1.x is either editable or compiled, or of Transformers.
Tokenizer = _Ready | _Editable


def _is_transformers(tokenizer: Any) -> bool:
    return callable(tokenizer) and hasattr(tokenizer, "special_tokens_map")


def _is_compiled(tokenizer: Any) -> bool:
    return type(tokenizer).__name__ == "CompiledTokenizer"


def json_of(tokenizer: Any) -> str | None:
    """None if it has no JSON, or if that would give other ids than it does itself."""
    if _is_compiled(tokenizer):  # It gives its JSON only to pickle.
        _, (stored,) = tokenizer.__reduce__()
        return str(stored, "utf-8")
    if not _is_transformers(tokenizer) and not hasattr(tokenizer, "to_str"):
        raise TypeError(
            "tokenizer must be a path, a tokenizers.Tokenizer or a Transformers tokenizer, not "
            f"{type(tokenizer).__name__}"
        )
    backend = tokenizer
    if _is_transformers(tokenizer):
        backend = getattr(tokenizer, "backend_tokenizer", None)
        # A call also clears the truncation and padding that an earlier one left in the backend.
        if backend is None or any(
            tokenizer(text)["input_ids"] != backend.encode(text).ids for text in _PROBES
        ):
            return None
    try:
        return str(backend.to_str())
    except Exception:  # It has a component written in Python, and raises nothing more exact.
        return None


def _load(settings: Settings, refusal: Exception | None) -> str:
    """The JSON of the tokenizer that the options name."""
    try:
        import tokenizers  # noqa: F401
    except ImportError:
        raise UnsupportedError(
            f"{refusal}; with the package tokenizers installed, Python can run it instead"
        ) from None
    if "tokenizer_json" in settings:
        return settings["tokenizer_json"][0]
    [path] = settings["tokenizer"]
    path = os.path.join(path, "tokenizer.json") if os.path.isdir(path) else path
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


class _Encoder:
    """source is a tokenizer's JSON, or else its object. Only a copy from JSON is ever changed."""

    def __init__(self, source: Any, matches_special: bool) -> None:
        self._source, self._matches_special = source, matches_special
        self._tokenizer = source
        self._keywords: dict[str, Any] = {}
        if isinstance(source, str):
            self._open(source)
        elif not _is_transformers(source) and (
            source.truncation or source.padding or source.encode_special_tokens == matches_special
        ):
            raise InvalidError(
                "a tokenizer with a component in Python cannot be copied, so call no_truncation() "
                f"and no_padding() on it, and set encode_special_tokens to {not matches_special}"
            )
        plain, framed = self.encode("a", False), self.encode("a", True)
        self.frame_size = len(framed) - len(plain)
        starts = (n for n in range(self.frame_size + 1) if framed[n : n + len(plain)] == plain)
        self.closing_size = self.frame_size - next(starts, self.frame_size)

    def _open(self, source: str) -> None:
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_str(source)
        if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on.
            tokenizer.truncation = tokenizer.padding = None
            tokenizer = tokenizer.compile()
            self._keywords["encode_special_tokens"] = not self._matches_special
        else:
            tokenizer.no_truncation()
            tokenizer.no_padding()
            tokenizer.encode_special_tokens = not self._matches_special
        self._tokenizer = tokenizer

    def __reduce__(self) -> tuple[type["_Encoder"], tuple[Any, bool]]:
        return _Encoder, (self._source, self._matches_special)

    def encode(self, text: str, is_framed: bool) -> list[int]:
        tokenizer = self._tokenizer
        if _is_transformers(tokenizer):
            split = not self._matches_special
            call = tokenizer(
                text, add_special_tokens=is_framed, split_special_tokens=split, verbose=False
            )
            return list(call["input_ids"])
        keywords = {"add_special_tokens": is_framed, **self._keywords}
        if len(text) < _LONG_TEXT:
            return list(tokenizer.encode(text, **keywords).ids)
        return list(tokenizer.encode_batch([text], **keywords)[0].ids)

    def id_max(self) -> int:
        return max([*self._tokenizer.get_vocab().values(), *self.encode("a", True)])

    def identity(self) -> str:
        if isinstance(self._source, str):
            parts = json.loads(self._source) | {"truncation": None, "padding": None}
            return json.dumps([parts, self._matches_special], sort_keys=True)
        probed = [self.encode(text, True) for text in _PROBES]
        vocabulary = sorted(self._tokenizer.get_vocab().items())
        return json.dumps([type(self._source).__name__, vocabulary, probed, self._matches_special])


def _unquoted(text: str) -> str:
    def unescape(found: re.Match[bytes]) -> bytes:
        letter = found[1]
        return bytes([int(letter[1:], 16)]) if letter[1:] else _ESCAPES.get(letter, letter)

    if not re.fullmatch(_QUOTED, text, re.DOTALL):
        return text
    inside = text[1:-1].encode(errors="surrogateescape")
    return re.sub(rb"\\(x[0-9a-fA-F]{2}|.)", unescape, inside).decode(errors="surrogateescape")


class _Feature(NamedTuple):
    head: str  # Its name, type and shape.
    key: str
    modifiers: dict[str, str]  # The text of each, by its name.
    alternatives: tuple[str, ...] = ()  # Of from=a;b.

    def value(self, name: str) -> str:
        return self.modifiers.get(name, "").partition("=")[2].strip()


def _parse(text: str) -> _Feature:
    """The library has the last word on whether a feature is valid."""
    name = _NAME.match(text)
    if not name or not (parts := _PART.findall(text[name.end() :])):
        return _Feature(text, text, {})
    modifiers = {part.partition("=")[0].strip(): part for part in parts[1:]}
    if "from" not in modifiers:
        return _Feature(name[0] + parts[0], _unquoted(name[1]), modifiers)
    key = modifiers["from"].partition("=")[2].strip()
    keys = _KEY.findall(key) if re.fullmatch(f"(?:{_KEY.pattern})+(?<!;)", key, re.DOTALL) else []
    alternatives = tuple(map(_unquoted, keys)) if len(keys) > 1 else ()
    return _Feature(name[0] + parts[0], _unquoted(key), modifiers, alternatives)


def refuse_truncation(settings: Settings) -> None:
    """For a tokenizer that is set to keep the end of a text."""
    for text in settings.get("feature", []):
        if {"tokenize", "truncate"} <= _parse(text).modifiers.keys():
            raise InvalidError(
                f"feature '{text}': truncate keeps the start of a text, but the tokenizer has "
                "truncation_side='left'; set that to 'right', or cut the ids in a map"
            )


class _Request(NamedTuple):
    key: str
    is_framed: bool
    count_max: int  # Or 0.
    expects_absence: bool  # The feature has a default, or a present column.


class _Tokenizing:
    """A map that runs the user's, if there is one, and adds the tokens to each of its records."""

    def __init__(
        self,
        function: Map | None,
        encoder: _Encoder,
        wanted: dict[str, _Request],
        alternatives: dict[str, tuple[str, ...]],
        requires_text: bool,
    ):
        self._function, self._encoder, self._wanted = function, encoder, wanted
        self._alternatives = alternatives  # By the key that they make up.
        self._requires_text = requires_text

    def _ids_of(self, fields: dict[str, Any], request: _Request) -> list[int] | None:
        keys = (request.key, *self._alternatives.get(request.key, ()))
        for key in keys:
            if (text := follow(fields, key.encode(errors="surrogateescape"))) is not None:
                return self._tokens(text, request)
        if request.expects_absence:
            return None
        # An absent key gets no empty row, since opening finds no mistyped key behind a map.
        is_null = any(_is_null(fields, key) for key in keys)
        if is_null and not self._requires_text:
            return []
        raise MismatchError(
            f'feature "{request.key}" is {"null" if is_null else "missing"}, and has no default. '
            "Add default=[] to give such records no ids, and present=COLUMN to mark them"
        )

    def _tokens(self, text: Any, request: _Request) -> list[int]:
        if isinstance(text, list | tuple) and len(text) == 1 and text[0] is not None:
            [text] = text  # As in an Example.
        if not isinstance(text, str | bytes):
            raise MismatchError(
                f'feature "{request.key}" holds a {type(text).__name__}, but tokenize needs one '
                "string"
            )
        try:
            text = text.decode() if isinstance(text, bytes) else text
        except UnicodeDecodeError as error:
            raise MismatchError(
                f'feature "{request.key}" is not UTF-8, from its byte {error.start}'
            ) from None
        ids = self._encoder.encode(text, request.is_framed)
        closing = self._encoder.closing_size if request.is_framed else 0
        if closing and 0 < request.count_max < len(ids):
            del ids[request.count_max - closing : -closing]
        return ids[: request.count_max or None]

    def __call__(self, record: dict[str, Any], rng: np.random.Generator) -> Iterator[Any]:
        result = self._function(record, rng) if self._function else _with_json_members(record)
        for fields in Mapper.records_in(result):
            for name, request in self._wanted.items():
                fields[name] = self._ids_of(fields, request)
            yield fields


def _is_null(value: Any, key: str) -> bool:
    """Whether a key such as a.b leads to a null, or through one."""
    if value is None or not key or not isinstance(value, Mapping):
        return value is None
    return any(
        _is_null(inner, key[len(name) + 1 :])
        for name, inner in value.items()
        if f"{key}.".startswith(f"{name}.")
    )


def _with_json_members(record: dict[str, Any]) -> dict[str, Any]:
    """Features may read the fields of a tar sample's JSON member."""
    for name, value in list(record.items()):
        if isinstance(value, bytes) and "json" in name.split("."):
            try:
                inner = json.loads(value)
            except ValueError:
                continue
            if isinstance(inner, Mapping):
                record |= {f"{name}.{key}": each for key, each in inner.items()}
    return record


def _request_for(text: str, feature: _Feature, encoder: _Encoder, id_max: int) -> _Request:
    way, limit = feature.value("tokenize"), feature.value("truncate")
    if way not in ("", "plain"):
        raise InvalidError(f"feature '{text}': write tokenize or tokenize=plain")
    kind = re.search(r":\s*(u?int\d+)\s*\[\s*-1\s*\]\s*$", feature.head)
    if not kind:
        raise InvalidError(f"feature '{text}': tokenize needs an integer type and the shape [-1]")
    if id_max > np.iinfo(kind[1]).max:
        raise InvalidError(
            f"feature '{text}': the tokenizer has ids up to {id_max}, which do not fit {kind[1]}"
        )
    count_max = int(limit) if limit.isdecimal() else 0
    expects_absence = "default" in feature.modifiers or "present" in feature.modifiers
    request = _Request(feature.key, not way, count_max, expects_absence)
    if request.is_framed and 0 < request.count_max <= encoder.frame_size:
        raise InvalidError(
            f"feature '{text}': truncate leaves no room for text beside the tokenizer's "
            f"{encoder.frame_size} special tokens"
        )
    return request


def tokenize_in_map(
    settings: Settings, mapper: Mapper | None, source: Any, refusal: Exception | None
) -> Mapper:
    """Change the settings so that the returned map does the work of `tokenize`.

    source is the tokenizer's object if it has no JSON, and else None.
    """
    features = {text: _parse(text) for text in settings.get("feature", [])}
    if not any("tokenize" in feature.modifiers for feature in features.values()):
        raise InvalidError(
            "there is a tokenizer, but no feature uses it; add one such as "
            "'ids:int32[-1],from=text,tokenize'"
        )
    matches_special = settings.pop("special_tokens", None) == ["match"]
    source = _load(settings, refusal) if source is None else source
    try:
        encoder = _Encoder(source, matches_special)
    except Exception as error:  # tokenizers raises nothing more exact for a file that it rejects.
        if refusal is None:
            raise
        raise UnsupportedError(
            f"{refusal}; the package tokenizers rejects it too: {error}"
        ) from None
    settings.pop("tokenizer", None)
    settings.pop("tokenizer_json", None)
    id_max = encoder.id_max()
    version = hashlib.sha256(encoder.identity().encode()).hexdigest()
    # A map with no version must not get one: its lengths would be stored, and outlive a change.
    # A position holds the key of the feature that is measured, so that tells tokenizers apart.
    is_named = mapper is None or "map_version" in settings
    ending = " as tokens" if is_named else f" as tokens of {version[:8]}"
    names: dict[_Request, str] = {}
    settings["feature"] = list(settings["feature"])
    for index, text in enumerate(settings["feature"]):
        feature = features[text]
        if "tokenize" in feature.modifiers:
            request = _request_for(text, feature, encoder, id_max)
            name = names.setdefault(request, feature.key + ending + "'" * len(names))
            others = (m for n, m in feature.modifiers.items() if n not in ("tokenize", "from"))
            settings["feature"][index] = ",".join([feature.head, f"from={quoted(name)}", *others])

    if is_named:
        settings["map_version"] = [json.dumps([version, list(names), settings.get("map_version")])]
    if mapper is None:
        keys = {key for each in features.values() for key in (each.key, *each.alternatives)}
        settings["map_input"] = sorted(keys - set(_ORIGINS))
    wanted = {name: request for request, name in names.items()}
    alternatives = {each.key: each.alternatives for each in features.values() if each.alternatives}
    # As in the library, a null is an empty row unless there is packing or a map.
    requires_text = mapper is not None or "pack_length" in settings
    users_map = mapper.function if mapper else None
    function = _Tokenizing(users_map, encoder, wanted, alternatives, requires_text)
    return Mapper(function, shows_stored_numbers=mapper is None)
