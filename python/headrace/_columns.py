"""The columns that are not one array of numbers. Neither kind makes a row until it is asked for."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_SHOWN_ROWS = 3
_SHOWN_ITEMS = 24


def _preview(column: Any, shown: int = _SHOWN_ROWS) -> str:
    if isinstance(column, bytes):
        return repr(column[:_SHOWN_ITEMS]) + "..." * (len(column) > _SHOWN_ITEMS)
    if getattr(column, "shape", None) == ():
        return repr(column.item())
    rows = [_preview(row, 2 * _SHOWN_ROWS) for row in column[:shown]]
    return f"[{', '.join(rows + ['...'] * (len(column) > shown))}]"


class Bytes:
    """An array of byte strings, which stay where they were read. Batches hold these.

    It is indexed like a NumPy array. One item comes as `bytes`, which is a copy; `view` gives it
    without one. `numpy.asarray` makes an array of objects.
    """

    __slots__ = ("_owner", "_references")

    def __init__(self, references: NDArray[np.void], owner: object) -> None:
        self._references = references
        self._owner = owner

    @property
    def shape(self) -> tuple[int, ...]:
        return self._references.shape

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The size of each string."""
        return self._references["size"].astype(np.int64)

    def view(self, index: int | tuple[int, ...]) -> memoryview:
        """One string, read-only and not copied. It keeps the batch alive."""
        reference: Any = self._references[index]
        if isinstance(reference, np.ndarray):
            raise IndexError(f"{index!r} is not the index of one string in shape {self.shape}")
        address, size = reference.item()
        return _native.view_memory(self._owner, address, size).toreadonly()

    def tolist(self) -> list[Any]:
        """Nested lists of `bytes`."""
        strings: list[Any] = self._copies() if len(self.shape) == 1 else self.__array__().tolist()
        return strings

    def _copies(self) -> list[bytes]:
        return _native.copy_strings(np.ascontiguousarray(self._references))

    def __len__(self) -> int:
        return len(self._references)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._references[index]
        if chosen.ndim > 0:
            return Bytes(chosen, self._owner)
        return _native.copy_strings(np.asarray(chosen))[0]

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("byte strings cannot become a NumPy array without a copy")
        return np.array(self._copies(), object if dtype is None else dtype).reshape(self.shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle_bytes, (b"".join(self._copies()), self.lengths)

    def __repr__(self) -> str:
        return f"Bytes({_preview(self)}, shape={self.shape})"


def _unpickle_bytes(joined: bytes, lengths: NDArray[np.int64]) -> Bytes:
    start = np.frombuffer(joined, np.uint8).__array_interface__["data"][0]
    references = np.empty(lengths.shape, _native.REFERENCE)
    references["size"] = lengths
    references["address"] = start + np.cumsum(lengths).reshape(lengths.shape) - lengths
    return Bytes(references, joined)


class Ragged:
    """Rows of different lengths: row i is `values[offsets[i]:offsets[i + 1]]`.

    An integer gives a row, without a copy. A slice, a list of rows or a mask gives a Ragged.

    Attributes:
        values: An array, or another Ragged if the next dimension varies too.
        offsets: int64, from 0, with one more item than there are rows.
        is_bytes: The values are uint8, and each row comes as `bytes`.
    """

    __slots__ = ("is_bytes", "offsets", "values")

    def __init__(self, values: Any, offsets: Any, is_bytes: bool = False) -> None:
        self.values = values
        self.offsets = offsets
        self.is_bytes = is_bytes

    @property
    def lengths(self) -> Any:
        """The length of each row."""
        return self.offsets[1:] - self.offsets[:-1]

    def tolist(self) -> list[Any]:
        """Nested lists of Python's numbers or `bytes`."""
        return list(self) if self.is_bytes else [row.tolist() for row in self]

    def map(self, function: Callable[[Any], Any]) -> Ragged:
        """The same rows, with a function such as `torch.from_numpy` applied to each array."""
        inner = self.values
        values = inner.map(function) if isinstance(inner, Ragged) else function(inner)
        return Ragged(values, function(self.offsets), self.is_bytes)

    def _row(self, start: int, stop: int) -> Any:
        row = self.values[start:stop]
        return np.asarray(row).tobytes() if self.is_bytes else row

    def _gather(self, rows: NDArray[np.int64]) -> Ragged:
        old = np.asarray(self.offsets)
        lengths = np.diff(old)[rows]
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        items = np.repeat(old[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        same_kind = getattr(self.offsets, "new_tensor", np.asarray)
        return Ragged(self.values[items], same_kind(offsets), self.is_bytes)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            rows = range(len(self))[index]
            if rows.step == 1:
                offsets = self.offsets[rows.start : rows.start + len(rows) + 1]
                first, last = int(offsets[0]), int(offsets[-1])
                return Ragged(self.values[first:last], offsets - first, self.is_bytes)
        elif isinstance(index, tuple):
            raise TypeError("index a Ragged by one dimension at a time, as in column[2][0]")
        elif np.ndim(index) == 0:
            row = operator.index(index)
            if not -len(self) <= row < len(self):
                raise IndexError(f"there is no row {row} among {len(self)}")
            row %= len(self)
            return self._row(int(self.offsets[row]), int(self.offsets[row + 1]))
        return self._gather(np.arange(len(self))[index])

    def __iter__(self) -> Iterator[Any]:
        return (self._row(start, stop) for start, stop in pairwise(self.offsets.tolist()))

    def __repr__(self) -> str:
        return f"Ragged({_preview(self)}, rows={len(self)})"


def wrap_column(is_bytes: bool, values: Any, *levels: NDArray[np.int64]) -> Any:
    """The extension calls this with a column's arrays, outermost offsets first."""
    if not levels:
        return Bytes(values, values)
    for offsets in reversed(levels):
        values = Ragged(values, offsets, is_bytes)
        is_bytes = False
    return values
