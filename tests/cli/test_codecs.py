"""xz, bzip2 and LZ4, as their own tools write and read them."""

import bz2
import lzma
import shutil
import struct
import subprocess

import numpy as np
import pytest
from harness import (
    NUMBERED,
    framed,
    headrace,
    json_lines,
    missing,
    payloads,
    run_suggested,
    summary,
)
from shards import column, npy_bytes, tar_bytes, write, write_megatron

TOKENS = "ids:int64[-1],from=tokens,ragged"
ENDINGS = {"xz": ".xz", "bzip2": ".bz2", "lz4": ".lz4"}
LINES = [b"line %d %x" % (number, number**7 % 2**61) for number in range(20000)]
TEXT = b"\n".join(LINES) + b"\n"


def tool(line, data):
    words = line.split()
    if not shutil.which(words[0]):
        missing(words[0])
    return subprocess.run(words, input=data, stdout=subprocess.PIPE, check=True).stdout


def skippable(size):
    return struct.pack("<II", 0x184D2A50, size) + bytes(size)


@pytest.fixture(params=ENDINGS)
def codec(request):
    return request.param


@pytest.mark.parametrize(
    "line",
    [
        *("xz", "xz -0 --check=none", "xz -9e --check=sha256", "xz -T2 --block-size=50000"),
        *("xz --x86 --delta --lzma2", "bzip2", "bzip2 -1", "lz4", "lz4 -9 -B4 -BD"),
        "lz4 -B5 -BX --no-frame-crc",
    ],
)
def test_what_the_tools_write_is_known_by_its_content(tmp_path, line):
    path = write(tmp_path / "a", tool(line, TEXT))
    assert payloads(path) == payloads(path, "--compression", line.split()[0]) == LINES
    assert f"compression {line.split()[0]}" in headrace("inspect", path).stdout


def test_streams_are_joined_wherever_they_were_split(tmp_path, codec):
    parts = [b"", TEXT[:5], b"", TEXT[5:300001], TEXT[300001:]]
    between = {"xz": bytes(8), "bzip2": b"", "lz4": skippable(3)}[codec]
    path = write(tmp_path / "a", between.join(tool(codec, part) for part in parts) + bytes(512))
    assert payloads(path) == LINES


@pytest.mark.parametrize(("name", "size"), [("a", 4), ("a.lz4", 2000)])
def test_lz4_may_start_with_the_skippable_frame_that_zstd_has_too(tmp_path, name, size):
    assert payloads(write(tmp_path / name, skippable(size) + tool("lz4", TEXT))) == LINES


def test_every_format_is_read_inside(tmp_path, codec):
    def packed(name, data):
        return write(tmp_path / (name + ENDINGS[codec]), tool(codec, data))

    assert payloads(packed("a.tfrecord", framed(*NUMBERED))) == NUMBERED
    assert column("cls:int64", packed("b.tar", tar_bytes([("x.cls", b"7")]))) == [7]
    tokens = np.arange(6, dtype=np.uint16)
    rows = [[0, 1, 2], [3, 4, 5]]
    assert column(TOKENS, packed("c.npy", npy_bytes(tokens.reshape(2, 3)))) == rows
    flat = packed("d.bin", tokens.tobytes())
    assert column(TOKENS, flat, "--token-type=uint16", "--sequence-length=3") == rows
    write_megatron(tmp_path / "e", rows)
    megatron = packed("e.bin", (tmp_path / "e.bin").read_bytes())
    (tmp_path / "e.bin").unlink()
    assert column(TOKENS, megatron) == rows
    assert run_suggested(megatron)["records"] == 2


def test_ranks_and_resuming_use_the_index(tmp_path, codec):
    (tmp_path / "data").mkdir()
    write(tmp_path / "data/a", tool(codec, TEXT))
    headrace("index", tmp_path / "data", "--index-output", tmp_path / "data")
    job = [
        tmp_path / "data",
        "--index-dir",
        tmp_path / "index",
        "--batch-size=100",
        "--remainder=pad",
    ]
    halves = [column(None, *job, f"--rank={rank}", "--world-size=2") for rank in (0, 1)]
    assert sorted(halves[0] + halves[1]) == sorted(LINES)
    assert column(None, *job, "--start-step=150") == LINES[15000:]
    assert summary(*job, "--shuffle=auto")["shuffle"] == "stream"
    assert f"this is {codec}" in headrace("run", *job, "--shuffle=full", status=2).stderr


@pytest.mark.parametrize("lost", [1, 4, 30000])
def test_a_cut_is_an_error_and_no_line_is_half_read(tmp_path, codec, lost):
    stored = tool({"xz": "xz", "bzip2": "bzip2 -1", "lz4": "lz4 -B4"}[codec], TEXT)
    path = write(tmp_path / "a", stored[:-lost])
    assert f"the {codec} file is cut short" in headrace("run", path, status=1).stderr
    *kept, filler = column(None, path, "--on-error=skip")
    assert (kept, filler) == (LINES[: len(kept)], None)
    assert len(kept) > 10000


