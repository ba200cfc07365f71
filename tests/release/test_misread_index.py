"""The first release indexed these files as what they are not. Its indexes must not be believed."""

import struct

import pytest
from golden import GOLDEN
from harness import headrace

TOKENS = ["--token-type=uint16", "--sequence-length=8"]
LLM_C = struct.pack("<3i", 20240520, 1, 16).ljust(1024, b"\0") + struct.pack("<16H", *range(16))


@pytest.mark.parametrize(
    ("name", "content", "flags", "status", "outcome"),
    [
        ("llm-c", LLM_C, TOKENS, 0, "Indexed 2 records"),
        ("json-array", b"[1,\n2,\n3]\n", [], 0, "Indexed 3 records"),
        ("arrow", b"ARROW1" + bytes(58), [*TOKENS, "--format=flat"], 1, "an Arrow file"),
    ],
    ids=["llm-c", "json-array", "arrow"],
)
def test_the_shard_is_scanned_again(tmp_path, name, content, flags, status, outcome):
    (tmp_path / "shard").write_bytes(content)
    (tmp_path / "shard.hridx").write_bytes((GOLDEN / f"misread-{name}.hridx").read_bytes())
    result = headrace("index", tmp_path / "shard", *flags, status=status)
    assert outcome in result.stdout + result.stderr
