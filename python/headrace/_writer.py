"""Makes TFRecord shards from Python values and arrays."""

from __future__ import annotations

import math
import os
import threading
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from . import _native
from ._columns import Bytes
from ._numbered import NumberedShards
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


def _limit(name: str, value: int | None) -> float:
    if value is None:
        return math.inf
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")
    return value


class Writer:
    """Writes one TFRecord shard, or numbered ones. They appear only when it is closed.

    As a context manager it closes the shards or, after an exception, discards them.

    Args:
        path: The shard. A file that has this name is replaced on closing. With `shard_records` or
            `shard_bytes`, the name has a place for the number, as in "part-%05d.tfrecord".
        compression: "none", "gzip", "zlib", "zstd", "xz", "bzip2" or "lz4", with an optional
            level as in "zstd:9". By default the path's ending, such as ".zst", decides. One that
            contradicts the ending is an error.
        shard_records: Start the next shard once one has this many records.
        shard_bytes: Start the next shard once one has at least this many bytes before compression.
        overwrite: Replace the numbered shards that exist, and remove those that are left over.
            By default they are a FileExistsError.

    Attributes:
        paths: The shards that closing made, in order.
    """

    _is_open = False

    def __init__(
        self,
        path: Path,
        compression: str | None = None,
        *,
        shard_records: int | None = None,
        shard_bytes: int | None = None,
        overwrite: bool | None = None,
    ) -> None:
        if not isinstance(compression, str | None):
            raise TypeError(f"compression must be a str, not {type(compression).__name__}")
        self.paths: list[str] = []
        self._path = os.fsdecode(path)
        self._compression = compression
        self._records_max = _limit("shard_records", shard_records)
        self._bytes_max = _limit("shard_bytes", shard_bytes)
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._whole_shards = 0
        self._records = 0  # In the shard that is open.
        self._numbered: NumberedShards | None = None
        if shard_records or shard_bytes:
            self._numbered = NumberedShards(self._path, bool(overwrite))
        elif overwrite is not None:
            raise ValueError("overwrite is for numbered shards; give shard_records or shard_bytes")
        try:
            self._writer = self._start_shard(0)
        except BaseException:
            self._discard_numbered()
            raise
        self._is_open = True

    def _start_shard(self, number: int) -> _native.Writer:
        path = self._numbered.staged_path(number) if self._numbered else self._path
        return _native.Writer(os.fsencode(path), self._compression)

    def _discard_numbered(self) -> None:
        # A forked child must not remove the files that its parent is writing.
        if self._numbered and self._process == os.getpid():
            self._numbered.discard()

    def _writer_with_room(self) -> _native.Writer:
        if not self._is_open:
            raise ValueError(f"the writer of {self._path} is closed")
        if self._numbered and (
            self._records >= self._records_max or self._writer.size() >= self._bytes_max
        ):
            # In this order, a shard that cannot be committed stays, and makes closing fail too.
            following = self._start_shard(self._whole_shards + 1)
            self._writer.commit()
            self._writer.close()
            self._writer, self._records = following, 0
            self._whole_shards += 1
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
                self._writer_with_room().write(data)
                self._records += 1
            return
        for given in (record, {} if feature_lists is None else feature_lists):
            if not isinstance(given, Mapping):
                raise TypeError(f"features must be in a mapping, not {type(given).__name__}")
        assert isinstance(record, Mapping)
        features = [_describe(name, value, False) for name, value in record.items()]
        features += [_describe(name, value, True) for name, value in (feature_lists or {}).items()]
        tensors = sum(len(feature[2]) for feature in features)
        with self._lock:
            self._writer_with_room().write_example(tuple(features), tensors)
            self._records += 1

    def _finish(self, keep: bool) -> None:
        with self._lock:
            was_open, self._is_open = self._is_open, False
        if not was_open:
            return
        is_whole = False
        try:
            if keep:
                self._writer.commit()
                is_whole = True
        finally:
            self._writer.close()
            if not is_whole:
                self._discard_numbered()
        if is_whole and self._numbered:
            # A record that was refused may have started a shard that got no other.
            self.paths = self._numbered.publish(max(self._whole_shards + bool(self._records), 1))
        elif is_whole:
            self.paths = [self._path]

    def close(self) -> None:
        """Flush the shards to storage, and give them their names."""
        self._finish(keep=True)

    def discard(self) -> None:
        """Drop what was written. Files that had the names stay as they were."""
        self._finish(keep=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._finish(keep=kind is None)

    def __del__(self) -> None:
        if self._is_open and self._process == os.getpid():
            self.discard()
            message = f"{self._path} was discarded, because its Writer was never closed"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
