"""What a report tells of reads, of the storage under them, and of other work on the CPUs."""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from benching import bench, needs_bench, report_of, results
from harness import call, headrace, summary

pytestmark = needs_bench

RAW = "[global]\ngenerate=raw\nrecords=1000\nrecord_size=4080\nbatch_size=10\n"
FRACTIONS = {"p10": 0.1, "p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "p99.9": 0.999}


def times_in(histogram):
    return [ns for ns, count in histogram for _ in range(count)]


def merged(folder, *rank_results):
    """The process that merges these results, each saved as a rank of its own."""
    for rank, result in enumerate(rank_results):
        result["ranks"][0]["rank"] = rank
        report = {"format": "headrace-bench-1", "complete": True, "results": [result]}
        (folder / f"rank-{rank}.json").write_text(json.dumps(report))
    paths = [f"rank-{rank}.json" for rank in range(len(rank_results))]
    process = headrace("bench", "--merge", *paths, "--save", "all.json", cwd=folder)
    return process, json.loads((folder / "all.json").read_text())["results"][0]


def two_ranks(folder):
    return [results(folder, RAW + "[j]\nepochs=4\n")[0] for _ in range(2)]


@pytest.mark.parametrize("engine", ["auto", "pread"])
@pytest.mark.parametrize("direct", [0, 1])
def test_the_reads_of_all_threads_ranks_and_loops_are_timed(engine, direct, tmp_path):
    keys = f"[j]\nioengine={engine}\ndirect={direct}\nbs=16k\nthreads=2\nnumjobs=2\nloops=3\n"
    (result,) = results(tmp_path, RAW + keys)
    seen = times_in(result["read_latency_histogram"])
    at_best = times_in(result["read_latency_at_best_histogram"])
    assert len(seen) == len(at_best) == result["reads"] >= 750
    assert all(0 < best <= ns for best, ns in zip(at_best, seen, strict=True))
    assert seen[-1] < 1.02 * result["elapsed_ns"]
    expected = {name: seen[math.ceil(f * len(seen) - 1e-6) - 1] for name, f in FRACTIONS.items()}
    expected |= {"min": seen[0], "max": seen[-1], "mean": sum(seen) // len(seen)}
    assert expected.items() <= result["read_latency_ns"].items()
    assert result["reads_in_flight"] == pytest.approx(sum(seen) / result["elapsed_ns"], rel=0.01)
    assert direct or result["direct_bytes"] == 0


def test_the_reads_of_the_ramp_are_left_out(tmp_path):
    keys = "[j]\nbs=4k\nthreads=1\nepochs=0\nramp_time=300ms\nruntime=30ms\n"
    (result,) = results(tmp_path, RAW + keys)
    timed = len(times_in(result["read_latency_histogram"]))
    # The pipeline reads on between the call for its totals and the one for its histogram.
    assert timed == pytest.approx(result["reads"], rel=1, abs=1000)


def test_run_has_the_latency_too(tokens):
    result = summary(tokens)
    times = [result[f"read_latency_ns_{name}"] for name in ("p50", "p99", "max")]
    assert 0 < times[0] <= times[1] <= times[2] < 1.02 * result["elapsed_ns"]
    assert "Latency      of a read: p50 " in headrace("run", tokens).stdout


def test_the_mount_is_the_one_that_findmnt_names(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "link").symlink_to("data")
    process = bench(tmp_path, RAW + "[j]\ndirectory=link\n", "--save=out.json", "--html=page.html")
    (row,) = json.loads((tmp_path / "out.json").read_text())["results"][0]["storage"]
    found = call("findmnt", "--json", "--nofsroot", "--target", tmp_path).stdout
    mount = json.loads(found)["filesystems"][-1]
    assert (row["mount"], row["file_system"]) == (mount["target"], mount["fstype"])
    assert row["source"] == mount["source"]
    assert set(mount["options"].split(",")) <= set(row["options"].split(","))
    assert (row["shards"], row["shard_bytes"]) == (4, 1000 * 4096)
    line = f"{row['source']} on {row['mount']}, {row['file_system']} ("
    assert line in process.stdout
    assert line in (tmp_path / "page.html").read_text()


def test_direct_reads_show_on_the_device(tmp_path):
    number = tmp_path.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}")
    if not device.exists():
        pytest.skip("the temporary folder is not on a block device")
    (result,) = results(tmp_path, RAW + "[j]\ndirect=1\nepochs=3\n")
    (row,) = result["storage"]
    assert row["device"] == device.resolve().name
    assert result["direct_bytes"] == result["read_bytes"] == 3 * 1000 * 4096
    assert row["activity"]["read_bytes"] >= result["read_bytes"]
    assert result["page_cache_share"] == 0


def test_memory_is_not_taken_for_storage(tmp_path):
    if "tmpfs" not in call("stat", "--file-system", "--format=%T", "/dev/shm").stdout:
        pytest.skip("/dev/shm is no tmpfs")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        process = bench(tmp_path, RAW + f"[j]\ndirectory={folder}\ndirect=1\n")
    assert "/dev/shm is a tmpfs, which lies in memory" in process.stderr
    assert "; 100% of the bytes read came from the page cache" in process.stdout
    assert "Bound by      storage" not in process.stdout


@pytest.mark.parametrize(("direct", "is_warned"), [(False, True), (True, False)])
def test_a_file_system_that_keeps_no_account_gets_no_share(direct, is_warned, tmp_path):
    counted, uncounted = two_ranks(tmp_path)
    uncounted.pop("device_bytes", None)
    uncounted["storage"][0] |= {"host": "other", "file_system": "fuse", "is_accounted": False}
    for result in counted, uncounted:
        result["storage"][0]["file_system"] = "fuse"
        result["direct_bytes"] = direct * result["read_bytes"]
    process, result = merged(tmp_path, counted, uncounted)
    assert "page_cache_share" not in result
    assert len(result["storage"]) == 2
    assert "From storage  unknown" in process.stdout
    assert ("the data was read more than once" in process.stderr) == is_warned


def test_direct_reads_that_were_refused_are_warned_of(tmp_path):
    ranks = [result | {"expects_direct": True} for result in two_ranks(tmp_path)]
    assert "but 100% of the bytes were read without it" in merged(tmp_path, *ranks)[0].stderr


def test_a_process_that_takes_the_core_is_noticed(tmp_path):
    cpu = min(os.sched_getaffinity(0))
    pinned = {"preexec_fn": lambda: os.sched_setaffinity(0, {cpu})}
    keys = "[j]\npre_read\nepochs=0\ncompute_time=10ms\nruntime=1s\n"
    with subprocess.Popen([sys.executable, "-c", "while True: pass"], **pinned) as spinner:
        try:
            process = bench(tmp_path, RAW + keys, "--json", **pinned)
        finally:
            spinner.kill()
    (result,) = report_of(process)["results"]
    cpus = result["ranks"][0]["cpus"]
    assert (cpus["list"], cpus["count"]) == (str(cpu), 1)
    if cpus["busy_ns"] == 0:
        pytest.skip("this kernel does not count the time of its CPUs")
    assert "warning: [j]: other processes took" in process.stderr


@pytest.mark.parametrize(
    ("hosts", "jobs_beside", "other_work"), [("aa", 0, 0.05), ("ab", 0, 0.25), ("ab", 1, 0.25)]
)
def test_the_ranks_of_a_run_are_no_other_work(hosts, jobs_beside, other_work, tmp_path):
    ranks = two_ranks(tmp_path)
    cpus = {"count": 5, "busy_ns": 4.5e9, "steal_ns": 2e9, "throttled_ns": 3e9}
    for result, host in zip(ranks, hosts, strict=True):
        result["jobs_beside"] = jobs_beside
        result["ranks"][0] |= {"host": host, "seconds": 2, "cpu_seconds": 2, "cpus": cpus}
    process, result = merged(tmp_path, *ranks)
    assert result["other_work_share"] == pytest.approx(other_work)
    assert ("other processes took 25%" in process.stderr) == (hosts == "ab" and not jobs_beside)
    assert "the hypervisor took 20%" in process.stderr
    assert "CPU quota withheld 30%" in process.stderr
