"""A map runs Python on the library's threads. Nothing that ends a loader or a process may hang."""

import pytest
from records import python

START = """
import gc, os, signal, sys, threading, time, weakref
import headrace

def loader(function, **keywords):
    return headrace.Loader(sys.argv[1], {"n": "int64"}, map=function, threads=3, **keywords)

def same(record, rng):
    return record

def await_no_threads():
    while len(os.listdir("/proc/self/task")) > threads_at_start:
        time.sleep(0.01)

threads_at_start = len(os.listdir("/proc/self/task"))
"""

PROGRAMS = {
    "exit in mid-loop": """
loop = iter(loader(same, epochs=0))
next(loop)
""",
    "exit while a map never returns": """
entered = threading.Event()
def stuck(record, rng):
    entered.set()
    threading.Event().wait()
threading.Thread(target=lambda: list(loader(stuck)), daemon=True).start()
entered.wait()
""",
    "exit with a loop whose map is stuck": """
is_stuck, entered = False, threading.Event()
def stuck(record, rng):
    if is_stuck:
        entered.set()
        threading.Event().wait()
    return record
loop = iter(loader(stuck, epochs=0, batch_size=1000))
next(loop)
is_stuck = True
threading.Thread(target=lambda: [0 for _ in loop], daemon=True).start()
entered.wait()
""",
    "interrupt a loop and len": """
signal.signal(signal.SIGINT, signal.default_int_handler)
may_interrupt = threading.Semaphore(0)
def interrupting(record, rng):
    if may_interrupt.acquire(blocking=False):
        os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.05)
    return record
for wait in (len, lambda each: next(iter(each))):
    each = loader(interrupting, batch_size=1000)
    try:
        may_interrupt.release()
        wait(each)
        sys.exit("not interrupted")
    except KeyboardInterrupt:
        each.close()
await_no_threads()
""",
    "close from the map": """
is_open = False
def closing(record, rng):
    if is_open and record["n"] == 4000:
        each.close()
    return record
each = loader(closing, epochs=0, batch_size=100)
try:
    for batch in each:
        is_open = True
except headrace.ClosedError:
    await_no_threads()
""",
    "collect a cycle through the map": """
class Trainer:
    def __init__(self):
        self.loader = loader(self.map, epochs=0)
        self.loop = iter(self.loader)
    def map(self, record, rng):
        return record
trainer = Trainer()
next(trainer.loop)
alive = weakref.ref(trainer)
del trainer
while alive():
    gc.collect()
await_no_threads()
""",
    "collect on the map's own thread": """
gc.disable()
is_dropped, is_collected = threading.Event(), threading.Event()
def collecting(record, rng):
    if record["n"] == 999 and is_dropped.wait():
        gc.collect()
        is_collected.set()
    return record
cycle = [iter(loader(collecting, epochs=0, batch_size=1000))]
cycle.append(cycle)
alive = weakref.ref(cycle[0])
del cycle
is_dropped.set()
is_collected.wait()
assert alive() is None
gc.collect()
await_no_threads()
""",
    "fork in mid-loop": """
each = loader(same, batch_size=1000)
loop = iter(loader(same, epochs=0))
for _ in range(5):
    next(loop)
    if not (child := os.fork()):
        sys.exit(sum(len(batch["n"]) for batch in each) != 5000)
    assert os.waitpid(child, 0)[1] == 0
""",
    "a map that reads a loader": """
def nested(record, rng):
    return {"n": len(loader(same, batch_size=1000))} if record["n"] == 7 else None
assert [batch["n"].tolist() for batch in loader(nested)] == [[5]]
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_ends(tmp_path, name):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"n": {n}}}\n' for n in range(5000)))
    done = python(START + PROGRAMS[name] + "print('done')", tmp_path)
    assert done.stdout == "done\n"
    assert "Traceback" not in done.stderr
