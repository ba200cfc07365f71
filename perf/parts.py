"""The parts of the comparison. Each yields measurements, in which the two sides took turns."""

import ctypes
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from peers import PEERS
from timing import FIO_VARIABLES, alternate, rate_of, run, warm_cache
from workloads import WORKLOADS, Workload

PERF = Path(__file__).resolve().parent
WITH_LIMIT = ("raw", "tokens", "tokens-gzip", "clicks", "blobs")
FIO_SETTINGS = (("256k", 64), ("1m", 16), ("1m", 64))
IDLE_SETTLE_S = 1
IDLE_WINDOW_S = 4


@dataclass(frozen=True)
class Measurement:
    row: str
    unit: str
    ours: list[float]
    against: str = ""
    theirs: list[float] = field(default_factory=list)
    note: str = ""
    details: dict[str, list[float]] = field(default_factory=dict)  # Of the same turns.


@dataclass(frozen=True)
class Setup:
    data: Path
    work: Path
    headrace: str
    python: str
    workloads: list[Workload]
    text_jobs: list[str]
    peers: list[str]
    rounds: int
    seconds: float
    flags: list[str]

    @property
    def long_rounds(self) -> int:
        """For sides whose turns take seconds."""
        return (self.rounds + 1) // 2

    def command(
        self, workload: Workload, *flags: str, data: Path | None = None, shuffle: str = "stream"
    ) -> list[str]:
        job = workload.run_arguments(data or self.data, shuffle)
        index = f"--index-dir={self.work / 'index'}"
        return [self.headrace, "run", *job, index, "--json", *self.flags, *flags]

    def converted(self, workload: Workload, name: str, *flags: str) -> Path:
        """The root of a copy of the workload, which is indexed and warm."""
        root = self.work / name
        if not (root / workload.name).exists():
            output = f"--output={root / workload.name}"
            command = [self.headrace, "convert", *workload.shards(self.data), output, *flags]
            subprocess.run(command, check=True)
        index = f"--index-dir={self.work / 'index'}"
        subprocess.run([self.headrace, "index", *workload.shards(root), index], check=True)
        warm_cache(workload.shards(root))
        return root

    def timer(self, workload: Workload, *flags: str) -> Callable[[], float]:
        return partial(rate_of, self.command(workload, *flags))

    def warmed(self, *names: str) -> Iterator[Workload]:
        """Those of the named workloads that were chosen, each read just before its turn."""
        for workload in self.workloads:
            if workload.name in names:
                warm_cache(workload.shards(self.data))
                yield workload

    def compile(self, name: str, *arguments: str | Path) -> str:
        program = self.work / name
        self.work.mkdir(parents=True, exist_ok=True)
        if subprocess.call(["cc", "-pthread", *arguments, "-o", program]) != 0:
            raise SystemExit(f"cannot compile {name}; --help lists the packages that it needs")
        return str(program)


def limit_program(headrace: str) -> Path:
    """It lies in the same build as the command."""
    return Path(headrace).parent / "perf/limit"


def limit(setup: Setup) -> Iterator[Measurement]:
    program = limit_program(setup.headrace)
    if not program.exists():
        raise SystemExit(f"there is no {program}; `make` builds it on x86-64 with ISA-L")
    threads = str(len(os.sched_getaffinity(0)))
    for workload in setup.warmed(*WITH_LIMIT):
        yardstick = [str(program), workload.name, threads, *workload.shards(setup.data)]
        ours, theirs = alternate(setup.rounds, setup.timer(workload), partial(rate_of, yardstick))
        yield Measurement(f"`{workload.name}`", "records/s", ours, "no engine", theirs)


def peers(setup: Setup) -> Iterator[Measurement]:
    for workload in setup.workloads:
        for name in setup.peers:
            if name not in PEERS or workload.name not in PEERS[name].workloads:
                continue
            command = [
                *(setup.python, str(PERF / "peers.py"), name, workload.name, str(setup.data)),
                *(f"--work={setup.work}", f"--headrace={setup.headrace}"),
                *(f"--rounds={setup.long_rounds}", f"--seconds={setup.seconds}"),
                *(f"--flag={flag}" for flag in setup.flags),
            ]
            found = run(command).summary
            shuffle = PEERS[name].shuffle
            row = f"`{workload.name}`" + ("" if shuffle == "auto" else f", `shuffle={shuffle}`")
            note = f"{found['version']}: {found['way']}"
            yield Measurement(row, "records/s", found["headrace"], name, found["peer"], note)


def against_stream(
    setup: Setup, workload: Workload, row: str, shuffle: str, data: Path
) -> Measurement:
    sides = [setup.command(workload, data=data, shuffle=each) for each in (shuffle, "stream")]
    run([*sides[0], "--steps=1"])  # It builds the index.
    ours, theirs = alternate(setup.rounds, *(partial(rate_of, side) for side in sides))
    return Measurement(row, "records/s", ours, "`stream`", theirs)


