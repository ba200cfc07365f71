"""Ways to act while a loop is waiting for a batch, with no guess at how long anything takes."""

import sys
import threading
from contextlib import contextmanager

from records import ID

import headrace

BATCH_SIZE = 1000
RECORDS = 3 * BATCH_SIZE


def gated_loader(folder, gate, transform):
    """No batch comes until the gate is set."""

    def hold(record, _rng):
        if record["id"] == BATCH_SIZE - 1:
            gate.wait()
        return record

    (folder / "a.jsonl").write_text("".join(f'{{"id": {n}}}\n' for n in range(RECORDS)))
    return headrace.Loader(
        folder, ID, batch_size=BATCH_SIZE, threads=2, map=hold, transform=transform
    )


@contextmanager
def once_waiting(action):
    """Call action on another thread, which can run only when the block gives up the GIL."""
    has_begun = threading.Event()
    thread = threading.Thread(target=lambda: has_begun.wait() and action())
    usual_interval_s = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        has_begun.set()
        yield
    finally:
        sys.setswitchinterval(usual_interval_s)
        thread.join()
