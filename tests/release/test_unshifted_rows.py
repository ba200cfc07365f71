"""The first release never shifted rows of tokens, and its positions go on that way."""

import struct

import pytest
from golden import GOLDEN
from harness import json_lines

TOKENS = struct.pack("<4000H", *range(1000, 5000))
JOB = ["--token-type=uint16", "--sequence-length=300", "--batch-size=10", "--epochs=3", "--print"]


def row_starts(folder, shuffle, *flags):
    for name in "ab":
        (folder / name).write_bytes(TOKENS if name == "a" else TOKENS[::-1])
    job = [folder / "a", folder / "b", *JOB, f"--shuffle={shuffle}", "--feature=tokens:int64[300]"]
    return [row[0] for batch in json_lines("run", *job, *flags) for row in batch["tokens"]]


def first_tokens(shift_a, shift_b):
    backwards = struct.unpack("<4000H", TOKENS[::-1])
    return [*range(1000 + shift_a, 4900, 300)][:13] + [*backwards[shift_b::300]][:13]


@pytest.mark.parametrize("shuffle", ["stream", "full"])
def test_its_position_and_those_that_follow_keep_the_rows(tmp_path, shuffle):
    state = tmp_path / "state"
    old = GOLDEN / f"left-over-{shuffle}.position"
    starts = row_starts(tmp_path, shuffle, "--resume", old, "--steps=4", "--save-state", state)
    starts += row_starts(tmp_path, shuffle, "--resume", state)
    assert set(starts[:16]) < set(first_tokens(0, 0))
    assert sorted(starts[16:]) == sorted(first_tokens(0, 0) * 2)


def test_the_shifts_of_a_new_run_never_change(tmp_path):
    starts = row_starts(tmp_path, "full")
    for epoch, shifts in enumerate([(0, 100), (100, 0), (30, 69)]):
        assert sorted(starts[26 * epoch : 26 * (epoch + 1)]) == sorted(first_tokens(*shifts))