def shuffles(setup: Setup) -> Iterator[Measurement]:
    for workload in setup.warmed(*WITH_LIMIT):
        name = f"`{workload.name}`"
        yield against_stream(setup, workload, name, "auto", setup.data)
        if workload.name == "tokens":
            yield against_stream(setup, workload, f"{name}, `full`", "full", setup.data)
            root = setup.converted(workload, "zstd", "--compression=zstd")
            yield against_stream(setup, workload, f"{name} as zstd", "auto", root)


def threads(setup: Setup, workload: Workload) -> Iterator[Measurement]:
    timers = (setup.timer(workload, f"--threads={count}") for count in (1, 2, 16))
    one, two, sixteen = alternate(setup.rounds, *timers)
    yield Measurement(f"`{workload.name}`, 2 threads", "records/s", two, "1 thread", one)
    yield Measurement(f"`{workload.name}`, 16 threads", "records/s", sixteen, "2 threads", two)


def instruction_sets(setup: Setup, workload: Workload) -> Iterator[Measurement]:
    if run(setup.command(workload, "--steps=1")).summary["instruction_set"] != "avx512":
        return
    capped = partial(rate_of, setup.command(workload), {"HEADRACE_CPU": "avx2"})
    ours, theirs = alternate(setup.rounds, capped, setup.timer(workload))
    yield Measurement(f"`{workload.name}`, AVX2", "records/s", ours, "AVX-512", theirs)


def ten_times(setup: Setup, workload: Workload) -> Iterator[Measurement]:
    """Real copies, since links would share their pages. Both sides deliver as many records."""
    root = setup.work / "ten-times"
    (root / workload.name).mkdir(parents=True, exist_ok=True)
    for shard in map(Path, workload.shards(setup.data)):
        for number in range(10):
            copy = root / workload.name / f"{shard.name}.{number}"
            if not copy.exists() or copy.stat().st_size != shard.stat().st_size:
                shutil.copyfile(shard, copy)
    os.sync()
    warm_cache(workload.shards(root) + workload.shards(setup.data))
    large = partial(rate_of, setup.command(workload, data=root))
    ours, theirs = alternate(setup.long_rounds, large, setup.timer(workload, "--epochs=10"))
    row = f"`{workload.name}`, ten times the data"
    yield Measurement(row, "records/s", ours, "ten epochs", theirs)


def scaling(setup: Setup) -> Iterator[Measurement]:
    for workload in setup.warmed(*WITH_LIMIT):
        yield from threads(setup, workload)
        if workload.name == "tokens":
            yield from instruction_sets(setup, workload)
            yield from ten_times(setup, workload)


def one_shard(setup: Setup, workload: Workload) -> Iterator[Measurement]:
    """All of the workload in one indexed shard, unshuffled, against the same on one thread."""
    for compression in "none", "zstd":
        flags = ["--shards=1", f"--compression={compression}"]
        root = setup.converted(workload, f"one-shard-{compression}", *flags)
        command = setup.command(workload, data=root, shuffle="none")
        sides = (partial(rate_of, command), partial(rate_of, [*command, "--threads=1"]))
        ours, theirs = alternate(setup.rounds, *sides)
        row = f"`{workload.name}`, one {'plain' if compression == 'none' else compression} shard"
        yield Measurement(row, "records/s", ours, "1 thread", theirs)


def unshuffled(setup: Setup) -> Iterator[Measurement]:
    for workload in setup.warmed("tokens", "tokens-gzip", "blobs"):
        timers = (setup.timer(workload, "--shuffle=none"), setup.timer(workload))
        ours, theirs = alternate(setup.rounds, *timers)
        yield Measurement(f"`{workload.name}`", "records/s", ours, "`stream`", theirs)
        if not workload.compression:
            yield from one_shard(setup, workload)


def storage(setup: Setup) -> Iterator[Measurement]:
    """Both sides read every byte of the same shards past the page cache."""
    if not shutil.which("fio"):
        raise SystemExit("the storage part needs fio")
    workload = WORKLOADS["blobs"]
    files = ":".join(shard.replace(":", r"\:") for shard in workload.shards(setup.data))

    def fio(size: str, depth: int) -> float:
        command = [
            *("fio", "--readonly", "--output-format=json", "--name=read", f"--filename={files}"),
            *(
                "--rw=read",
                "--direct=1",
                "--ioengine=io_uring",
                f"--bs={size}",
                f"--iodepth={depth}",
            ),
        ]
        return float(run(command, FIO_VARIABLES).summary["jobs"][0]["read"]["bw_bytes"])

    def headrace(shuffle: str) -> float:
        summary = run(setup.command(workload, "--direct", shuffle=shuffle)).summary
        return float(summary["shard_bytes"] / summary["seconds"])

    size, depth = max(FIO_SETTINGS, key=lambda setting: fio(*setting))
    headrace("blocks")  # It builds the index.
    names = ("stream", "blocks")
    sides = (partial(headrace, name) for name in names)
    theirs, *ours = alternate(setup.rounds, partial(fio, size, depth), *sides)
    for name, rates in zip(names, ours, strict=True):
        note = f"bs={size}, iodepth={depth}"
        yield Measurement(f"`blobs`, direct, `{name}`", "B/s", rates, "fio", theirs, note)


