"""What runs measure, and what reports make of it."""

import json
import os
import pty
import re
import signal
import subprocess
import time
from html.parser import HTMLParser
from pathlib import Path

import pytest
from benching import bench, job_file, needs_bench, report_of, results
from harness import ROOT, headrace, names_in, payloads, started, wait_until, write_damaged

pytestmark = needs_bench

RAW = "[global]\ngenerate=raw\nrecords=1000\nrecord_size=4080\nbatch_size=10\n"
RAW_FOLDER = "headrace-raw-1000-of-4080B-in-4"
RAW_BYTES = 1000 * 4096


def test_the_figures_add_up(tmp_path):
    (result,) = results(tmp_path, RAW + "[j]\nloops=3\n")
    assert (result["records"], result["batches"], result["loops"]) == (3000, 300, 3)
    assert result["read_bytes"] == result["decompressed_bytes"] == 3 * RAW_BYTES
    assert sum(result["timeline"]["records"]) == pytest.approx(3000)
    assert sum(count for _, count in result["batch_wait_histogram"]) == 299
    waits = [*result["batch_wait_ns"].values(), result["batch_wait_ns_max"]]
    assert waits == sorted(waits)
    for name in "cpu_seconds", "resident_bytes_peak", "first_batch_ns", "build_ns":
        assert result[name] > 0


