#!/usr/bin/env python3
"""Time Headrace against Polars and pyarrow on the workloads of make_tables.py. Prints Markdown.

A turn is one epoch in a new process, with the page cache warm. It is timed from before the first
file is opened until the last batch; imports are not timed. The sides take turns, and the figures
are medians. A peer is timed in each of its usual ways.

Headrace has shuffle=True and its defaults. It is timed twice: on data that it has never seen, so
that the turn builds the index, and with the index stored. The Polars loop shuffles within each
shard, and pyarrow only reads.

Run it with a Python that has the package, pyarrow and Polars. `fetching` needs nginx.
"""

import argparse
import io
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from publish import short
from timing import print_heading, print_row, run, warm_cache
from workloads import FEATURES

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "remote"))

import servers

CLICKS_BATCH_SIZE = 4096
SMALL_COLUMN = "score"
LOG_DELAY_S = 0.2  # nginx logs an answer after it has sent it.

# It reads the shards, and gives the number of records. Making one does the imports.
Epoch = Callable[[list[str]], int]


def headrace_epoch(features: tuple[str, ...], **options: Any) -> Epoch:
    import headrace

    column = features[0].partition(":")[0]

    def epoch(shards: list[str]) -> int:
        loader = headrace.Loader(shards, features, shuffle=True, **options)
        return sum(len(batch[column]) for batch in loader)

    return epoch


def polars_loop() -> Epoch:
    import polars

    def shard(source: Any) -> int:
        table = polars.read_parquet(source).sample(fraction=1.0, shuffle=True, seed=0)
        columns = [column.to_numpy() for column in table.get_columns()]
        starts = range(0, len(table), CLICKS_BATCH_SIZE)
        batches = ([column[at : at + CLICKS_BATCH_SIZE] for column in columns] for at in starts)
        return sum(len(batch[0]) for batch in batches)

    # Each peer reads one row first, since it imports some modules only when they are used.
    sample = io.BytesIO()
    polars.DataFrame({"id": [0]}).write_parquet(sample)
    shard(sample.getvalue())
    return lambda shards: sum(map(shard, shards))


def parquet_text() -> Callable[..., int]:
    import pyarrow
    import pyarrow.parquet

    def read(source: Any, use_threads: bool = True) -> int:
        return len(pyarrow.parquet.read_table(source, columns=["text"], use_threads=use_threads))

    sample = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": [""]}), sample)
    read(sample)
    return read


def json_text() -> Callable[..., int]:
    import pyarrow
    import pyarrow.json

    only_text = pyarrow.json.ParseOptions(
        explicit_schema=pyarrow.schema({"text": pyarrow.string()}),
        unexpected_field_behavior="ignore",
    )

    def read(source: Any, use_threads: bool = True) -> int:
        threads = pyarrow.json.ReadOptions(use_threads=use_threads)
        return len(pyarrow.json.read_json(source, threads, only_text))

    read(io.BytesIO(b'{"text": ""}\n'))
    return read


def shard_by_shard(make_reader: Callable[[], Callable[..., int]]) -> Epoch:
    read = make_reader()
    return lambda shards: sum(map(read, shards))


def shard_a_thread(make_reader: Callable[[], Callable[..., int]]) -> Epoch:
    read = partial(make_reader(), use_threads=False)

    def epoch(shards: list[str]) -> int:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return sum(pool.map(read, shards))

    return epoch


@dataclass(frozen=True)
class Comparison:
    ours: Callable[[], Epoch]
    peer: str
    ways: dict[str, Callable[[], Epoch]]


COMPARISONS = {
    "clicks-parquet": Comparison(
        partial(headrace_epoch, FEATURES["clicks"], batch_size=CLICKS_BATCH_SIZE),
        "Polars",
        {"a loop over the shards": polars_loop},
    ),
    "text": Comparison(
        partial(headrace_epoch, ("text:bytes",)),
        "`pyarrow.parquet`",
        {
            "all shards in one call": parquet_text,
            "a call for each shard": partial(shard_by_shard, parquet_text),
            "a shard for each thread": partial(shard_a_thread, parquet_text),
        },
    ),
    "text-jsonl": Comparison(
        partial(headrace_epoch, ("text:bytes",)),
        "`pyarrow.json`",
        {
            "a call for each shard": partial(shard_by_shard, json_text),
            "a shard for each thread": partial(shard_a_thread, json_text),
        },
    ),
}


