#!/usr/bin/env python3
"""Check the limits that take too long or too much for a test, and print Markdown.

memory   Peak resident memory on each reference workload, and with 1,024 splits and 200 sources,
         under the limit that a refusal advises.
soak     Memory, descriptors, threads and mappings over a long, paced run.
shards   Opening, indexing and reading 100,000 shards.

The exit status is 1 if a limit does not hold.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from timing import print_heading, print_row, run
from workloads import WORKLOADS

SLACK_MIB = 16
SOAK_SAMPLES = 10
SOAK_GROWTH_MAX = 1.05
SHARDS = 100_000


def advised_limit(command: list[str]) -> str:
    refusal = subprocess.run(
        [*command, "--memory-limit=1MiB"], capture_output=True, text=True, check=False
    )
    advice = re.search(r"a memory_limit of (.*) would do", refusal.stderr)
    if not advice:
        raise SystemExit(f"1 MiB was not refused with a figure: {refusal.stderr}")
    return advice[1]


def memory_jobs(data: Path) -> dict[str, list[str]]:
    jobs = {name: workload.run_arguments(data) for name, workload in WORKLOADS.items()}
    shards = WORKLOADS["tokens"].shards(data)
    ids = ["--feature=input_ids:int64[-1]", "--shuffle=auto", "--batch-size=1024"]
    jobs["tokens, 1,024 splits"] = [*shards, *ids, "--splits=1024"]
    sources = (f"--source={shards[number % len(shards)]}" for number in range(200))
    jobs["tokens, 200 sources"] = [*sources, *ids, "--shuffle-buffer=1000"]
    return jobs


def memory(arguments: argparse.Namespace, scratch: Path) -> bool:
    print_heading("Workload", "Threads", "Limit, MiB", "Pools", "Resident", "Over")
    holds = True
    for name, job in memory_jobs(arguments.data).items():
        for threads in arguments.threads:
            command = [arguments.headrace, "run", *job, f"--index-dir={scratch}"]
            # A consumer that pauses lets the work ahead of need fill its share.
            command += [f"--threads={threads}", "--steps=24", "--sleep-ms=10", "--json"]
            result = run([*command, f"--memory-limit={advised_limit(command)}"])
            limit = result.summary["memory_limit_bytes"] / 2**20
            pools = result.summary["memory_bytes_peak"] / 2**20
            figures = (limit, pools, result.peak_rss_mib, result.peak_rss_mib - limit)
            print_row(name, str(threads), *(f"{figure:.0f}" for figure in figures))
            # It must hold even if the pools had reached the limit.
            holds &= pools <= limit and result.peak_rss_mib <= pools + SLACK_MIB
    return holds


def holdings(process: int) -> tuple[int, int, int, int]:
    """Resident KiB, descriptors, threads and mappings."""
    folder = Path(f"/proc/{process}")
    resident_pages = int((folder / "statm").read_text().split()[1])
    return (
        resident_pages * os.sysconf("SC_PAGESIZE") // 1024,
        len(os.listdir(folder / "fd")),
        len(os.listdir(folder / "task")),
        (folder / "maps").read_text().count("\n"),
    )


def soak(arguments: argparse.Namespace, scratch: Path) -> bool:
    """Three sources, mixed and packed, in more shards than stay open, for hundreds of epochs."""
    command = [arguments.headrace, "run", "--feature=input_ids:int64[-1]", "--json"]
    for compression, shuffle in (("none", "full"), ("gzip", "stream"), ("zstd", "blocks")):
        folder = scratch / compression
        flags = ["--records=900", "--shards=300", f"--compression={compression}"]
        subprocess.run([arguments.headrace, "generate", folder, *flags], check=True)
        command.append(f"--source={folder},shuffle={shuffle}")
    command += ["--pack=best_fit", "--pack-length=1024", "--batch-size=8", "--shuffle-buffer=500"]
    command += ["--epochs=0", "--threads=2", "--sleep-ms=10", f"--index-dir={scratch}/index"]

    print_heading("Seconds", "Resident, KiB", "Descriptors", "Threads", "Mappings")
    samples = []
    with subprocess.Popen(command) as process:
        try:
            for number in range(1, SOAK_SAMPLES + 1):
                time.sleep(arguments.seconds / SOAK_SAMPLES)
                if process.poll() is not None:
                    return False
                samples.append(holdings(process.pid))
                print_row(str(number * arguments.seconds // SOAK_SAMPLES), *map(str, samples[-1]))
        finally:
            process.terminate()
    half = SOAK_SAMPLES // 2
    return all(
        max(figures[half:]) <= SOAK_GROWTH_MAX * max(figures[:half])
        for figures in zip(*samples, strict=True)
    )


def shards(arguments: argparse.Namespace, scratch: Path) -> bool:
    flags = ["--kind=raw", "--records=4", "--shards=1"]
    subprocess.run([arguments.headrace, "generate", scratch / "one", *flags], check=True)
    (model,) = (scratch / "one").glob("part-*")
    (scratch / "many").mkdir()
    for number in range(SHARDS):
        shutil.copyfile(model, scratch / "many" / f"part-{number:06}")

    print_heading("Order", "First batch, s", "Epoch, s", "CPU, s", "Resident, MiB")
    command = [arguments.headrace, "run", f"{scratch}/many", "--json", "--batch-size=1000"]
    command += [f"--index-dir={scratch}/index", "--memory-limit=64MiB"]
    holds = True
    for name in ("stream", "blocks, indexing", "blocks, indexed"):
        before = sum(os.times()[2:4])
        result = run([*command, f"--shuffle={name.split(',')[0]}"])
        summary = result.summary
        cpu_seconds = sum(os.times()[2:4]) - before
        seconds = (summary["first_batch_ns"] / 1e9, summary["seconds"], cpu_seconds)
        print_row(name, *(f"{figure:.2f}" for figure in seconds), f"{result.peak_rss_mib:.0f}")
        holds &= summary["records"] == 4 * SHARDS
    return holds


def main() -> None:
    checks = {check.__name__: check for check in (memory, soak, shards)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("--data", type=Path, default="data", help="from perf/make_data.py")
    parser.add_argument("--headrace", default="build/headrace")
    parser.add_argument("--threads", type=int, nargs="+", default=[2, 16], help="for memory")
    parser.add_argument("--seconds", type=int, default=600, help="of the soak")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not checks[arguments.check](arguments, Path(scratch)):
            raise SystemExit("The limit does not hold.")


if __name__ == "__main__":
    main()
