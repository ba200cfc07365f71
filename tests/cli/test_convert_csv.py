"""Resharding CSV, read back by Python's csv module."""

import csv
import gzip
import io

import pytest
from harness import headrace
from shards import write


def convert(folder, *flags, **options):
    out = folder / "out"
    result = headrace("convert", *folder.glob("*.?sv"), "--output", out, "--compression=gzip",
                      *flags, **options)  # fmt: skip
    texts = [gzip.decompress(path.read_bytes()).decode() for path in sorted(out.glob("*.?sv.gz"))]
    return result, texts


@pytest.mark.parametrize("shards", [1, 2, 7])
def test_every_new_shard_has_the_header(tmp_path, shards):
    write(tmp_path / "a.csv", b'n,s\r\n1,"a\nb"\r\n\r\n2,c')
    write(tmp_path / "b.csv", b"n,s\n")
    write(tmp_path / "c.csv", b"n,s\n3,d\n4,e\n")
    _, texts = convert(tmp_path, "--shards", shards)
    assert len(texts) == shards
    assert all(text.startswith("n,s") for text in texts)
    rows = [(row["n"], row["s"]) for text in texts for row in csv.DictReader(io.StringIO(text))]
    assert sorted(rows) == [("1", "a\nb"), ("2", "c"), ("3", "d"), ("4", "e")]


def test_rows_with_no_header_get_none(tmp_path):
    write(tmp_path / "a.tsv", b"1\ta\n2\tb\n")
    assert convert(tmp_path, "--shards=2")[1] == ["1\ta\n", "2\tb\n"]


def test_inputs_with_other_headers_share_no_shard(tmp_path):
    inputs = ["n,s\n1,a\n2,b\n3,c\n", "s,n\nd,4\n"]
    write(tmp_path / "a.csv", inputs[0].encode())
    write(tmp_path / "b.csv", inputs[1].encode())
    assert "its header or its dialect" in convert(tmp_path, "--shards=1", status=1)[0].stderr
    assert convert(tmp_path, "--shards=2")[1] == inputs


@pytest.mark.parametrize("flags", [[], ["--format=csv"]])
def test_recompressing_keeps_every_byte(tmp_path, flags):
    text = "\ufeffsep=;\r\nn;s\r\n1;a\r\n;\r\n2;b"
    write(tmp_path / "a.csv", text.encode())
    assert convert(tmp_path, *flags)[1] == [text]
