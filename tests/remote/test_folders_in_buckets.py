"""A folder in a bucket is judged as the same folder on a disk is."""

import gzip
import json

import pytest
from harness import missing
from layouts import (
    BY_CONTENT,
    COMPANIONS,
    HELD_OUT,
    LOGGED_TABLES,
    numbered,
    write_files,
    write_named,
)
from servers import find_program, minio
from shards import write_megatron

pytestmark = pytest.mark.s3

FOLDERS = {
    **{f"beside/{name}": shards + others for name, (shards, others) in COMPANIONS.items()},
    **{
        f"kinds/{name}": [file for files in kinds.values() for file in files]
        for name, (_, kinds) in HELD_OUT.items()
    },
    **{f"logged/{number}": files for number, files in enumerate(LOGGED_TABLES.values())},
    "splits": ["a/data-00000-of-00001.arrow", "b/data-00000-of-00001.arrow", "dataset_dict.json"],
    "hole": numbered([0, 1, 3], 4),
    "totals": numbered(range(2), 2) + numbered(range(3), 3),
    "prefix": ["d/cache/GPTDataset_indices/x.npy"],
}


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    root = tmp_path_factory.mktemp("layouts")
    for folder, names in FOLDERS.items():
        write_named(root / folder, names)
    for stem in "d", "e":
        write_megatron(root / "prefix" / stem, [[1, 2], [3]])
    data = root / "prefix/e.bin"
    write_files(root, {"prefix/e.bin.gz": gzip.compress(data.read_bytes())})
    data.unlink()
    for name, (shards, left_out, unclear) in BY_CONTENT.items():
        write_files(root / "content" / name, shards | left_out | unclear)
    return root


@pytest.fixture(scope="module")
def store(disk, tmp_path_factory):
    if not find_program("minio"):
        missing("minio on the PATH, or micromamba to install it")
    with minio(tmp_path_factory.mktemp("minio")) as running:
        running.make_bucket("data")
        paths = [path for path in disk.rglob("*") if path.is_file()]
        running.upload({f"data/{path.relative_to(disk)}": path for path in paths})
        yield running


@pytest.fixture(autouse=True)
def sign_in(client, store):
    client.set(**store.variables)


@pytest.mark.parametrize(
    "pattern",
    [
        *(f"beside/{name}{end}" for name in COMPANIONS for end in ("", "/*")),
        *(f"content/{name}/**" for name, (*_, unclear) in BY_CONTENT.items() if not unclear),
        *("prefix/d", "prefix/e", "prefix/", "hole/*[03]-of-*", "kinds/tfds", "splits"),
    ],
)
def test_the_same_files_are_read_and_left_out(client, disk, pattern):
    remote, local = (
        json.loads(client("inspect", f"{root}/{pattern}", "--json").stdout.replace(str(root), ""))
        for root in ("s3://data", disk)
    )
    assert remote == local


@pytest.mark.parametrize(
    ("pattern", "status"),
    [
        *((f"kinds/{name}/{pattern}", 2) for name, (pattern, _) in HELD_OUT.items()),
        *((f"content/{name}/**", 2) for name, (*_, unclear) in BY_CONTENT.items() if unclear),
        *(("hole", 1), ("hole/x-*", 1), ("totals", 2)),
        *((f"logged/{n}{end}", 2) for n in range(len(LOGGED_TABLES)) for end in ("", "/**")),
        *(("logged/0/a=1", 2), ("logged/2/data", 2), ("logged/2/data/*/*.parquet", 2)),
    ],
)
def test_the_same_folders_are_refused(client, disk, pattern, status):
    remote, local = (
        client.refusal(f"{root}/{pattern}", status=status).replace(str(root), "")
        for root in ("s3://data", disk)
    )
    assert remote == local


def test_two_colons_join_urls_and_paths(client, disk):
    joined = f"s3://data/beside/csv/0*::s3://data/beside/csv/1.csv.gz::{disk}/beside/parquet"
    assert "OK: 4 records" in client("verify", joined).stdout
