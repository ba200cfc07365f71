"""Opening many shards on a server asks for many at once, and for nothing twice."""

import random
import shutil
import threading
from collections import Counter
from contextlib import contextmanager

import pytest
from harness import headrace
from hub import hub_server
from proxy import proxy

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

SHARDS = 48
TOGETHER = 12
JOB = ["--feature", "id:int64", "--batch-size", 100, "--threads", 2, "--print"]
# Only a failing test waits so long.
PATIENCE_S = 20


def last_byte(headers):
    return int(headers["Range"].split("-")[1])


@contextmanager
def gathering(web, is_held):
    """A proxy that holds some requests back until TOGETHER of them are waiting."""
    waiting, has_gathered, has_given_up = [], threading.Event(), threading.Event()

    def behave(exchange):
        if is_held(exchange) and not has_given_up.is_set():
            waiting.append(exchange)
            if len(waiting) >= TOGETHER:
                has_gathered.set()
            if not has_gathered.wait(PATIENCE_S):
                has_given_up.set()
        exchange.forward()

    with proxy(web, behave) as server:
        yield server
    assert has_gathered.is_set()
    assert not has_given_up.is_set()


def urls(server, folder):
    shards = sorted(path for path in folder.iterdir() if path.suffix != ".hridx")
    return [f"{server.url}/{folder.name}/{shard.name}" for shard in shards]


def is_data(exchange):
    """Of a shard after the first, which opening looks at by itself; and no lookup of its size."""
    return "part-00." not in exchange.path and last_byte(exchange.headers) > 0


def table(rows, first=0, text_bytes=100):
    draw = random.Random(first)
    texts = [draw.randbytes(text_bytes).hex() for _ in range(rows)]
    ids = [[1] * draw.randrange(1, 30) for _ in range(rows)]
    return pa.table({"id": range(first, first + rows), "text": texts, "ids": ids})


@pytest.fixture(scope="module")
def parquet(site):
    folder = site / "many-parquet"
    folder.mkdir()
    for shard in range(SHARDS):
        path = folder / f"part-{shard:02}.parquet"
        pq.write_table(table(1000, shard * 1000), path, row_group_size=500)
    return folder


def is_footer(folder, path, headers):
    return last_byte(headers) == (folder.parent / path[1:]).stat().st_size - 1


@pytest.mark.parametrize("limit", [[], ["--memory-limit", "64MiB"]])
def test_footers_are_fetched_together_and_in_one_request_each(client, web, parquet, limit):
    def is_held(exchange):
        return is_data(exchange) and is_footer(parquet, exchange.path, exchange.headers)

    job = [*JOB, "--shuffle", "auto", *limit]
    with gathering(web, is_held) as server:
        assert client("run", *urls(server, parquet), *job).stdout == (
            client("run", parquet, *job).stdout
        )
    footer_bytes = pq.read_metadata(parquet / "part-00.parquet").serialized_size
    in_footer = Counter(
        path
        for path, headers, _ in server.requests
        if last_byte(headers) > (parquet.parent / path[1:]).stat().st_size - footer_bytes
    )
    assert [count for _, count in sorted(in_footer.items())] == [2] + [1] * (SHARDS - 1)


def test_a_footer_that_is_larger_than_the_others_is_read_whole(client, web, site):
    folder = site / "uneven-footers"
    folder.mkdir()
    for shard, group_rows in enumerate([1000, 10, 1000, 3]):
        path = folder / f"part-{shard:02}.parquet"
        pq.write_table(table(1000, shard * 1000), path, row_group_size=group_rows)
    with proxy(web) as server:
        found = client("run", *urls(server, folder), *JOB).stdout
    assert found == client("run", folder, *JOB).stdout


@pytest.mark.parametrize("shuffle", [["none"], ["auto", "--file-parallelism", 2]])
def test_row_groups_are_fetched_together_and_once(client, web, parquet, shuffle):
    job = [*JOB, "--shuffle", *shuffle]

    def is_held(exchange):
        return is_data(exchange) and not is_footer(parquet, exchange.path, exchange.headers)

    with gathering(web, is_held) as server:
        found = client("run", *urls(server, parquet), *job).stdout
    assert found == client("run", parquet, *job).stdout
    # A lookup, the footer, and the column in each of two row groups.
    requests = Counter(path for path, _, _ in server.requests)
    assert {count for path, count in requests.items() if "part-00." not in path} == {4}


