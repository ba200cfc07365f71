"""headrace.Writer, against records that are encoded without the library."""

import gzip

import numpy as np
import pytest
from harness import example, framed, names_in, write_shard
from harness import json_lines as command

import headrace


def same_features(path, *records):
    expected = write_shard(path.with_name("expected"), *records)
    return command("cat", path) == command("cat", expected)


@pytest.mark.parametrize(
    ("value", "stored"),
    [
        (7, [7]),
        (True, [1]),
        (-(2**63), [-(2**63)]),
        (0.5, [0.5]),
        ([1, 2.5], [1.0, 2.5]),
        ("é", ["é".encode()]),
        ([b"a\0", "b"], [b"a\0", b"b"]),
        ([[1, 2], [3]], [1, 2, 3]),
        (range(3), [0, 1, 2]),
        (np.uint8(200), [200]),
        (np.arange(6, dtype=">i2").reshape(2, 3).T, [0, 3, 1, 4, 2, 5]),
        (np.array([1.5], np.float16), [1.5]),
        (np.array(["ab", "c"]), [b"ab", b"c"]),
        ([np.arange(2), np.arange(1)], [0, 1, 0]),
        (np.empty(0, np.int32), []),
        (None, None),
    ],
)
def test_values_are_stored_as_example_has_them(tmp_path, value, stored):
    with headrace.Writer(tmp_path / "shard") as writer:
        writer.write({"x": value})
    assert same_features(tmp_path / "shard", example({"x": stored}))


def test_feature_lists_make_a_sequence_example(tmp_path):
    with headrace.Writer(tmp_path / "shard") as writer:
        writer.write({"id": 1}, {"a": [[1], [], [2, 3]], "b": np.ones((2, 1)), "c": ["x", "y"]})
    lists = {"a": [[1], [], [2, 3]], "b": [[1.0], [1.0]], "c": [[b"x"], [b"y"]]}
    assert same_features(tmp_path / "shard", example({"id": [1]}, lists))


def test_bytes_are_stored_as_they_are(tmp_path):
    with headrace.Writer(tmp_path / "shard", "gzip") as writer:
        for record in (b"", bytearray(b"ab"), memoryview(b"abcd")[::2]):
            writer.write(record)
    assert gzip.decompress((tmp_path / "shard").read_bytes()) == framed(b"", b"ab", b"ac")


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        (2**63, ValueError),
        (np.array([2**63], np.uint64), ValueError),
        (1e300, ValueError),
        ([1, "a"], TypeError),
        ({"a": 1}, TypeError),
        (np.array([1j]), TypeError),
    ],
)
def test_a_refused_value_is_named_and_leaves_the_shard_sound(tmp_path, value, kind):
    with headrace.Writer(tmp_path / "shard") as writer:
        with pytest.raises(kind, match="feature 'bad'"):
            writer.write({"good": 1, "bad": value})
        writer.write({"good": 2})
    assert same_features(tmp_path / "shard", example({"good": [2]}))


@pytest.mark.parametrize(
    ("ending", "magic"),
    [
        (".zst", b"\x28\xb5"),
        (".gz", b"\x1f\x8b"),
        (".xz", b"\xfd7"),
        (".bz2", b"BZ"),
        (".lz4", b'\4"'),
    ],
)
def test_the_name_chooses_the_compression(tmp_path, ending, magic):
    path = tmp_path / f"a.tfrecord{ending}"
    with headrace.Writer(path) as writer:
        writer.write({"id": 7})
    assert path.read_bytes().startswith(magic)
    assert [batch["id"].tolist() for batch in headrace.Loader(path, {"id": "int64"})] == [[7]]


def test_only_closing_makes_the_shard(tmp_path):
    with pytest.raises(TypeError, match="mapping"), headrace.Writer(tmp_path / "a") as writer:
        writer.write(3)
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"")
    with pytest.warns(RuntimeWarning, match="never closed"):
        headrace.Writer(tmp_path / "b").write(b"")
    with pytest.raises(ValueError, match="brotli"):
        headrace.Writer(tmp_path / "c", "brotli")
    with pytest.raises(ValueError, match="the name says zstd"):
        headrace.Writer(tmp_path / "c.zst", "gzip")
    with pytest.raises(OSError, match="absent"):
        headrace.Writer(tmp_path / "absent/d")
    assert names_in(tmp_path) == []
