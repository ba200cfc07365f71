"""__source__, __shard__ and __record__ lead back to the record that a row holds."""

import gc
import os

import numpy as np
import pytest
from harness import example, framed, json_lines, write_shard
from shards import npy_bytes, tar_bytes, write, write_megatron

import headrace
from headrace import Loader, Source

ORIGIN = {
    "source": "int32,from=__source__",
    "shard": "int32,from=__shard__",
    "path": "bytes,from=__shard__",
    "record": "int64,from=__record__",
}
RECORDS = 150


def document(source, shard, record):
    """It says where it is, in each of its tokens."""
    return [10_000 * (source + 1) + 1000 * shard + record] * (1 + record % 7)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """Three sources of two shards each: Examples, tar samples and a token file's documents."""
    made = [tmp_path_factory.mktemp(name) for name in ("examples", "samples", "tokens")]
    for shard in range(2):
        examples, samples, tokens = (
            [document(source, shard, n) for n in range(RECORDS)] for source in range(3)
        )
        write_shard(made[0] / f"{shard}.tfrecord", *(example({"npy": ids}) for ids in examples))
        members = [(f"{n:03}.npy", npy_bytes(np.array(ids))) for n, ids in enumerate(samples)]
        write(made[1] / f"{shard}.tar", tar_bytes(members))
        write_megatron(made[2] / str(shard), tokens)
    return made


@pytest.mark.parametrize("shuffle", ["none", "stream", "blocks", "full"])
@pytest.mark.parametrize(
    "job",
    [
        {},
        {"bucket_boundaries": [3], "remainder": "pad"},
        {"token_budget": 50},
        {"pack": "split", "pack_length": 16},
        {"pack": "best_fit", "pack_length": 16},
    ],
    ids=str,
)
def test_each_row_of_a_mix_names_its_record(folders, job, shuffle):
    features = {"ids": "int64[-1],from=npy"} | ORIGIN
    # A mix by tokens need not have every record in one epoch.
    job = job | {"token_feature": "npy", "shuffle": shuffle, "epochs": 2}
    loader = Loader(list(map(Source, folders)), features, **job)
    batches = list(loader)
    # The paths outlive the pipeline.
    loader.close()
    del loader
    gc.collect()
    seen = set()
    for batch in batches:
        tokens = batch["ids"] if "pack" in job else batch["ids"][:, 0]
        columns = (np.asarray(column).ravel() for column in (tokens, *map(batch.get, ORIGIN)))
        for token, source, shard, path, record in zip(*columns, strict=True):
            if token == 0:
                assert (source, shard, path, record) == (-1, -1, b"", -1)
                continue
            assert token == document(source, shard, record)[0]
            assert os.path.splitext(os.fsdecode(path))[0] == str(folders[source] / str(shard))
            seen.add(token)
    assert len(seen) == 3 * 2 * RECORDS


def test_a_number_is_that_of_errors_and_survives_skipping(tmp_path):
    records = [framed(example({"id": [n]} if n != 5 else {"other": [n]})) for n in range(8)]
    records[2] = records[2][:-1] + bytes([records[2][-1] ^ 1])
    shard = write(tmp_path / "part.tfrecord", b"".join(records))
    with pytest.warns(headrace.SkippedRecordWarning):
        (batch,) = Loader(shard, ["id:int64", "__record__:int64"], on_error="skip")
    assert batch["__record__"][batch["__valid__"]].tolist() == [0, 1, 3, 4, 6, 7]
    assert batch["__record__"].tolist() == batch["id"].tolist()
    with pytest.raises(headrace.DamagedError, match="record 2"):
        list(Loader(shard, ["__record__:int64"]))


def test_a_number_is_a_line_of_cat(tmp_path):
    shard = write(tmp_path / "part.txt", b"a\n\nb\nc\n")
    printed = [line["record"] for line in json_lines("cat", shard, "--text")]
    (batch,) = Loader(shard, ["line:bytes", "__record__:int32"], shuffle=True)
    assert [printed[n].encode() for n in batch["__record__"]] == batch["line"].tolist()


def test_records_are_not_parsed_for_their_origin_alone(tmp_path):
    shard = write_shard(tmp_path / "part.tfrecord", b"\xff no Example", b"\xff")
    features = ["__source__:int32,stack=at", "__record__:int32,stack=at", "__shard__:bytes,ragged"]
    (batch,) = Loader(shard, features)
    assert batch["at"].tolist() == [[0, 0], [0, 1]]
    assert batch["__shard__"].tolist() == [os.fsencode(shard)] * 2


def test_a_stored_key_of_that_name_is_hidden(tmp_path):
    shard = write_shard(tmp_path / "part", *[example({"id": [1], "__record__": [77]})] * 3)
    (batch,) = Loader(shard, ["id:int64", "__record__:int64"])
    assert batch["__record__"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("feature", "job", "words"),
    [
        ("__record__:int16", {}, "32 or 64 bits"),
        ("__record__:float32", {}, "32 or 64 bits"),
        ("__source__:bytes", {}, "32 or 64 bits"),
        ("__shard__:int64[-1]", {}, "or the path"),
        ("__shard__:int32,raw=uint8", {}, "or the path"),
        ("__record__:int64,default=0", {}, "every record has"),
        ("__record__:int64", {"token_budget": 9, "length_feature": "__record__"}, "has no length"),
    ],
)
def test_what_cannot_hold_an_origin_is_refused(folders, feature, job, words):
    with pytest.raises(headrace.InvalidError, match=words):
        Loader(folders[0], [feature], **job)
