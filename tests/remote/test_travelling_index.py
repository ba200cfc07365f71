"""Indexes that lie beside their shards."""

import shutil

import pytest
from client import SHARDS
from harness import framed, headrace, names_in, write_shard
from proxy import proxy


def publish(client, source, folder, *flags):
    """Index a copy of the shards, and move it as an upload would, to new paths and times."""
    work = client.home / "work"
    shutil.copytree(source, work)
    client("index", work / "**", "--index-output", work, *flags)
    shutil.copytree(work, folder, copy_function=shutil.copyfile)
    shutil.rmtree(client.home / "index")


def scanned_bytes(server):
    ranges = (
        headers["Range"][6:].split("-") for path, headers, _ in server.requests if "002-" in path
    )
    return sum(int(last) - int(first) for first, last in ranges)


@pytest.mark.parametrize("flags", [[], ["--format", "tfrecord", "--compression", "none"]])
def test_a_server_is_not_scanned(client, site, web, flags):
    name = f"published{len(flags)}"
    publish(client, site / "blobs", site / name)
    job = ["--feature", "label:int64", "--shuffle", "full", "--print", *flags]
    with proxy(web) as server:
        assert "150 records" in client("index", f"{server.url}/{name}/{SHARDS}", *flags).stdout
        assert scanned_bytes(server) < 2**17
        found = client("run", f"{server.url}/{name}/{SHARDS}", *job).stdout
    assert found == client("run", site / "blobs", *job).stdout


@pytest.mark.parametrize("name", ["tokens", "gzip", "zstd"])
def test_the_copy_is_what_a_scan_would_make(client, site, tmp_path, name):
    def cache():
        return {path.name: path.read_bytes() for path in (tmp_path / "index").glob("*.index")}

    publish(client, site / name, tmp_path / "copy")
    client("index", tmp_path / "copy", "--direct")
    copied = cache()
    shutil.rmtree(tmp_path / "index")
    client("index", tmp_path / "copy", "--index-output", tmp_path / "again")
    assert len(copied) == 3
    assert copied == cache()


def test_ranks_write_their_shares_and_folders_are_kept(client, tmp_path):
    for name in ("a", "b"):
        headrace("generate", tmp_path / "data" / name, "--records", 9, "--shards", 1)
    for rank in (0, 1):
        flags = ["--rank", rank, "--world-size", 2, "--index-output", tmp_path / "out"]
        client("index", tmp_path / "data/*", *flags)
        assert names_in(tmp_path / "out") == ["a", "b"][: rank + 1]
    assert names_in(tmp_path / "out/b") == ["part-00000-of-00001.tfrecord.hridx"]


@pytest.mark.parametrize("spoil", ["shard", "index", "cut"])
def test_what_does_not_fit_is_passed_over(client, tmp_path, spoil):
    (tmp_path / "data").mkdir()
    write_shard(tmp_path / "data/shard", b"x" * 16, b"y" * 16)
    publish(client, tmp_path / "data", tmp_path / "copy")
    index = tmp_path / "copy/shard.hridx"
    write_shard(
        tmp_path / "copy/shard", *([b"z" * 48] if spoil == "shard" else [b"x" * 16, b"y" * 16])
    )
    data = index.read_bytes()
    index.write_bytes(
        {"shard": data, "index": bytes([data[0] ^ 1]) + data[1:], "cut": data[9:]}[spoil]
    )
    batches = client("run", tmp_path / "copy", "--shuffle", "full", "--batch-size", 1, "--print")
    assert len(batches.stdout.splitlines()) == (1 if spoil == "shard" else 2)


def test_a_change_between_the_samples_is_caught_in_use(client, tmp_path):
    (tmp_path / "data").mkdir()
    before, after = framed(bytes(1000)) * 40, framed(bytes(1000)) * 360
    (tmp_path / "data/shard").write_bytes(before + framed(b"x" * 16, b"y" * 16) + after)
    publish(client, tmp_path / "data", tmp_path / "copy")
    (tmp_path / "copy/shard").write_bytes(before + framed(b"z" * 48) + after)
    assert "disagrees with its index" in client.refusal(tmp_path / "copy", "--shuffle", "full")
    assert "401 records" in client("run", tmp_path / "copy", "--shuffle", "full").stdout
