"""The values on their way to and from a map that the extension leaves to Python."""

import datetime
import decimal
import re
import zoneinfo
from collections.abc import Mapping
from typing import Any

import numpy as np

from ._errors import InvalidError, MismatchError, UnsupportedError

# In the order of enum hr_type.
_TYPE_NAMES = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8"
_TYPES = {np.dtype(name): number for number, name in enumerate(_TYPE_NAMES.split())}
_BYTES = len(_TYPES)

_NANOSECONDS = {"D": 86400 * 10**9, "s": 10**9, "m": 10**6, "u": 10**3, "n": 1}
_EPOCH = datetime.datetime(1970, 1, 1)

# The reader gives a decimal as a double, which keeps so many digits.
_DECIMAL_DIGITS = 15


def _zone(name: str) -> datetime.tzinfo:
    if offset := re.fullmatch(r"([+-])(\d\d):?(\d\d)", name):
        minutes = int(offset[1] + "1") * (60 * int(offset[2]) + int(offset[3]))
        return datetime.timezone(datetime.timedelta(minutes=minutes))
    return datetime.UTC if name == "UTC" else zoneinfo.ZoneInfo(name)


def _time(count: int, arrow_format: str) -> Any:
    kind, unit, zone = arrow_format[1], arrow_format[2], arrow_format[4:]
    microseconds, rest = divmod(count * _NANOSECONDS[unit], 1000)
    if rest and kind in "sD":
        import pandas as pd  # type: ignore[import-untyped, import-not-found, unused-ignore]

        return pd.Timedelta(count) if kind == "D" else pd.Timestamp(count, tz=zone or None)
    if rest:
        raise ValueError("datetime.time has no nanoseconds")
    span = datetime.timedelta(microseconds=microseconds)
    if kind == "D":
        return span
    moment = _EPOCH + span
    if kind != "s":
        return moment.date() if kind == "d" else moment.time()
    return moment.replace(tzinfo=datetime.UTC).astimezone(_zone(zone)) if zone else moment


def _decimal(number: float, arrow_format: str) -> decimal.Decimal:
    scale = int(arrow_format.rpartition(",")[2])
    if isinstance(number, int):
        return decimal.Decimal(number)
    if abs(number) * 10.0**scale >= 10**_DECIMAL_DIGITS:
        raise ValueError(f"decimals are exact only up to {_DECIMAL_DIGITS} digits")
    return decimal.Decimal(f"{number:.{max(scale, 0)}f}" if scale >= 0 else f"{number:.14e}")


def interpret(value: Any, arrow_format: bytes, column: str) -> Any:
    """A table's time, decimal or map, as pyarrow gives it."""
    if arrow_format == b"+m":
        return [tuple(e.values()) if isinstance(e, dict) and len(e) == 2 else e for e in value]
    try:
        text = arrow_format.decode()
        return _decimal(value, text) if text.startswith("d:") else _time(value, text)
    except (ValueError, OverflowError, ImportError, LookupError, OSError) as error:
        raise UnsupportedError(
            f'column "{column}" holds a value that a map cannot be shown exactly ({error}); to '
            "leave it out, name the columns that the map needs in map_input"
        ) from error


def _follow(value: Any, path: str) -> Any:
    if isinstance(value, list | tuple):
        return [_follow(item, path) for item in value]
    if not isinstance(value, Mapping):
        return None
    if path in value:
        return value[path]
    name = path
    while "." in name:
        name = name.rpartition(".")[0]
        if name in value:
            return _follow(value[name], path[len(name) + 1 :])
    return None


def _is_hollow(value: Any) -> bool:
    """Whether a path has led through lists, and to nothing in any of them."""
    if isinstance(value, list):
        return bool(value) and all(_is_hollow(item) for item in value)
    return value is None


def follow(record: dict[str, Any], key: bytes) -> Any:
    """The value for a key such as a.b, found as in JSON; or None."""
    name = key.decode(errors="surrogateescape")
    value = _follow(record, name)
    return None if name not in record and _is_hollow(value) else value


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def _plain(value: Any) -> Any:
    """A torch tensor or an image as an array, and other bytes as bytes."""
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if hasattr(value, "detach"):
        value = value.detach()
        return (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()
    is_array = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
    return np.asarray(value) if is_array else value


def _numbers(items: list[Any], name: str) -> np.ndarray[Any, Any]:
    for item in items:
        if item is None:
            raise MismatchError(f'the map\'s field "{name}" has None in a list')
        if isinstance(item, str | bytes):
            raise MismatchError(f'the map\'s field "{name}" has both strings and numbers')
        if not isinstance(item, int | float | decimal.Decimal):
            raise InvalidError(
                f'the map\'s field "{name}" holds a {type(item).__name__}, but a feature reads '
                "only numbers, str, bytes, and lists or arrays of them"
            )
    if not all(isinstance(item, int) for item in items):
        return np.array(items, np.float64)
    try:
        return np.array(items, np.uint64 if max(items, default=0) >= 2**63 else np.int64)
    except OverflowError:
        raise MismatchError(f'the map\'s field "{name}" has integers that pass 64 bits') from None


def _regular(value: Any, name: str) -> tuple[Any, list[int], list[int] | None]:
    """The items and the shape; and if the outermost lists differ in length, those lengths."""
    items, shape, lengths = [value], list[int](), None
    while items and all(map(_is_list, items)):
        sizes = [len(item) for item in items]
        if len(shape) == 1 and lengths is None and (len(set(sizes)) > 1 or not sizes[0]):
            shape, lengths = [sum(sizes)], sizes
        elif len(set(sizes)) > 1:
            raise MismatchError(
                f'the map\'s field "{name}" has lists of unequal lengths below its second level'
            )
        else:
            shape.append(sizes[0])
        rows = (item.tolist() if hasattr(item, "tolist") else item for item in items)
        items = [inner for row in rows for inner in row]
    if not all(type(item) in (int, float, str, bytes) for item in items):
        if any(map(_is_list, items)):
            raise MismatchError(f'the map\'s field "{name}" has lists beside other values')
        plain = map(_plain, items)
        items = [item.item() if isinstance(item, np.ndarray) else item for item in plain]
    if items and all(isinstance(item, str | bytes) for item in items):
        return items, shape, lengths
    return _numbers(items, name), shape, lengths


def flatten(value: Any, key: bytes) -> tuple[int, Any, bytes, bytes | None]:
    """The hr_type, the items as an array or a list of strings, the shape, and steps' lengths."""
    value = _plain(value)
    lengths = None
    if isinstance(value, np.ndarray) and value.dtype.newbyteorder("=") in _TYPES:
        items, shape = np.ascontiguousarray(value, value.dtype.newbyteorder("=")), [*value.shape]
    else:
        items, shape, lengths = _regular(value, key.decode(errors="backslashreplace"))
    return (
        _BYTES if isinstance(items, list) else _TYPES[items.dtype],
        items,
        np.array(shape, np.int64).tobytes(),
        None if lengths is None else np.array(lengths, np.uint32).tobytes(),
    )
