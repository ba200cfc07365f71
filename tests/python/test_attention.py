"""Targets and segment bounds, against what follows from the documents themselves."""

from itertools import pairwise

import numpy as np
import pytest
from harness import example, json_lines, write_shard
from records import lists
from shards import write_megatron

import headrace
from headrace import Loader, Source

END, NONE = 9, -100
TARGETS = {
    "ids": "int64[-1]",
    "aligned": "int64[-1],from=ids,labels",
    "shifted": "int32[-1],from=ids,labels=shifted",
}
COLUMNS = {"segment_ids": "segments", "position_ids": "positions", "cu_seqlens": "bounds"}


def write(folder, *documents):
    return write_shard(folder / "part.tfrecord", *(example({"ids": ids}) for ids in documents))


def only(loader):
    (batch,) = loader
    return {name: np.asarray(column).tolist() for name, column in batch.items()}


def test_the_manuals_row(tmp_path):
    shard = write(tmp_path, [1, 2, 3], [4, 5])
    packed = Loader(shard, TARGETS, pack="split", pack_length=10, end_of_document=END, **COLUMNS)
    assert only(packed) == {
        "ids": [[1, 2, 3, END, 4, 5, END, 0, 0, 0]],
        "aligned": [[NONE, 2, 3, END, NONE, 5, END, NONE, NONE, NONE]],
        "shifted": [[2, 3, END, NONE, 5, END, NONE, NONE, NONE, NONE]],
        "segments": [[1, 1, 1, 1, 2, 2, 2, 0, 0, 0]],
        "positions": [[0, 1, 2, 3, 0, 1, 2, 0, 1, 2]],
        "bounds": [0, 4, 7, 10],
        "max_seqlen": 4,
    }