def test_damage_at_the_start_never_turns_the_file_into_tokens(tmp_path, codec):
    stored = tool(codec, np.arange(5000, dtype=np.uint16).tobytes())
    path = write(tmp_path / "a.bin", stored[:10] + b"\xff" * 50 + stored[60:])
    flags = ["--token-type=uint16", "--sequence-length=1"]
    assert f"the {codec} data is corrupt" in headrace("run", path, *flags, status=1).stderr


@pytest.mark.parametrize("start", [b"BZh9", b"\xfd7zX", b"\x04\x22\x4d\x18"])
def test_tokens_that_start_like_a_magic_number(tmp_path, start):
    data = start + np.arange(1000, 1998, dtype=np.uint16).tobytes()
    flags = [write(tmp_path / "a", data), "--token-type=uint16", "--sequence-length=1000"]
    assert column(TOKENS, *flags) == [np.frombuffer(data, np.uint16).tolist()]


def test_text_that_starts_like_bzip2(tmp_path):
    assert payloads(write(tmp_path / "a", b"BZh1 is a level\n")) == [b"BZh1 is a level"]


def test_legacy_lz4_is_refused(tmp_path):
    path = write(tmp_path / "a", tool("lz4 -l", TEXT))
    assert "without -l" in headrace("run", path, "--token-type=uint16", status=1).stderr


def test_an_xz_dictionary_counts_against_the_memory_limit(tmp_path):
    large = tool("xz --lzma2=preset=0,dict=64MiB", b"one\n")
    path = write(tmp_path / "a", large)
    assert "memory_limit" in headrace("run", path, "--memory-limit=60MiB", status=1).stderr
    assert summary(path, "--memory-limit=200MiB")["records"] == 1
    assert payloads(write(path, lzma.compress(b"") + large)) == [b"one"]
    write(path, lzma.compress(b"zero\n") + large)
    assert "at one level" in headrace("run", path, status=1).stderr


def test_bzip2_may_expand_more_than_any_other_codec(tmp_path):
    path = write(tmp_path / "a", bz2.compress(bytes(2**24)))
    job = [
        path,
        "--token-type=uint16",
        "--sequence-length=4096",
        "--batch-size=1",
        "--start-step=1024",
    ]
    assert summary(*job)["records"] == summary(*job)["records"] == 1024


@pytest.mark.parametrize("count", [0, 3000])
def test_the_tools_read_what_is_written(tmp_path, codec, count):
    headrace("generate", tmp_path / "plain", f"--records={count}", "--shards=1")
    headrace("generate", tmp_path / "a", f"--records={count}", "--shards=1", "--compression", codec)
    (plain,), (packed,) = (tmp_path / "plain").iterdir(), (tmp_path / "a").iterdir()
    assert packed.name == plain.name + ENDINGS[codec]
    assert tool(f"{codec} -d", packed.read_bytes()) == plain.read_bytes()


@pytest.mark.parametrize("command", ["generate", "convert"])
def test_the_ending_of_the_output_chooses_its_compression(tmp_path, tokens, command):
    start = (
        ["generate", "--records=9"] if command == "generate" else ["convert", tokens, "--output"]
    )
    headrace(*start, f"{tmp_path}/a.tfrecord.zst/")
    starts = {path.read_bytes()[:4] for path in (tmp_path / "a.tfrecord.zst").glob("*.zst")}
    assert starts == {b"\x28\xb5\x2f\xfd"}
    headrace(*start, tmp_path / "b.gz", "--compression=GZIP:1")
    (report,) = json_lines("inspect", tmp_path / "b.gz", "--json")
    assert report["shards"][0]["compression"] == "gzip"
    for other in "none", "gzip":
        message = headrace(*start, tmp_path / "c.zst", "--compression", other, status=2).stderr
        assert f"says zstd, but --compression is {other}" in message
    assert not (tmp_path / "c.zst").exists()


def test_an_index_from_a_release_without_the_codec_is_not_believed(tmp_path):
    """Release 0.1.0 took the stored bytes of these four tokens for tokens, and indexed them."""
    shard = "425a6839314159265359de59115b00000240007c0020002183419a02e04b8bb9229c28486f2c88ad8000"
    index = (
        "7fdb67c302000000000000000000000000000000000000000000000000000000aaaaaaaaaa02260000000000"
        "00001500000000000000ffffffffffffffff2a00000000000000260000000000000000000000000000000000"
        "000000000000a88d33550000000001000000000000000000000000000000ffffffffffffffff020000000000"
        "000000000000010600003bf35c325194c1eba483f781010000004852494e44455800"
    )
    write(tmp_path / "a.hridx", bytes.fromhex(index))
    job = [
        write(tmp_path / "a", bytes.fromhex(shard)),
        "--token-type=uint16",
        "--sequence-length=1",
    ]
    assert sorted(column(TOKENS, *job, "--shuffle=auto")) == [[1], [2], [3], [4]]
    assert "Indexed 4 records" in headrace("index", *job).stdout
