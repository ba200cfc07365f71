"""Indexes whose checksums are right, and whose numbers no shard could give."""

import struct

import pytest
from harness import headrace, json_lines, masked_crc

TOKENS = ["--token-type", "uint16", "--sequence-length", 4]
JOB = [*TOKENS, "--feature", "tokens:int32[4]", "--shuffle", "full", "--print"]
SUMMARY, SEAL = -120, -24


def crc(data):
    rotated = int.from_bytes(masked_crc(data), "little") - 0xA282EAD8 & 0xFFFFFFFF
    return (rotated << 15 | rotated >> 17) & 0xFFFFFFFF


@pytest.fixture
def shard(tmp_path):
    (tmp_path / "shard").write_bytes(struct.pack("<400H", *range(400)))
    own_cache = ["--index-dir", tmp_path / "first"]
    headrace("index", tmp_path / "shard", *TOKENS, *own_cache, "--index-output", tmp_path)
    return tmp_path / "shard"


@pytest.mark.parametrize(
    ("byte", "bits"), [(5, 1), (17, 1), (45, 1), (56, 1), (80, 1), (88, 1), (92, 64), (93, 64)]
)
def test_such_a_summary_is_passed_over(shard, tmp_path, byte, bits):
    index = bytearray((tmp_path / "shard.hridx").read_bytes())
    index[SUMMARY + byte] ^= bits
    index[SEAL + 8 : SEAL + 12] = struct.pack("<I", crc(index[SUMMARY:SEAL]))
    (tmp_path / "shard.hridx").write_bytes(index)
    expected = json_lines("run", shard, *JOB, "--index-dir", tmp_path / "first")
    assert json_lines("run", shard, *JOB) == expected


def test_a_page_that_points_past_the_shard_is_an_error_once(shard, tmp_path):
    index = bytearray((tmp_path / "shard.hridx").read_bytes())
    page = slice(4, SUMMARY - 8)
    seed = int.from_bytes(index[:4], "little") ^ crc(index[page])
    index[12] = 1
    index[:4] = struct.pack("<I", crc(index[page]) ^ seed)
    (tmp_path / "shard.hridx").write_bytes(index)
    assert "cannot lie at offset" in headrace("run", shard, *JOB, status=1).stderr
    assert sum(len(batch["tokens"]) for batch in json_lines("run", shard, *JOB)) == 100