def test_the_sample_of_lengths_reads_its_shards_together(client, web, parquet):
    job = ["--feature", "ids:int32[-1]", "--pack", "split", "--pack-length", 64, "--print"]
    job += ["--batch-size", 10, "--shuffle", "auto", "--steps", 3]

    def is_held(exchange):
        return is_data(exchange) and not is_footer(parquet, exchange.path, exchange.headers)

    with gathering(web, is_held) as server:
        found = client("run", *urls(server, parquet), *job).stdout
    assert found == client("run", parquet, *job).stdout


def test_lengths_are_measured_from_many_shards_together(client, web, parquet):
    job = [*JOB, "--where", "id > 5", "--rank", 1, "--world-size", 2, "--remainder", "drop"]

    def is_held(exchange):
        """Rank 1 starts to measure at the middle."""
        is_late = exchange.path >= f"/many-parquet/part-{SHARDS // 2}"
        return (
            is_late
            and is_data(exchange)
            and not is_footer(parquet, exchange.path, exchange.headers)
        )

    with gathering(web, is_held) as server:
        found = client("run", *urls(server, parquet), *job).stdout
    assert found == client("run", parquet, *job).stdout


def test_the_hub_is_asked_once_for_each_shard(client, parquet):
    job = [*JOB, "--shuffle", "auto", "--save-state", client.home / "position"]
    with hub_server() as hub:
        files = {f"data/{path.name}": path.read_bytes() for path in parquet.iterdir()}
        hub.create("owner/name").commit(files)
        client.set(**hub.variables)
        found = client("run", "hf://datasets/owner/name/data/*.parquet", *job).stdout
    assert found == client("run", parquet, *job).stdout
    assert hub.calls["resolvers"] == SHARDS


@pytest.mark.parametrize("writer", ["new_file", "new_stream"])
def test_arrow_is_outlined_once(client, web, site, writer):
    folder = site / f"arrow-{writer}"
    folder.mkdir()
    rows = table(4000, text_bytes=1500)
    with getattr(pa.ipc, writer)(folder / "part-01.arrow", rows.schema) as file:
        file.write_table(rows, max_chunksize=100)
    size = (folder / "part-01.arrow").stat().st_size

    def is_late_header(headers):
        first = int(headers["Range"].removeprefix("bytes=").split("-")[0])
        return size // 2 < first < size - 8192

    # Only a file's footer tells where the later messages lie.
    held = gathering(web, lambda exchange: is_late_header(exchange.headers))
    with held if writer == "new_file" else proxy(web) as server:
        found = client("run", *urls(server, folder), *JOB).stdout
    assert found == client("run", folder, *JOB).stdout
    # Each of 40 batches takes one request for its header, and one for its column.
    assert len(server.requests) <= 2 * 40 + 10


@pytest.fixture(scope="module")
def lines(site):
    folder = site / "many-lines"
    folder.mkdir()
    for shard in range(SHARDS):
        rows = (f'{{"id": {shard * 100 + row}}}\n' for row in range(100))
        (folder / f"part-{shard:02}.jsonl").write_text("".join(rows))
    return folder


def test_small_shards_are_scanned_together_and_few_indexes_are_sought(client, web, lines):
    job = [*JOB, "--shuffle", "auto"]

    def is_held(exchange):
        """Opening looks at the first shards one by one."""
        return is_data(exchange) and exchange.path >= "/many-lines/part-16"

    with gathering(web, is_held) as server:
        found = client("run", *urls(server, lines), *job).stdout
    assert found == client("run", lines, *job).stdout
    assert sum(path.endswith(".hridx") for path, _, _ in server.requests) == 16


def test_indexes_beside_the_shards_are_fetched_together(client, web, site, lines):
    folder = shutil.copytree(lines, site / "many-indexed")
    headrace("index", folder, "--index-output", folder, "--index-dir", client.home / "other")
    # Shards that were added later have none.
    for path in sorted(folder.glob("*.hridx"))[:20]:
        path.unlink()
    job = [*JOB, "--shuffle", "auto"]
    with gathering(web, lambda exchange: exchange.path.endswith(".hridx")) as server:
        found = client("run", *urls(server, folder), *job).stdout
    assert found == client("run", lines, *job).stdout
    fetched = {path for path, headers, _ in server.requests if last_byte(headers) > 0}
    assert sum(path.endswith(".hridx") for path in fetched) == SHARDS - 20
