"""perf/compare.py on tiny data: it measures, keeps what it did not rerun, and writes the docs."""

import gzip
import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import BUILD, HEADRACE, ROOT, call, missing


def compare(folder, *words, **options):
    flags = [f"--headrace={HEADRACE}", "--rounds=2", "--seconds=0.05", f"--write={folder}"]
    call(sys.executable, ROOT / "perf/compare.py", folder, *flags, *words, **options)
    return json.loads((folder / "benchmarks.json").read_text())


LIMIT = BUILD / "perf/limit"
needs_limit = pytest.mark.skipif(
    not LIMIT.exists() or "avx2" not in Path("/proc/cpuinfo").read_text(),
    reason="perf/limit needs AVX2 and ISA-L",
)


@needs_limit
def test_a_rerun_replaces_only_its_own_figures(tokens, tmp_path):
    shutil.copytree(tokens, tmp_path / "tokens")
    limit = ["--workloads=tokens", "--parts", "limit"]
    first = compare(tmp_path, *limit, "scaling")
    second = compare(tmp_path, *limit)
    assert first[0]["against"] == second[0]["against"] == "no engine"
    assert first[0]["theirs"] != second[0]["theirs"]
    assert first[1:] == second[1:]
    assert {"1 thread", "2 threads", "ten epochs"} <= {each["against"] for each in second}
    assert len(list((tmp_path / "work/ten-times/tokens").iterdir())) == 40
    assert (tmp_path / "benchmarks.md").read_text().count("| no engine |") == 1


@needs_limit
def test_the_yardstick_decodes_and_checks_every_whole_batch(tokens, tmp_path):
    def measure(workload, threads, *shards):
        found = json.loads(call(LIMIT, workload, threads, *shards).stdout)
        return found["records"], found["checksum"]

    shards = sorted(tokens.glob("part-*"))
    records, checksum = measure("tokens", 1, *shards)
    assert records == 4 * (750 // 256 * 256)
    assert measure("tokens", 9, *shards)[0] == records

    for shard in shards:
        (tmp_path / shard.name).write_bytes(gzip.compress(shard.read_bytes(), 1))
    assert measure("tokens-gzip", 1, *sorted(tmp_path.iterdir())) == (records, checksum)

    damaged = bytearray(shards[0].read_bytes())
    damaged[-10] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    assert "checksum" in call(LIMIT, "tokens", 1, tmp_path / "damaged", status=1).stderr


def test_the_table_and_the_chart_follow_from_the_stored_figures(tmp_path):
    rates = {"tf.data": [1e5, 2e5, 9e5], "RecordInput": [5e5], "DALI": [999_700 / 10]}
    stored = [
        {"part": "peers", "row": "`tokens`", "unit": "records/s", "ours": [3e6]}
        | {"against": peer, "theirs": theirs}
        for peer, theirs in rates.items()
    ]
    (tmp_path / "benchmarks.json").write_text(json.dumps(stored))
    page = tmp_path / "benchmarks.md"
    page.write_text("Before.\n")
    compare(tmp_path, "--parts")
    page.write_text(text := page.read_text() + "After.\n")
    compare(tmp_path, "--parts")
    assert page.read_text() == text
    assert text.startswith("Before.\n")
    assert "| `tokens` | 3.00 M | **200 k** | 500 k | 100 k | 15.0 |" in text
    labels = set(ElementTree.parse(tmp_path / "benchmarks.svg").getroot().itertext())
    assert {"Headrace 3.00 M", "tf.data 200 k", "15.0\xd7"} <= labels


def test_the_queues_lose_nothing(tmp_path):
    if not all(Path("/usr/include", name).exists() for name in ("ck_ring.h", "concurrentqueue")):
        missing("libck-dev and libconcurrentqueue-dev")
    stored = compare(tmp_path, "--parts", "mpmc")
    assert {each["against"] for each in stored} == {"moodycamel", "Concurrency Kit"}


def test_text_is_set_against_its_fastest_peer(tmp_path):
    details = {"stored": [9e7], "new_with_loading": [4.5e7], "stored_with_loading": [7.5e7]}
    details |= {"loading_s": [0.1], "peak_mib": [300], "their_peak_mib": [1500]}
    stored = [
        {"part": "text", "row": "`text`", "unit": "tokens/s", "ours": [6e7], "details": details}
        | {"against": peer, "theirs": [rate]}
        for peer, rate in {"datasets": 7.5e5, "gigatoken": 5e7}.items()
    ]
    (tmp_path / "benchmarks.json").write_text(json.dumps(stored))
    compare(tmp_path, "--parts")
    text = (tmp_path / "benchmarks.md").read_text().replace("\xd7", "x")
    assert "| 60.0 M (300 MiB) | 50.0 M (1.20x; 1,500 MiB) | 750 k (80.0x; 1,500 MiB) |" in text
    assert "| 60.0 M (1.20x) | 90.0 M (1.80x) | 45.0 M (0.90x) | 75.0 M (1.50x) | 100 ms |" in text
    labels = set(ElementTree.parse(tmp_path / "benchmarks.svg").getroot().itertext())
    assert {"Headrace 60.0 M", "gigatoken 50.0 M", "datasets 750 k", "1.2\xd7"} <= labels
