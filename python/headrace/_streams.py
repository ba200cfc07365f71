"""The batches of one loop. A stream's position counts only what it has handed on."""

import os
import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, Protocol

from . import _native
from ._errors import Error, SkippedRecordWarning

if TYPE_CHECKING:
    from ._map import Mapper

END: Final = object()


class Stream(Protocol):
    def take(self) -> tuple[Any, int]:
        """The next batch or END, and its seed. Any thread may call it."""

    def position(self) -> str:
        """Just after what was taken last. It may be asked after closing."""

    def close(self) -> None:
        """Make waiting and later takes raise ClosedError."""


def warn(warning: Warning) -> None:
    """Blame the user's line."""
    level, frame = 1, sys._getframe()
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        level, frame = level + 1, frame.f_back
    warnings.warn(warning, stacklevel=level)


def _skip_warning(error: Error) -> SkippedRecordWarning:
    warning = SkippedRecordWarning(f"skipped: {error}")
    vars(warning).update(vars(error))
    return warning


class Batches:
    """A pipeline's batches, as the framework's arrays."""

    def __init__(
        self,
        pipeline: _native.Pipeline,
        convert: Callable[[dict[str, Any]], dict[str, Any]] | None,
        mapper: "Mapper | None" = None,
    ) -> None:
        self._pipeline = pipeline
        self._convert = convert
        self._mapper = mapper

    def take(self) -> tuple[Any, int]:
        try:
            taken = self._pipeline.next()
        except Error as error:
            if self._mapper:
                self._mapper.raise_cause_of(error)
            raise
        finally:
            while warning := self._pipeline.take_warning():
                warn(UserWarning(warning))
            while skipped := self._pipeline.take_skipped():
                warn(_skip_warning(skipped))
        if taken is None:
            return END, 0
        return (self._convert(taken[0]), taken[1]) if self._convert else taken

    def position(self) -> str:
        return self._pipeline.position()

    def close(self) -> None:
        self._pipeline.close()
