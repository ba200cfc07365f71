"""Parquet over HTTP: the same batches as from files, and only the columns that are asked for."""

import random

import pytest
from tables import pa

pq = pytest.importorskip("pyarrow.parquet")

SHARDS, ROWS = 3, 6000


@pytest.fixture(scope="module")
def folder(site):
    folder, rng = site / "parquet", random.Random(0)
    folder.mkdir()
    for shard in range(SHARDS):
        columns = {
            "text": [rng.randbytes(500).hex() for _ in range(ROWS)],
            "score": [rng.random() for _ in range(ROWS)],
            "ids": [[shard] * (row % 5) for row in range(ROWS)],
        }
        pq.write_table(pa.table(columns), folder / f"part-{shard}.parquet", row_group_size=1000)
    return folder


def urls_at(server):
    return f"{server}/parquet/part-{{0..{SHARDS - 1}}}.parquet"


@pytest.mark.parametrize("shuffle", ["none", "auto", "stream", "blocks"])
def test_urls_give_the_batches_that_files_do(client, web, folder, shuffle):
    features = ["text:int64,hash=1000003", "score:float64", "ids:int32[-1]"]
    job = [*(f"--feature={feature}" for feature in features), "--shuffle", shuffle]
    job += ["--batch-size=250", "--print"]
    local = client("run", folder, *job).stdout
    assert local.count("\n") == SHARDS * ROWS // 250
    assert client("run", urls_at(web), *job).stdout == local


def test_the_commands_take_urls(client, web, folder):
    assert client.digest(urls_at(web)) == client.digest(folder)
    assert client("verify", urls_at(web)).stdout == "OK: 18,000 records in 3 shards\n"
