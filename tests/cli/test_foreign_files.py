"""A file of a known kind is never taken for tokens or text, and a refusal says what it is."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import struct
import wave
import zipfile

import numpy as np
import pytest
from harness import NUMBERED, framed, headrace, payloads
from shards import column, write

TOKENS = np.arange(100, 1124, dtype="<u2")
DATA = TOKENS.tobytes()
AS_TOKENS = ["--token-type=uint16", "--sequence-length=8"]


def written(save):
    out = io.BytesIO()
    save(out)
    return out.getvalue()


def zipped(name):
    def save(out):
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr(name, DATA)

    return written(save)


def recording(out):
    with wave.open(out, "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(DATA)


def database():
    connection = sqlite3.connect(":memory:")
    connection.execute("create table tokens (id)")
    data = connection.serialize()
    connection.close()
    return data


def with_offsets(count, between=b""):
    """As LitData and MDS lay out their items."""
    offsets = 4 * (count + 2) + len(between) + len(DATA) * np.arange(count + 1)
    return np.array([count, *offsets], "<u4").tobytes() + between + DATA * count


def safetensors():
    header = json.dumps({"ids": {"dtype": "U16", "shape": [1024], "data_offsets": [0, 2048]}})
    return struct.pack("<Q", len(header)) + header.encode() + DATA


COLUMNS = b'{"column_encodings": ["bytes"], "column_names": ["ids"]}'
# The starts of files that pyarrow, Polars and torch.save() write.
ARROW_STREAM = bytes.fromhex(
    "ffffffff780000001000000000000a000c000600050008000a000000000104000c000000"
)
POLARS_STREAM = bytes.fromhex(
    "ffffffff7800000004000000f2ffffff140000000400010000000a000b0008000a000400"
)
PARQUET = bytes.fromhex("504152311504158040158a404c1580101500120000")
OLD_TORCH = pickle.dumps(0x1950A86A20F9469CFC6C, 2)

LZMA = lzma.compress(DATA, lzma.FORMAT_ALONE)
# The start of what compress makes of the tokens.
DOT_Z = bytes.fromhex(
    "1f9d90640094016006c019006800a401a006c01a006c00b401e006c01b007000"
    "c4012007c01c007400d4016007c01d007800e401a007c01e007c00f401e007c0"
)

FOREIGN = {
    "a zip archive": [zipped("tokens.bin")],
    "a NumPy .npz archive": [
        written(lambda out: np.savez(out, TOKENS)),
        written(lambda out: np.savez_compressed(out, ids=TOKENS)),
    ],
    "a file from torch.save()": [zipped("tokens/data.pkl"), OLD_TORCH + DATA],
    "a Python pickle": [
        pickle.dumps(value, protocol)
        for value in (TOKENS, TOKENS.tolist(), {"ids": TOKENS})
        for protocol in (2, 3, 4, 5)
    ],
    "a safetensors file": [safetensors()],
    "an ORC file": [bytes.fromhex("4f52430a071205088008") + DATA],
    "an HDF5 file": [b"\x89HDF\r\n\x1a\n" + DATA],
    "a GGUF model": [b"GGUF\3\0\0\0" + DATA],
    "an SQLite database": [database()],
    "a 7z archive": [b"7z\xbc\xaf\x27\x1c\0\4" + DATA],
    "an ArrayRecord or Riegeli file": [bytes.fromhex("83af70d10d884a3f") + DATA],
    "a LitData chunk": [with_offsets(1), with_offsets(300)],
    "an MDS shard": [with_offsets(2, COLUMNS), with_offsets(300, COLUMNS)],
    "LZMA data": [LZMA, LZMA[:5] + struct.pack("<Q", len(DATA)) + LZMA[13:]],
    "lzip data": [b"LZIP\1\x0c" + LZMA[13:]],
    "lzop data": [b"\x89LZO\0\r\n\x1a\n" + DATA],
    "compress (.Z) data": [DOT_Z],
    "Snappy data": [b"\xff\x06\0\0sNaPpY" + DATA, b"\x82SNAPPY\0" + DATA],
    "S2 data": [b"\xff\x06\0\0S2sTwO" + DATA],
    "a WAV recording": [written(recording)],
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_known_kind_is_named_and_never_read(tmp_path, kind):
    ways = [[], AS_TOKENS, [*AS_TOKENS, "--format=flat"], ["--format=npy"], ["--format=lines"]]
    for data in FOREIGN[kind]:
        path = write(tmp_path / "a.bin", data)
        for flags in ways:
            message = headrace("run", path, *flags, status=1).stderr
            assert f"offset 0: it is {kind}" in message
            assert "token_type" not in message


@pytest.mark.parametrize("shuffle", ["none", "full"])
def test_among_tokens_it_is_one_bad_record(tmp_path, shuffle):
    write(tmp_path / "a.bin", DATA)
    write(tmp_path / "b.bin", zipped("tokens.bin"))
    flags = [*AS_TOKENS, "--on-error=skip", f"--shuffle={shuffle}"]
    rows = column("tokens:int64[8]", tmp_path, *flags)
    rows.remove(None)
    assert sorted(rows) == TOKENS.reshape(-1, 8).tolist()


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (gzip.compress(DATA), "gzip data"),
        (lzma.compress(DATA), "xz data"),
        (bz2.compress(DATA, 1), "bzip2 data"),
        (b"\x04\x22\x4d\x18\x60\x40\x82\x00\x08\x00\x80" + DATA + bytes(4), "LZ4 data"),
        (b"\x28\xb5\x2f\xfd\x00\x28\x01\x40\x00" + DATA, "zstd data"),
        (("some words\n" * 99).encode("utf-16"), "text in UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_left_encoded_is_no_tokens(tmp_path, data, kind):
    plain = write(tmp_path / "a", data)
    twice = write(tmp_path / "b", gzip.compress(data))
    for job in [plain, "--compression=none"], [twice]:
        assert f"it is {kind}" in headrace("run", *job, *AS_TOKENS, status=1).stderr


@pytest.mark.parametrize(
    "start",
    [
        *(b"PAR1", b"PK\3\4", b"GGUF", b"BZh9", b"\x89HDF", b"Obj\1", b"ORC\0", b"RIFF"),
        *(b"\xff\xd8\xff\xe0", b"\x80\x04\x95\0", b"\x80\x02c\0", b"\xff\xff\xff\xff"),
        *(b"\x04\x22\x4d\x18", b"\x28\xb5\x2f\xfd", b"\x1f\x8b\x08\0", b"\xff\xfe", b"[1"),
        *(b"\x1f\x9d\x90\0", b"LZIP\1\0", b"\x5d\0\0\x80" + bytes(10)),
        struct.pack("<2i", 20240520, 1),
        struct.pack("<3I", 1, 12, 500),
    ],
)
def test_tokens_may_spell_a_short_mark(tmp_path, start):
    data = start + np.random.default_rng(1).integers(50257, size=999).astype("<u2").tobytes()
    tokens = np.frombuffer(data, "<u2").tolist()
    job = [write(tmp_path / "a.bin", data), "--token-type=uint16", "--compression=none"]
    assert column("tokens:int64[-1]", *job, f"--sequence-length={len(tokens)}") == [tokens]


@pytest.mark.parametrize("tokens", [[1, 0, 1, 2, 3, 4], [1, 0, 12, 0, 500, 0, 7, 8]])
def test_a_few_compressed_tokens_are_no_table_of_offsets(tmp_path, tokens):
    path = write(tmp_path / "a.bin.gz", gzip.compress(np.array(tokens, "<u2").tobytes()))
    job = [path, "--token-type=uint16", f"--sequence-length={len(tokens)}"]
    assert column("tokens:int64[-1]", *job) == [tokens]


@pytest.mark.parametrize(
    ("name", "data", "kind"),
    [
        ("a.bin", PARQUET + DATA, "a Parquet file"),
        ("a.parquet", b"PAR1" + DATA, "a Parquet file"),
        ("a.bin", b"ARROW1\0\0" + ARROW_STREAM + DATA, "an Arrow file"),
        ("a.bin", ARROW_STREAM + DATA, "an Arrow file"),
        ("a.bin", POLARS_STREAM + DATA, "an Arrow file"),
    ],
    ids=["parquet", "parquet-by-name", "arrow-file", "arrow-stream", "polars-stream"],
)
def test_a_table_is_no_tokens(tmp_path, name, data, kind):
    job = [write(tmp_path / name, data), *AS_TOKENS]
    assert f"it is {kind}" in headrace("run", *job, "--format=flat", status=1).stderr
    assert kind.split()[1] in headrace("run", *job, status=1).stderr


def test_a_name_confirms_a_short_mark(tmp_path):
    path = write(tmp_path / "a.avro", b"Obj\1" + DATA)
    assert "it is an Avro file" in headrace("run", path, *AS_TOKENS, status=1).stderr


@pytest.mark.parametrize(
    "ending", [".br", ".snappy", ".sz", ".lz", ".lzma", ".lzo", ".Z", ".7z", ".zip", ".txz"]
)
def test_a_name_may_be_the_only_sign_of_compression(tmp_path, ending):
    path = write(tmp_path / f"a.bin{ending}", DATA)
    for flags in [], AS_TOKENS, [*AS_TOKENS, "--format=flat"]:
        message = headrace("run", path, *flags, status=1).stderr
        assert "unpack it first, or rename it" in message
        assert "token_type" not in message
    assert b"".join(payloads(write(path, gzip.compress(DATA)), *AS_TOKENS)) == DATA


def test_text_in_breton_is_not_brotli(tmp_path):
    assert payloads(write(tmp_path / "train.br", b"demat\n")) == [b"demat"]


@pytest.mark.parametrize("line", [b"PAR1 is a gene", b"ORCID,name", b"BZh9", b"LITPKDS", b"GGUF"])
def test_text_may_start_with_a_short_mark(tmp_path, line):
    assert payloads(write(tmp_path / "a", line + b"\nmore\n")) == [line, b"more"]


PAGES = [
    b"\n<!DOCTYPE html>\n<html><body>Sign in</body></html>\n",
    b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>',
]


@pytest.mark.parametrize("page", PAGES)
def test_an_error_page_is_no_data(tmp_path, page):
    for name, *flags in [
        ["a.jsonl"],
        ["a.txt.gz"],
        ["a.parquet"],
        ["a", "--format=jsonl"],
        ["a.bin", *AS_TOKENS],
        ["a.bin", *AS_TOKENS, "--format=flat"],
    ]:
        message = headrace("run", write(tmp_path / name, page), *flags, status=1).stderr
        assert "offset 0: it is a web page or a server's error" in message
    assert payloads(write(tmp_path / "pages.txt", page)) == page.strip().split(b"\n")


def test_unknown_bytes_get_every_next_step(tmp_path):
    message = headrace("run", write(tmp_path / "a", DATA), status=1).stderr
    assert "offset 0: it is binary data of no known format; if it is tokens" in message
    assert "if it should be a TFRecord file, fetch it again" in message


def test_a_stated_format_is_corrected(tmp_path):
    path = write(tmp_path / "a", framed(*NUMBERED))
    for form in "tar", "jsonl", "npy":
        message = headrace("run", path, f"--format={form}", status=1).stderr
        assert "offset 0: it is a TFRecord file" in message
        assert "set format=tfrecord" in message
