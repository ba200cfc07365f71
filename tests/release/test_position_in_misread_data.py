"""Positions of the first release, in data of which it counted some shard's records differently."""

import struct

import pytest
from golden import GOLDEN
from harness import headrace

TOKENS = ["--token-type=uint16", "--sequence-length=8"]
SKIP = "--on-error=skip"
BARE = struct.pack("<4000H", *range(1000, 5000))
LLM_C = struct.pack("<3i", 20240520, 1, 4000).ljust(1024, b"\0") + BARE
LINES = "".join(f"line {number}\n" for number in range(500))


def npy(descr):
    header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (500, 8), }}"
    return b"\x93NUMPY\x01\0\x76\0" + header.ljust(117).encode() + b"\n" + BARE


# The first shard is long enough to be all that a position's digest sees.
LATER = {
    "header": (BARE, LLM_C, TOKENS, "read as tokens the header of"),
    "utf-16": (LINES.encode(), LINES.encode("utf-16"), ["--format=lines"], "could not decode"),
    "foreign": (BARE, b"FEA1\0\0\0\0" + BARE, [*TOKENS, SKIP], "may have found records in"),
    "big-endian": (npy("<u2"), npy(">u2"), [SKIP], "did not know the layout of"),
    "floats": (npy("<u2"), npy("<f2"), [SKIP], "did not know the layout of"),
}


def command(folder, first, second, flags):
    (folder / "a").write_bytes(first)
    (folder / "b").write_bytes(second)
    return ["run", folder / "a", folder / "b", *flags, "--shuffle=auto", "--batch-size=10"]


@pytest.mark.parametrize("name", LATER)
def test_a_later_shard_is_named(tmp_path, name):
    run = command(tmp_path, *LATER[name][:3])
    message = headrace(*run, "--resume", GOLDEN / f"misread-later-{name}.position", status=1).stderr
    assert f"{LATER[name][3]} {tmp_path}/b" in message
    assert "set start_epoch=0" in message
    headrace(*run, "--start-epoch=0")


def test_bare_tokens_go_on(tmp_path):
    run = [*command(tmp_path, BARE, BARE[::-1], TOKENS), "--print"]
    resumed = headrace(*run, "--resume", GOLDEN / "bare-tokens.position")
    assert (
        resumed.stdout.splitlines()
        == headrace(*run, "--shuffle-buffer=10000").stdout.splitlines()[3:]
    )


def test_a_refusal_for_other_data_names_the_version(tmp_path):
    run = command(tmp_path, LLM_C, BARE, TOKENS)
    message = headrace(*run, "--resume", GOLDEN / "misread-first-header.position", status=1).stderr
    assert "Version 0.1 saved it, and may have read these files differently" in message
    assert "set start_epoch=0" in message
