"""Parquet over HTTP: the same batches as from files, and only the columns that are asked for."""

import random

import pytest
from proxy import proxy

pa = pytest.importorskip("pyarrow")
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


def count_and_forward(exchange):
    answer = exchange.answer

    def counted(status, body, *rest):
        exchange.server.sizes.append(len(body))
        answer(status, body, *rest)

    exchange.answer = counted
    exchange.forward()
    del exchange.answer


@pytest.mark.parametrize("shuffle", ["none", "auto"])
def test_one_small_column_fetches_little_more_than_itself(client, web, folder, tmp_path, shuffle):
    footers = [pq.read_metadata(path) for path in folder.iterdir()]
    chunks = [each.row_group(n).column(1) for each in footers for n in range(each.num_row_groups)]
    column_bytes = sum(chunk.total_compressed_size for chunk in chunks)
    footer_bytes = sum(footer.serialized_size + 8 for footer in footers)
    job = ["--feature=score:float64", "--shuffle", shuffle, "--index-dir", tmp_path / "index"]
    with proxy(web, count_and_forward) as server:
        # The first run also makes the index.
        for _ in range(2):
            server.sizes = []
            client("run", urls_at(server.url), *job)
            assert column_bytes <= sum(server.sizes) < 1.2 * column_bytes + footer_bytes
