"""Reports that release 0.1.0 saved, as two ranks under `--meet none`, still open whole."""

import json

from benching import needs_bench
from golden import GOLDEN
from harness import headrace

pytestmark = needs_bench

RANKS = [GOLDEN / f"bench-rank-{rank}.json" for rank in range(2)]
STORED = [json.loads(path.read_text()) for path in RANKS]


def test_a_report_keeps_every_field_and_gains_none():
    assert json.loads(headrace("bench", "--merge", RANKS[0], "--json").stdout) == STORED[0]


def test_its_text_and_page_show_only_what_it_has(tmp_path):
    text = headrace("bench", "--merge", RANKS[0], "--html", tmp_path / "page.html").stdout
    page = (tmp_path / "page.html").read_text()
    for result in STORED[0]["results"]:
        assert f"{round(result['records_per_s']):,}" in text
        assert f"{round(result['iops']):,}" in page
    assert "MiB/s read" in page
    for absent in "Read latency", "Other work", "Mount":
        assert absent not in text + page


def test_reports_merge_and_compare():
    merged = json.loads(headrace("bench", "--merge", *RANKS, "--json").stdout)["results"]
    for result, *parts in zip(merged, *(report["results"] for report in STORED), strict=True):
        assert set(result) == set(parts[0])
        for name in "records", "reads", "device_bytes":
            assert result[name] == sum(part[name] for part in parts)
    assert "+0.0% from" in headrace("bench", "--merge", RANKS[0], "--compare", RANKS[0]).stdout
