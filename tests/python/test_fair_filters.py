"""A filter that went with the shards left splits empty, and remainder=drop lost the epoch."""

import gzip
import json
from collections import Counter
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace

SHARDS, ROWS, RANKS, BATCH = 8, 600, 4, 8
# Two whole shards and the start of a third.
KEPT = 2 * ROWS + 100


@pytest.fixture(scope="module", params=["jsonl", "jsonl.gz", "parquet"])
def files(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sorted")
    for shard in range(SHARDS):
        ids = range(shard * ROWS, (shard + 1) * ROWS)
        rows = [{"id": i, "ids": [i] * (1 + i // 100), "filler": "x" * 300} for i in ids]
        path = folder / f"{shard}.{request.param}"
        if request.param == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), path)
        else:
            text = "".join(json.dumps(row) + "\n" for row in rows).encode()
            path.write_bytes(gzip.compress(text) if request.param.endswith("gz") else text)
    return str(folder)


def keep(record, rng):
    return record if record["id"] < KEPT else None


SELECTIONS = {
    "where": {"where": f"id < {KEPT}"},
    "map": {"map": keep},
    "named map": {"map": keep, "map_version": "1"},
}


def loaders(files, features=None, ranks=RANKS, **options):
    options = {"batch_size": BATCH * RANKS // ranks, "world_size": ranks, **options}
    return [
        headrace.Loader(files, features or {"id": "int64"}, rank=r, **options) for r in range(ranks)
    ]


def ids_of(loader):
    return [batch["id"].tolist() for batch in loader]


def steps_of(ranks):
    return [list(chain(*step)) for step in zip(*map(ids_of, ranks), strict=True)]


@pytest.mark.parametrize("selection", SELECTIONS)
@pytest.mark.parametrize("shuffle", [False, True, "stream"])
def test_drop_loses_less_than_a_step(files, shuffle, selection):
    ranks = loaders(files, shuffle=shuffle, remainder="drop", **SELECTIONS[selection])
    for _ in range(2):
        epoch = [ids_of(loader) for loader in ranks]
        assert [len(batches) for batches in epoch] == [KEPT // (BATCH * RANKS)] * RANKS
        ids = [i for batches in epoch for batch in batches for i in batch]
        assert len(set(ids)) == len(ids)
        assert max(ids) < KEPT


@pytest.mark.parametrize("shuffle", [False, True])
def test_packed_splits_are_alike_in_their_tokens(files, shuffle):
    packing = {"pack": "split", "pack_length": 16, "remainder": "drop", "shuffle": shuffle}
    ranks = loaders(files, {"ids": "int64[-1]"}, where=f"id < {KEPT}", **packing)
    tokens = sum(batch["ids"].size for loader in ranks for batch in loader)
    assert sum(1 + i // 100 for i in range(KEPT)) - tokens < 2 * RANKS * BATCH * 16


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_endless_run_gives_every_record_equally_often(files, shuffle):
    steps = 3 * KEPT // (BATCH * RANKS)
    ranks = loaders(files, where=f"id < {KEPT}", shuffle=shuffle, epochs=0, steps=steps)
    counts = Counter(i for loader in ranks for batch in ids_of(loader) for i in batch)
    assert len(counts) == KEPT
    assert set(counts.values()) <= {2, 3}


@pytest.mark.parametrize("length", [{"remainder": "drop"}, {"epochs": 0, "steps": 60}])
def test_one_position_resumes_them_on_other_ranks(files, length):
    options = {"where": f"id < {KEPT}", "shuffle": True, **length}
    whole = steps_of(loaders(files, **options))
    stopped = loaders(files, **options)[1]
    for _ in zip(range(13), stopped, strict=False):
        pass
    resumed = loaders(files, ranks=2, **options)
    for loader in resumed:
        loader.load_state_dict(stopped.state_dict())
    assert steps_of(resumed) == whole[13:]


def test_shards_of_one_name_in_partitions_have_other_subsets(tmp_path):
    for part in range(100):
        (tmp_path / f"k={part}").mkdir()
        table = pa.table({"id": range(part * 20, part * 20 + 20)})
        pq.write_table(table, tmp_path / f"k={part}" / "part-0.parquet")
    ids = list(chain(*ids_of(headrace.Loader(tmp_path, {"id": "int64"}, subset="0.98:1"))))
    assert 25 <= len(ids) <= 55
    assert len({i % 20 for i in ids}) > 10


@pytest.mark.parametrize("grouping", [{}, {"token_budget": 64}, {"bucket_boundaries": [8]}])
def test_an_epoch_of_a_mix_is_what_its_sources_keep(files, grouping):
    sources = [headrace.Source(files, subset="0:0.05"), headrace.Source(files)]
    features = {"ids": "int64[-1]", "source": "int64,from=__source__"}
    loader = headrace.Loader(sources, features, shuffle=True, **grouping)
    counts = Counter(source for batch in loader for source in batch["source"].tolist())
    assert counts == pytest.approx(dict.fromkeys([0, 1], 1.05 * SHARDS * ROWS / 2), rel=0.03)


def test_a_token_budget_sorts_as_many_records_under_a_filter(tmp_path):
    lengths = [1 + i * 37 % 100 for i in range(60_000)]
    pq.write_table(pa.table({"ids": [[1] * n for n in lengths]}), tmp_path / "data.parquet")
    loader = headrace.Loader(tmp_path, {"ids": "int64[-1]"}, token_budget=1000, subset="0:0.01")
    batches = [batch["ids"] for batch in loader]
    assert sum(map(np.sum, batches)) > 0.85 * 1000 * len(batches)
