"""Forked processes that call a function on batches, each time with freshly seeded generators."""

import contextlib
import os
import signal
import socket
import sys
import traceback
from queue import SimpleQueue
from typing import Any, NamedTuple, NoReturn

from . import _channel, _generators
from ._ahead import Work
from ._errors import ClosedError, Error


class Outcome(NamedTuple):
    value: Any
    error: BaseException | None
    drew: bool  # From a global generator.

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.value


def _packed(outcome: Outcome) -> list[memoryview]:
    """An outcome that cannot cross over becomes an error that can."""
    error = outcome.error
    trace = "".join(traceback.format_exception(error)) if error else ""
    if error:
        error.add_note(f"in a worker process:\n{trace.rstrip()}")
    try:
        parts = _channel.pack(outcome)
        if error:
            _channel.unpack(parts)
        return parts
    except Exception as cause:
        message = trace or (
            f"the transform's result cannot be sent from its worker process: {cause}. Return what "
            "pickle can take; or set transform_processes=0, and draw only from rng"
        )
        return _channel.pack(Outcome(None, Error(message), outcome.drew))


def _answer(work: Work, own: list[Any], batch: Any, seed: int) -> list[memoryview]:
    _generators.seed(seed, own)
    before = _generators.states()
    try:
        value, error = work(batch, seed), None
    except BaseException as raised:
        value, error = None, raised
    return _packed(Outcome(value, error, bool(_generators.moved_since(before))))


def _serve(work: Work, own: list[Any], connection: socket.socket) -> NoReturn:
    """Until the parent has gone. It leaves by _exit, to run none of the parent's cleanups."""
    try:
        # Signals that go to the whole job are the parent's to handle.
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_IGN)
        # OpenMP's threads did not come along.
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(1)
        while True:
            answer = _answer(work, own, *_channel.unpack(_channel.receive(connection)))
            sys.stdout.flush()
            _channel.send(connection, answer)
    finally:
        os._exit(0)


class Workers:
    """Any thread may call(). Make it only while no other thread is inside the function."""

    def __init__(self, work: Work, own_generators: list[Any], count: int) -> None:
        self._parent = os.getpid()
        self._processes: dict[socket.socket, int] = {}
        self._idle: SimpleQueue[socket.socket] = SimpleQueue()
        sys.stdout.flush()
        for _ in range(count):
            ours, theirs = socket.socketpair()
            if (process := os.fork()) == 0:
                for connection in (ours, *self._processes):
                    connection.close()
                _serve(work, own_generators, theirs)
            theirs.close()
            self._processes[ours] = process
            self._idle.put(ours)

    def call(self, batch: Any, seed: int, timeout_s: float | None = None) -> Outcome:
        connection = self._idle.get()
        try:
            connection.settimeout(timeout_s)
            _channel.send(connection, _channel.pack((batch, seed)))
            parts = _channel.receive(connection)
        except (EOFError, OSError) as error:
            return Outcome(None, self._end(connection, error), drew=False)
        finally:
            self._idle.put(connection)
        outcome: Outcome = _channel.unpack(parts)
        return outcome

    def _end(self, connection: socket.socket, cause: Exception | None = None) -> Error:
        """Returns what to tell the caller whose worker this was."""
        process = self._processes.pop(connection, None)
        if process is None:
            return ClosedError("the transform's worker process has ended")
        # If the host ignores SIGCHLD, the process leaves nothing to wait for.
        status = 0
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.kill(process, signal.SIGKILL)
            status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
        connection.shutdown(socket.SHUT_RDWR)
        how = f"of {signal.Signals(-status).name}" if status < 0 else f"with status {status}"
        error = Error(f"the transform's worker process died {how}")
        error.__cause__ = cause
        return error

    def close(self) -> None:
        if self._parent == os.getpid():
            for connection in list(self._processes):
                self._end(connection)

    def __del__(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()
