"""The loader as a guest: signals, threads, fork and exit."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import wait_until
from records import ID, flat, python, shuffled
from waits import RECORDS, gated_loader, once_waiting

import headrace


def identity(batch, rng):
    return batch


def thread_count():
    return len(os.listdir("/proc/self/task"))


@pytest.mark.parametrize("transform", ["None", "lambda batch, rng: batch"])
def test_ctrl_c_ends_a_wait_and_the_loop_goes_on(tmp_path, transform):
    result = python(
        f"""
        import pathlib, signal, sys, threading
        from records import flat
        from waits import gated_loader, once_waiting

        signal.signal(signal.SIGINT, signal.default_int_handler)
        gate = threading.Event()
        batches = iter(gated_loader(pathlib.Path(sys.argv[1]), gate, {transform}))
        try:
            with once_waiting(lambda: signal.raise_signal(signal.SIGINT)):
                next(batches)
        except KeyboardInterrupt as interrupt:
            assert interrupt.__context__ is None
            gate.set()
            print(flat(batches))
        """,
        tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert result.stdout == f"{list(range(RECORDS))}\n"


@pytest.mark.parametrize("transform", [None, identity])
def test_threads_share_a_loop(data, transform):
    batches = iter(shuffled(data, batch_size=1, epochs=5, transform=transform))
    with ThreadPoolExecutor(4) as pool:
        shares = list(pool.map(flat, [batches] * 4))
    assert sorted(n for share in shares for n in share) == sorted(list(range(100)) * 5)


@pytest.mark.parametrize("transform", [None, identity])
def test_another_thread_may_close_the_loader(tmp_path, transform):
    gate = threading.Event()
    loader = gated_loader(tmp_path, gate, transform)
    batches = iter(loader)

    # Whichever thread frees the pipeline waits for the map, so the other must open the gate.
    def close():
        loader.close()
        gate.set()

    with once_waiting(close):
        try:
            with pytest.raises(headrace.ClosedError):
                next(batches)
        finally:
            gate.set()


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
        "threading.Thread(target=consume, daemon=True).start(); has_taken.wait()",
        "b = iter(loader); threading.Thread(target=outlast_main, args=[b]).start()",
    ],
)
def test_the_interpreter_exits_cleanly_with_a_loader_running(data, transform, ending):
    result = python(
        f"""
        import sys, threading, headrace
        loader = headrace.Loader(sys.argv[1], epochs=0, transform={transform})
        has_taken = threading.Event()

        def consume():
            for batch in loader:
                has_taken.set()

        def outlast_main(batches):
            threading.main_thread().join()
            for _ in range(20):
                next(batches)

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
