"""One exception for each way in which the library fails."""

import os


class Error(Exception):
    """The base of Headrace's exceptions. The parts of the place that are not known are None.

    Attributes:
        shard: The shard's path.
        record: The record's number in its shard, from 0.
        offset: The record's first byte in the shard, after decompression.
    """

    shard: str | None = None
    record: int | None = None
    offset: int | None = None


class ClosedError(Error, RuntimeError):
    """The loader was closed, or this loop over it was ended."""


class InvalidError(Error, ValueError):
    """A bad option or feature."""


class NotFoundError(Error, FileNotFoundError):
    """No such file."""


class StorageError(Error, OSError):
    """The system refused a read or a write."""


class DamagedError(Error, ValueError):
    """The stored bytes are cut, corrupt or of another format."""


class MismatchError(Error, ValueError):
    """The data or the position is sound, but is not what was asked for."""


class LimitError(Error, RuntimeError):
    """memory_limit, record_size_limit or skip_limit would be passed."""


class NoMemoryError(Error, MemoryError):
    """The system refused memory or a thread."""


class UnsupportedError(Error, ValueError):
    """This build or this machine cannot do it."""


class SkippedRecordWarning(Error, UserWarning):
    """Under on_error="skip" or "replace", a record was left out."""


# By enum hr_status.
_KINDS: dict[int, type[Error]] = {
    3: ClosedError,
    4: InvalidError,
    5: NotFoundError,
    6: StorageError,
    7: DamagedError,
    8: MismatchError,
    9: LimitError,
    10: NoMemoryError,
    11: UnsupportedError,
}


def make_error(status: int, message: bytes, shard: bytes, record: int, offset: int) -> Error:
    """The extension calls this with the fields of a struct hr_error."""
    error = _KINDS.get(status, Error)(message.decode(errors="backslashreplace"))
    error.shard = os.fsdecode(shard) or None
    error.record = record if record >= 0 else None
    error.offset = offset if offset >= 0 else None
    return error
