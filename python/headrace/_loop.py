"""One `for` loop over a loader."""

from typing import Any, Self

from . import _native
from ._errors import ClosedError
from ._streams import END, Stream, warn


class Loop:
    """What the loader keeps of a loop, while it runs and afterwards.

    Attributes:
        finished: It has raised StopIteration.
        abandoned: The user has let go of it.
        repeats: set_epoch() named its epoch after that epoch's last batch.
    """

    def __init__(self, pipeline: _native.Pipeline, stream: Stream) -> None:
        self.pipeline = pipeline
        self.stream = stream
        self.finished = False
        self.abandoned = False
        self.repeats = False
        self.stopped_because = ""

    def stop(self, because: str) -> None:
        self.stopped_because = self.stopped_because or because
        self.stream.close()


class LoopIterator:
    """The user's hold on a loop. Letting go of it, as `break` does, stops the threads."""

    def __init__(self, loop: Loop, advises: bool) -> None:
        self._loop = loop
        self._advises = advises

    def _advise(self) -> None:
        """How well the data is shuffled is known once there has been a batch."""
        self._advises = False
        stats = self._loop.pipeline.stats()
        if stats and stats["shuffle_warning"] and stats["rank"] == 0:
            warn(UserWarning(stats["shuffle_warning"]))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        loop = self._loop
        try:
            batch, _ = loop.stream.take()
        except ClosedError:
            if loop.finished:
                raise StopIteration from None
            if loop.stopped_because:
                raise ClosedError(f"this loop was ended because {loop.stopped_because}") from None
            raise
        if batch is END:
            loop.finished = True
            loop.stream.close()
            raise StopIteration
        if self._advises:
            self._advise()
        return batch

    def __del__(self) -> None:
        self._loop.abandoned = True
        self._loop.stream.close()
