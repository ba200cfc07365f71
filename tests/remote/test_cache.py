"""The disk cache changes no batch, fetches a byte once, and knows one object from another."""

import json
import os
import random
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cached import MIB, Cache, counting_server, size_of
from client import LONG_JOB, SHARDS, SHUFFLES
from harness import BUILD, call, write_shard
from proxy import proxy


@pytest.fixture
def server(site, tmp_path_factory):
    with counting_server(site, tmp_path_factory.mktemp("counter")) as counter:
        yield counter


@pytest.fixture
def cache(client):
    return Cache(client)


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("name", ["tokens", "blobs"])
def test_each_byte_is_fetched_once_and_no_batch_changes(client, cache, server, site, name, shuffle):
    job = ["--feature=id:int64", "--print"] if name == "tokens" else LONG_JOB
    job = [*job, "--shuffle", shuffle, "--epochs", 2, "--threads", 3]
    local = client("run", site / name, *job).stdout
    assert client("run", server.shards(name), *job, *cache.flags).stdout == local
    assert server.fetched() == size_of(site / name)
    assert client("run", server.shards(name), *job, *cache.flags).stdout == local
    assert server.fetched() == 0


@pytest.mark.parametrize("name", ["gzip", "zstd"])
def test_compressed_shards(client, cache, server, site, name):
    urls = f"{server.url}/{name}/{{{','.join(path.name for path in (site / name).iterdir())}}}"
    for expected in (size_of(site / name), 0):
        assert cache.digest(urls) == client.digest(site / name)
        assert server.fetched() == expected


def test_a_table_keeps_the_columns_that_were_read(client, cache, server, site):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    rng, path = random.Random(0), site / "cached.parquet"
    columns = {"text": [rng.randbytes(500).hex() for _ in range(6000)], "id": list(range(6000))}
    pq.write_table(pa.table(columns), path, row_group_size=1000)
    fetched = []
    for feature in ("id:int64", "id:int64", "text:int64,hash=1000003", "text:int64,hash=1000003"):
        job = ["--feature", feature, "--shuffle=auto", "--print"]
        found = client("run", f"{server.url}/{path.name}", *job, *cache.flags)
        assert found.stdout == client("run", path, *job).stdout
        fetched.append(server.fetched())
    assert 0 < fetched[0] < MIB
    assert fetched[1] == fetched[3] == 0
    assert sum(fetched) <= path.stat().st_size


def test_a_server_that_ignores_ranges(cache, web, blobs_digest):
    for _ in range(2):
        assert cache.digest(f"{web}/rangeless/blobs/{SHARDS}") == blobs_digest
    assert cache.stats(f"{web}/rangeless/blobs/{SHARDS}")["fetched_bytes"] == 0


def test_indexing_and_inspecting_fill_it_and_use_it(client, cache, server, site):
    urls = server.shards("blobs")
    client("inspect", urls, *cache.flags)
    client("index", urls, *cache.flags)
    assert server.fetched() == size_of(site / "blobs")
    shutil.rmtree(client.home / "index")
    client("inspect", urls, *cache.flags)
    client("index", urls, *cache.flags)
    assert server.fetched() == 0


def test_statistics(client, cache, server, site):
    urls, size = server.shards("blobs"), size_of(site / "blobs")
    first, second = cache.stats(urls), cache.stats(urls)
    assert size / 2 < first["fetched_bytes"] <= size
    assert first["fetched_bytes"] + first["cached_bytes"] == first["read_bytes"] == size
    assert (second["fetched_bytes"], second["cached_bytes"]) == (0, size)
    assert "Cache        gave" in client("run", urls, *cache.flags).stdout
    for files, fetched in ((urls, size), (site / "blobs", 0)):
        plain = json.loads(client("run", files, "--json").stdout)
        assert (plain["fetched_bytes"], plain["cached_bytes"]) == (fetched, 0)


def test_python(client, cache, server, site):
    if not (BUILD / "python" / "headrace").is_dir():
        pytest.skip("needs the package; run make python-package")
    program = """if True:
        import headrace, pathlib, sys
        loader = headrace.Loader(sys.argv[1], {"label": "int64"}, shuffle=True,
                                 cache_dir=pathlib.Path(sys.argv[2]), cache_limit="1GiB")
        for _ in range(2):
            print(sum(len(batch["label"]) for batch in loader))
        print(loader.stats()["fetched_bytes"], loader.stats()["cached_bytes"] > 0)"""
    arguments = [server.shards("blobs"), cache.folder]
    found = call(sys.executable, "-c", program, *arguments, env=client.environment)
    assert found.stdout.split() == ["150", "150", "0", "True"]
    # Checking the options opens a pipeline and cancels it, maybe with a request under way.
    assert size_of(site / "blobs") <= server.fetched() < size_of(site / "blobs") + MIB


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_ranks_that_start_together_fetch_each_byte_once(client, cache, server, site, shuffle):
    urls, ranks = server.shards("long"), 4
    # The ranks must find the cache empty.
    client("index", urls)
    server.fetched()

    def job(rank):
        layout = ["--rank", rank, "--world-size", ranks, "--remainder=pad"]
        return ["--shuffle", shuffle, "--epochs", 2, *layout]

    with ThreadPoolExecutor(ranks) as pool:
        found = list(pool.map(lambda rank: cache.batches(urls, *job(rank)), range(ranks)))
    assert server.fetched() == size_of(site / "long")
    for rank in range(ranks):
        assert found[rank] == client("run", site / "long", *LONG_JOB, *job(rank)).stdout


