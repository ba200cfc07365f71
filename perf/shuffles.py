#!/usr/bin/env python3
"""Measure the indexed shuffles, indexing and resuming, and print Markdown.

The two sides of each ratio alternate, and the figures are medians. `cold` needs fio.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from timing import FIO_VARIABLES, print_heading, print_row, run, warm_cache
from workloads import SHARDS, WORKLOADS

TOKENS = WORKLOADS["tokens"]
BLOBS = WORKLOADS["blobs"]
TOKENS_RECORDS = SHARDS * TOKENS.records_per_shard
BUFFER = f"--shuffle-buffer={TOKENS_RECORDS // 20}"


def evict(shards: list[str]) -> None:
    for shard in shards:
        with open(shard, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def seconds_of(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Bench:
    data: Path
    headrace: str
    rounds: int
    scratch: str

    def medians(self, *sides: Callable[[], float]) -> list[float]:
        rounds = [[side() for side in sides] for _ in range(self.rounds)]
        return [median(figures) for figures in zip(*rounds, strict=True)]

    def summary(self, *arguments: str) -> dict[str, Any]:
        command = [self.headrace, "run", *arguments, "--json", f"--index-dir={self.scratch}"]
        return run(command).summary

    def tokens(self, shuffle: str, *flags: str) -> dict[str, Any]:
        job = TOKENS.run_arguments(self.data)
        return self.summary(*job, f"--shuffle={shuffle}", BUFFER, *flags)

    def rates(self) -> None:
        warm_cache(TOKENS.shards(self.data))
        self.tokens("blocks", "--steps=1")
        stream, blocks, full = self.medians(
            lambda: self.tokens("stream")["records_per_s"],
            lambda: self.tokens("blocks")["records_per_s"],
            lambda: self.tokens("full")["records_per_s"],
        )
        for name, rate in ("stream", stream), ("blocks", blocks), ("full", full):
            print_row(f"`{name}`", f"{rate:,.0f} records/s", f"{rate / stream:.2f} of `stream`")

    def indexing(self) -> None:
        shards = TOKENS.shards(self.data)
        warm_cache(shards)

        def index() -> float:
            with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
                return seconds_of([self.headrace, "index", *shards, f"--index-dir={folder}"])

        unparsed = [self.headrace, "run", *shards, "--batch-size=1024", "--shuffle=stream"]
        indexed, passed = self.medians(index, lambda: seconds_of(unparsed))
        print_row(
            "Indexing", f"{indexed * 1e3:.0f} ms", f"{passed / indexed:.2f} of an unparsed pass"
        )

    def resuming(self) -> None:
        warm_cache(TOKENS.shards(self.data))
        steps = TOKENS_RECORDS // TOKENS.batch_size
        state = f"{self.scratch}/state"
        for shuffle in "none", "stream", "blocks", "full":
            waits_ms = []
            for step in 1, steps // 2, steps - 2, 1000 * steps + 7:
                stop = ("--epochs=0", f"--steps={step + 1}")
                self.tokens(shuffle, *stop, f"--start-step={step}", f"--save-state={state}")
                go_on = ("--epochs=0", f"--steps={step + 2}", f"--resume={state}")
                runs = [self.tokens(shuffle, *go_on) for _ in range(self.rounds)]
                waits_ms.append(median(summary["first_batch_ns"] for summary in runs) / 1e6)
            print_row(
                f"First batch on resuming `{shuffle}`",
                f"{min(waits_ms):.0f} to {max(waits_ms):.0f} ms",
                "",
            )

    def cold(self) -> None:
        shards = BLOBS.shards(self.data)
        job = [*BLOBS.run_arguments(self.data), "--shuffle=blocks", "--direct"]
        self.summary(*job, "--steps=1")

        def ours() -> float:
            evict(shards)
            summary = self.summary(*job)
            return float(summary["shard_bytes"] / summary["seconds"])

        def fio() -> float:
            evict(shards)
            output = subprocess.check_output(
                [
                    "fio",
                    "--name=read",
                    "--readonly",
                    "--rw=read",
                    "--bs=1M",
                    "--iodepth=32",
                    "--direct=1",
                    "--ioengine=io_uring",
                    "--output-format=json",
                    f"--filename={':'.join(shards)}",
                ],
                env=os.environ | FIO_VARIABLES,
            )
            return float(json.loads(output)["jobs"][0]["read"]["bw_bytes"])

        our_rate, fio_rate = self.medians(ours, fio)
        print_row(
            "`blocks` on `blobs`, cold and direct",
            f"{our_rate / 1e9:.2f} GB/s",
            f"{our_rate / fio_rate:.2f} of fio",
        )


def main() -> None:
    measures = ["rates", "indexing", "resuming", "cold"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--headrace", default=str(Path(__file__).parents[1] / "build/headrace"))
    parser.add_argument("--measure", nargs="+", choices=measures, default=measures)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each side")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.data, given.headrace, given.rounds, scratch)
        print_heading("Measure", "Result", "Speed")
        for measure in given.measure:
            getattr(bench, measure)()


if __name__ == "__main__":
    main()
