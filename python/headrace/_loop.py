"""One `for` loop over a loader."""

from typing import Any, Self

from . import _native
from ._errors import ClosedError
from ._streams import END, Stream


class Loop:
    """What the loader keeps of a loop, while it runs and afterwards."""

    def __init__(self, pipeline: _native.Pipeline, stream: Stream) -> None:
        self.pipeline = pipeline
        self.stream = stream
        self.finished = False
        self.stopped_because = ""

    def stop(self, because: str) -> None:
        self.stopped_because = self.stopped_because or because
        self.stream.close()


class LoopIterator:
    """The user's hold on a loop. Letting go of it, as `break` does, stops the threads."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        loop = self._loop
        try:
            batch = loop.stream.take()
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
        return batch

    def __del__(self) -> None:
        self._loop.stream.close()
