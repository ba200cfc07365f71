""".npy files of any type, byte order and axis order, as shards and as members of a tar file."""

import gzip

import numpy as np
import pytest
from harness import headrace, json_lines, run_suggested
from shards import column, npy_bytes, tar_bytes, write

TYPES = ["?", "u1", "<i2", ">u2", ">i4", ">i8", ">u8", "<f2", ">f2", "<f4", ">f4", "<f8", ">f8"]


def make_array(dtype, shape, order="C"):
    kind = np.dtype(dtype).kind
    low, high = {"b": (0, 2), "u": (0, 250)}.get(kind, (-300, 300))
    values = np.random.default_rng(1).integers(low, high, shape) / (4 if kind == "f" else 1)
    return np.array(values, dtype, order=order)


def suggestions(*job):
    (report,) = json_lines("inspect", *job, "--json")
    return {feature["name"]: feature["suggestion"] for feature in report["features"]}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES)
def test_a_shard_gives_its_rows(tmp_path, dtype, order):
    array = make_array(dtype, (7, 2, 3, 4), order)
    rows = array.reshape(7, 24).tolist()
    path = write(tmp_path / "a.npy", npy_bytes(array))
    feature = suggestions(path)["tokens"]
    assert column(feature, path) == rows
    assert column(f"tokens:{array.dtype.name}[2,3,4]", path) == array.tolist()
    assert sorted(column(feature, path, "--shuffle=auto")) == sorted(rows)
    assert column(feature, path, "--batch-size=2", "--start-step=2") == rows[4:]
    assert json_lines("cat", path) == [{"tokens": row} for row in rows]
    headrace("convert", path, "--output-format=tfrecord", "--output", tmp_path / "out")
    assert column(feature, tmp_path / "out") == rows


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", TYPES)
def test_a_member_gives_its_array(tmp_path, dtype, order):
    array = make_array(dtype, (5, 2, 3), order)
    path = write(tmp_path / "a.tar", tar_bytes([("0.npy", npy_bytes(array))]))
    assert column(suggestions(path)["npy"], path) == [array.tolist()]
    assert column(f"npy:{array.dtype.name}[-1,2,3],list", path) == [array.tolist()]
    assert json_lines("cat", path)[0]["npy"] == array.tolist()


@pytest.mark.parametrize("codec", [bytes, gzip.compress])
def test_large_shards_in_fortran_order(tmp_path, codec):
    array = np.arange(600000, dtype=">i4").reshape(3, 4000, 50)
    for number, part in enumerate(array):
        write(tmp_path / f"{number}.npy", codec(npy_bytes(np.asfortranarray(part))))
    rows = array.reshape(-1, 50).tolist()
    assert column("tokens:int32[50]", tmp_path) == rows
    job = ["tokens:int32[50]", tmp_path, "--shuffle=auto", "--world-size=2", "--remainder=short"]
    assert sorted(column(*job, "--rank=0") + column(*job, "--rank=1")) == rows
    assert "use shuffle=stream" in headrace("run", tmp_path, "--shuffle=full", status=2).stderr


@pytest.mark.parametrize("codec", [bytes, gzip.compress])
def test_fortran_order_needs_the_whole_array(tmp_path, codec):
    data = npy_bytes(np.zeros((9000, 1000), np.uint8, order="F"))
    path = write(tmp_path / "a.npy", codec(data))
    message = headrace("run", path, "--memory-limit=16MiB", status=1).stderr
    assert "numpy.ascontiguousarray()" in message
    assert "none of its rows" in headrace("run", write(path, codec(data[:-1])), status=1).stderr


def test_big_endian_tokens_are_cut_and_packed_by_their_values(tmp_path):
    path = write(tmp_path / "a.npy", npy_bytes(np.array([1, 256, 2, 1, 300, 256], ">u2")))
    documents = [path, "--split-at-token=256"]
    assert column("tokens:int32[-1],ragged", *documents) == [[1, 256], [2, 1, 300, 256]]
    packed = column("tokens:int32[-1]", *documents, "--pack=split", "--pack-length=3")
    assert packed == [[1, 256, 2], [1, 300, 256]]
    rows = column("tokens:int32[3]", path, "--sequence-length=2", "--overlap", "--shuffle=full")
    # One token is left over, before the rows or after them.
    assert sorted(rows) in ([[1, 256, 2], [2, 1, 300]], [[1, 300, 256], [256, 2, 1]])
    message = headrace("run", *documents, "--feature=tokens:uint8[-1]", status=1).stderr
    assert "holds 256," in message


def test_a_vector_of_floats_needs_a_length(tmp_path):
    path = write(tmp_path / "a.npy", npy_bytes(np.array([0.5, 1.5], np.float32)))
    assert "run of float32 values" in headrace("run", path, status=2).stderr
    assert "are float32" in headrace("run", path, "--split-at-token=0", status=2).stderr
    assert column("tokens:float32", path, "--sequence-length=1") == [0.5, 1.5]
    assert run_suggested(path)["records"] == 2
