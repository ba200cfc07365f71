"""Text in UTF-16 and UTF-32, which only a byte order mark makes known."""

import bz2
import gzip
import lzma
import random

import numpy as np
import pytest
from harness import headrace, payloads, summary, write_shard
from shards import column, write
from test_formats import zstd_frames

ENCODINGS = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
TOKENS = "ids:int64[-1],from=tokens,ragged"


def marked(text, encoding="utf-16-le"):
    return f"\ufeff{text}".encode(encoding, "surrogatepass")


def random_lines(count):
    """U+0A0A and U+010A have the byte of a newline, and the emoji takes two units of UTF-16."""
    rng = random.Random(count)
    words = ("".join(rng.choices("a é\u0a0a\u010a漢😀", k=rng.randrange(60))) for _ in range(count))
    return [f'{{"text": "{text}"}}' for text in words]


@pytest.mark.parametrize("count", [1, 8000])
@pytest.mark.parametrize("codec", [bytes, gzip.compress, zstd_frames, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_records_are_those_of_utf8(tmp_path, encoding, codec, count):
    lines = random_lines(count)
    path = write(tmp_path / "a", codec(marked("\r\n".join(lines), encoding)))
    assert payloads(path) == [line.encode() for line in lines]


@pytest.mark.parametrize("codec", [bytes, zstd_frames])
def test_ranks_and_resuming_beside_utf8(tmp_path, codec):
    lines = random_lines(600)
    write(tmp_path / "a", "\n".join(lines[:300]).encode())
    write(tmp_path / "b", codec(marked("\n".join(lines[300:]))))
    expected = [line.encode() for line in lines]
    assert column(None, tmp_path, "--batch-size=10", "--start-step=45") == expected[450:]
    job = [tmp_path, "--shuffle=auto", "--batch-size=10", "--world-size=2", "--remainder=pad"]
    assert sorted(column(None, *job, "--rank=0") + column(None, *job, "--rank=1")) == sorted(
        expected
    )
    assert "this is utf-16" in headrace("run", tmp_path, "--shuffle=full", status=2).stderr


@pytest.mark.parametrize("flag", ["--format=lines", "--format=jsonl", "--compression=none"])
def test_stating_the_format_or_compression_changes_nothing(tmp_path, flag):
    assert payloads(write(tmp_path / "a", marked('{"a": "é"}\n')), flag) == ['{"a": "é"}'.encode()]


def test_a_mark_alone_is_an_empty_file(tmp_path):
    write(tmp_path / "a.txt", marked(""))
    write(tmp_path / "b.txt", marked("word\n"))
    assert payloads(tmp_path) == [b"word"]


@pytest.mark.parametrize("codec", [bytes, gzip.compress])
@pytest.mark.parametrize("count", [2, 3000])
@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (b"x", "cut short inside a character"),
        (b"x\0\x3d\xd8", "cut short inside a character"),
        (b"\x3d\xd8x\0\n\0", "not valid UTF-16LE"),
        (b"\0\xdc\n\0", "not valid UTF-16LE"),
    ],
)
def test_a_fault_is_an_error_at_its_line(tmp_path, tail, cause, count, codec):
    path = write(tmp_path / "a", codec(marked("line\n" * count) + tail))
    message = headrace("run", path, status=1).stderr
    assert cause in message
    assert f"record {count}" in message
    assert column(None, path, "--on-error=skip") == [b"line"] * count + [None]


@pytest.mark.parametrize("count", [2, 3000])
def test_a_cut_in_the_compression_is_not_hidden(tmp_path, count):
    path = write(tmp_path / "a", gzip.compress(marked("line\n" * count))[:-3])
    assert "gzip file is cut short" in headrace("run", path, status=1).stderr


@pytest.mark.parametrize("codec", [bytes, gzip.compress])
@pytest.mark.parametrize(("first", "kind"), [(0xFEFF, "<u2"), (0xFFFE, "<u2"), (0xFEFF, "<u4")])
def test_tokens_that_start_like_a_mark_are_never_converted(tmp_path, first, kind, codec):
    tokens = [first, 464, 2068, 0, 7586, 13]
    path = write(tmp_path / "a", codec(np.array(tokens, kind).tobytes()))
    flags = [f"--token-type={np.dtype(kind).name}", "--sequence-length=6"]
    assert column(TOKENS, path, *flags) == [tokens]
    assert "token_type if it is tokens" in headrace("run", path, status=1).stderr
    like_text = [first, 464, ord(" "), 2068, 7586, 50256]
    write(path, codec(np.array(like_text, kind).tobytes()))
    assert column(TOKENS, path, *flags) == [like_text]


def test_text_with_no_spaces_needs_a_name_or_a_format_that_says_so(tmp_path):
    line = "漢字" * 200
    path = write(tmp_path / "a", marked(line))
    assert "set format=lines" in headrace("run", path, status=1).stderr
    assert payloads(path, "--format=lines") == [line.encode()]
    assert payloads(write(tmp_path / "a.txt", marked(line))) == [line.encode()]


def test_notes_beside_tokens_do_not_become_tokens(tmp_path):
    write(tmp_path / "a.bin", np.arange(200, dtype=np.uint16).tobytes())
    write(tmp_path / "b.txt", marked("These are the tokens that we train on, in one file.\n"))
    job = [tmp_path / "a.bin", tmp_path / "b.txt", "--token-type=uint16", "--sequence-length=1"]
    assert "b.txt" in headrace("run", *job, status=1).stderr
    assert summary(*job, "--on-error=skip")["records"] == 200


def test_a_record_whose_length_spells_a_mark(tmp_path):
    assert payloads(write_shard(tmp_path / "a", b"x" * 0xFEFF)) == [b"x" * 0xFEFF]
