#!/usr/bin/env python3
"""Measure a Python loop against `headrace run`, the import, and Ctrl-C. Prints Markdown.

Each run is a process of its own, the two sides alternate, and both are timed from opening to the
last batch. Run it with the Python that has the package.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

from timing import print_heading, print_row, run, warm_cache
from workloads import FEATURES, WORKLOADS, Workload

import headrace

IMPORT = (
    "import numpy, time; start = time.perf_counter(); import headrace; "
    "print(time.perf_counter() - start)"
)


def loop_once(workload: Workload, data: Path, threads: int, epochs: int) -> None:
    loader = headrace.Loader(
        workload.shards(data),
        FEATURES[workload.kind],
        batch_size=workload.batch_size,
        drop_remainder=True,
        shuffle="stream",
        shuffle_buffer=workload.shuffle_buffer,
        seed=1,
        threads=threads,
        epochs=epochs,
    )
    start = time.perf_counter()
    records = sum(len(batch["label"]) for batch in loader)
    print(
        json.dumps({"records": records, "records_per_s": records / (time.perf_counter() - start)})
    )


def compare_rates(workload: Workload, given: argparse.Namespace) -> None:
    warm_cache(workload.shards(given.data))
    both = [f"--threads={given.threads}", f"--epochs={given.epochs}"]
    command = [given.headrace, "run", *workload.run_arguments(given.data), "--json", *both]
    loop = [sys.executable, "-Wignore", __file__, str(given.data), *both, "--once", workload.name]
    rounds = [(run(loop).summary, run(command).summary) for _ in range(given.rounds)]
    if any(ours["records"] != theirs["records"] for ours, theirs in rounds):
        raise SystemExit("the two sides read different numbers of records")
    ours, theirs = (median(pair[side]["records_per_s"] for pair in rounds) for side in (0, 1))
    # Round by round, since the machine's speed drifts.
    ratio = median(ours["records_per_s"] / theirs["records_per_s"] for ours, theirs in rounds)
    print_row(f"`{workload.name}`", f"{ours:,.0f}", f"{theirs:,.0f}", f"{ratio:.2f}")


def import_seconds(rounds: int) -> list[float]:
    """From bytecode, as an installed package has it. The first run writes that."""
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}
        command = [sys.executable, "-c", IMPORT]
        outputs = [subprocess.check_output(command, env=variables) for _ in range(1 + rounds)]
    return list(map(float, outputs[1:]))


def interrupt_seconds(data: Path) -> float:
    """From SIGINT to KeyboardInterrupt, while the loop waits for a very large window to fill."""
    sent = []

    def interrupt() -> None:
        sent.append(time.perf_counter())
        # To this thread and not to the one that waits, which is the slower case.
        signal.raise_signal(signal.SIGINT)

    shards = WORKLOADS["tokens-gzip"].shards(data)
    batches = iter(headrace.Loader(shards, shuffle="stream", shuffle_buffer=10**6, threads=1))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.025, interrupt).start()
    try:
        next(batches)
    except KeyboardInterrupt:
        return time.perf_counter() - sent[0]
    raise SystemExit("the first batch came before the interrupt")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--headrace", default=str(Path(__file__).parents[1] / "build/headrace"))
    parser.add_argument("--rounds", type=int, default=9, help="runs of each side")
    parser.add_argument("--epochs", type=int, default=1, help="in each run")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--once", choices=WORKLOADS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once:
        loop_once(WORKLOADS[given.once], given.data, given.threads, given.epochs)
        return

    print_heading("Workload", "Python, records/s", "Command", "Ratio")
    for name in ("tokens", "clicks"):
        compare_rates(WORKLOADS[name], given)
    rounds = range(given.rounds)
    imports = import_seconds(given.rounds)
    interrupts = [interrupt_seconds(given.data) for _ in rounds]
    print_heading("Delay", "Result")
    print_row("`import headrace` after NumPy, median", f"{median(imports) * 1e3:.1f} ms")
    print_row("Ctrl-C in a waiting loop, worst", f"{max(interrupts) * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
