"""perf/table_rates.py on tiny data. It fails by itself if the sides read different counts."""

import sys

import pytest
from harness import ROOT, call

pytest.importorskip("pyarrow")
pytest.importorskip("polars")


def test_each_comparison_gives_its_rows(tmp_path):
    small = ["--scale=0.001", "--text", ROOT / "docs/reference/formats.md"]
    call(sys.executable, ROOT / "perf/make_tables.py", tmp_path, *small)
    parts = ["clicks-parquet", "text", "text-jsonl"]
    script = [ROOT / "perf/table_rates.py", tmp_path, "--rounds=1", "--parts", *parts]
    lines = call(sys.executable, *script).stdout.splitlines()[3:]
    rows = [line.strip("| ").split(" | ") for line in lines]
    assert list(dict.fromkeys(row[0] for row in rows)) == [f"`{part}`" for part in parts]
    assert len({row[2] for row in rows}) == len(rows) == 6
