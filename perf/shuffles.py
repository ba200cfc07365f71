#!/usr/bin/env python3
"""Measure indexing, resuming and what the default shuffle fetches, and print Markdown.

The two sides of each ratio alternate, and the figures are medians. `fetching` needs nginx and zstd.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from timing import print_heading, print_row, run, warm_cache
from workloads import SHARDS, WORKLOADS

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "remote"))

import servers

TOKENS = WORKLOADS["tokens"]
TOKENS_RECORDS = SHARDS * TOKENS.records_per_shard
FRAME_BYTES = 1 << 20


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
        return self.summary(*TOKENS.run_arguments(self.data, shuffle), *flags)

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
        for shuffle in "none", "stream", "auto", "full":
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

    def write_json_lines(self, folder: Path) -> None:
        """One shard in zstd frames that end anywhere in a line, as parallel tools cut them."""
        command = [self.headrace, "cat", *TOKENS.shards(self.data)[:2]]
        text = subprocess.check_output(command)
        folder.mkdir()
        with (folder / "part-0.jsonl.zst").open("wb") as file:
            for start in range(0, len(text), FRAME_BYTES):
                frame = text[start : start + FRAME_BYTES]
                file.write(subprocess.check_output(["zstd", "-c"], input=frame))

    def fetching(self) -> None:
        """Counted by the server for URLs, with the index built."""
        site = Path(self.scratch) / "site"
        site.mkdir()
        (site / "raw").symlink_to((self.data / "raw").resolve())
        command = [self.headrace, "convert", *TOKENS.shards(self.data), "--compression=zstd"]
        subprocess.run([*command, f"--output={site}/zstd"], check=True, capture_output=True)
        self.write_json_lines(site / "lines")
        titles = {
            "raw": "`raw`",
            "zstd": "`tokens` as zstd",
            "lines": "JSON Lines in zstd frames of 1 MiB",
        }
        log = site / "log"
        directives = f"root {site}; access_log {log} sizes;"
        with servers.nginx(site, directives, formats="log_format sizes $body_bytes_sent;") as url:
            for name, title in titles.items():
                shards = sorted((site / name).glob("part-*"))
                stored = sum(shard.stat().st_size for shard in shards)
                local = [str(shard) for shard in shards]
                remote = [f"{url}/{name}/{shard.name}" for shard in shards]
                for where, files in ("files", local), ("HTTP", remote):
                    self.summary(*files, "--shuffle=auto", "--steps=1")
                    log.write_text("")
                    summary = self.summary(*files, "--shuffle=auto", "--batch-size=256")
                    sizes = [int(size) for size in log.read_text().split()]
                    fetched = sum(sizes) if sizes else summary["read_bytes"]
                    mean = fetched / (len(sizes) or summary["reads"])
                    print_row(
                        f"{title}, from {where}",
                        f"{mean / 1024:.0f} KiB a request",
                        f"{fetched / stored:.2f} of the data",
                    )


def main() -> None:
    measures = ["indexing", "resuming", "fetching"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--headrace", default=str(Path(__file__).parents[1] / "build/headrace"))
    parser.add_argument("--measure", nargs="+", choices=measures, default=measures)
    parser.add_argument("--rounds", type=int, default=5, help="runs of each side")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.data, given.headrace, given.rounds, scratch)
        print_heading("Measure", "Result", "Ratio")
        for measure in given.measure:
            getattr(bench, measure)()


if __name__ == "__main__":
    main()
