"""Dense and sparse features as a recommender takes them, against plain Python and NumPy."""

import json
import math
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import example, write_shard

import headrace

KEYS = ["user", "history", "tag"]
FEATURES = {
    "count": "float32,log1p=clamp,default=-1,stack=dense",
    "shifted": "float32,from=count,log1p=3,default=0,stack=dense",
    "plain": "float32,from=user,stack=dense",
    "user": "int64,modulo=1000,stack=sparse",
    "history": "int64[-1],ragged,truncate=40,modulo=77,stack=sparse",
    "tag": "int64[-1],ragged,stack=sparse",
}


def draw_row(rng):
    row = {
        "user": [rng.randrange(-(2**40), 2**40)],
        "history": [rng.randrange(-(2**63), 2**63) for _ in range(rng.randrange(60))],
        "count": [rng.randrange(-3, 10 ** rng.randrange(7))],
        "tag": [rng.randrange(100)],
    }
    return {key: value for key, value in row.items() if key == "user" or rng.random() < 0.8}


@pytest.fixture(scope="module", params=["tfrecord", "parquet", "jsonl"])
def clicks(tmp_path_factory, request):
    rng = random.Random(1)
    rows = [{k: v for k, v in draw_row(rng).items() if v} for _ in range(203)]
    path = tmp_path_factory.mktemp("clicks") / f"part.{request.param}"
    if request.param == "tfrecord":
        write_shard(path, *map(example, rows))
        return path, rows
    scalars = {key: [row.get(key, [None])[0] for row in rows] for key in ("user", "count", "tag")}
    table = pa.table(scalars | {"history": [row.get("history") for row in rows]})
    if request.param == "parquet":
        pq.write_table(table, path)
    else:
        path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    return path, rows


def dense_of(row):
    logs = [-1, 0]
    for count in row.get("count", []):
        logs = [math.log1p(max(count, 0)), math.log(count + 4)]
    return [*logs, row["user"][0]]


def sparse_of(rows):
    return {
        "user": [[row["user"][0] % 1000] for row in rows],
        "history": [[item % 77 for item in row.get("history", [])[:40]] for row in rows],
        "tag": [row.get("tag", []) for row in rows],
    }


@pytest.mark.parametrize("batch_size", [1, 7, 64])
def test_the_stacks_hold_each_feature_of_each_row(clicks, batch_size):
    path, rows = clicks
    batches = list(headrace.Loader(path, FEATURES, batch_size=batch_size, remainder="pad"))
    assert len(batches) == math.ceil(len(rows) / batch_size)
    for number, batch in enumerate(batches):
        own = rows[number * batch_size : (number + 1) * batch_size]
        own += own[:1] * (batch_size - len(own))
        assert np.array_equal(batch["dense"], np.array(list(map(dense_of, own)), np.float32))
        parts = [part for lists in sparse_of(own).values() for part in lists]
        assert batch["sparse"].offsets.tolist() == np.cumsum([0, *map(len, parts)]).tolist()
        assert batch["sparse"].values.tolist() == [item for part in parts for item in part]


def test_a_value_with_no_logarithm_is_an_error_that_says_what_to_do(clicks):
    with pytest.raises(headrace.Error, match=r"holds -\d, .* above -1; log1p=clamp"):
        list(headrace.Loader(clicks[0], {"count": "float32,log1p,default=0"}))


def test_a_stack_can_be_bucketed_by_one_of_its_features(clicks):
    path, rows = clicks
    loader = headrace.Loader(path, FEATURES, batch_size=8, bucket_boundaries=[20])
    seen = 0
    for batch in loader:
        _, lengths, _ = batch["sparse"].lengths.reshape(len(KEYS), -1)
        assert len(set(lengths < 20)) == 1
        seen += len(lengths)
    assert seen == len(rows)


@pytest.mark.frameworks
def test_integers_are_hashed_as_keras_hashes_them(clicks):
    import keras

    path, rows = clicks
    (batch,) = headrace.Loader(path, {"user": "int32,hash=100003"}, batch_size=len(rows))
    expected = keras.layers.Hashing(100003)(np.array([row["user"][0] for row in rows]))
    assert batch["user"].tolist() == np.asarray(expected).tolist()