def shards_of(data: Path, workload: str) -> list[str]:
    paths = sorted(str(path) for path in (data / workload).glob("part-*"))
    if not paths:
        raise SystemExit(f"{data / workload} has no shards; perf/make_tables.py writes them")
    return paths


def memory_mib(field: str) -> float:
    found = re.search(rf"^{field}:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    assert found
    return int(found[1]) / 1024


def take_turn(data: Path, workload: str, way: str) -> None:
    comparison = COMPARISONS[workload]
    epoch = comparison.ways.get(way, comparison.ours)()
    shards, before_mib = shards_of(data, workload), memory_mib("VmRSS")
    start = time.perf_counter()
    records = epoch(shards)
    rate = records / (time.perf_counter() - start)
    print(json.dumps({"records": records, "rate": rate, "mib": memory_mib("VmHWM") - before_mib}))


def compare(data: Path, workload: str, rounds: int) -> None:
    comparison = COMPARISONS[workload]

    def turn(way: str, index: str) -> dict[str, Any]:
        command = [sys.executable, __file__, str(data), "--turn", workload, way]
        return run(command, {"HEADRACE_INDEX_DIR": index}).summary

    turns: dict[str, list[dict[str, Any]]] = {
        way: [] for way in ("new", "stored", *comparison.ways)
    }
    for _ in range(rounds):
        warm_cache(shards_of(data, workload))
        with tempfile.TemporaryDirectory() as index:
            for way, results in turns.items():
                results.append(turn(way, index))
    if len({result["records"] for results in turns.values() for result in results}) != 1:
        raise SystemExit(f"the sides read different numbers of records from {workload}")

    rate = {way: median(result["rate"] for result in turns[way]) for way in turns}
    mib = {way: median(result["mib"] for result in turns[way]) for way in turns}
    for way in comparison.ways:
        print_row(
            *(f"`{workload}`", f"{short(rate['new'])}, {short(rate['stored'])}"),
            *(f"{comparison.peer}, {way}", short(rate[way])),
            f"{rate['new'] / rate[way]:.2f}, {rate['stored'] / rate[way]:.2f}",
            f"{mib['stored']:.0f}, {mib[way]:.0f}",
        )


def stored_bytes(shards: list[str], name: str) -> tuple[int, int]:
    """Of one column, and of the footers."""
    import pyarrow.parquet

    column = footers = 0
    for footer in map(pyarrow.parquet.read_metadata, shards):
        number = footer.schema.names.index(name)
        groups = map(footer.row_group, range(footer.num_row_groups))
        column += sum(group.column(number).total_compressed_size for group in groups)
        footers += footer.serialized_size + 8
    return column, footers


def fetching(data: Path) -> None:
    """As the server counts it, from before the loader is made."""
    shards = shards_of(data, "text")
    column, footers = stored_bytes(shards, SMALL_COLUMN)
    print_heading(f"`{SMALL_COLUMN}` of `text`, by HTTP", "Requests", "Bytes", "Of what is needed")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        epoch = headrace_epoch((f"{SMALL_COLUMN}:float64",), index_dir=f"{folder}/index")
        directives = f"root {data.resolve()}; access_log {log} sizes;"
        formats = "log_format sizes $body_bytes_sent;"
        with servers.nginx(Path(folder), directives, formats=formats) as url:
            for index, needed, what in (
                ("new", column + footers, "the column and the footers"),
                ("stored", column, "the column"),
            ):
                log.write_text("")
                epoch([f"{url}/text/{Path(shard).name}" for shard in shards])
                time.sleep(LOG_DELAY_S)
                sizes = [int(size) for size in log.read_text().split()]
                share = f"{sum(sizes) / needed:.2f} of {what}"
                print_row(f"Index {index}", f"{len(sizes):,}", f"{sum(sizes):,}", share)


def main() -> None:
    parts = [*COMPARISONS, "fetching"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder that make_tables.py wrote")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=5, help="turns of each side")
    parser.add_argument("--turn", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.turn:
        take_turn(given.data, *given.turn)
        return
    if given.rounds < 1:
        parser.error("--rounds must be above 0")

    if workloads := [part for part in given.parts if part in COMPARISONS]:
        print_heading(
            *("Workload", "Headrace, records/s: index new, stored", "Against", "Its records/s"),
            "Ratios",
            "Peak MiB above the imports: Headrace, the peer",
        )
    for workload in workloads:
        compare(given.data, workload, given.rounds)
    if "fetching" in given.parts:
        fetching(given.data)


if __name__ == "__main__":
    main()
