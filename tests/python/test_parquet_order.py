"""Shuffles, ranks, resuming, packing and mixing over Parquet. A row's values follow from its id."""

from itertools import islice

import numpy as np
import pytest
from records import documents_in, lists, name_of, tokens_of, write_numbered
from tables import pa

import headrace

pq = pytest.importorskip("pyarrow.parquet")

SHARD_ROWS = [1500, 3, 0, 1100, 397]
ROWS = sum(SHARD_ROWS)
SHUFFLES = ["none", "auto", "stream", "blocks", "full"]
ID = {"id": "int64"}
ALL = ID | {"ids": "int64[-1],ragged", "name": "bytes", "half": "float32"}


def document_of(number):
    return [number] * (1 + number % 11)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder, first = tmp_path_factory.mktemp("parquet"), 0
    for shard, count in enumerate(SHARD_ROWS):
        numbers = range(first, first + count)
        columns = {
            "id": pa.array(numbers, pa.int64()),
            "ids": pa.array(map(tokens_of, numbers), pa.list_(pa.int32())),
            "name": pa.array(map(name_of, numbers), pa.binary()),
            "half": pa.array([number / 2 for number in numbers], pa.float32()),
            "document": pa.array(map(document_of, numbers), pa.list_(pa.int16())),
        }
        options = {"row_group_size": [130, 700][shard % 2], "data_page_size": 300}
        options |= {"write_batch_size": 25, "data_page_version": ["1.0", "2.0"][shard % 2]}
        pq.write_table(pa.table(columns), folder / f"part-{shard}.parquet", **options)
        first += count
    return folder


def loader(files, features=ALL, **options):
    small = {} if options.get("shuffle") in ("none", "auto", "full") else {"shuffle_buffer": 200}
    return headrace.Loader(files, features, **{"batch_size": 50, "seed": 5} | small | options)


def checked_ids(batches):
    """Of the rows that are no fillers."""
    found = []
    for batch in lists(batches):
        ids = batch["id"]
        assert batch["ids"] == list(map(tokens_of, ids))
        assert batch["name"] == list(map(name_of, ids))
        assert batch["half"] == [number / 2 for number in ids]
        valid = batch.get("__valid__", [True] * len(ids))
        found += [number for number, is_valid in zip(ids, valid, strict=True) if is_valid]
    return found


@pytest.mark.parametrize("world_size", [1, 2, 3])
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_each_row_comes_once_with_the_ranks_in_step(shards, shuffle, world_size):
    job = {"shuffle": shuffle, "world_size": world_size, "remainder": "pad", "batch_size": 47}
    ranks = [list(loader(shards, rank=rank, **job)) for rank in range(world_size)]
    assert {len(batches) for batches in ranks} == {len(loader(shards, rank=0, **job))}
    found = [number for batches in ranks for number in checked_ids(batches)]
    assert sorted(found) == list(range(ROWS))
    if world_size == 1:
        assert (found == sorted(found)) == (shuffle == "none")


@pytest.mark.parametrize("shuffle", SHUFFLES[1:])
def test_the_order_follows_the_seed_and_the_epoch_and_nothing_else(shards, shuffle):
    def order(features=ID, **options):
        batches = loader(shards, features, shuffle=shuffle, **options)
        return [number for batch in batches for number in batch["id"].tolist()]

    first = order()
    assert order(ALL) == order(threads=1) == order(threads=5, io_engine="pread") == first
    assert order(seed=6) != first
    both = order(epochs=2)
    assert both[:ROWS] == first != both[ROWS:]


@pytest.mark.parametrize("shuffle", ["auto", "stream", "blocks"])
def test_a_window_in_bytes_does_not_depend_on_the_columns(shards, shuffle):
    job = {"shuffle": shuffle, "shuffle_buffer": "32KiB"}
    narrow, wide = (lists(loader(shards, features, **job)) for features in (ID, ALL))
    assert [batch["id"] for batch in narrow] == [batch["id"] for batch in wide]


@pytest.mark.parametrize("world_size", [1, 3])
@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_resuming_is_exact_even_with_other_features(shards, shuffle, world_size):
    job = {"shuffle": shuffle, "world_size": world_size, "remainder": "drop", "epochs": 2}
    whole = lists(loader(shards, rank=world_size - 1, **job))
    for stop in 1, 7, len(whole) // 2, len(whole) // 2 + 3, len(whole) - 1:
        before = loader(shards, ID, rank=0, **job)
        assert len(list(islice(before, stop))) == stop
        after = loader(shards, rank=world_size - 1, **job)
        after.load_state_dict(before.state_dict())
        assert lists(after) == whole[stop:]


def test_a_row_knows_where_it_came_from(shards):
    origin = {"__shard__": "int32", "__record__": "int64"}
    for batch in lists(loader(shards, ID | origin, shuffle="auto")):
        places = zip(batch["__shard__"], batch["__record__"], strict=True)
        assert batch["id"] == [sum(SHARD_ROWS[:shard]) + record for shard, record in places]