def test_runs_that_want_the_same_bytes_at_once(cache, server, site, blobs_digest):
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(cache.digest, [server.shards("blobs")] * 6)) == {blobs_digest}
    assert server.fetched() == size_of(site / "blobs")


def test_bytes_that_have_left_the_page_cache(cache, server, blobs_digest):
    urls, job = server.shards("blobs"), ["--shuffle", "full"]
    batches = cache.batches(urls, *job)
    server.fetched()

    def drop_pages():
        for path in cache.files():
            with path.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    drop_pages()
    assert cache.digest(urls) == blobs_digest
    drop_pages()
    assert cache.batches(urls, *job) == batches
    assert server.fetched() == 0


@pytest.mark.parametrize("limit", ["1MiB", "2MiB", "4MiB"])
def test_it_works_in_the_memory_that_a_run_without_it_needs(client, cache, server, limit):
    job = [server.shards("tokens"), "--feature=id:int64", "--print", "--shuffle=full"]
    job += ["--memory-limit", limit, "--threads", 2]
    expected = client("run", *job).stdout
    for _ in range(2):
        assert client("run", *job, *cache.flags).stdout == expected


# ---- Versions and names ----


def test_a_new_version_is_not_served_from_the_old(client, cache, server, site):
    path = site / "rewritten.tfrecord"
    for second, record in enumerate((b"old", b"new")):
        write_shard(path, record)
        os.utime(path, (second, second))
        assert cache.digest(f"{server.url}/{path.name}") == client.digest(path)


def test_the_hub_sends_only_what_a_commit_changes(client, cache, hub, parquet_files):
    def rows(*flags):
        hub.calls.clear()
        return client.rows("hf://datasets/owner/name/data", "--shuffle=auto", *flags)

    dataset = hub.create("owner/name")
    dataset.commit(parquet_files)
    assert rows() == rows(*cache.flags) == rows(*cache.flags)
    assert not hub.calls["storage"]
    first, second, *_ = parquet_files
    dataset.commit(parquet_files | {first: parquet_files[second]})
    assert rows() == rows(*cache.flags)
    assert [path for path in parquet_files if hub.calls[path]] == [first]


def test_google_sends_only_a_new_generation(client, cache, google, parquet_files):
    asked = []

    def rows(*flags):
        asked.clear()
        return client.rows("gs://bucket/data/", "--shuffle=auto", *flags)

    google.before = lambda exchange: asked.append(exchange.path)
    for path, data in parquet_files.items():
        google.put(f"bucket/{path}", data)
    assert rows() == rows(*cache.flags)
    first, second, *_ = parquet_files
    google.put(f"bucket/{first}", parquet_files[second])
    assert rows() == rows(*cache.flags)
    assert {path.split("?")[0] for path in asked if "generation=" in path} == {f"/bucket/{first}"}


def test_an_object_with_no_version_is_not_kept(cache, web, blobs_digest):
    with proxy(web, lambda each: each.forward(without=("ETag", "Last-Modified"))) as server:
        assert cache.digest(f"{server.url}/blobs/{SHARDS}") == blobs_digest
    assert not cache.files()


@pytest.fixture
def twins(site):
    """Two shards with one size and one ETag, and other bytes."""
    paths = [site / f"twin-{name}.tfrecord" for name in "ab"]
    for path in paths:
        write_shard(path, path.name.encode())
        os.utime(path, (1, 1))
    return paths


def serving(path):
    def behave(exchange):
        exchange.path = f"/{path(exchange).name}"
        exchange.forward()

    return behave


@pytest.mark.parametrize("query", ["id=", "sig=", "Signature=a&Expires=1&id="])
def test_a_query_tells_objects_apart(client, cache, web, twins, query):
    with proxy(web, serving(lambda exchange: twins[int(exchange.path[-1])])) as server:
        for number, path in enumerate(twins):
            assert cache.digest(f"{server.url}/get.tfrecord?{query}{number}") == client.digest(path)
    assert len(cache.files()) == 2


def test_an_endpoint_tells_buckets_apart(client, cache, web, twins):
    first, second = (proxy(web, serving(lambda _, path=path: path)) for path in twins)
    with first as one, second as other:
        for server, path in zip((one, other), twins, strict=True):
            client.set(AWS_ENDPOINT_URL=server.url)
            assert cache.digest("s3://bucket/key.tfrecord") == client.digest(path)
    assert len(cache.files()) == 2


def test_a_url_that_is_signed_again_hits_and_no_secret_is_stored(cache, server, site, blobs_digest):
    for secret, expected in (("hush1", size_of(site / "blobs")), ("hush2", 0)):
        query = f"X-Amz-Credential={secret}&X-Amz-Date={secret}&X-Amz-Signature={secret}"
        assert cache.digest(f"{server.shards('blobs')}?{query}") == blobs_digest
        assert server.fetched() == expected
    for path in cache.folder.rglob("*"):
        assert "hush" not in path.name
        assert path.is_dir() or b"hush1" not in path.read_bytes()


TURNS = """
import json, sys, headrace
options = {"cache_dir": sys.argv[1], "cache_limit": "8MiB"}
loaders = [headrace.Loader(files, **options) for files in sys.argv[2:]]
for _ in range(2):
    for loader in loaders:
        sum(1 for _ in loader)
print(json.dumps(loaders[0].stats()["cached_bytes"]))
"""


def test_training_and_validation_do_not_remove_each_other(client, server):
    shards = server.shards("blobs"), server.shards("long")
    assert client.python(TURNS, "~/cache", *shards) > 4 * MIB
    assert (client.home / "cache").is_dir()
