"""Batches against tf.data's, on seeded random datasets that TensorFlow wrote; and DLPack."""

import gc

import numpy as np
import pytest
from records import ID

import headrace

pytestmark = pytest.mark.frameworks

KINDS = ("int64", "float32", "bytes")


@pytest.fixture
def tf():
    import tensorflow

    return tensorflow


def random_values(rng, kind, count):
    if kind == "int64":
        # Varints of every length, and both signs.
        return (rng.integers(-(2**63), 2**63, count) >> rng.integers(0, 64, count)).tolist()
    if kind == "float32":
        return rng.choice([*rng.normal(size=9), np.inf, np.nan, -0.0], count).tolist()
    return [rng.bytes(rng.choice([0, 3, 200])) for _ in range(count)]


def random_feature(tf, rng, kind, count):
    field = {"int64": "int64_list", "float32": "float_list", "bytes": "bytes_list"}[kind]
    return tf.train.Feature(**{field: {"value": random_values(rng, kind, count)}})


def write_random(tf, rng, folder, make_record):
    compression = rng.choice(["", "GZIP", "ZLIB"]).item()
    paths = [str(folder / f"part-{number}") for number in range(rng.integers(1, 5))]
    for path in paths:
        with tf.io.TFRecordWriter(path, compression) as writer:
            for _ in range(rng.integers(20, 60)):
                writer.write(make_record().SerializeToString())
    return tf.data.TFRecordDataset(paths, compression)


def assert_same(loader, dataset):
    batches = list(zip(loader, dataset, strict=True))
    assert batches
    for ours, theirs in batches:
        assert ours.keys() == theirs.keys()
        for name, tensor in theirs.items():
            if isinstance(ours[name], headrace.Ragged):
                np.testing.assert_equal(ours[name].tolist(), tensor.to_list(), name)
            else:
                np.testing.assert_array_equal(
                    np.asarray(ours[name]), tensor.numpy(), name, strict=True
                )


def random_column(tf, rng, kind):
    """The counts that a record may have, with None for absent; and how each side reads it."""
    dtype = tf.string if kind == "bytes" else tf.as_dtype(kind)
    fill, spelled = (b"?", "?") if kind == "bytes" else (7, "7")
    shape = rng.integers(1, 4, rng.integers(0, 3)).tolist()
    size, dimensions = int(np.prod(shape)), str(shape).replace(" ", "") if shape else ""
    return [
        ([size], f"{kind}{dimensions}", tf.io.FixedLenFeature(shape, dtype)),
        ([1, None], f"{kind},default={spelled}", tf.io.FixedLenFeature([], dtype, fill)),
        (
            [0, 2, 6, 80, None],
            f"{kind}[-1,2],pad={spelled}",
            tf.io.FixedLenSequenceFeature([2], dtype, allow_missing=True, default_value=fill),
        ),
        ([0, 1, 5, 70, None], f"{kind}[-1],ragged", tf.io.RaggedFeature(dtype)),
    ][rng.integers(4)]


@pytest.mark.parametrize("seed", range(20))
def test_examples_match_tf_data(tf, tmp_path, seed):
    rng = np.random.default_rng(seed)
    kinds = {f"key/{number}": KINDS[rng.integers(3)] for number in range(rng.integers(2, 9))}
    columns = {name: random_column(tf, rng, kind) for name, kind in kinds.items()}

    def make_record():
        features = {
            name: random_feature(tf, rng, kinds[name], count)
            for name, (counts, _, _) in columns.items()
            if (count := counts[rng.integers(len(counts))]) is not None
        }
        return tf.train.Example(features={"feature": features})

    dataset = write_random(tf, rng, tmp_path, make_record)
    columns.popitem()  # It is stored, but not asked for.
    rows, drop = int(rng.integers(1, 20)), bool(rng.integers(2))
    ours, theirs = ({name: each[side] for name, each in columns.items()} for side in (1, 2))
    assert_same(
        headrace.Loader(tmp_path, ours, batch_size=rows, drop_remainder=drop),
        (tf.io.parse_example(records, theirs) for records in dataset.batch(rows, drop)),
    )


