#!/usr/bin/env python3
"""Check the limits that take too long or too much for a test, and print Markdown.

memory   Peak resident memory on each reference workload, with 1,024 splits and 200 sources, and on
         each other format and stage, under the limit that a refusal advises.
soak     Memory, descriptors, threads and mappings over long, paced runs of each format and stage.
shards   Opening, indexing and reading 100,000 shards.

memory and soak need a Python that has headrace, pyarrow and Pillow.
The exit status is 1 if a limit does not hold.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from timing import print_heading, print_row, run
from workloads import WORKLOADS

PERF = Path(__file__).parent
SLACK_MIB = 16
SOAK_SAMPLES = 10
SOAK_GROWTH_MAX = 1.05
# What each of holdings() may grow by regardless: resident memory comes in huge pages.
SOAK_STEPS = (2048 + 64, 0, 0, 0)
SHARDS = 100_000


def advised_limit(command: list[str]) -> str:
    refusal = subprocess.run(
        [*command, "--memory-limit=1MiB"], capture_output=True, text=True, check=False
    )
    advice = re.search(r"a memory_limit of (.*) would do", refusal.stderr)
    if not advice:
        raise SystemExit(f"1 MiB was not refused with a figure: {refusal.stderr}")
    return advice[1]


def format_commands(headrace: str, data: Path, *sizes: str) -> dict[str, list[str]]:
    """Write the formats that the reference workloads lack. Give a job for each, and each stage."""
    # In a process of its own, since this one's size would count towards every child's peak.
    subprocess.run([sys.executable, PERF / "make_formats.py", data, *sizes], check=True)
    text = ["--feature=text:bytes", "--feature=score:float32", "--batch-size=64"]
    ids = ["--feature=ids:int32[-1],from=text,tokenize", f"--tokenizer={data}/tokenizer.json"]
    packed = ["--pack=best_fit", "--pack-length=2048", "--batch-size=8"]
    crop = "--feature=pixels:float32[3,224,224],image,random_crop,flip"
    augmented = f"{crop},from=image,rand_augment,color_jitter=0.4,random_erase"
    mask = "--feature=mask:int32[224,224],image=labels,random_crop,flip"
    jobs = {
        name: [f"{data}/{name}", *text]
        for name in ("parquet", "arrow", "csv", "jsonl", "json", "xz", "bzip2", "lz4")
    }
    jobs["where, subset"] = [*jobs["parquet"], "--where=score>=2", "--subset=0:0.9"]
    jobs["tokenize"] = [f"{data}/parquet", *ids, *packed]
    images = {
        "folder": [f"{data}/tree", f"{crop},from=bytes"],
        "jpeg, augmented, replace": [f"{data}/jpeg", augmented, "--on-error=replace"],
        "png, masks": [f"{data}/png", f"{crop},from=image", mask],
        "webp": [f"{data}/webp", f"{crop},from=image"],
    }
    jobs |= {name: [*job, "--batch-size=4"] for name, job in images.items()}
    commands = {name: [headrace, "run", *job, "--shuffle=auto"] for name, job in jobs.items()}
    return commands | {"map": [sys.executable, str(PERF / "mapped_run.py"), f"{data}/parquet"]}


def reference_commands(headrace: str, data: Path) -> dict[str, list[str]]:
    jobs = {name: workload.run_arguments(data) for name, workload in WORKLOADS.items()}
    shards = WORKLOADS["tokens"].shards(data)
    ids = ["--feature=input_ids:int64[-1]", "--shuffle=auto", "--batch-size=1024"]
    jobs["tokens, 1,024 splits"] = [*shards, *ids, "--splits=1024"]
    sources = (f"--source={shards[number % len(shards)]}" for number in range(200))
    jobs["tokens, 200 sources"] = [*sources, *ids, "--shuffle-buffer=1000"]
    return {name: [headrace, "run", *job] for name, job in jobs.items()}


def memory(arguments: argparse.Namespace, scratch: Path) -> bool:
    commands = reference_commands(arguments.headrace, arguments.data) if arguments.reference else {}
    commands |= format_commands(arguments.headrace, scratch / "formats")
    print_heading("Workload", "Threads", "Limit, MiB", "Pools", "Resident", "Over")
    holds = True
    for name, job in commands.items():
        for threads in arguments.threads:
            command = [*job, f"--index-dir={scratch}/index"]
            # A consumer that pauses lets the work ahead of need fill its share.
            command += [f"--threads={threads}", "--steps=24", "--sleep-ms=10", "--json"]
            result = run([*command, f"--memory-limit={advised_limit(command)}"])
            limit = result.summary["memory_limit_bytes"] / 2**20
            pools = result.summary["memory_bytes_peak"] / 2**20
            resident = result.peak_rss_mib - result.summary.get("interpreter_bytes", 0) / 2**20
            figures = (limit, pools, resident, resident - limit)
            print_row(name, str(threads), *(f"{figure:.0f}" for figure in figures))
            # It must hold even if the pools had reached the limit.
            holds &= pools <= limit and resident <= pools + SLACK_MIB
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


def mix_command(headrace: str, data: Path) -> list[str]:
    """Three sources, mixed and packed, in more shards than stay open."""
    command = [headrace, "run", "--feature=input_ids:int64[-1]", "--shuffle-buffer=500"]
    for compression, shuffle in (("none", "full"), ("gzip", "stream"), ("zstd", "blocks")):
        folder = data / compression
        flags = ["--records=900", "--shards=300", f"--compression={compression}"]
        subprocess.run([headrace, "generate", folder, *flags], check=True)
        command.append(f"--source={folder},shuffle={shuffle}")
    return [*command, "--pack=best_fit", "--pack-length=1024", "--batch-size=8"]


def is_level(samples: list[tuple[int, int, int, int]]) -> bool:
    half = len(samples) // 2
    return all(
        max(figures[half:])
        <= max(SOAK_GROWTH_MAX * max(figures[:half]), max(figures[:half]) + step)
        for figures, step in zip(zip(*samples, strict=True), SOAK_STEPS, strict=True)
    )


def soak(arguments: argparse.Namespace, scratch: Path) -> bool:
    """The jobs run side by side, on data so small that they go through hundreds of epochs."""
    sizes = ("--documents=200", "--images=10")
    formats = format_commands(arguments.headrace, scratch / "formats", *sizes)
    commands = {"tfrecord, mixed": [*mix_command(arguments.headrace, scratch), "--sleep-ms=10"]}
    commands |= {name: [*command, "--sleep-ms=50"] for name, command in formats.items()}
    endless = ["--epochs=0", "--threads=2", "--json", f"--index-dir={scratch}/index"]

    samples: dict[str, list[tuple[int, int, int, int]]] = {name: [] for name in commands}
    with ExitStack() as stack:
        processes = {}
        for name, command in commands.items():
            # Every replaced record is reported, so only a job that ends has its messages shown.
            log = stack.enter_context((scratch / f"{name}.log").open("w"))
            process = subprocess.Popen([*command, *endless], stdout=log, stderr=log)
            processes[name] = stack.enter_context(process)
            stack.callback(process.terminate)
        for _ in range(SOAK_SAMPLES):
            time.sleep(arguments.seconds / SOAK_SAMPLES)
            for name, process in processes.items():
                if process.poll() is not None:
                    raise SystemExit(f"{name} ended: {(scratch / f'{name}.log').read_text()}")
                samples[name].append(holdings(process.pid))

    print("\nThe most in the first half of the run, and in the second.")
    print_heading("Job", "Resident, KiB", "Descriptors", "Threads", "Mappings", "Level")
    half = SOAK_SAMPLES // 2
    for name, taken in samples.items():
        cells = (f"{max(each[:half])}, {max(each[half:])}" for each in zip(*taken, strict=True))
        print_row(name, *cells, "Yes" if is_level(taken) else "No")
    return all(map(is_level, samples.values()))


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
    parser.add_argument(
        "--reference",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="whether memory runs the reference workloads, which need --data",
    )
    parser.add_argument("--seconds", type=int, default=600, help="of the soak")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not checks[arguments.check](arguments, Path(scratch)):
            raise SystemExit("The limit does not hold.")


if __name__ == "__main__":
    main()
