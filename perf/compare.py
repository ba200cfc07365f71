#!/usr/bin/env python3
"""Rerun the comparisons of docs/benchmarks.md, or some of them, and print their tables.

Rates drift from minute to minute, so two sides always take turns, and the figure that counts is the
ratio of their medians. To use fewer CPUs, start this under taskset.

parts:
  peers          tf.data, RecordInput, DALI, WebDataset and Grain, each in its fastest way
  text           from raw text to packed batches, against gigatoken, tokenizers, datasets and
                 Zephon. It needs the workloads of make_tables.py, NumPy and `make python-package`,
                 and installs its peers by itself, in ~/.cache/headrace-peers.
  shuffles       the default shuffle and full against stream, on plain and zstd shards
  limit          a program that does the same work with no engine; it needs perf/limit, which
                 `make` builds on x86-64 with ISA-L
  scaling        1, 2 and 16 threads, AVX2 against AVX-512, and ten times the data
  unshuffled     shuffle=none against stream, and one large shard on all threads against one
  storage        direct reads against fio, under stream and the default shuffle
  mpmc           the MPMC queue; on Debian it needs g++, libck-dev and libconcurrentqueue-dev
  padding_queue  against TensorFlow's; it needs perf/queue, which `make` builds
  costs          first batch, peak memory, the serial share and idle CPU

The other peers, for --python:
  micromamba create -p peers -c conda-forge python=3.11 nvidia-dali-python pytorch-cpu \\
      webdataset pillow pip
  peers/bin/pip install tensorflow-cpu grain array-record
"""

import argparse
import json
import os
import platform
import re
import sys
import time
from dataclasses import asdict
from datetime import date
from pathlib import Path

import parts
from parts import PERF, Setup, limit_program
from peers import PEERS
from publish import Stored, tables, write_docs
from text_rates import TEXT_JOBS, TEXT_PEERS, text
from workloads import FEATURES, WORKLOADS

PARTS = {**parts.PARTS, "text": text}
RUNNABLE = [name for name, workload in WORKLOADS.items() if workload.kind in FEATURES]


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{len(os.sched_getaffinity(0))} CPUs of {model[1] if model else platform.machine()}"


def store(folder: Path, measured: list[Stored]) -> None:
    """A measurement takes the place of the stored one that it repeats, and the others stay."""
    path = folder / "benchmarks.json"
    earlier = [Stored(**each) for each in json.loads(path.read_text())] if path.exists() else []
    merged = list({(m.part, m.row, m.against): m for m in earlier + measured}.values())
    write_docs(folder, merged)
    path.write_text("[\n" + ",\n".join(json.dumps(asdict(each)) for each in merged) + "\n]\n")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", type=Path, help="the folder that make_data.py and make_tables.py wrote")
    add("--parts", nargs="*", choices=PARTS, metavar="PART", help="all by default; may be none")
    add("--workloads", nargs="+", choices=RUNNABLE, default=RUNNABLE)
    add("--text-jobs", nargs="+", choices=TEXT_JOBS, default=list(TEXT_JOBS))
    add("--peers", nargs="+", choices=[*PEERS, *TEXT_PEERS], default=[*PEERS, *TEXT_PEERS])
    add("--python", default=sys.executable, help="an interpreter that has the peers")
    add("--headrace", default=str(PERF.parent / "build/headrace"))
    add("--work", type=Path, help="for indexes and copies of the data, 7 GB; DATA/work by default")
    add(
        "--rounds",
        type=int,
        default=5,
        help="turns of each side; half as many where turns are long",
    )
    add("--seconds", type=float, default=3, help="of a peer's turn")
    add("--flag", action="append", default=[], help="for Headrace, as in --flag=--io-engine=pread")
    add(
        "--write",
        nargs="?",
        type=Path,
        const=PERF.parent / "docs",
        metavar="FOLDER",
        help="merge the figures into benchmarks.json in docs/, and from that rewrite the tables "
        "in benchmarks.md and the chart benchmarks.svg",
    )
    given = parser.parse_args()
    if given.parts is None:
        can_run = {
            "limit": limit_program(given.headrace).exists(),
            "text": (given.data / "text").exists() and not given.flag,
        }
        given.parts = [part for part in PARTS if can_run.get(part, True)]
    if given.rounds < 1 or given.seconds <= 0:
        parser.error("--rounds and --seconds must be above 0")
    if given.write and given.flag:
        parser.error("the docs show Headrace's defaults, so --write takes no --flag")
    if given.write and not given.write.is_dir():
        parser.error(f"{given.write} is no folder")
    return given


def main() -> None:
    given = parse_arguments()
    setup = Setup(
        data=given.data,
        work=(given.work or given.data / "work").resolve(),
        headrace=given.headrace,
        python=given.python,
        workloads=[WORKLOADS[name] for name in given.workloads],
        text_jobs=given.text_jobs,
        peers=given.peers,
        rounds=given.rounds,
        seconds=given.seconds,
        flags=given.flag,
    )
    measured: list[Stored] = []
    start = time.monotonic()
    try:
        for part in given.parts:
            for each in PARTS[part](setup):
                stamp = {"part": part, "machine": machine(), "date": str(date.today())}
                measured.append(Stored(**asdict(each), **stamp))
                elapsed = time.monotonic() - start
                print(f"{elapsed:4.0f} s  {part}: {each.row} {each.against}", file=sys.stderr)
    finally:
        # What was measured before a failure or Ctrl-C is kept.
        print(tables(measured))
        if given.write:
            store(given.write, measured)


if __name__ == "__main__":
    main()
