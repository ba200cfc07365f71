"""One `for` loop over a loader."""

import threading
from collections.abc import Callable
from typing import Any, Self

from . import _native
from ._errors import ClosedError
from ._streams import END, Stream, warn


class Loop:
    """What the loader keeps of a loop, while it runs and afterwards.

    Attributes:
        taken: The batches that have been taken from it.
        finished: It has raised StopIteration.
        abandoned: The user has let go of it.
        looks_ahead: Its taker holds one batch back, which the position must not count yet.
        is_epoch: A trainer runs it as an epoch, however few batches that takes.
        repeats_at: What `taken` was when set_epoch() last named this loop's own epoch.
    """

    def __init__(self, pipeline: _native.Pipeline, stream: Stream) -> None:
        self.pipeline = pipeline
        self.stream = stream
        self.taken = 0
        self.finished = False
        self.abandoned = False
        self.looks_ahead = False
        self.is_epoch = False
        self.repeats_at: int | None = None
        self.stopped_because = ""
        self._position_before_last = ""

    @property
    def repeats(self) -> bool:
        return self.repeats_at == self.taken

    @property
    def _holds_one(self) -> bool:
        return self.looks_ahead and self.taken > 0 and not self.finished

    @property
    def given(self) -> int:
        """The batches that have reached the user."""
        return self.taken - self._holds_one

    def position(self) -> str:
        return self._position_before_last if self._holds_one else self.stream.position()

    def take(self) -> Any:
        before = self.stream.position() if self.looks_ahead else ""
        try:
            batch, _ = self.stream.take()
        except ClosedError:
            if self.finished:
                raise StopIteration from None
            if self.stopped_because:
                raise ClosedError(f"this loop was ended because {self.stopped_because}") from None
            raise
        if batch is END:
            self.finished = True
            self.stream.close()
            raise StopIteration
        self.taken += 1
        self._position_before_last = before
        return batch

    def stop(self, because: str) -> None:
        self.stopped_because = self.stopped_because or because
        self.stream.close()

    def warn_of_shuffle(self) -> None:
        """How well the data is shuffled is known once there has been a batch."""
        stats = self.pipeline.stats()
        if stats and stats["shuffle_warning"] and stats["rank"] == 0:
            warn(UserWarning(stats["shuffle_warning"]))


class LoopIterator:
    """The user's hold on a loop. Letting go of it, as `break` does, stops the threads.

    Trainers call iter() before they say where to begin. So `settle` is asked, just before the first
    batch, for the loop to take it from.
    """

    def __init__(self, loop: Loop, settle: Callable[[Loop], Loop], advises: bool) -> None:
        self._loop = loop
        self._settle: Callable[[Loop], Loop] | None = settle
        self._settling = threading.Lock()
        self._advises = advises

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._settle is not None:
            with self._settling:
                if self._settle is not None:
                    self._loop = self._settle(self._loop)
                    self._settle = None
        batch = self._loop.take()
        if self._advises:
            self._advises = False
            self._loop.warn_of_shuffle()
        return batch

    def __del__(self) -> None:
        self._loop.abandoned = True
        self._loop.stream.close()
