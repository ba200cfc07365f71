"""generate and convert."""

import gzip
import resource
import signal
import zlib
from base64 import b64encode
from pathlib import Path

import pytest
from harness import (
    NUMBERED,
    TIMEOUT_S,
    framed,
    headrace,
    json_lines,
    limited,
    names_in,
    payloads,
    started,
    wait_until,
    write_damaged,
    write_shard,
)


def generate(folder, *flags):
    headrace("generate", folder, "--records", 10, *flags)
    return payloads(folder)


@pytest.mark.parametrize("kind", ["raw", "tokens", "clicks", "blobs"])
def test_the_seed_alone_fixes_the_records(kind, tmp_path):
    records = generate(tmp_path / "new/folder", "--kind", kind)
    assert len(set(records)) == 10
    assert generate(tmp_path / "b", "--kind", kind, "--shards=13", "--compression=zstd") == records
    assert not set(generate(tmp_path / "c", "--kind", kind, "--seed", 1)) & set(records)


def test_tokens_have_the_stated_shape(tokens):
    rows = json_lines("cat", tokens)
    assert [row["id"] for row in rows] == [[number] for number in range(3000)]
    assert 230 < sum(len(row["input_ids"]) for row in rows) / len(rows) < 270
    assert all(0 < token < 50_000 for row in rows for token in row["input_ids"])


def test_earlier_shards_go_only_when_told(tmp_path):
    records = generate(tmp_path, "--shards", 3)
    assert "--overwrite" in headrace("generate", tmp_path, "--shards", 1, status=1).stderr
    assert payloads(tmp_path) == records
    (tmp_path / "part-notes.txt").write_text("mine")
    headrace("generate", tmp_path, "--records=1", "--shards=1", "--compression=gzip", "--overwrite")
    assert names_in(tmp_path) == ["part-00000-of-00001.tfrecord.gz", "part-notes.txt"]


def test_a_file_is_not_taken_for_the_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    headrace("generate", tmp_path / "file", "--overwrite", status=1)
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize(
    ("compression", "decompress"),
    [("none", bytes), ("gzip", gzip.decompress), ("zlib:1", zlib.decompress)],
)
def test_convert_keeps_each_shard(compression, decompress, tmp_path):
    contents = [NUMBERED[:70], [], NUMBERED[70:]]
    inputs = [write_shard(tmp_path / f"in{i}", *records) for i, records in enumerate(contents)]
    headrace("convert", *inputs, "--output", tmp_path / "out", "--compression", compression)
    written = [decompress(path.read_bytes()) for path in sorted((tmp_path / "out").iterdir())]
    assert written == [framed(*records) for records in contents]


@pytest.mark.parametrize("shards", [1, 7])
def test_convert_reshards_evenly_in_order(shards, tokens, tmp_path):
    headrace("convert", tokens, "--output", tmp_path, "--shards", shards, "--compression", "zstd:3")
    parts = [payloads(path) for path in sorted(tmp_path.iterdir())]
    assert len(parts) == shards
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
    assert [record for part in parts for record in part] == payloads(tokens)


@pytest.mark.parametrize("flags", [[], ["--shards", 2]])
def test_convert_salvages_a_damaged_shard_only_when_told(flags, tmp_path):
    command = ["convert", write_damaged(tmp_path / "in", 50), "--output", tmp_path / "out", *flags]
    headrace(*command, status=1)
    assert list(tmp_path.glob("out/*")) == []
    assert headrace(*command, "--on-error", "skip").stderr.count("record 50") == 1
    assert payloads(tmp_path / "out") == NUMBERED[:50] + NUMBERED[51:]


@pytest.mark.parametrize("source", ["data", "link"])
def test_convert_never_replaces_its_input(source, tmp_path):
    records = generate(tmp_path / "data", "--shards", 1)
    (tmp_path / "link").symlink_to(next((tmp_path / "data").iterdir()))
    flags = ["--output", "./data/", "--overwrite", "--compression", "gzip"]
    assert "input" in headrace("convert", source, *flags, status=2, cwd=tmp_path).stderr
    assert payloads(tmp_path / source) == records


def test_a_failed_write_leaves_nothing(tokens, tmp_path):
    limit = limited(resource.RLIMIT_FSIZE, 10_000)
    for command in ["generate", tmp_path], ["convert", tokens, "--output", tmp_path]:
        assert "File too large" in headrace(*command, status=1, **limit).stderr
        assert names_in(tmp_path) == []


def test_a_failed_overwrite_keeps_the_old_shard(tmp_path):
    records = generate(tmp_path, "--shards", 1)
    limit = limited(resource.RLIMIT_FSIZE, 10_000)
    headrace("generate", tmp_path, "--shards", 1, "--overwrite", status=1, **limit)
    assert payloads(tmp_path) == records


def has_written_into(folder, pid):
    """The open file may have no name yet, so look at the process and not at the folder."""
    try:
        return any(
            str(link.readlink()).startswith(f"{folder}/") and link.stat().st_size > 0
            for link in Path(f"/proc/{pid}/fd").iterdir()
        )
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
def test_a_killed_write_leaves_no_shard(signal_number, tmp_path):
    with started("generate", tmp_path, "--records", 10**9, "--compression", "gzip") as process:
        wait_until(lambda: has_written_into(tmp_path, process.pid))
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT_S) == -signal_number
    assert [name for name in names_in(tmp_path) if not name.startswith(".")] == []


@pytest.mark.frameworks
@pytest.mark.parametrize("compression", ["none", "gzip", "zlib"])
@pytest.mark.parametrize("kind", ["raw", "tokens", "clicks", "blobs"])
def test_tensorflow_reads_what_is_written(kind, compression, tmp_path):
    import tensorflow as tf

    made, converted = tmp_path / "made", tmp_path / "converted"
    records = generate(made, "--kind", kind, "--compression", compression)
    headrace("convert", made, "--output", converted, "--shards", 3, "--compression", compression)
    codec = "" if compression == "none" else compression.upper()
    for folder in made, converted:
        dataset = tf.data.TFRecordDataset(sorted(map(str, folder.iterdir())), codec)
        assert list(dataset.as_numpy_iterator()) == records
    if kind == "raw":
        return
    for record, printed in zip(records, json_lines("cat", made), strict=True):
        stored = tf.train.Example.FromString(record).features.feature
        assert printed == {name: json_values(feature) for name, feature in stored.items()}


def json_values(feature):
    values = getattr(feature, feature.WhichOneof("kind")).value
    return [b64encode(value).decode() if isinstance(value, bytes) else value for value in values]


@pytest.mark.parametrize("command", ["generate", "convert a --output", "index a --index-dir"])
def test_a_url_is_not_taken_for_a_local_folder(command, tmp_path):
    write_shard(tmp_path / "a", b"record")
    result = headrace(*command.split(), "s3://bucket/data", status=2, cwd=tmp_path)
    assert "URL" in result.stderr
    assert names_in(tmp_path) == ["a"]
