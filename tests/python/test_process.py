"""The loader as a guest: signals, threads, fork and exit."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until
from records import ID, flat, python, shuffled

import headrace


def identity(batch, rng):
    return batch


def thread_count():
    return len(os.listdir("/proc/self/task"))


@pytest.mark.parametrize("transform", ["None", "lambda batch, rng: batch"])
def test_ctrl_c_ends_a_wait_and_the_loop_goes_on(wide, transform):
    # With memory full, a wait lasts half a second before it fails. The signal comes from a Python
    # thread, which can run only if the wait gave up the GIL.
    result = python(f"""
        import signal, threading, time, headrace
        signal.signal(signal.SIGINT, signal.default_int_handler)
        held = []

        def interrupt_the_wait():
            count = 0
            while not count or count < len(held):
                count = len(held)
                time.sleep(0.1)
            signal.raise_signal(signal.SIGINT)

        loader = headrace.Loader(**{wide | {"files": str(wide["files"])}}, transform={transform})
        batches = iter(loader)
        threading.Thread(target=interrupt_the_wait).start()
        try:
            held.extend(batches)
        except KeyboardInterrupt as interrupt:
            assert interrupt.__context__ is None
            seen = [int(batch["id"][0]) for batch in held]
            held.clear()
            print(seen + [int(batch["id"][0]) for batch in batches])
        """)
    assert result.stdout == f"{list(range(100))}\n"


@pytest.mark.parametrize("transform", [None, identity])
def test_threads_share_a_loop(data, transform):
    batches = iter(shuffled(data, batch_size=1, epochs=5, transform=transform))
    with ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(flat, [batches] * 4))
    assert sorted(n for share in shares for n in share) == sorted(list(range(100)) * 5)


@pytest.mark.parametrize("transform", [None, identity])
def test_another_thread_may_close_the_loader(data, transform):
    loader = shuffled(data, epochs=0, transform=transform)
    batches = iter(loader)
    threading.Timer(0.02, loader.close).start()
    with pytest.raises(headrace.ClosedError):
        flat(batches)


@pytest.mark.parametrize("transform", [None, identity])
def test_break_stops_the_threads(data, transform):
    before = thread_count()
    loader = headrace.Loader(data, ID, epochs=0, threads=8, transform=transform)
    for _ in loader:
        assert thread_count() > before
        break
    wait_until(lambda: thread_count() <= before)


@pytest.mark.parametrize("transform", ["None", "lambda batch, rng: batch"])
@pytest.mark.parametrize(
    "ending",
    [
        "batches = iter(loader); batch = next(batches)",
        "for batch in loader: sys.exit()",
        "threading.Thread(target=consume, daemon=True).start(); time.sleep(0.05)",
        "b = iter(loader); threading.Timer(0.05, lambda: [next(b) for _ in range(20)]).start()",
    ],
)
def test_the_interpreter_exits_cleanly_with_a_loader_running(data, transform, ending):
    result = python(
        f"""
        import sys, threading, time, headrace
        loader = headrace.Loader(sys.argv[1], epochs=0, transform={transform})

        def consume():
            for batch in loader:
                pass

        {ending}
        """,
        data,
    )
    assert result.stderr == ""


@pytest.mark.parametrize("transform", ["None", "lambda batch, rng: batch"])
def test_after_fork_the_old_loop_says_why_not_and_a_new_one_works(data, transform):
    result = python(
        f"""
        import os, sys, headrace
        loader = headrace.Loader(sys.argv[1], ["id:int64"], batch_size=10, transform={transform})
        batches = iter(loader)
        held = next(batches)
        if os.fork() == 0:
            try:
                next(batches)
            except ValueError as error:
                print("before fork()" in str(error))
            print(held["id"].sum(), sum(len(batch["id"]) for batch in loader))
            sys.exit()
        print(os.wait()[1], sum(len(batch["id"]) for batch in batches))
        """,
        data,
    )
    assert result.stdout == "True\n45 100\n0 90\n"
