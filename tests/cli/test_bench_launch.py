"""Ranks that a launcher starts: meeting, failing and merging."""

import json
import os
import shutil
import time

import pytest
from benching import bench, job_file, needs_bench, report_of, results
from harness import HEADRACE, call, headrace, missing, names_in, started, wait_until

pytestmark = needs_bench

JOB = "[j]\ngenerate=raw\nrecords=1200\nbatch_size=10\nthreads=1\nsweep=numjobs=1,2\n"
LEFT = ["headrace-raw-1200-in-4", "job.ini"]


def as_rank(rank, world_size=2):
    return {"env": os.environ | {"RANK": str(rank), "WORLD_SIZE": str(world_size)}}


def shares(result):
    return [(rank["rank"], rank["records"]) for rank in result["ranks"]]


def launched(folder, rank, *flags):
    return started("bench", "job.ini", "--json", *flags, cwd=folder, **as_rank(rank))


def test_under_mpirun(tmp_path):
    if not shutil.which("mpirun"):
        missing("mpirun")
    job_file(tmp_path, JOB)
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:3", "-n", 3]
    process = call(*launch, HEADRACE, "bench", "job.ini", "--json", cwd=tmp_path)
    single, double = report_of(process)["results"]
    assert shares(single) == [(rank, 400) for rank in range(3)]
    assert shares(double) == [(rank, 200) for rank in range(6)]
    assert process.stderr.count("generating") == 1
    assert names_in(tmp_path) == LEFT


def test_ranks_wait_for_a_late_one_past_what_a_killed_launch_left(tmp_path):
    job_file(tmp_path, JOB)
    with launched(tmp_path, 0):
        wait_until((tmp_path / ".headrace-meeting").exists)
    (stale_room,) = tmp_path.glob(".headrace-meeting-*")
    with launched(tmp_path, 1) as early:
        wait_until((stale_room / "0-1").exists)
        launched_at_ns = time.time_ns()
        with launched(tmp_path, 0) as late:
            report = json.loads(late.communicate()[0])
        assert early.communicate() == ("", "")
    assert (early.returncode, late.returncode) == (0, 0)
    assert shares(report["results"][0]) == [(0, 600), (1, 600)]
    assert all(rank["started_at_ns"] > launched_at_ns for rank in report["results"][0]["ranks"])


def test_ranks_search_together(tmp_path):
    job_file(tmp_path, "[j]\ngenerate=raw\nrecords=70\nbatch_size=10\ncompute_time=5ms\n")
    flags = ["--accelerators=auto", "--utilization=0.001"]
    with launched(tmp_path, 0, *flags) as first, launched(tmp_path, 1, *flags) as second:
        (result,) = json.loads(first.communicate()[0])["results"]
        assert second.wait() == 0
    assert [trial["accelerators"] for trial in result["trials"]] == [2, 4, 6, 8]
    assert result["accelerators_max"] == 6


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_stops_the_other_rank(failing, tmp_path):
    job_file(tmp_path, JOB)
    with (
        launched(tmp_path, failing, "--files=absent") as bad,
        launched(tmp_path, 1 - failing) as good,
    ):
        assert "absent" in bad.communicate()[1]
        assert "another rank" in good.communicate()[1]
    assert (bad.returncode, good.returncode) == (1, 1)


@pytest.mark.parametrize("rank", [0, 1])
def test_a_missing_rank_is_named(rank, tmp_path):
    process = bench(tmp_path, JOB, "--meet-timeout=50ms", status=1, **as_rank(rank))
    assert f"rank {1 - rank} did not answer" in process.stderr
    assert names_in(tmp_path) == ["job.ini"]


def test_a_batch_script_is_no_launch(tmp_path):
    environment = os.environ | {"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}
    assert shares(results(tmp_path, JOB, env=environment)[0]) == [(0, 1200)]


def test_reports_of_ranks_that_did_not_meet_are_merged(tmp_path):
    for rank in 0, 1:
        bench(tmp_path, JOB, "--meet=none", "--numjobs=1", f"--save={rank}.json", **as_rank(rank))
    # Known figures in place of measured ones.
    for rank, pairs in enumerate([[[1000, 900]], [[10**5, 90], [10**7, 9], [10**9, 1]]]):
        report = json.loads((tmp_path / f"{rank}.json").read_text())
        report["results"][0] |= {
            "batch_wait_histogram": pairs,
            "batch_wait_ns_max": pairs[-1][0],
            "elapsed_ns": (rank + 1) * 10**9,
            "timeline": {"interval_ns": 10**6 << rank, "records": [600 / 128] * 128},
        }
        (tmp_path / f"{rank}.json").write_text(json.dumps(report))
    process = headrace("bench", "--merge", "0.json", "1.json", "--json", cwd=tmp_path)
    (result,) = report_of(process)["results"]
    assert (shares(result), result["records_per_s"]) == ([(0, 600), (1, 600)], 600)
    expected = {"p50": 1000, "p90": 1000, "p99": 10**5, "p99.9": 10**7}
    assert result["batch_wait_ns"] == pytest.approx(expected, rel=0.016)
    assert result["timeline"]["records"] == pytest.approx([1800 / 128] * 64 + [600 / 128] * 64)

    twice = headrace("bench", "--merge", "0.json", "1.json", "1.json", cwd=tmp_path, status=1)
    assert "rank 1 a second time" in twice.stderr
    bench(tmp_path, JOB, "--save=swept.json")
    other = headrace("bench", "--merge", "0.json", "swept.json", cwd=tmp_path, status=1)
    assert "must run the same jobs" in other.stderr
