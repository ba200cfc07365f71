"""What the benchmark scripts share: running a program, taking turns and printing tables."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

# Headrace reads into huge pages, which makes larger requests of a disk. This gives fio the same.
FIO_VARIABLES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    # The kernel counts a child from before its exec, so this is never below this script's size.
    peak_rss_mib: float
    seconds: float  # From before the process starts until it has gone.


def run(command: list[str], variables: Mapping[str, str] | None = None) -> Result:
    """Run a program that prints one JSON object."""
    environment = {**os.environ, **(variables or {})}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{command[0]} ended with status {process.returncode}")
    return Result(json.loads(output), usage.ru_maxrss / 1024, time.perf_counter() - start)


def rate_of(command: list[str], variables: Mapping[str, str] | None = None) -> float:
    """Records a second, over the whole life of the process."""
    result = run(command, variables)
    return float(result.summary["records"] / result.seconds)


def alternate(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    """Each side's figures. Rates drift from minute to minute, so the sides take turns."""
    turns = [[side() for side in sides] for _ in range(rounds)]
    return [list(figures) for figures in zip(*turns, strict=True)]


def warm_cache(shards: list[str]) -> None:
    buffer = bytearray(1 << 20)
    for shard in shards:
        with open(shard, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def print_row(*cells: str) -> None:
    print(table_row(*cells), flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*("---" for _ in cells))
