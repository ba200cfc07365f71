"""Works on batches ahead of the loop, in parallel, and keeps their order."""

import atexit
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from ._errors import ClosedError, InvalidError, LimitError
from ._state import number_in
from ._streams import END, Stream

# Given a batch and its seed.
Work = Callable[[Any, int], Any]

_POLL_S = 0.02


class _Ticket:
    """A place in the order. Its value is a batch and then the result, so neither lingers."""

    def __init__(self, ahead: bool) -> None:
        self.ahead = ahead
        self.value: Any = None
        self.seed = 0
        self.work_ns = 0
        self.position = ""
        self.no_room = False
        self.error: BaseException | None = None
        self.done = threading.Event()


class Ahead:
    """A stream. Its threads take turns at the source, so tickets get batches in their order.

    Attributes:
        waited_ns: How long takers have waited, from the first batch on.
        running_ns: The time from the first batch to the latest.
        work_ns: By name, what the batches taken so far have cost here and in the streams below.
    """

    def __init__(self, source: Stream, work: Work, threads: int, name: str) -> None:
        self._source = source
        self._work = work
        self._name = name
        self._is_outermost = True
        self.work_ns: dict[str, int] = {}
        if isinstance(source, Ahead):
            source._is_outermost = False
            self.work_ns = source.work_ns
        self.work_ns[name] = 0
        self._first_batch_at_ns: int | None = None
        self.waited_ns = self.running_ns = 0
        self._position = source.position()
        self._process = os.getpid()
        self._tickets: deque[_Ticket] = deque()
        self._unserved: SimpleQueue[_Ticket | None] = SimpleQueue()
        self._depth = threads + 1
        self._source_turn = threading.Lock()
        self._consumer_turn = threading.Lock()
        self._closed = False
        self._exiting = False
        # Daemons, or a loop that is still referred to would keep Python from exiting.
        self._threads = [
            threading.Thread(target=self._run, name="headrace-ahead", daemon=True)
            for _ in range(threads)
        ]
        _alive.add(self)
        for thread in self._threads:
            thread.start()

    def _run(self) -> None:
        while self._serve():
            pass

    def _serve(self) -> bool:
        with self._source_turn:
            ticket = self._unserved.get()
            if ticket is None or self._closed:
                return False
            try:
                before = self._source.position()
                ticket.value, ticket.seed = self._source.take()
                ticket.position = self._source.position()
            except BaseException as error:
                ticket.error, ticket.no_room = error, isinstance(error, LimitError)
        try:
            if ticket.error is None and ticket.value is not END:
                start_ns = time.monotonic_ns()
                ticket.value = self._work(ticket.value, ticket.seed)
                ticket.work_ns = time.monotonic_ns() - start_ns
        except BaseException as error:
            error.add_note(f"in the {self._name} of step {number_in(before, 'step')}")
            ticket.error = error
        ticket.done.set()
        return True

    def _request(self, count: int, ahead: bool) -> None:
        while len(self._tickets) < count:
            ticket = _Ticket(ahead)
            self._tickets.append(ticket)
            self._unserved.put(ticket)

    def _is_own_process(self) -> bool:
        return self._process == os.getpid()

    def tend(self, is_first_batch: bool) -> None:
        """Work for the loop's own thread: it calls this on coming for a batch, and as it waits."""
        if isinstance(self._source, Ahead):
            self._source.tend(is_first_batch)

    def _tend_if_outermost(self) -> None:
        if self._is_outermost:
            self.tend(self._first_batch_at_ns is None)

    def _note_wait(self, since_ns: int) -> None:
        now_ns = time.monotonic_ns()
        if self._first_batch_at_ns is None:
            self._first_batch_at_ns = since_ns = now_ns
        self.waited_ns += now_ns - since_ns
        self.running_ns = now_ns - self._first_batch_at_ns

    def _wait_for_oldest(self) -> _Ticket:
        self._tend_if_outermost()
        self._request(1, ahead=False)
        self._request(self._depth, ahead=True)
        ticket = self._tickets[0]
        while not self._closed:
            if ticket.done.wait(_POLL_S) and not self._closed:
                return ticket
            self._tend_if_outermost()
        if self._exiting and threading.current_thread().daemon:
            raise SystemExit
        raise ClosedError("the pipeline is closed")

    def take(self) -> tuple[Any, int]:
        if not self._is_own_process():
            raise InvalidError(
                "this loop began before fork(), and its threads are not in this process; "
                "begin another here"
            )
        with self._consumer_turn:
            since_ns = time.monotonic_ns()
            ticket = self._wait_for_oldest()
            # Ahead of need, it may only mean that the batches before it filled the memory.
            while ticket.no_room and ticket.ahead:
                self._tickets.popleft()
                self._depth = max(self._depth - 1, 0)
                ticket = self._wait_for_oldest()
            # Want of room can pass. Any other failure stays, so that no batch takes its place.
            if ticket.error is None or ticket.no_room:
                self._tickets.popleft()
            if ticket.error is not None:
                raise ticket.error
            self._request(self._depth, ahead=True)
            self._position = ticket.position
            self._note_wait(since_ns)
            self.work_ns[self._name] += ticket.work_ns
            value, ticket.value = ticket.value, None
            return value, ticket.seed

    def position(self) -> str:
        return self._position

    def close(self) -> None:
        """Work that is running finishes unseen."""
        self._closed = True
        self._source.close()
        for _ in self._threads:
            self._unserved.put(None)
        # The results are let go of, unless a consumer is about to take one.
        if self._consumer_turn.acquire(blocking=False):
            self._tickets.clear()
            self._consumer_turn.release()

    def finish_for_exit(self) -> None:
        self._exiting = True
        self.close()
        for thread in self._threads:
            thread.join()


_alive: weakref.WeakSet[Ahead] = weakref.WeakSet()


@atexit.register
def _finish_all() -> None:
    """Python ends a daemon by unwinding it, which aborts the process if it is inside C++."""
    for stream in list(_alive):
        stream.finish_for_exit()