def test_every_field_is_in_the_manual(tmp_path):
    text = RAW + "[j]\nsteps=2\ncompute_time=1ms\naccelerators=auto\naccelerators_limit=1\n"
    manual = (ROOT / "docs/reference/bench.md").read_text()
    assert [name for name in results(tmp_path, text)[0] if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("compress", ["none", "gzip"])
def test_bs_sets_the_request_size(compress, tmp_path):
    text = RAW + f"[j]\ncompress={compress}\niodepth=2\nsweep=bs=4k,64k,1m\n"
    small, middle, large = results(tmp_path, text)
    assert small["records"] == middle["records"] == large["records"] == 1000
    assert 2048 < small["request_bytes"] <= 4096
    assert 32768 < middle["request_bytes"] <= 65536
    assert large["request_bytes"] > 512 * 1024


@pytest.mark.parametrize("shuffle", ["stream", "blocks", "full"])
def test_the_read_size_and_depth_change_no_batch(shuffle, tokens):
    job = ["run", tokens, "--print", "--feature=id:int64", f"--shuffle={shuffle}"]
    expected = headrace(*job).stdout
    for flags in "--read-size=1 --io-depth=1", "--read-size=3MB --direct":
        assert headrace(*job, *flags.split()).stdout == expected


def test_rates_lie_between_what_the_steps_allow_and_what_a_clock_outside_sees(tmp_path):
    start_s = time.monotonic()
    (result,) = results(tmp_path, RAW + "[j]\nbatch_size=100\ncompute_time=20ms\n")
    most_s, least_s = time.monotonic() - start_s, 10 * 0.02
    assert 1000 / most_s <= result["records_per_s"] <= 1000 / least_s
    assert RAW_BYTES / most_s <= result["read_bytes_per_s"] <= RAW_BYTES / least_s


def test_runtime_ends_a_run_and_time_based_fills_it(tmp_path):
    text = RAW + "runtime=50ms\n[endless]\nepochs=0\n[looped]\ntime_based\n[once]\nruntime=1h\n"
    endless, looped, once = results(tmp_path, text)
    assert min(endless["seconds"], looped["seconds"]) >= 0.05
    assert once["records"] == 1000


def test_the_ramp_is_not_measured(tmp_path):
    # The ramp must end during the first step. It may end before that, if opening is slow.
    for ramp_ms in 50, 500, 5000:
        text = RAW + f"[j]\nsteps=3\ncompute_time={ramp_ms}ms\nramp_time={ramp_ms}ms\n"
        (result,) = results(tmp_path, text)
        if result["first_batch_ns"] < ramp_ms * 10**6:
            break
    assert (result["batches"], result["compute_ns"]) == (2, 2 * ramp_ms * 10**6)
    assert sum(result["timeline"]["records"]) == pytest.approx(result["records"])
    assert "ended within ramp_time" in bench(tmp_path, text, "--ramp-time=1h", status=2).stderr


def test_jobs_run_together_until_a_stonewall(tmp_path):
    jobs = results(tmp_path, RAW + "[a]\nsteps=1\n[b]\nsteps=2\n[c]\nstonewall\nsteps=3\n")
    assert [job["batches"] for job in jobs] == [1, 2, 3]
    *earlier, last = (job["ranks"][0] for job in jobs)
    assert all(
        last["started_at_ns"] > rank["started_at_ns"] + rank["seconds"] * 1e9 for rank in earlier
    )


def test_numjobs_ranks_share_the_records(tmp_path):
    (result,) = results(tmp_path, RAW + "[j]\nnumjobs=4\nthreads=1\n")
    assert [(rank["rank"], rank["records"]) for rank in result["ranks"]] == [
        (k, 250) for k in range(4)
    ]
    assert (result["records"], result["rank_count"], result["threads"]) == (1000, 4, 4)
    assert sum(result["timeline"]["records"]) == pytest.approx(1000)
    assert result["read_bytes"] < 1.5 * RAW_BYTES


def test_the_page_cache_is_dropped_or_warned_of(tmp_path):
    jobs = (
        "stonewall\n[cold]\nloops=4\n[reread]\nepochs=4\n[warm]\npre_read\n[left]\ninvalidate=0\n"
    )
    process = bench(tmp_path, RAW + jobs, "--json")
    cold, reread, warm, left = report_of(process)["results"]
    if "page_cache_share" not in cold:
        pytest.skip("the temporary folder's file system does not tell what it fetches")
    assert re.search(r"warning: \[reread\]: .* does not measure storage", process.stderr)
    assert min(reread["page_cache_share"], warm["page_cache_share"], left["page_cache_share"]) > 0.5
    assert not re.search(r"\[(warm|left)\]: .*storage", process.stderr)
    if cold["device_bytes"] == 0:
        pytest.skip("the temporary folder is not on a disk whose reads the kernel counts")
    assert not re.search(r"\[cold\]: .*storage", process.stderr)


@pytest.mark.parametrize(("utilization", "most", "tried"), [(0, 5, [1, 2, 4, 5]), (100, 0, [1])])
def test_the_search_ends_at_its_limits(utilization, most, tried, tmp_path):
    text = RAW + "[j]\nsteps=3\ncompute_time=1ms\naccelerators=auto\naccelerators_limit=5\n"
    (result,) = results(tmp_path, text, "--utilization", utilization)
    assert (result["accelerators_max"], result["accelerators_max_is_exact"]) == (most, most == 0)
    assert [trial["accelerators"] for trial in result["trials"]] == tried
    assert result["compute_ns"] == result["rank_count"] * 3_000_000
    assert 0 < result["utilization"] < 1


def test_the_search_finds_the_most_that_get_batches(tmp_path):
    text = RAW + "[j]\nbatch_size=150\ncompute_time=5ms\naccelerators=auto\nutilization=0.001\n"
    (result,) = results(tmp_path, text)
    assert (result["accelerators_max"], result["accelerators_max_is_exact"]) == (6, True)
    assert [trial["accelerators"] for trial in result["trials"]] == [1, 2, 4, 6, 7, 8]


def test_generated_data_is_reused_and_finished(tmp_path):
    assert "generating" in bench(tmp_path, RAW + "[j]\n").stderr
    folder = tmp_path / RAW_FOLDER
    assert {len(record) for record in payloads(folder)} == {4080}
    assert "generating" not in bench(tmp_path, RAW + "[j]\n").stderr
    # As an interrupt leaves it.
    (folder / ".headrace-generated").write_text("")
    next(folder.glob("part-00003*")).unlink()
    assert results(tmp_path, RAW + "[j]\n")[0]["records"] == 1000


@pytest.mark.parametrize("was_generated", [False, True])
def test_no_file_of_the_users_is_overwritten(was_generated, tmp_path):
    if was_generated:
        bench(tmp_path, RAW + "[j]\n")
    mine = tmp_path / RAW_FOLDER / "part-00000-of-00004.tfrecord"
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("precious")
    before = names_in(mine.parent)
    assert "move it away" in bench(tmp_path, RAW + "[j]\n", status=1).stderr
    assert (mine.read_text(), names_in(mine.parent)) == ("precious", before)


@pytest.mark.parametrize("line", ["feature=absent:int64", "files=absent"])
def test_what_only_the_data_shows_stops_all_jobs(line, tokens, tmp_path):
    process = bench(tmp_path, f"[global]\nfiles={tokens}\n[a]\n[b]\nstonewall\n{line}\n", status=1)
    assert re.match(r"headrace: job.ini:4: \[b\]: .*absent", process.stderr)
    assert process.stdout == ""


def test_a_failure_keeps_the_results_before_it(tmp_path):
    write_damaged(tmp_path / "bad", 90)
    text = RAW + "[a]\n[b]\nstonewall\nfiles=bad\n"
    process = bench(tmp_path, text, "--json", status=1)
    assert "record 90" in process.stderr
    report = report_of(process)
    assert (report["complete"], [result["name"] for result in report["results"]]) == (False, ["a"])


def test_a_terminal_gets_a_status_line_and_an_interrupt_a_report(tmp_path):
    path = job_file(tmp_path, RAW + "[j]\nnumjobs=2\ntime_based\nruntime=1h\n[k]\nstonewall\n")
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with started(
        "bench", path, "--json", cwd=tmp_path, stderr=terminal, env=environment
    ) as process:
        shown = b""
        while not re.search(
            rb"\[j\] 2 ranks, running .* of 3600.0 s: [1-9][\d,]* records/s", shown
        ):
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGTERM)
        report = json.loads(process.communicate()[0])
    os.close(screen)
    os.close(terminal)
    assert process.returncode == -signal.SIGTERM
    assert (report["complete"], len(report["results"])) == (False, 1)
    assert report["results"][0]["records"] > 0


