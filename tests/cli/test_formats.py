"""What holds for every format: detection, the index, ranks and resuming."""

import ctypes
import ctypes.util
import gzip
import json

import numpy as np
import pytest
from harness import LFS_POINTER, NUMBERED, framed, headrace, payloads, summary
from shards import column, npy_bytes, tar_bytes, write, write_megatron

SHARDS = 3
COUNT = 700


def zstd_frames(data):
    """Frames that end in the middle of records, and of tokens."""
    library = ctypes.CDLL(ctypes.util.find_library("zstd"))
    out = ctypes.create_string_buffer(20000)
    frames = []
    for start in range(0, len(data), 9001):
        part = data[start : start + 9001]
        size = library.ZSTD_compress(
            out, ctypes.c_size_t(len(out)), part, ctypes.c_size_t(len(part)), 1
        )
        frames.append(out.raw[:size])
    return b"".join(frames)


def make_shard(form, stem, number):
    """Returns its path, the flags that read it, and its records."""
    rng = np.random.default_rng(number)
    names = [f"{number}-{place}" for place in range(COUNT)]
    if form == "tar":
        members = [(f"{name}.txt", rng.bytes(rng.integers(900))) for name in names]
        records = [
            tar_bytes([member])[: 512 + -(-len(member[1]) // 512) * 512] for member in members
        ]
        return write(stem, tar_bytes(members)), [], records
    if form == "jsonl":
        records = [json.dumps({name: "x" * rng.integers(200)}).encode() for name in names]
        text = b"".join(record + b"\r\n" * rng.integers(1, 4) for record in records)
        return write(stem, b"\xef\xbb\xbf" + text), [], records
    documents = [[*rng.integers(1, 60000, rng.integers(2, 99)), 0] for _ in names]
    records = [np.array(document, np.uint16).tobytes() for document in documents]
    data = b"".join(records)
    if form == "megatron":
        return write_megatron(stem, documents), [], records
    if form == "flat":
        return write(stem, data), ["--token-type=uint16", "--split-at-token=0"], records
    rows = [data[start : start + 102] for start in range(0, len(data) - 101, 100)]
    # With no token left over, a shuffle does not shift the rows.
    array = np.frombuffer(data, np.uint16)[: 50 * len(rows) + 1]
    return write(stem, npy_bytes(array)), ["--sequence-length=50", "--overlap"], rows


@pytest.mark.parametrize("codec", [bytes, gzip.compress, zstd_frames])
@pytest.mark.parametrize("form", ["tar", "jsonl", "npy", "flat", "megatron"])
def test_every_order_gives_every_record(tmp_path, form, codec):
    folder = tmp_path / "data"
    folder.mkdir()
    records = []
    for number in range(SHARDS):
        path, flags, own = make_shard(form, folder / f"part-{number}", number)
        write(path, codec(path.read_bytes()))
        records += own
    job = [folder, *flags, "--batch-size=50"]
    stream = [*job, "--shuffle=stream", "--shuffle-buffer=100"]
    scanned = column(None, *stream)
    assert payloads(folder, *flags) == records
    assert f"{len(records):,} records" in headrace("index", folder, *flags).stdout
    assert f"OK: {len(records):,} records" in headrace("verify", folder, *flags).stdout
    assert column(None, *stream, "--start-step=1") == scanned[50:]
    assert column(None, *job, "--start-step=17") == records[850:]

    seeking = (
        [] if codec is gzip.compress else [["--shuffle=full"], ["--shuffle=blocks", "--direct"]]
    )
    for order in [["--shuffle=stream"], *seeking]:
        ranks = [
            column(None, *job, *order, "--world-size=5", f"--rank={rank}", "--remainder=pad")
            for rank in range(5)
        ]
        assert sorted(record for rank in ranks for record in rank if record) == sorted(records)


@pytest.mark.parametrize("form", ["jsonl", "npy", "megatron"])
def test_blocks_of_several_records(tmp_path, form):
    records = []
    for number in range(8):
        _, flags, own = make_shard(form, tmp_path / f"part-{number}", number)
        records += own
    assert sorted(column(None, tmp_path, *flags, "--shuffle=blocks")) == sorted(records)


def test_options_that_move_records_have_their_own_index_and_positions(tmp_path):
    path = write(tmp_path / "a", npy_bytes(np.arange(1000)))
    state = tmp_path / "state"
    for flags, count in (
        (["--sequence-length=10"], 100),
        (["--sequence-length=10", "--overlap"], 99),
    ):
        assert summary(path, *flags, "--shuffle=full", "--save-state", state)["records"] == count
    refusal = headrace("run", path, "--sequence-length=10", "--resume", state, status=1).stderr
    assert "the options that cut them" in refusal


GOOD = {
    "tfrecord": framed(*NUMBERED),
    "tar": tar_bytes([(f"{number}.txt", b"text") for number in range(100)]),
    "jsonl": b'{"text": "words"}\n' * 100,
    "lines": b"words\n" * 100,
    "flat": np.arange(200, dtype=np.uint16).tobytes(),
}
NOTES = b"# Notes\n\nThese are the shards that we train on.\n"
STRAYS = [
    *((form, LFS_POINTER, "Git LFS pointer") for form in GOOD),
    *((form, NOTES, "it is text") for form in ("tfrecord", "tar", "flat")),
    ("jsonl", NOTES, "no JSON object"),
    ("jsonl", b'{\n  "shards": 1\n}\n', "spread over lines"),
    ("lines", b'[\n  {"text": "words"}\n]\n', "one JSON array"),
    ("lines", bytes(range(99)), "binary data"),
    ("lines", b"one\rtwo\r", "CR alone"),
]


@pytest.mark.parametrize("name", ["a", "z"])
@pytest.mark.parametrize(("form", "stray", "cause"), STRAYS)
def test_a_stray_file_is_not_read(tmp_path, form, stray, cause, name):
    write(tmp_path / "m", GOOD[form])
    write(tmp_path / name, stray)
    flags = ["--token-type=uint16", "--sequence-length=2"] if form == "flat" else []
    message = headrace("run", tmp_path, *flags, status=1).stderr
    assert f"/{name}: " in message
    assert cause in message
    skipping = summary(tmp_path, *flags, "--on-error=skip")
    assert (skipping["records"], skipping["records_skipped"]) == (100, 1)
    headrace("convert", tmp_path, *flags, "--output", tmp_path / "out", status=1)


def test_two_formats_are_an_error_even_when_skipping(tmp_path):
    write(tmp_path / "a", GOOD["tfrecord"] * 3)
    write(tmp_path / "b", GOOD["tar"])
    for flags in [], ["--shuffle=full"]:
        message = headrace("run", tmp_path, "--on-error=skip", *flags, status=1).stderr
        assert f"/b: this is a tar file, but {tmp_path}/a is a TFRecord file" in message
    assert "one format" in headrace("verify", tmp_path, status=1).stdout


@pytest.mark.parametrize("header", [b"x\x9c", b"x^", b"x\xda"])
@pytest.mark.parametrize("size", [2, 4, 6])
def test_a_cut_zlib_shard_is_not_lines(tmp_path, header, size):
    path = write(tmp_path / "a", header + b"]\xce\xbfJ\xc3P"[:size])
    assert "zlib file is cut short" in headrace("run", path, status=1).stderr


def test_text_may_be_named_after_a_shard(tmp_path):
    assert payloads(write(tmp_path / "a.tfrecord.txt", b"one\ntwo\n")) == [b"one", b"two"]


@pytest.mark.parametrize(
    "name",
    ["a.tfrecord", "a.tfrecords-00-of-02", "a.tf_record", "a.record", "a.tar", "a.npy.gz"],
)
def test_a_failed_download_is_not_lines(tmp_path, name):
    path = write(tmp_path / name, b"<html>\nNot found\n</html>\n")
    assert "it is a web page" in headrace("run", path, status=1).stderr
    assert len(payloads(path, "--format=lines")) == 3