def segments_of(batch):
    """Each segment's columns, once the three ways of telling segments apart have agreed."""
    bounds = batch["bounds"].tolist()
    flat = {name: column.ravel() for name, column in batch.items() if np.ndim(column) == 2}
    rows, length = batch["ids"].shape
    changes = np.diff(batch["segments"], prepend=-1).ravel() != 0
    assert bounds == [*np.flatnonzero(changes), rows * length]
    assert batch["max_seqlen"] == max(np.diff(bounds))
    for start, end in pairwise(bounds):
        assert flat["positions"][start:end].tolist() == list(range(end - start))
        segment = {name: column[start:end].tolist() for name, column in flat.items()}
        yield segment, batch["__valid__"][start // length]


@pytest.mark.parametrize("ends", [[], [END]])
@pytest.mark.parametrize("stored", ["example", "tokens"])
@pytest.mark.parametrize(
    ("pack", "length"), [("split", 1), ("split", 7), ("split", 64), ("best_fit", 32)]
)
def test_each_token_has_its_own_documents_next_as_target(tmp_path, pack, length, stored, ends):
    documents = [[100 * n + k for k in range(1 + n * n % 29)] for n in range(1, 60)]
    following = {a: b for ids in documents for a, b in pairwise(ids + ends)}
    if stored == "example":
        files = write(tmp_path, *documents)
    else:
        write_megatron(tmp_path / "part", documents)
        files = tmp_path / "part.bin"
    job = {"pack": pack, "pack_length": length, "batch_size": 11, "remainder": "pad"}
    job |= {"end_of_document": END} if ends else {}
    learned = []
    for batch in Loader(files, TARGETS, token_feature="ids", shuffle=True, **job, **COLUMNS):
        for segment, is_valid in segments_of(batch):
            ids = segment["ids"]
            if not is_valid or segment["segments"][0] == 0:
                assert segment["aligned"] == segment["shifted"] == [NONE] * len(ids)
                continue
            assert segment["aligned"] == [NONE, *ids[1:]]
            assert segment["shifted"] == [following.get(token, NONE) for token in ids]
            learned += [target for target in segment["shifted"] if target != NONE]
    assert sorted(learned) == sorted(following.values())


def test_stored_labels_keep_their_gaps_and_gain_the_end(tmp_path):
    chats = [{"ids": [1, 2, 3, 4], "labels": [NONE, NONE, 3, 4]}, {"ids": [5], "labels": [NONE]}]
    shard = write_shard(tmp_path / "chats", *map(example, chats))
    features = {
        "ids": "int64[-1]",
        "labels": "int64[-1],labels",
        "shifted": "int64[-1],from=labels,labels=shifted",
    }
    assert only(Loader(shard, features, pack="split", pack_length=8, end_of_document=END)) == {
        "ids": [[1, 2, 3, 4, END, 5, END, 0]],
        "labels": [[NONE, NONE, 3, 4, END, NONE, END, NONE]],
        "shifted": [[NONE, 3, 4, END, NONE, END, NONE, NONE]],
    }


def test_a_sequence_that_a_record_lacks_is_its_default_for_each_token(tmp_path):
    records = [{"ids": [1, 2], "weights": [5, 6]}, {"ids": [3, 4, 5]}]
    shard = write_shard(tmp_path / "part", *map(example, records))
    features = {
        "ids": "int64[-1]",
        "weights": "int8[-1],default=1",
        "labels": "int64[-1],from=weights,labels,present=has",
    }
    batch = only(Loader(shard, features, pack="split", pack_length=8, end_of_document=END))
    assert batch["weights"] == [[5, 6, 0, 1, 1, 1, 0, 0]]
    assert batch["labels"] == [[NONE, 6, END] + [NONE] * 5]


def test_skipped_and_empty_records_make_one_stretch_of_padding(tmp_path):
    shard = write(tmp_path, [1, 2], [300, 3], [], [300], [4], [300, 5])
    job = {"pack": "split", "pack_length": 10, "on_error": "skip", "batch_size": 1}
    features = {"ids": "int8[-1],present=has"}
    with pytest.warns(headrace.SkippedRecordWarning):
        batch = only(Loader(shard, features, **job, **COLUMNS))
    assert batch["ids"] == [[1, 2, 0, 0, 0, 4, 0, 0, 0, 0]]
    assert batch["positions"] == [[0, 1, 0, 1, 2, 0, 0, 1, 2, 3]]
    assert (batch["bounds"], batch["max_seqlen"]) == ([0, 2, 5, 6, 10], 4)


@pytest.mark.parametrize(
    "job", [{"pack": "split", "pack_length": 4, "cu_seqlens": "bounds"}, {}], ids=str
)
def test_a_batch_of_fillers_has_no_targets(tmp_path, job):
    features = {"labels": "int64[-1],from=ids,labels" + ("" if job else ",pad_to=4")}
    job = job | {"remainder": "pad", "batch_size": 2, "global_batch_size": 4}
    first, fillers = Loader(write(tmp_path, [1, 2, 3]), features, **job)
    assert first["labels"].tolist() == [[NONE, 2, 3, NONE], [NONE] * 4]
    assert fillers["labels"].tolist() == [[NONE] * 4] * 2
    if "pack" in job:
        assert first["bounds"].tolist() == [0, 3, 4, 7, 8]
        assert (fillers["bounds"].tolist(), fillers["max_seqlen"]) == ([0, 4, 8], 4)


@pytest.mark.parametrize(
    ("modifiers", "rows"),
    [
        ("labels", [[NONE, 2, 3], [NONE] * 3, [NONE] * 3, [NONE, 6, NONE]]),
        ("labels=shifted", [[2, 3, NONE], [NONE] * 3, [NONE] * 3, [6, NONE, NONE]]),
        ("labels,pad_side=left", [[NONE, 2, 3], [NONE] * 3, [NONE] * 3, [NONE, NONE, 6]]),
        ("labels=shifted,pad_side=left,pad=0", [[2, 3, 0], [0] * 3, [0] * 3, [0, 6, 0]]),
        ("labels=shifted,truncate=2", [[2, NONE], [NONE] * 2, [NONE] * 2, [6, NONE]]),
        ("labels,ragged", [[NONE, 2, 3], [], [NONE], [NONE, 6]]),
    ],
)
@pytest.mark.parametrize("kind", ["int64", "int16"])
def test_labels_in_rows_of_one_record(tmp_path, kind, modifiers, rows):
    shard = write(tmp_path, [1, 2, 3], [], [4], [5, 6])
    assert lists(Loader(shard, {"ids": f"{kind}[-1],{modifiers}"})) == [{"ids": rows}]


@pytest.mark.parametrize("kind", ["int64", "int32"])
def test_every_piece_of_a_long_document_is_its_own(tmp_path, kind):
    random = np.random.default_rng(1)
    # Varints of 1 to 5 bytes, and the labels' of 10.
    documents = [
        random.integers(1 << 31, size=n) >> random.integers(31, size=n) for n in (30_000, 5, 9_000)
    ]
    labels = [np.where(ids % 3 == 0, NONE, ids) for ids in documents]
    records = (
        example({"ids": a.tolist(), "labels": b.tolist()})
        for a, b in zip(documents, labels, strict=True)
    )
    shard = write_shard(tmp_path / "long", *records)
    features = {"ids": f"{kind}[-1],mask=mask", "labels": f"{kind}[-1],labels=shifted"}
    batches = list(Loader(shard, features, pack="split", pack_length=61, batch_size=1))
    ids, targets = (np.concatenate([b[name][b["mask"]] for b in batches]) for name in features)
    assert np.array_equal(ids, np.concatenate(documents))
    assert np.array_equal(targets, np.concatenate([[*each[1:], NONE] for each in labels]))


@pytest.mark.parametrize(("truncate", "kept"), [(4, 3), (3, 3), (2, 2)])
def test_truncate_leaves_room_for_the_end(tmp_path, truncate, kept):
    features = {name: f"{text},truncate={truncate}" for name, text in TARGETS.items()}
    job = {"pack": "best_fit", "pack_length": 4, "end_of_document": END, "batch_size": 1}
    shard = write(tmp_path, *[[1, 2, 3, 4, 5]] * 3)
    loader, resumed = (Loader(shard, features, **job) for _ in range(2))
    first = next(iter(loader))
    resumed.load_state_dict(loader.state_dict())
    rows = [batch["ids"].tolist() for batch in (first, *resumed)]
    assert rows == [[[*range(1, kept + 1), END, 0][:4]]] * 3


def test_the_batchs_own_columns_reach_transforms_and_the_command(tmp_path):
    shard = write(tmp_path, [1, 2, 3], [4, 5])
    job = {"pack": "split", "pack_length": 3, "cu_seqlens": "bounds"}
    (batch,) = Loader(shard, {"ids": "int64[-1]"}, transform=lambda batch, _: batch, **job)
    assert (batch["bounds"].dtype, type(batch["max_seqlen"])) == (np.int32, int)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in job.items()]
    assert json_lines("run", shard, "--feature=ids:int64[-1]", *flags, "--print") == [
        {"ids": [[1, 2, 3], [4, 5, 0]], "bounds": [0, 3, 5, 6], "max_seqlen": 3}
    ]