def test_a_killed_rank_stops_the_others(tmp_path):
    path = job_file(tmp_path, RAW + "[j]\nnumjobs=2\ntime_based\nruntime=1h\n")
    with started("bench", path, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        if not children.exists():
            pytest.skip("this kernel does not list a process's children")
        wait_until(lambda: len(children.read_text().split()) == 2)
        os.kill(int(children.read_text().split()[1]), signal.SIGKILL)
        assert "rank 1 ended abnormally: Killed" in process.communicate()[1]
    assert process.returncode == 1


@pytest.mark.parametrize(
    ("factor", "flags", "status"),
    [(1.04, [], 0), (1.1, [], 1), (1.1, ["--tolerance=10"], 0), (0.5, [], 0)],
)
def test_a_regression_fails(factor, flags, status, tmp_path):
    bench(tmp_path, RAW + "[j]\n", "--save", "now.json")
    earlier = json.loads((tmp_path / "now.json").read_text())
    earlier["results"][0]["records_per_s"] *= factor
    (tmp_path / "earlier.json").write_text(json.dumps(earlier))
    words = ["bench", "--merge", "now.json", "--compare", "earlier.json", *flags]
    process = headrace(*words, cwd=tmp_path, status=status)
    assert f"j: {100 / factor - 100:+.1f}% from" in process.stdout
    assert ("[j] has regressed" in process.stderr) == bool(status)


@pytest.mark.parametrize(
    ("earlier", "message"),
    [
        (
            '{"format": "headrace-bench-1", "results": [{"name": "j", "records_per_s": 1e15}]}',
            "regressed",
        ),
        ('{"format": "headrace-bench-1", "results": [{"name": "k"}, 3]}', "none of these runs"),
        ('{"records_per_s": 1}', "is no report"),
        ("{\n\nnot", "earlier.json:3: this is not JSON"),
    ],
)
def test_a_comparison_never_passes_by_default(earlier, message, tmp_path):
    (tmp_path / "earlier.json").write_text(earlier)
    assert message in bench(tmp_path, RAW + "[j]\n", "--compare=earlier.json", status=1).stderr


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_has_its_plots_and_escapes_text(tmp_path):
    markup = "<script>'\"&amp"
    text = RAW + f"[{markup}]\nsweep=description={markup},caf\xe9\nsweep=threads=1,2\n"
    bench(tmp_path, text.encode("latin-1"), "--html", "page.html")
    page = Page(tmp_path / "page.html")
    assert "script" not in page.tags
    assert {markup, f"description={markup}", "description=caf?"} <= set(page.texts)
    assert {"Records a second", "Records a second, over time", "Wait for a batch"} <= set(
        page.texts
    )
    assert page.tags.count("polyline") == 3 * 4
    assert all(value[0] == "#" for name, value in page.attributes if name in ("href", "src"))
    assert not any(
        re.search(r"nan|inf", value) for name, value in page.attributes if name == "points"
    )


@pytest.mark.parametrize(
    ("sweep", "has_bars"),
    [
        ("shuffle=none,stream,blocks", True),
        ("direct=0,1", True),
        ("seed=1,2,3", True),
        ("bs=4k,64k,1m", False),
    ],
)
def test_only_quantities_are_joined_by_a_line(sweep, has_bars, tmp_path):
    bench(tmp_path, RAW + f"[j]\nsweep={sweep}\n", "--html", "page.html")
    figures = (tmp_path / "page.html").read_text().split("<figcaption>")
    for title in "Records a second<", "MiB/s read", "IOPS", "Read latency, p99":
        (figure,) = [figure for figure in figures if figure.startswith(title)]
        assert figure.count("<rect" if has_bars else "<circle") == sweep.count(",") + 1
        assert ("<polyline" in figure) != has_bars


def test_plots_of_cached_reads_say_so(tmp_path):
    (result,) = results(tmp_path, RAW + "[j]\npre_read\nsweep=threads=1\n", "--html", "page.html")
    if "page_cache_share" not in result:
        pytest.skip("the temporary folder's file system does not tell what it fetches")
    assert "MiB/s read (from the page cache)" in Page(tmp_path / "page.html").texts
