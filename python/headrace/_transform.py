"""Runs the user's function on batches ahead of the loop, in parallel, and keeps their order."""

import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ._errors import ClosedError, InvalidError, LimitError
from ._streams import END, Batches

Transform = Callable[[Any, np.random.Generator], Any]

_POLL_S = 0.02


class _NoRoom(NamedTuple):
    """In place of a batch. Taken ahead, it may only mean that the ones before fill the memory."""

    error: LimitError
    ahead: bool


class _Taken(NamedTuple):
    # A list, which the transform empties, so that the batch is held no longer than it is needed.
    batch: list[Any]
    seed: int
    position: str


def _take(batches: Batches, ahead: bool) -> _Taken:
    try:
        batch, seed = batches.take_with_seed()
    except LimitError as error:
        batch, seed = _NoRoom(error, ahead), 0
    return _Taken([batch], seed, batches.position())


def _apply(transform: Transform, taking: Future[_Taken]) -> tuple[Any, str]:
    taken = taking.result()
    batch = taken.batch.pop()
    if batch is END or isinstance(batch, _NoRoom):
        return batch, taken.position
    try:
        return transform(batch, np.random.default_rng(taken.seed)), taken.position
    except (StopIteration, CancelledError) as error:
        # As they are, these would read as the end of the loop.
        raise RuntimeError(f"transform raised {type(error).__name__}") from error


class Transformed:
    """A stream. One thread takes the batches, so the queue of results is in their order."""

    def __init__(self, batches: Batches, transform: Transform, threads: int) -> None:
        self._batches = batches
        self._transform = transform
        self._position = batches.position()
        self._process = os.getpid()
        self._taker = ThreadPoolExecutor(1, "headrace-take")
        self._pool = ThreadPoolExecutor(threads, "headrace-transform")
        self._results: deque[Future[tuple[Any, str]]] = deque()
        self._ahead = threads + 1
        self._consumer = threading.Lock()
        self._closed = False

    def _request(self, count: int, ahead: bool) -> None:
        while len(self._results) < count:
            taking = self._taker.submit(_take, self._batches, ahead)
            self._results.append(self._pool.submit(_apply, self._transform, taking))

    def _oldest(self) -> tuple[Any, str]:
        """A failure stays at the head of the queue, so no later batch can take its place."""
        self._request(1, ahead=False)
        self._request(self._ahead, ahead=True)
        oldest = self._results[0]
        while not oldest.done():
            if self._closed:
                raise CancelledError
            try:
                oldest.exception(_POLL_S)
            except TimeoutError:
                continue
        return oldest.result()

    def take(self) -> Any:
        if self._process != os.getpid():
            raise InvalidError(
                "this loop began before fork(), and its threads are not in this process; "
                "begin another here"
            )
        with self._consumer:
            try:
                return self._take_in_turn()
            except (CancelledError, RuntimeError, IndexError):
                if self._closed:
                    raise ClosedError("the pipeline is closed") from None
                raise

    def _take_in_turn(self) -> Any:
        batch, position = self._oldest()
        while isinstance(batch, _NoRoom):
            self._results.popleft()
            if not batch.ahead:
                raise batch.error
            self._ahead = max(self._ahead - 1, 0)
            batch, position = self._oldest()
        if self._closed:
            raise CancelledError
        self._results.popleft()
        self._request(self._ahead, ahead=True)
        self._position = position
        return batch

    def position(self) -> str:
        return self._position

    def close(self) -> None:
        """Transforms that are running finish unseen; Python waits for them at exit."""
        self._closed = True
        self._batches.close()
        if self._process == os.getpid():
            self._taker.shutdown(wait=False, cancel_futures=True)
            self._pool.shutdown(wait=False, cancel_futures=True)
        self._results.clear()
