"""The user's map, as the extension calls it on the pipeline's threads."""

import atexit
import contextlib
import os
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from . import _generators, _native
from ._errors import Error, InvalidError, LimitError, UnsupportedError
from ._map_values import flatten, follow, interpret
from ._streams import warn

Fields = Mapping[str, Any]
Map = Callable[[dict[str, Any], np.random.Generator], Fields | Iterable[Fields | None] | None]

# Of enum hr_status. on_error=skip covers only the second.
_INVALID, _MISMATCH, _UNSUPPORTED = 4, 8, 11

# Threads run ahead of the loop, and may fail on many records before it reaches the first.
_EXCEPTIONS_KEPT = 128
_TEXT_MAX = 1000

_GLOBAL_DRAWS = (
    "the map seems to draw from the global generator of {}, which no seed fixes, so len(), a "
    "resumed run and the ranks' steps may be wrong; draw from its argument rng"
)

atexit.register(_native.stop_maps)


def _status_for(exception: BaseException) -> int:
    """Bad data raises a ValueError or a LookupError. Anything else is taken for a bug."""
    if isinstance(exception, UnsupportedError):
        return _UNSUPPORTED
    is_data = isinstance(exception, ValueError | LookupError)
    return _MISMATCH if is_data and not isinstance(exception, InvalidError) else _INVALID


def _describe(exception: BaseException) -> str:
    if isinstance(exception, Error):
        text = str(exception)
    else:
        frames = list(traceback.walk_tb(exception.__traceback__))[-1:]
        place = "".join(f" at {os.path.basename(f.f_code.co_filename)}:{n}" for f, n in frames)
        text = f"the map raised {type(exception).__name__}{place}: {exception}"
    # It must be found again in the library's message.
    shown = " ".join(text.replace("\0", " ").split()).encode(errors="backslashreplace")
    return shown[:_TEXT_MAX].decode(errors="ignore")


class Mapper:
    """The extension calls function, and every method down to keep()."""

    flatten = staticmethod(flatten)
    follow = staticmethod(follow)
    make_lock = staticmethod(threading.RLock)
    make_generator = staticmethod(np.random.Generator)

    def __init__(self, function: Map, shows_stored_numbers: bool = False) -> None:
        """With shows_stored_numbers, times and decimals stay the numbers that features read."""
        self.function = function
        self._shows_stored_numbers = shows_stored_numbers
        self._has_warned = False
        self._exceptions: dict[tuple[int, str], BaseException] = {}

    def __reduce__(self) -> tuple[type["Mapper"], tuple[Map, bool]]:
        return Mapper, (self.function, self._shows_stored_numbers)

    def interpret(self, value: Any, arrow_format: bytes, column: str) -> Any:
        return value if self._shows_stored_numbers else interpret(value, arrow_format, column)

    @staticmethod
    def records_in(result: Any) -> Iterator[dict[str, Any]]:
        is_several = isinstance(result, Iterable) and not isinstance(result, Mapping | str | bytes)
        for record in result if is_several else [result]:
            if isinstance(record, Mapping):
                yield dict(record)
            elif record is not None:
                raise TypeError(
                    "map must return a dict, a list or a generator of dicts, or None, not "
                    f"{'a sequence with ' if is_several else ''}{type(record).__name__}"
                )

    def keep(self, exception: BaseException, record: int) -> tuple[int, bytes]:
        """Returns the status and the message that the library is to fail with."""
        text = _describe(exception)
        self._exceptions[record, text] = exception
        keys = list(self._exceptions)
        # The oldest are kept for a loop that stops, and the newest for one that has skipped many.
        for key in keys[_EXCEPTIONS_KEPT // 2 : -_EXCEPTIONS_KEPT // 2]:
            self._exceptions.pop(key, None)
        return _status_for(exception), text.encode()

    def _cause_of(self, error: Error) -> BaseException | None:
        """The function's exception that the library's error tells of, if it is still kept."""
        message = str(error)
        found = [
            (record == error.record, len(text), exception)
            for (record, text), exception in self._exceptions.copy().items()
            if text in message and not isinstance(exception, Error)
        ]
        return max(found, key=lambda each: each[:2])[2] if found else None

    def raise_cause_of(self, error: Error) -> None:
        """Raise that exception, if there is one, with the record's place."""
        cause = self._cause_of(error)
        if cause is None or isinstance(error, LimitError):
            return
        # As it is, StopIteration would read as the end of the loop.
        if isinstance(cause, StopIteration):
            raise error from cause
        start = "The map was given "
        # A record of a tree is a whole file, and has no number.
        record = "" if error.record is None else f"record {error.record} of "
        note = f"{start}{record}{error.shard}"
        with contextlib.suppress(AttributeError):
            others = [n for n in getattr(cause, "__notes__", ()) if not n.startswith(start)]
            cause.__notes__ = [*others, note]
            vars(cause).update(shard=error.shard, record=error.record)
        raise cause from cause.__cause__

    @contextlib.contextmanager
    def waited_for(self) -> Iterator[None]:
        """Around a call that runs the function while the program waits, and so draws nothing."""
        before = {} if self._has_warned else _generators.states()
        try:
            yield
        except Error as error:
            self.raise_cause_of(error)
            raise
        if moved := _generators.moved_since(before):
            self._has_warned = True
            warn(UserWarning(_GLOBAL_DRAWS.format(" and ".join(sorted(moved)))))
