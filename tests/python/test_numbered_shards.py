"""A Writer that rolls over, against shards that are framed without the library."""

import gzip
import os
import random
import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import framed, names_in

import headrace


def write(pattern, records, **options):
    with headrace.Writer(pattern, **options) as writer:
        for record in records:
            writer.write(record)
    return [Path(path) for path in writer.paths]


@pytest.mark.parametrize("seed", range(20))
def test_a_shard_ends_with_the_record_that_reaches_a_limit(tmp_path, seed):
    rng = random.Random(seed)
    records = [rng.randbytes(rng.choice([0, 4, 24, 300])) for _ in range(rng.randrange(40))]
    count, size = rng.choice([(1, None), (5, None), (None, 40), (None, 400), (4, 320)])
    expected = [[]]
    for record in records:
        if len(expected[-1]) == count or (size and len(framed(*expected[-1])) >= size):
            expected.append([])
        expected[-1].append(record)
    paths = write(tmp_path / "a-%03d.gz", records, shard_records=count, shard_bytes=size)
    assert names_in(tmp_path) == [f"a-{number:03}.gz" for number in range(len(expected))]
    assert [gzip.decompress(path.read_bytes()) for path in paths] == [framed(*e) for e in expected]


def test_examples_from_many_threads_are_all_read_back(tmp_path):
    pattern = tmp_path / "part-%05d.tfrecord"
    with headrace.Writer(pattern, shard_bytes=500) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, ({"id": number} for number in range(300))))
    assert all(500 <= Path(path).stat().st_size < 540 for path in writer.paths[:-1])
    batches = headrace.Loader(tmp_path, {"id": "int64"})
    assert sorted(number for batch in batches for number in batch["id"]) == list(range(300))


def test_earlier_shards_are_refused_or_all_replaced(tmp_path):
    pattern = tmp_path / "a-1%02d"
    write(pattern, [b"old"] * 3, shard_records=1)
    others = write(tmp_path / "a-10%02d", [b"another rank's"], shard_records=1)
    (tmp_path / "a-100").unlink()
    with pytest.raises(FileExistsError, match=r"overwrite=True.*a-101"):
        headrace.Writer(pattern, shard_records=1)
    (new,) = write(pattern, [b"new"], shard_records=1, overwrite=True)
    assert sorted(tmp_path.iterdir()) == [new, *others]
    assert new.read_bytes() == framed(b"new")


def test_a_shard_that_appears_meanwhile_is_not_replaced_and_nothing_is_lost(tmp_path):
    writer = headrace.Writer(tmp_path / "a-%d", shard_records=1)
    writer.write(b"ours")
    (theirs,) = write(tmp_path / "a-%d", [b"theirs"], shard_records=1)
    with pytest.raises(FileExistsError) as caught:
        writer.close()
    assert theirs.read_bytes() == framed(b"theirs")
    kept = Path(caught.value.__notes__[0].split(" are in ")[1], "a-0")
    assert kept.read_bytes() == framed(b"ours")


def test_only_closing_changes_the_folder(tmp_path):
    pattern = tmp_path / "a-%d"
    (old,) = write(pattern, [b"old"], shard_records=1)
    with pytest.raises(TypeError):
        write(pattern, [b"a", b"b", b"c", 3], shard_records=1, overwrite=True)
    writer = headrace.Writer(pattern, shard_records=1, overwrite=True)
    for record in b"a", b"b", b"c":
        writer.write(record)
    assert [batch["record"][0] for batch in headrace.Loader(tmp_path)] == [b"old"]
    with pytest.warns(RuntimeWarning, match="never closed"):
        del writer
    assert names_in(tmp_path) == ["a-0"]
    assert old.read_bytes() == framed(b"old")


def test_a_shard_that_cannot_be_written_fails_the_whole_set(tmp_path):
    writer = headrace.Writer(tmp_path / "a-%d", shard_records=1)
    writer.write(bytes(5000))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, usual[1]))
    try:
        with pytest.raises(OSError, match="cannot write"):
            writer.write(b"")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    with pytest.raises(OSError, match="cannot write"):
        writer.close()
    assert names_in(tmp_path) == []


def test_a_refused_record_starts_no_shard(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with headrace.Writer("a-%d", shard_records=1) as writer:
        writer.write({"id": 1})
        with pytest.raises(ValueError, match="twice"):
            writer.write({"é": 1, "\udcc3\udca9": 2})  # Two spellings of the same bytes.
        os.chdir("/")
    assert names_in(tmp_path) == ["a-0"]


@pytest.mark.parametrize(
    ("name", "options", "kind", "words"),
    [
        ("a", {"shard_records": 1}, ValueError, "%05d"),
        ("a-%d-%d", {"shard_records": 1}, ValueError, "%05d"),
        ("a-%d/b", {"shard_records": 1}, ValueError, "%05d"),
        ("a-%d", {"shard_records": 0}, ValueError, "at least 1"),
        ("a-%d", {"shard_bytes": "1GiB"}, TypeError, "must be an int"),
        ("a-%d", {"overwrite": False}, ValueError, "numbered shards"),
        ("a-%d.gz", {"shard_records": 1, "compression": "xz"}, ValueError, "the name says"),
        ("absent/a-%d", {"shard_records": 1}, FileNotFoundError, "absent"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(tmp_path, name, options, kind, words):
    with pytest.raises(kind, match=words):
        headrace.Writer(tmp_path / name, **options)
    assert names_in(tmp_path) == []
