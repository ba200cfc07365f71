"""Where a name does not say whether a file holds records, its content does, or else the user."""

import gzip
import re

import pytest
from harness import headrace, json_lines, payloads
from layouts import BY_CONTENT, LINES, TOKENS, write_files
from shards import write_megatron

USAGE = 2


def listed(folder, pattern):
    (report,) = json_lines("inspect", pattern, "--json")
    paths = [shard["path"] for shard in report["shards"]], report["left_out"]
    return [[path.removeprefix(f"{folder}/") for path in some] for some in paths]


@pytest.mark.parametrize("layout", [name for name in BY_CONTENT if not BY_CONTENT[name][2]])
def test_records_are_read_and_descriptions_are_not(tmp_path, layout):
    shards, left_out, _ = BY_CONTENT[layout]
    write_files(tmp_path, shards | left_out)
    assert listed(tmp_path, tmp_path / "**") == [sorted(shards), sorted(left_out)]
    texts = [gzip.decompress(data) if ".gz" in name else data for name, data in shards.items()]
    count = sum(len(text.splitlines()) for text in texts)
    assert f"OK: {count:,} records" in headrace("verify", tmp_path / "**").stdout


@pytest.mark.parametrize("layout", [name for name in BY_CONTENT if BY_CONTENT[name][2]])
def test_an_unclear_file_is_refused_with_a_pattern_for_each_reading(tmp_path, layout):
    shards, left_out, unclear = BY_CONTENT[layout]
    write_files(tmp_path, shards | left_out | unclear)
    message = headrace("run", tmp_path / "**", status=USAGE).stderr
    assert f"{tmp_path}/{min(unclear)} " in message
    patterns = re.findall(r"'([^']*)'", message)
    assert [listed(tmp_path, own)[0] for own in patterns] == [sorted(shards), sorted(unclear)]
    if TOKENS not in shards.values():
        assert listed(tmp_path, ",".join(patterns))[0] == sorted(shards | unclear)


def test_a_failed_download_is_not_left_out_as_text(tmp_path):
    write_files(tmp_path, {"a.npy": TOKENS, "b.npy": LINES})
    result = headrace("verify", tmp_path, status=1)
    assert "b.npy" in result.stdout + result.stderr


def test_a_prefix_names_compressed_tokens(tmp_path):
    write_megatron(tmp_path / "d", [[1, 2], [3]])
    plain = payloads(tmp_path / "d")
    data = tmp_path / "d.bin"
    (tmp_path / "d.bin.gz").write_bytes(gzip.compress(data.read_bytes()))
    data.unlink()
    assert len(plain) == 2
    assert payloads(tmp_path / "d") == plain