def mpmc(setup: Setup) -> Iterator[Measurement]:
    program = setup.compile(
        "mpmc",
        *("-O2", "-D_GNU_SOURCE", f"-I{PERF.parent}", f"-I{PERF.parent / 'include'}"),
        *(
            PERF / "mpmc.c",
            PERF / "mpmc_moodycamel.cc",
            PERF.parent / "base/sync/mpmc.c",
            "-lstdc++",
        ),
    )
    others = {"moodycamel": "in order only for each producer", "Concurrency Kit": "`ck_ring`"}

    def items_per_s(queue: str, pairs: int) -> float:
        milliseconds = max(round(setup.seconds * 200), 1)
        return float(run([program, queue, str(pairs), str(milliseconds)]).summary["items_per_s"])

    for pairs in 1, 2, 4:
        timers = (partial(items_per_s, queue, pairs) for queue in ("Headrace", *others))
        ours, *rest = alternate(setup.rounds, *timers)
        for (name, note), theirs in zip(others.items(), rest, strict=True):
            yield Measurement(f"{pairs} in, {pairs} out", "items/s", ours, name, theirs, note)


def padding_queue(setup: Setup) -> Iterator[Measurement]:
    command = [setup.python, str(PERF / "queue_compare.py"), "--json", f"--rounds={setup.rounds}"]
    command += [
        f"--build={Path(setup.headrace).parent}",
        f"--batches={round(setup.seconds * 1000)}",
    ]
    found = run(command).summary
    yield Measurement(
        "1 in, 1 out", "elements/s", found["headrace"], "PaddingFIFOQueue", found["peer"]
    )


def cpu_seconds(pid: int) -> float:
    """To the nanosecond: the ticks in /proc are too coarse for a process that is nearly idle."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def idle_percent(command: list[str]) -> float:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(IDLE_SETTLE_S)
            before = cpu_seconds(process.pid)
            time.sleep(IDLE_WINDOW_S)
            used = cpu_seconds(process.pid) - before
            if process.poll() is not None:
                raise SystemExit(f"{command[0]} ended early, with {process.returncode}")
        finally:
            process.terminate()
    return 100 * used / IDLE_WINDOW_S


def serial_percent(summary: dict[str, Any]) -> float:
    stages = ("read_ns", "decompress_ns", "check_ns", "prepare_ns", "serial_ns", "build_ns")
    return float(100 * summary["serial_ns"] / sum(summary[stage] for stage in stages))


def packed_and_mixed(setup: Setup, workload: Workload) -> Iterator[Measurement]:
    """The ids alone, packed as in packing.py. Each source of the mix is half of the shards."""
    shards = workload.shards(setup.data)
    halves = (shards[: len(shards) // 2], shards[len(shards) // 2 :])
    job = [setup.headrace, "run", "--feature=input_ids:int64[-1]", "--shuffle=stream", "--json"]
    job += [*setup.flags, f"--index-dir={setup.work / 'index'}"]
    packed = ["--pack=best_fit", "--pack-length=2048", "--batch-size=32"]
    mixed = [f"--source={','.join(half)}" for half in halves]
    for name, flags in {
        "packed": [*shards, *packed],
        "mixed": [*mixed, f"--batch-size={workload.batch_size}"],
        "mixed and packed": [*mixed, *packed],
    }.items():
        shares = [serial_percent(run([*job, *flags]).summary) for _ in range(setup.rounds)]
        yield Measurement(f"`{workload.name}`, {name}, serial share of the work", "%", shares)


def costs(setup: Setup) -> Iterator[Measurement]:
    for workload in setup.warmed(*WITH_LIMIT):
        name = f"`{workload.name}`"
        default = setup.command(workload, shuffle="auto")
        run([*default, "--steps=1"])  # It builds the index.
        results = [run(default) for _ in range(setup.rounds)]
        summaries = [result.summary for result in results]
        yield Measurement(
            f"{name}, first batch", "ms", [s["first_batch_ns"] / 1e6 for s in summaries]
        )
        yield Measurement(f"{name}, peak memory", "MiB", [each.peak_rss_mib for each in results])
        shares = list(map(serial_percent, summaries))
        yield Measurement(f"{name}, serial share of the work", "%", shares)
        if workload.name == "tokens":
            yield from packed_and_mixed(setup, workload)
            peak = run([*default, "--epochs=20"]).peak_rss_mib
            yield Measurement(f"{name}, peak memory over 20 epochs", "MiB", [peak])
            idle = idle_percent([*default, "--epochs=0", "--sleep-ms=1000"])
            yield Measurement(f"{name}, CPU at one batch a second", "% of a core", [idle])


PARTS: dict[str, Callable[[Setup], Iterator[Measurement]]] = {
    part.__name__: part
    for part in (peers, shuffles, limit, scaling, unshuffled, storage, mpmc, padding_queue, costs)
}
