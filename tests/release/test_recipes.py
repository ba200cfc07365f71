"""The recipes give the batches that they promise. That for chats is tested with Chat."""

import gzip
import io
import json
import math
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from manual import blocks, write_byte_tokenizer
from PIL import Image
from shards import tar_bytes

import headrace

pytestmark = pytest.mark.frameworks


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_tokenizer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_byte_tokenizer(tmp_path / "tokenizer.json")


def recipe(data):
    """The names that the recipe which reads that data defines."""
    [code] = [block for block in blocks("recipes", "python") if f'"{data}' in block]
    exec(code, names := {})
    return names


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def grey(level, kind="JPEG"):
    Image.new("RGB", (40, 30), (level,) * 3).save(stored := io.BytesIO(), kind, lossless=True)
    return stored.getvalue()


def levels(pixels, mean, std):
    """The grey of each picture, from its red channel."""
    return ((pixels[:, 0].mean((1, 2)) * std + mean) * 255).round().int().tolist()


def test_pretraining_mixes_what_it_keeps_by_tokens(tmp_path):
    table = pa.table({"text": ["w" * 100, "x" * 100] * 2000, "score": [3, 2] * 2000})
    pq.write_table(table, made(tmp_path / "web/0.parquet"))
    book = json.dumps({"text": "b" * 5000}) + "\n"
    made(tmp_path / "books/0.jsonl.gz").write_bytes(gzip.compress(book.encode() * 50))
    batches = list(islice(recipe("web/")["loader"], 10))
    ids, targets, positions = (
        np.concatenate([batch[name] for batch in batches])
        for name in ("input_ids", "targets", "position_ids")
    )
    assert ids.shape == (80, 2048)
    assert set(ids.flat) == {ord("w"), ord("b"), 50256}
    assert (ids == ord("w")).sum() / (ids == ord("b")).sum() == pytest.approx(3, rel=0.1)
    is_end = ids[:, :-1] == 50256
    assert (targets[:, :-1] == np.where(is_end, -100, ids[:, 1:])).all()
    assert ((positions[:, 1:] == 0) == is_end).all()


def test_imagenet_augments_training_and_validates_each_picture_once(tmp_path):
    for part, count in ("train", 70), ("val", 5):
        for name, level in ("dark", 50), ("light", 200):
            for number in range(count):
                made(tmp_path / f"imagenet/{part}/{name}/{number}.JPEG").write_bytes(grey(level))
    names = recipe("imagenet/")
    [batch] = names["loader"]
    assert batch["pixels"].shape == (128, 3, 224, 224)
    assert set(batch["label"].tolist()) == {0, 1}
    assert len(set(levels(batch["pixels"], 0.485, 0.229))) > 10
    [batch] = names["validation"]
    assert batch["label"][batch["__valid__"]].tolist() == [0] * 5 + [1] * 5
    assert levels(batch["pixels"][batch["__valid__"]], 0.485, 0.229) == [50] * 5 + [200] * 5


def test_clip_gives_whole_pairs_that_fit(tmp_path):
    members = []
    for number in range(1200):
        kind, level = ("jpeg", "png", "webp")[number % 3], number % 256
        picture = grey(level, kind)[: 20 if number == 601 else None]
        members += [
            (f"{number}.{kind.replace('jpeg', 'jpg')}", picture),
            (f"{number}.txt", b"%03d" % level),
            (f"{number}.json", b'{"similarity": %.1f}' % (0.3 if number % 2 else 0.2)),
        ]
    made(tmp_path / "pairs/00000.tar").write_bytes(tar_bytes(members))
    loader = recipe("pairs")["loader"]
    with pytest.warns(headrace.SkippedRecordWarning, match='sample "601"'):
        batches = [batch for _ in range(2) for batch in loader]
    assert len(batches) == 4
    for batch in batches:
        captions = [int(bytes(ids)) for ids in batch["input_ids"].tolist()]
        assert levels(batch["pixel_values"], 0.481, 0.269) == captions
        assert {caption % 2 for caption in captions} == {1}
        assert batch["__valid__"].all()


def test_recommenders_get_a_matrix_and_a_key_major_stack(tmp_path):
    row = {"label": 1, "clicks": 3, "price": 0.5, "user": 1000008, "city": "Hello"}
    table = pa.Table.from_pylist([row | {"history": [1, 500002]}] * 4096)
    pq.write_table(table, made(tmp_path / "clicks/0.parquet"))
    [batch] = recipe("clicks/")["loader"]
    assert np.allclose(batch["dense"], [[math.log(4), 0.5]] * 4096)
    assert batch["sparse"].tolist() == [[8]] * 4096 + [[6151]] * 4096 + [[1, 2]] * 4096
