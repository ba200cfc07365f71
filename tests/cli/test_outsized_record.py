"""One large first line made every record seem large, so they were read and handed over singly."""

import pytest
from harness import summary


@pytest.mark.parametrize("shuffle", ["none", "blocks"])
def test_a_large_first_line_costs_no_more_than_a_large_last_one(tmp_path, shuffle):
    large, small = b"x" * (2 << 20) + b"\n", b"".join(b"%09d\n" % n for n in range(400_000))
    flags = [
        "--shuffle",
        shuffle,
        "--shuffle-buffer",
        100_000,
        "--batch-size",
        1000,
        "--threads",
        1,
    ]
    costs = []
    for name, text in ("first", large + small), ("last", small + large):
        (tmp_path / name).write_bytes(text)
        costs.append(summary(tmp_path / name, *flags))
    first, last = costs
    assert first["records"] == last["records"] == 400_001
    assert first["reads"] < 1.5 * last["reads"]
    assert first["memory_bytes_peak"] < last["memory_bytes_peak"] + 6 * len(large)
