"""Waits for the library's long calls, such as building an index, so that Ctrl-C still works."""

import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from . import _native
from ._streams import warn

T = TypeVar("T")

_POLL_S = 0.02
_BAR_DELAY_S = 0.5
_BAR_INTERVAL_S = 0.1
_BAR_WIDTH = 30


class _Bar:
    """The progress of a pass over the data, on a terminal."""

    def __init__(self, wanted: bool) -> None:
        self._shown = wanted and bool(getattr(sys.stderr, "isatty", bool)())
        self._next_s = time.monotonic() + _BAR_DELAY_S
        self._drawn = False

    def draw(self, activity: str | None, done_bytes: int, total_bytes: int) -> None:
        if not self._shown or not total_bytes or time.monotonic() < self._next_s:
            return
        self._next_s = time.monotonic() + _BAR_INTERVAL_S
        self._drawn = True
        share = min(done_bytes / total_bytes, 1)
        bar = ("#" * int(share * _BAR_WIDTH)).ljust(_BAR_WIDTH)
        line = f"headrace: {activity} [{bar}] {share:4.0%} of {total_bytes / 2**20:,.0f} MiB"
        print(f"\r{line}\033[K", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        if self._drawn:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def wait_for(
    call: Callable[[_native.Options], T],
    options: _native.Options,
    check: Callable[[], None] = lambda: None,
    show_progress: bool = False,
) -> T:
    """Make the call on another thread. A signal handler or `check` abandons it by raising."""
    results: list[T] = []
    errors: list[BaseException] = []

    def work() -> None:
        try:
            results.append(call(options))
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=work, name="headrace-open", daemon=True)
    bar = _Bar(show_progress)
    try:
        thread.start()
        while not (results or errors):
            thread.join(_POLL_S)
            check()
            if stall := options.take_stall():
                bar.erase()
                warn(RuntimeWarning(f"still waiting: {stall}"))
            bar.draw(*options.progress())
    except BaseException:
        options.cancel()
        raise
    finally:
        bar.erase()
    thread.join()
    if errors:
        raise errors.pop()
    return results.pop()
