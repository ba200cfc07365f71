"""Runs the user's transform in parallel, so that its results follow from the seed and the step.

Threads are quickest, and the function shares the program's objects there. But threads also share
the global random generators. So each call is watched: if a generator moved meanwhile, the call is
made again in a worker process, which has generators of its own and can tell who moved them. If the
function did, that result counts, and all later calls go to the workers.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _generators
from ._ahead import Ahead
from ._columns import Bytes, Ragged
from ._errors import ClosedError
from ._streams import Stream
from ._workers import Outcome, Workers

Transform = Callable[[Any, np.random.Generator], Any]

# A function that needs the program's other threads would hang in a worker, or hold up the fork.
_PATIENCE_S = 10.0
_PATIENCE_FACTOR = 20


class Habits:
    """What a loader's loops have learned of its transform."""

    def __init__(self, processes: int | None) -> None:
        self.needs_processes = bool(processes)
        self.watched: tuple[str, ...] = _generators.NAMES if processes is None else ()


def _copy(column: Any) -> Any:
    if isinstance(column, Ragged):
        return column.map(_copy)
    if isinstance(column, Bytes | int):
        return column
    # torch's clone() would start a pool of OpenMP threads on each of ours.
    return column.copy() if isinstance(column, np.ndarray) else _copy_tensor(column)


def _copy_tensor(tensor: Any) -> Any:
    from torch import from_numpy

    return from_numpy(tensor.numpy().copy())


class Transformed(Ahead):
    def __init__(self, source: Stream, transform: Transform, habits: Habits, count: int) -> None:
        self._transform = transform
        self._habits = habits
        self._count = count
        self._workers: Workers | None = None
        self._states_at_start: dict[str, Any] | None = None

        # It guards these two and _workers.
        self._changed = threading.Condition()
        self._calls_on_threads = 0
        self._calls_in_doubt = 0
        super().__init__(source, self._work_on, count, "transform")

    def _call(self, batch: Any, seed: int) -> Any:
        try:
            return self._transform(batch, np.random.default_rng(seed))
        except StopIteration as error:
            # As it is, this would read as the end of the loop.
            raise RuntimeError("transform raised StopIteration") from error

    def _work_on(self, batch: Any, seed: int) -> Any:
        with self._changed:
            self._changed.wait_for(lambda: not self._calls_in_doubt)
            on_thread = not self._habits.needs_processes
            self._calls_on_threads += on_thread
        if on_thread:
            return self._work_on_thread(batch, seed)
        return self._call_in_worker(batch, seed).unwrap()

    def _work_on_thread(self, batch: Any, seed: int) -> Any:
        start_s = time.monotonic()
        moved: set[str] = set()
        try:
            before = _generators.states(self._habits.watched)
            untouched = {name: _copy(column) for name, column in batch.items()} if before else None
            value = self._call(batch, seed)
            moved = _generators.moved_since(before)
        finally:
            with self._changed:
                self._calls_on_threads -= 1
                self._calls_in_doubt += bool(moved)
        if not moved:
            return value
        try:
            timeout_s = _PATIENCE_S + _PATIENCE_FACTOR * (time.monotonic() - start_s)
            outcome = self._call_in_worker(untouched, seed, timeout_s)
            if outcome.drew:
                self._habits.needs_processes = True
                return outcome.unwrap()
            if outcome.error:
                self._habits.watched = ()  # It cannot run in a worker, so none can tell.
            return value
        finally:
            with self._changed:
                self._calls_in_doubt -= 1
                self._changed.notify_all()

    def _must_fork(self) -> bool:
        is_wanted = self._habits.needs_processes or self._calls_in_doubt > 0
        return is_wanted and not self._workers and not self._closed

    def _call_in_worker(self, batch: Any, seed: int, timeout_s: float | None = None) -> Outcome:
        with self._changed:
            # The loop may be away for long. But a call that waits for the loop would never end.
            while not self._changed.wait_for(lambda: not self._must_fork(), timeout_s):
                if self._calls_on_threads:
                    return Outcome(None, TimeoutError(), drew=False)
            workers = self._workers
        if not workers:
            raise ClosedError("the pipeline is closed")
        return workers.call(batch, seed, timeout_s)

    def tend(self, is_first_batch: bool) -> None:
        """A child gets other threads' locks as they stand. So fork when none is in the function,
        and from the loop's own thread, which is then not in the middle of a training step."""
        with self._changed:
            if is_first_batch and self._states_at_start is None:
                self._states_at_start = _generators.states()
            if not self._must_fork() or self._calls_on_threads > 0:
                return
            # The loop has not run yet, so all draws were the function's. Undo them.
            if is_first_batch and self._states_at_start:
                _generators.restore(self._states_at_start)
            own = _generators.reachable_from(self._transform)
            self._workers = Workers(self._call, own, self._count)
            self._changed.notify_all()

    def close(self) -> None:
        super().close()
        if self._is_own_process():
            with self._changed:
                self._changed.notify_all()
                if self._workers:
                    self._workers.close()
                self._workers = None