PACK = {"pack": "split", "pack_length": 8}
BOUNDARY = {"bucket_boundaries": [4, 8], "pad_to_bucket_boundary": True}


@pytest.mark.parametrize(
    ("features", "job", "words"),
    [
        (["ids:int64[-1]"], {"cu_seqlens": "b"}, "need pack=split"),
        (["ids:int64[-1]"], PACK | {"cu_seqlens": "b", "batch_size": 1 << 28}, "below 2"),
        (["max_seqlen:int64[-1],from=ids"], PACK | {"cu_seqlens": "b"}, "two columns"),
        (["ids:int64[-1]"], PACK | {"cu_seqlens": "__valid__"}, "kept for marking"),
        (["ids:int64,labels"], {}, "integers of shape"),
        (["ids:float32[-1],labels"], {}, "integers of shape"),
        (["ids:uint16[-1],labels"], {}, "signed type"),
        (["ids:int64[-1],labels=shift"], {}, "did you mean 'shifted'"),
        (["ids:int64[-1]", "b:int8[-1],labels"], PACK | {"end_of_document": 200}, "does not fit"),
        (["ids:int64[-1],truncate=5", "b:int64[-1],from=ids"], PACK, "same truncate"),
        (["ids:int64[-1],truncate=9"], {"token_budget": 8}, "lower truncate"),
        (["ids:int64[-1],truncate=7,multiple=4"], {"token_budget": 7}, "length 8"),
        (["ids:int64[-1],multiple=16"], {"token_budget": 8}, "lower multiple"),
        (["ids:int64[-1],truncate=8"], BOUNDARY, "add the boundary 9"),
        (["ids:int64[-1],truncate=7", "b:int64[-1],from=ids"], BOUNDARY, "same truncate"),
    ],
)
def test_what_cannot_work_is_refused_at_open(tmp_path, features, job, words):
    with pytest.raises(headrace.InvalidError, match=words):
        iter(Loader(write(tmp_path, [1, 2]), features, **job))


@pytest.mark.parametrize(("feature", "job"), [("w:int64", {}), ("w:int64[-1]", PACK)])
def test_a_rare_source_that_lacks_a_key_is_refused_at_open(tmp_path, feature, job):
    common = write_shard(tmp_path / "common", example({"ids": [1], "w": [2]}))
    mix = [Source(common, weight=1000), Source(write(tmp_path, [1]))]
    with pytest.raises(headrace.MismatchError, match=r"part\.tfrecord.*add default=V"):
        next(iter(Loader(mix, ["ids:int64[-1]", feature], batch_size=1, **job)))
    assert next(iter(Loader(mix, ["ids:int64[-1]", f"{feature},default=0"], **job)))["w"].any()
