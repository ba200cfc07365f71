"""The lists of Parquet and of JSON in every kind of batch, against plain Python."""

import io
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import headrace


def write(folder, rows):
    pq.write_table(pa.Table.from_pylist(rows), folder / "part.parquet")
    return folder / "part.parquet"


def draw_ids(rng, most):
    return [
        None if rng.random() < 0.1 else rng.randrange(1, 99) for _ in range(rng.randrange(most))
    ]


def filled(ids):
    return [-1 if item is None else item for item in ids]


def padded(rows, pad=0):
    longest = max(map(len, rows))
    return [row + [pad] * (longest - len(row)) for row in rows]


@pytest.fixture(scope="module", params=["parquet", "jsonl"])
def table(tmp_path_factory, request):
    """The longer a row's text, the shorter its ids, so its size is no guide to its length."""
    rng = random.Random(1)
    rows = []
    for number in range(600):
        ids = [7, *draw_ids(rng, 30)]
        steps = [draw_ids(rng, 5) for _ in range(rng.randrange(1, 4))]
        rows.append({"n": number, "ids": ids, "steps": steps, "text": "x" * 40 * (31 - len(ids))})
    folder = tmp_path_factory.mktemp("lists")
    if request.param == "parquet":
        return write(folder, rows), rows
    (folder / "part.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / "part.jsonl", rows


@pytest.mark.parametrize(
    "grouping",
    [{"batch_size": 5}, {"batch_size": 5, "bucket_boundaries": [9]}, {"token_budget": 99}],
)
def test_rows_are_padded_to_the_longest_whatever_their_sizes(table, grouping):
    path, rows = table
    features = {"n": "int64", "ids": "int16[-1],default=-1", "text": "bytes"}
    seen = []
    for batch in headrace.Loader(path, features, shuffle=True, **grouping):
        own = [rows[number] for number in batch["n"]]
        assert batch["ids"].tolist() == padded([filled(row["ids"]) for row in own])
        assert batch["text"].tolist() == [row["text"].encode() for row in own]
        seen += batch["n"].tolist()
    assert sorted(seen) == list(range(len(rows)))


def test_lists_of_lists_are_ragged_or_flat(table):
    path, rows = table
    features = {
        "steps": "int8[-1,-1],list,ragged,default=-1",
        "flat": "float32[-1],from=steps,truncate=4,default=-1",
    }
    (batch,) = headrace.Loader(path, features, batch_size=len(rows))
    assert batch["steps"].tolist() == [list(map(filled, row["steps"])) for row in rows]
    flat = [filled([item for step in row["steps"] for item in step][:4]) for row in rows]
    assert batch["flat"].tolist() == padded(flat)


def test_a_list_is_cut_between_packed_rows(table):
    path, rows = table
    loader = headrace.Loader(path, {"ids": "int32[-1],default=-1"}, pack="split", pack_length=16)
    tokens = [item for batch in loader for item in batch["ids"].ravel().tolist() if item]
    assert tokens == [item for row in rows for item in filled(row["ids"])]


def test_a_null_item_with_no_default_is_named(tmp_path):
    path = write(tmp_path, [{"ids": [1]}, {"ids": [1, 2, None]}])
    with pytest.raises(headrace.Error, match="a null as its item 2; add default=V"):
        list(headrace.Loader(path, {"ids": "int64[-1]"}))


def test_a_list_of_one_image_is_decoded(tmp_path):
    pixels = np.arange(48, dtype=np.uint8).reshape(4, 4, 3)
    Image.fromarray(pixels).save(png := io.BytesIO(), "png")
    path = write(tmp_path, [{"images": [png.getvalue()]}, {"images": [None]}, {"images": None}])
    (batch,) = headrace.Loader(path, {"images": "uint8[4,4,3],image,default=9"}, batch_size=3)
    assert np.array_equal(batch["images"], [pixels, *np.full((2, 4, 4, 3), 9)])