@pytest.mark.parametrize("seed", range(3))
def test_sequence_examples_match_padded_batch(tf, tmp_path, seed):
    rng = np.random.default_rng(seed)

    def make_record():
        steps = [random_feature(tf, rng, "float32", 3) for _ in range(rng.integers(0, 6))]
        return tf.train.SequenceExample(
            context={"feature": {"id": random_feature(tf, rng, "int64", 1)}},
            feature_lists={"feature_list": {"frames": {"feature": steps}}},
        )

    def parse(record):
        context, lists = tf.io.parse_single_sequence_example(
            record,
            {"id": tf.io.FixedLenFeature([], tf.int64)},
            {"frames": tf.io.FixedLenSequenceFeature([3], tf.float32)},
        )
        return context | lists

    dataset = write_random(tf, rng, tmp_path, make_record).map(parse).padded_batch(7)
    features = ID | {"frames": "float32[-1,3],list"}
    assert_same(headrace.Loader(tmp_path, features, batch_size=7), dataset)


def test_tensorflow_reads_what_the_writer_wrote(tf, tmp_path):
    with headrace.Writer(tmp_path / "shard", "gzip") as writer:
        writer.write({"n": [-1, 2**40], "x": np.float32(0.5), "s": "text"})
    (record,) = tf.data.TFRecordDataset(str(tmp_path / "shard"), "GZIP").as_numpy_iterator()
    stored = tf.train.Example.FromString(record).features.feature
    assert stored["n"].int64_list.value == [-1, 2**40]
    assert stored["x"].float_list.value == [0.5]
    assert stored["s"].bytes_list.value == [b"text"]


@pytest.mark.parametrize("framework", ["tensorflow", "jax"])
def test_dlpack_shares_the_engines_memory_and_keeps_it(data, tf, framework):
    import jax

    take = {
        "tensorflow": lambda array: tf.experimental.dlpack.from_dlpack(array.__dlpack__()),
        "jax": lambda array: jax.dlpack.from_dlpack(array, copy=False),
    }[framework]
    tensors = []
    for batch in headrace.Loader(data, {"half": "float32", "id": "int32"}, batch_size=5):
        tensors.append(take(batch["id"]))
        batch["id"][0] = -1
    del batch
    gc.collect()
    assert np.concatenate(tensors).tolist() == [n if n % 5 else -1 for n in range(100)]


@pytest.mark.parametrize("seed", range(8))
def test_buckets_match_bucket_by_sequence_length(tf, tmp_path, seed):
    rng = np.random.default_rng(seed)
    to_boundary, drops = bool(seed & 1), bool(seed & 2)
    boundaries = [*np.sort(rng.choice(np.arange(2, 30), rng.integers(4), replace=False)), 30]
    sizes = rng.integers(1, 7, len(boundaries) + 1)

    def make_record():
        counts = {"id": 1, "ids": rng.integers(30 if to_boundary else 40)}
        features = {name: random_feature(tf, rng, "int64", n) for name, n in counts.items()}
        return tf.train.Example(features={"feature": features})

    parsers = {
        "id": tf.io.FixedLenFeature([], tf.int64),
        "ids": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
    }
    dataset = (
        write_random(tf, rng, tmp_path, make_record)
        .map(lambda record: tf.io.parse_single_example(record, parsers))
        .bucket_by_sequence_length(
            lambda row: tf.shape(row["ids"])[0],
            [int(boundary) for boundary in boundaries],
            sizes.tolist(),
            pad_to_bucket_boundary=to_boundary,
            drop_remainder=drops,
        )
    )
    loader = headrace.Loader(
        tmp_path,
        ID | {"ids": "int64[-1]"},
        bucket_boundaries=boundaries,
        bucket_batch_sizes=sizes,
        pad_to_bucket_boundary=to_boundary,
        drop_remainder=drops,
    )
    assert_same(loader, dataset)