GROUPINGS = {
    "best_fit": {"pack": "best_fit", "pack_length": 32, "segment_ids": "segments"},
    "split": {"pack": "split", "pack_length": 32},
    "buckets": {"bucket_boundaries": [4, 8]},
    "budget": {"token_budget": 200},
}


@pytest.mark.parametrize("shuffle", ["none", "auto", "stream"])
@pytest.mark.parametrize("grouping", GROUPINGS)
def test_lists_of_tokens_are_packed_and_bucketed(shards, grouping, shuffle):
    def grouped():
        features = {"ids": "int32[-1],from=document,pad=-1"}
        return loader(shards, features, shuffle=shuffle, **GROUPINGS[grouping])

    batches = list(grouped())
    documents = list(map(document_of, range(ROWS)))
    tokens = [token for batch in batches for token in batch["ids"][batch["ids"] >= 0].tolist()]
    assert sorted(tokens) == [token for document in documents for token in document]
    if grouping == "best_fit":
        assert sorted(documents_in(batches)) == documents
    assert len(tokens) > 0.65 * sum(batch["ids"].size for batch in batches)
    assert len(grouped()) == len(batches)

    before, after = grouped(), grouped()
    assert len(list(islice(before, 4))) == 4
    after.load_state_dict(before.state_dict())
    assert lists(after) == lists(batches[4:])


@pytest.mark.parametrize("shuffle", ["none", "auto"])
def test_parquet_mixes_with_examples(shards, tmp_path, shuffle):
    sources = [headrace.Source(shards, weight=3), headrace.Source(write_numbered(tmp_path, [1000]))]

    def mixed():
        return loader(sources, ALL | {"__source__": "int32"}, shuffle=shuffle)

    batches = list(mixed())
    origins = [source for batch in batches for source in batch["__source__"].tolist()]
    found = sorted(zip(origins, checked_ids(batches), strict=True))
    assert found == [(0, n) for n in range(ROWS)] + [(1, n) for n in range(1000)]

    before, after = mixed(), mixed()
    assert len(list(islice(before, 31))) == 31
    after.load_state_dict(before.state_dict())
    assert lists(after) == lists(batches[31:])


def test_packed_rows_do_not_depend_on_the_columns(tmp_path):
    """Windows of groups are sized by a sample, which wide rows must not cut short."""
    lengths = np.repeat([100, 150], [2000, 16_000])
    offsets = np.concatenate([[0], lengths.cumsum()]).astype("int32")
    ids = pa.ListArray.from_arrays(offsets, np.arange(len(lengths)).repeat(lengths))
    pq.write_table(pa.table({"ids": ids, "mask": ids}), tmp_path / "a.parquet")

    def rows(**features):
        job = {"pack": "best_fit", "pack_length": 13_000, "length_feature": "ids"}
        run = headrace.Loader(tmp_path, {"ids": "int32[-1]"} | features, **job)
        return np.concatenate([batch["ids"] for batch in run])

    assert np.array_equal(rows(), rows(mask="int64[-1]"))


@pytest.mark.parametrize("shuffle", ["none", "auto"])
def test_ranks_get_like_parts_of_long_and_of_short_documents(tmp_path, shuffle):
    for shard, length in enumerate([2, 2, 60, 60]):
        documents = [[1000 * shard + number] * length for number in range(1000)]
        pq.write_table(pa.table({"ids": documents}), tmp_path / f"{shard}.parquet")
    job = {"pack": "split", "pack_length": 64, "batch_size": 4, "shuffle": shuffle}
    job |= {"world_size": 4, "remainder": "drop"}
    for seed in range(3):
        tokens = sum(
            batch["ids"].size
            for rank in range(4)
            for batch in headrace.Loader(
                tmp_path, {"ids": "int32[-1]"}, rank=rank, seed=seed, **job
            )
        )
        assert tokens > 0.98 * 124_000


def test_the_short_first_window_draws_on_every_open_row_group(tmp_path):
    """Rows of 100 kB make ten windows, and the noise keeps each row group a block of its own."""
    groups, rows = 26, 1000
    wide = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), [bytes(100_000)])
    noise = np.random.default_rng(1)
    schema = pa.schema({"id": pa.int64(), "wide": wide.type, "noise": pa.binary()})
    with pq.ParquetWriter(tmp_path / "a.parquet", schema) as writer:
        for first in range(0, groups * rows, rows):
            columns = [np.arange(first, first + rows), wide, [noise.bytes(80) for _ in range(rows)]]
            writer.write_table(pa.table(columns, schema=schema))
    batch = next(iter(headrace.Loader(tmp_path, ID, shuffle=True, batch_size=256)))
    assert len(set(batch["id"] // rows)) == 16
