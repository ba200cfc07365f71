#!/usr/bin/env python3
"""Measure `headrace run` on the reference workloads, with a warm cache, and print Markdown.

Rates drift from minute to minute, so Headrace alternates with a yardstick and the figure that
counts is the ratio of their medians. A yardstick is any program that is called as
`PROGRAM WORKLOAD THREADS SHARD...` and prints a JSON object with `records_per_s`.
"""

import argparse
import ctypes
import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from workloads import FEATURES, WORKLOADS, Workload

RUNNABLE = [name for name, workload in WORKLOADS.items() if workload.kind in FEATURES]
# The others are measured against a peer, by peers.py --headrace.
WITH_YARDSTICK = [name for name in RUNNABLE if name not in ("jpeg", "tar")]
MEASURES = ["rate", "memory", "idle"]
IDLE_SETTLE_S = 1
IDLE_WINDOW_S = 4


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    # The kernel counts a child from before its exec, so this is never below this script's size.
    peak_rss_mib: float


def run(command: list[str]) -> Result:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{command[0]} ended with status {process.returncode}")
    return Result(json.loads(output), usage.ru_maxrss / 1024)


def warm_cache(shards: list[str]) -> None:
    buffer = bytearray(1 << 20)
    for shard in shards:
        with open(shard, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def cpu_seconds(pid: int) -> float:
    """To the nanosecond: the ticks in /proc are too coarse for a process that is nearly idle."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*("---" for _ in cells))


@dataclass(frozen=True)
class Bench:
    data: Path
    yardstick: str
    headrace: str
    threads: int
    rounds: int
    flags: list[str]

    def command(self, workload: Workload, *flags: str) -> list[str]:
        job = workload.run_arguments(self.data)
        return [
            self.headrace,
            "run",
            *job,
            "--json",
            f"--threads={self.threads}",
            *self.flags,
            *flags,
        ]

    def rate(self, workload: Workload) -> None:
        shards = workload.shards(self.data)
        warm_cache(shards)
        theirs, ours = [], []
        for _ in range(self.rounds):
            theirs.append(run([self.yardstick, workload.name, str(self.threads), *shards]))
            ours.append(run(self.command(workload)))
        their_rate = median(result.summary["records_per_s"] for result in theirs)
        our_rate = median(result.summary["records_per_s"] for result in ours)
        first_batch_ns = median(result.summary["first_batch_ns"] for result in ours)
        print_row(
            f"`{workload.name}`",
            f"{our_rate:,.0f}",
            f"{their_rate:,.0f}",
            f"{our_rate / their_rate:.2f}",
            f"{first_batch_ns / 1e6:.1f} ms",
            f"{max(result.peak_rss_mib for result in ours):.1f} MiB",
            ours[-1].summary["bottleneck"],
        )

    def memory(self, workload: Workload, epochs: int) -> None:
        warm_cache(workload.shards(self.data))
        peak = run(self.command(workload, f"--epochs={epochs}")).peak_rss_mib
        print_row(f"Peak resident memory, `--epochs {epochs}`", f"{peak:.1f} MiB")

    def idle(self, workload: Workload) -> None:
        command = self.command(workload, "--epochs=0", "--sleep-ms=1000")
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                time.sleep(IDLE_SETTLE_S)
                before = cpu_seconds(process.pid)
                time.sleep(IDLE_WINDOW_S)
                used = cpu_seconds(process.pid) - before
                if process.poll() is not None:
                    raise SystemExit(f"{self.headrace} ended early, with {process.returncode}")
            finally:
                process.terminate()
        print_row("CPU at one batch a second", f"{used / IDLE_WINDOW_S:.3%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("yardstick", help="the program to compare with")
    parser.add_argument("--headrace", default=str(Path(__file__).parents[1] / "build/headrace"))
    parser.add_argument("--workloads", nargs="+", choices=RUNNABLE, default=WITH_YARDSTICK)
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each side")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--epochs", type=int, default=50, help="of the long memory run")
    parser.add_argument("--flag", action="append", default=[], help="as in --flag=--direct")
    given = parser.parse_args()
    bench = Bench(
        given.data, given.yardstick, given.headrace, given.threads, given.rounds, given.flag
    )

    if "rate" in given.measure:
        print_heading(
            "Workload", "Records/s", "Yardstick", "Ratio", "First batch", "Peak memory", "Bound by"
        )
        for name in given.workloads:
            bench.rate(WORKLOADS[name])
    if {"memory", "idle"} & set(given.measure):
        print_heading("On `tokens`", "Result")
    if "memory" in given.measure:
        bench.memory(WORKLOADS["tokens"], 1)
        bench.memory(WORKLOADS["tokens"], given.epochs)
    if "idle" in given.measure:
        bench.idle(WORKLOADS["tokens"])


if __name__ == "__main__":
    main()
