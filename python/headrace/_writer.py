"""Makes TFRecord shards from Python values and arrays."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import _native
from ._columns import Bytes
from ._options import Path

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Values = NDArray[Any] | tuple[bytes, ...]

_STRINGS = (str, bytes, bytearray, memoryview)
_INT64_MAX = 2**63 - 1


def _leaves(value: Any) -> list[Any]:
    """A nested list's items, in row-major order."""
    if not isinstance(value, list | tuple):
        return [value]
    if not any(isinstance(item, list | tuple) for item in value):
        return list(value)
    return [leaf for item in value for leaf in _leaves(item)]


def _numbers(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "f":
        if array.dtype.itemsize <= 4:
            return np.ascontiguousarray(array, np.float32)
        with np.errstate(over="ignore"):
            narrowed = np.ascontiguousarray(array, np.float32)
        if np.isinf(narrowed).any() and (np.isinf(narrowed) & np.isfinite(array)).any():
            raise ValueError("a value does not fit in float32")
        return narrowed
    if array.dtype.kind not in "biu":
        raise TypeError(f"values of {array.dtype} cannot be stored")
    if array.dtype.kind == "u" and array.size and int(array.max()) > _INT64_MAX:
        raise ValueError("a value does not fit in int64")
    return np.ascontiguousarray(array, np.int64)


def _from_items(items: list[Any]) -> Values | None:
    kinds = set(map(type, items))
    if not kinds:
        return None
    if all(issubclass(kind, _STRINGS) for kind in kinds):
        return tuple(item.encode() if isinstance(item, str) else bytes(item) for item in items)
    if all(issubclass(kind, int | np.integer | np.bool_) for kind in kinds):
        # NumPy would turn a large integer into a float without a word.
        try:
            return np.array(items if kinds == {int} else list(map(int, items)), np.int64)
        except OverflowError:
            raise ValueError("a value does not fit in int64") from None
    if all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds):
        return _numbers(np.array(items))
    if all(hasattr(kind, "__array__") for kind in kinds):
        return _values(np.concatenate([np.ravel(np.asarray(item)) for item in items]))
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(f"values must be all numbers or all strings, not {names}")


def _values(value: Any) -> Values | None:
    """Flat values of a stored type; None if there are none and nothing tells their type."""
    if value is None:
        return None
    if isinstance(value, _STRINGS) or not hasattr(value, "__array__"):
        return _from_items(list(value) if isinstance(value, range) else _leaves(value))
    array = np.asarray(value)
    if array.dtype.kind in "OSUT":
        strings = _from_items(array.ravel().tolist())
        return (
            () if strings is None and (array.dtype != object or type(value) is Bytes) else strings
        )
    return _numbers(array)


def _steps(value: Any) -> tuple[Values, ...]:
    if isinstance(value, (*_STRINGS, Mapping)) or not isinstance(value, Iterable):
        raise TypeError(f"a feature list must be a list of steps, not {type(value).__name__}")
    steps = [_values(step) for step in value]
    typed = [step for step in steps if step is not None]
    kinds = {"bytes" if isinstance(step, tuple) else step.dtype.name for step in typed}
    if kinds == {"int64", "float32"}:
        return tuple(np.asarray(() if step is None else step, np.float32) for step in steps)
    if len(kinds) > 1:
        raise TypeError("a feature list cannot mix numbers and strings")
    empty = typed[0][:0] if typed else np.empty(0, np.int64)
    return tuple(empty if step is None else step for step in steps)


def _describe(name: object, value: object, is_list: bool) -> tuple[bytes, bool, tuple[Values, ...]]:
    if not isinstance(name, str):
        raise TypeError(f"a feature's name must be a str, not {type(name).__name__} ({name!r})")
    try:
        if is_list:
            tensors = _steps(value)
        else:
            tensors = () if (values := _values(value)) is None else (values,)
    except TypeError as error:
        raise TypeError(f"feature {name!r}: {error}") from None
    except ValueError as error:
        raise ValueError(f"feature {name!r}: {error}") from None
    return name.encode(errors="surrogateescape"), is_list, tensors


class Writer:
    """Writes one TFRecord shard, which appears under its name only when it is closed.

    As a context manager it closes the shard or, after an exception, discards it.

    Args:
        path: The shard. A file that has this name is replaced on closing.
        compression: "none", "gzip", "zlib", "zstd", "xz", "bzip2" or "lz4", with an optional
            level as in "zstd:9". By default the path's ending, such as ".zst", decides. One that
            contradicts the ending is an error.
    """

    _writer: _native.Writer | None = None

    def __init__(self, path: Path, compression: str | None = None) -> None:
        if not isinstance(compression, str | None):
            raise TypeError(f"compression must be a str, not {type(compression).__name__}")
        self._path = os.fsdecode(path)
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._writer = _native.Writer(os.fsencode(path), compression)

    def _open_writer(self) -> _native.Writer:
        if self._writer is None:
            raise ValueError(f"the writer of {self._path} is closed")
        return self._writer

    def write(
        self,
        record: Mapping[str, Any] | bytes | bytearray | memoryview,
        feature_lists: Mapping[str, Iterable[Any]] | None = None,
    ) -> None:
        """Append a record. If it is refused for its values, the shard is as it was.

        Args:
            record: Bytes are stored as they are. A mapping becomes an Example. Its values are
                numbers, strings, or lists or arrays of them, which are flattened. Integers and
                bools are stored as int64, floats as float32 and str as UTF-8. None and an empty
                list have no type, and read as missing.
            feature_lists: Makes it a SequenceExample. Each value has one item for each step.
        """
        if isinstance(record, bytes | bytearray | memoryview) and feature_lists is None:
            data = bytes(record) if isinstance(record, memoryview) else record
            with self._lock:
                self._open_writer().write(data)
            return
        for given in (record, {} if feature_lists is None else feature_lists):
            if not isinstance(given, Mapping):
                raise TypeError(f"features must be in a mapping, not {type(given).__name__}")
        assert isinstance(record, Mapping)
        features = [_describe(name, value, False) for name, value in record.items()]
        features += [_describe(name, value, True) for name, value in (feature_lists or {}).items()]
        tensors = sum(len(feature[2]) for feature in features)
        with self._lock:
            self._open_writer().write_example(tuple(features), tensors)

    def _finish(self, keep: bool) -> None:
        with self._lock:
            writer, self._writer = self._writer, None
        if writer is None:
            return
        try:
            if keep:
                writer.commit()
        finally:
            writer.close()

    def close(self) -> None:
        """Flush the shard to storage, and give it its name."""
        self._finish(keep=True)

    def discard(self) -> None:
        """Drop what was written. A file that had the name stays as it was."""
        self._finish(keep=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._finish(keep=kind is None)

    def __del__(self) -> None:
        if self._writer is not None and self._process == os.getpid():
            message = f"{self._path} was discarded, because its Writer was never closed"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
