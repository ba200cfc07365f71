#!/usr/bin/env python3
"""Measure each workload from 1 thread to all cores, and print Markdown.

The thread counts take turns, and the figures are medians. A turn repeats the epoch for about
--seconds, so that starting up weighs the same at every count.
"""

import argparse
import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from timing import alternate, print_heading, print_row, rate_of, run, warm_cache
from workloads import WORKLOADS


def thread_counts() -> list[int]:
    cores = len(os.sched_getaffinity(0))
    return sorted({cores, *(2**power for power in range(cores.bit_length()))})


def timer(command: list[str], seconds: float) -> Callable[[], float]:
    epochs = 1
    while (took := run([*command, f"--epochs={epochs}"]).summary["seconds"]) < seconds / 2:
        epochs = math.ceil(epochs * seconds / took)
    return partial(rate_of, [*command, f"--epochs={epochs}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that perf/make_data.py filled")
    parser.add_argument("--headrace", default="build/headrace", help="the command")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1)
    arguments = parser.parse_args()

    counts = thread_counts()
    print_heading("Workload", "1 thread, records/s", *(f"{count} threads" for count in counts[1:]))
    for workload in map(WORKLOADS.__getitem__, arguments.workloads):
        warm_cache(workload.shards(arguments.data))
        command = [arguments.headrace, "run", *workload.run_arguments(arguments.data), "--json"]
        timers = [timer([*command, f"--threads={count}"], arguments.seconds) for count in counts]
        one, *more = map(median, alternate(arguments.rounds, *timers))
        print_row(f"`{workload.name}`", f"{one:,.0f}", *(f"{rate / one:.1f}" for rate in more))


if __name__ == "__main__":
    main()
