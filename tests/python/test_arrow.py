"""Arrow streams and files give the values that pyarrow reads from them."""

import random
from decimal import Decimal

import numpy as np
import pytest
from tables import NESTED, PRIMITIVES, assert_reads_as, every_type, named, random_table, table_of

import headrace

pa = pytest.importorskip("pyarrow")

FORMS = {"stream": pa.ipc.new_stream, "file": pa.ipc.new_file}
VIEWS = [pa.string_view(), pa.binary_view()]


def write(path, *tables, form="stream", rows=None, **options):
    with FORMS[form](str(path), tables[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as out:
        for table in tables:
            out.write_table(table, max_chunksize=rows)
    return path


def rows_of(files, feature, **options):
    loader = headrace.Loader(files, {"x": feature}, batch_size=64, **options)
    return [row for batch in loader for row in batch["x"].tolist()]


def coded(indexes, values, kind="int32"):
    return pa.DictionaryArray.from_arrays(pa.array(indexes, kind), pa.array(values))


def decoded(table, kinds):
    """The same values as other types, for those that the oracle does not take apart."""
    return pa.table({name: pa.array(table[name].to_pylist(), kind) for name, kind in kinds.items()})


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("form", FORMS)
def test_every_type(tmp_path, form, compression):
    table = every_type(seed=len(f"{form}{compression}"), rows=150)
    path = write(tmp_path / "t", table, form=form, rows=70, compression=compression)
    assert_reads_as(path, table)


@pytest.mark.parametrize("seed", range(12))
def test_random_schemas(tmp_path, seed):
    rng = random.Random(seed)
    table = random_table(seed, rows=rng.choice([1, 60, 700]), primitives=PRIMITIVES + VIEWS)
    how = {"form": rng.choice(list(FORMS)), "compression": rng.choice([None, None, "lz4", "zstd"])}
    assert_reads_as(write(tmp_path / "t", table, rows=rng.choice([None, 13, 513]), **how), table)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_the_framing_and_metadata_of_old_writers(tmp_path, form, compression):
    table = table_of(NESTED, rows=40)
    old = {"use_legacy_format": True, "metadata_version": pa.ipc.MetadataVersion.V4}
    assert_reads_as(write(tmp_path / "t", table, form=form, compression=compression, **old), table)


def test_types_that_parquet_lacks(tmp_path):
    kinds = [pa.date64(), pa.timestamp("s"), pa.decimal32(9, 2), pa.decimal64(18, 0)]
    kinds += [pa.decimal256(50, 9), pa.decimal128(9, -2), pa.null(), pa.list_(pa.null())]
    table = table_of(named(kinds), rows=30, nulls=0.1)
    path = write(tmp_path / "t", table)
    assert_reads_as(path, table)
    assert rows_of(path, "int8,from=null,default=7") == [7] * 30


@pytest.mark.parametrize("kind", [pa.ListViewArray, pa.LargeListViewArray])
def test_list_views_may_overlap_and_lie_in_any_order(tmp_path, kind):
    rng = random.Random(1)
    values = pa.array([None if n % 11 == 0 else [f"word {n}"] * (n % 3) for n in range(30_000)])
    sizes = [rng.randrange(4) for _ in range(900)]
    starts = [rng.randrange(len(values) - 4) for _ in sizes]
    mask = pa.array([rng.random() < 0.1 for _ in sizes])
    table = pa.table({"x": kind.from_arrays(starts, sizes, values, mask=mask)})
    expected = decoded(table, {"x": pa.list_(values.type)})
    assert_reads_as(write(tmp_path / "t", table), expected)


def test_what_lies_under_a_null_is_not_given(tmp_path):
    mask = pa.array([False, True, False])
    lists = pa.ListArray.from_arrays([0, 2, 5, 6], pa.array(range(6)), mask=mask)
    wild = pa.DictionaryArray.from_arrays(pa.array([0, 99, 1]), pa.array([5, 6]), safe=False)
    fields = pa.StructArray.from_arrays([pa.array([[1], [2], [3]]), wild], ["a", "b"], mask=mask)
    path = write(tmp_path / "t", pa.table({"x": lists, "s": fields}))
    assert rows_of(path, "int64[-1],ragged") == [[0, 1], [], [5]]
    assert rows_of(path, "int64[-1],ragged,from=s.a") == [[1], [], [3]]
    assert rows_of(path, "int64,from=s.b,default=-1") == [5, -1, 6]


def test_a_map_has_a_key_and_a_value_whatever_the_writer_calls_them(tmp_path):
    kind = pa.map_(pa.field("keys", pa.string(), nullable=False), pa.field("values", pa.int8()))
    path = write(tmp_path / "t", pa.table({"m": pa.array([[("a", 1), ("b", 2)]], kind)}))
    assert rows_of(path, "int8[-1],from=m.value") == [[1, 2]]
    assert rows_of(path, "bytes[-1],from=m.key") == [[b"a", b"b"]]


def test_an_extension_type_is_its_storage(tmp_path):
    tensors = np.arange(24, dtype="float32").reshape(4, 2, 3)
    table = pa.table({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(tensors)})
    assert rows_of(write(tmp_path / "t", table), "float32[2,3]") == tensors.tolist()


# ---- Dictionaries ----


@pytest.mark.parametrize("index", [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)])
def test_dictionaries_at_every_level(tmp_path, index):
    rng = random.Random(index)
    size = 200 if index != "int8" else 128

    def some(values):
        return coded(
            [rng.choice([None, *rng.choices(range(size), k=5)]) for _ in range(300)], values, index
        )

    words = [None if n == 3 else f"word {n}" * (n % 4) for n in range(size)]
    columns = {
        "words": some(words),
        "views": some(pa.array(words, pa.string_view())),
        "floats": some([None if n == 5 else n / 4 for n in range(size)]),
        "flags": some([n % 3 == 0 for n in range(size)]),
        "prices": some([Decimal(n) / 100 for n in range(size)]),
        "structs": some([{"a": n, "b": word} if n % 7 else None for n, word in enumerate(words)]),
        "lists": pa.ListArray.from_arrays([n // 3 * 3 for n in range(301)], some(words)),
        "inside": pa.StructArray.from_arrays([some(words)], ["word"]),
    }
    table = pa.table(columns)
    plain = pa.table({name: array.to_pylist() for name, array in columns.items()})
    compression = rng.choice([None, "lz4"])
    assert_reads_as(write(tmp_path / "t", table, rows=110, compression=compression), plain)


@pytest.mark.parametrize("shuffle", ["none", "blocks", "full"])
@pytest.mark.parametrize(("form", "deltas"), [("stream", True), ("file", True), ("stream", False)])
def test_dictionaries_that_grow_or_are_replaced(tmp_path, form, deltas, shuffle):
    rng = random.Random(2)
    expected = []
    for shard in range(2):
        words, tables = [], []
        for batch in range(9):
            if form == "stream" and batch % 4 == 3:
                words = []
            words = words + [f"{shard} {batch} {n}" for n in range(rng.choice([1, 600]))]
            indexes = rng.choices(range(len(words)), k=20)
            tables.append(pa.table({"w": coded(indexes, words), "x": coded(indexes, words)}))
            expected += [words[index].encode() for index in indexes]
        write(tmp_path / f"{shard}.arrow", *tables, form=form, emit_dictionary_deltas=deltas)
    found = rows_of(tmp_path, "bytes", shuffle=shuffle)
    assert found == expected if shuffle == "none" else sorted(found) == sorted(expected)


# ---- Columns that cannot be read ----

CODES = pa.array([0, 1, 0], "int8")
PARTS = [pa.array([1, 2, 3]), pa.array(["a" * 20, "b", "c"], pa.string_view())]
UNREADABLE = {
    "a union": pa.UnionArray.from_sparse(CODES, PARTS),
    "union": pa.UnionArray.from_dense(CODES, pa.array([0, 0, 1], "int32"), PARTS),
    "run-end": pa.RunEndEncodedArray.from_arrays([1, 3], ["a", "b"]),
    "intervals": pa.array([(1, 2, 3)] * 3, pa.month_day_nano_interval()),
    "a dictionary of lists": coded([0, 1, 0], [[1], [2, 3]]),
    "more than 8 deep": pa.array([[[[[[[[[[1]]]]]]]]]] * 3),
}


@pytest.mark.parametrize("version", [pa.ipc.MetadataVersion.V4, pa.ipc.MetadataVersion.V5])
@pytest.mark.parametrize("reason", UNREADABLE)
def test_an_unreadable_column_matters_only_if_it_is_asked_for(tmp_path, reason, version):
    after = pa.array(["x" * 30, "y", "z" * 13], pa.string_view())
    table = pa.table({"odd": UNREADABLE[reason], "x": after})
    path = write(tmp_path / "t", table, metadata_version=version)
    assert rows_of(path, "bytes") == [text.encode() for text in after.to_pylist()]
    with pytest.raises(headrace.Error, match=reason):
        rows_of(path, "int64[-1],from=odd")


# ---- Large batches ----


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """One batch of 40 MB, in which a few rows are far longer than the others."""
    rng = np.random.default_rng(3)
    sizes = np.where(rng.random(20_000) < 0.001, 100_000, rng.integers(0, 200, 20_000))
    ends = np.concatenate([[0], sizes.cumsum()]).astype("int32")
    ids = pa.ListArray.from_arrays(ends, rng.integers(0, 2**31, ends[-1], "int32"))
    text = pa.array([f"{row} ".encode() * (size // 4) for row, size in enumerate(sizes)])
    # Taking from views moves no string, so they end up in no order.
    views = pa.array(text.to_pylist(), pa.binary_view())
    order = rng.permutation(len(sizes))
    own = np.frombuffer(views.buffers()[1], "V16")[: len(sizes)][order].tobytes()
    buffers = [None, pa.py_buffer(own), *views.buffers()[2:]]
    mixed = pa.Array.from_buffers(pa.binary_view(), len(sizes), buffers)
    table = pa.table({"row": np.arange(len(sizes)), "ids": ids, "text": text, "mixed": mixed})
    return write(tmp_path_factory.mktemp("large") / "t.arrow", table), table


@pytest.mark.parametrize(
    "options",
    [{"memory_limit": "24MiB"}, {}, {"shuffle": "full"}, {"shuffle": True}, {"direct": True}],
    ids=str,
)
def test_a_large_batch_is_read_in_slices(large, options):
    path, table = large
    features = {"row": "int64", "ids": "int32[-1],ragged", "text": "bytes", "mixed": "bytes"}
    ids = table["ids"].chunk(0)
    stored = {name: table[name].to_pylist() for name in ("text", "mixed")}
    seen = []
    for batch in headrace.Loader(path, features, batch_size=50, threads=2, **options):
        rows = batch["row"].tolist()
        seen += rows
        assert np.array_equal(batch["ids"].values, ids.take(rows).flatten())
        for name, values in stored.items():
            assert batch[name].tolist() == [values[row] for row in rows]
    assert sorted(seen) == list(range(len(table)))


def test_a_large_batch_shuffles_in_less_memory_than_it_takes(tmp_path):
    tokens = pa.FixedSizeListArray.from_arrays(np.zeros(50_000 * 250, "int64"), 250)
    path = write(tmp_path / "t", pa.table({"row": np.arange(50_000), "ids": tokens}))
    features = {"row": "int64", "ids": "int64[250]"}
    options = {"shuffle": "blocks", "shuffle_buffer": 4000, "memory_limit": "48MiB", "threads": 2}
    loader = headrace.Loader(path, features, batch_size=100, **options)
    rows = np.concatenate([batch["row"].copy() for batch in loader])
    assert np.array_equal(np.sort(rows), np.arange(50_000))
    assert np.corrcoef(rows, np.arange(50_000))[0, 1] < 0.6


# ---- Other writers ----


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
@pytest.mark.parametrize("form", ["file", "stream", "sink"])
def test_polars(tmp_path, form, compression):
    pl = pytest.importorskip("polars")
    frame = pl.from_arrow(every_type(seed=4, rows=120).drop_columns(["counts", "halffloat"]))
    frame = frame.with_columns(
        kind=pl.col("string").cast(pl.Categorical),
        kinds=pl.col("words").cast(pl.List(pl.Categorical)),
    ).sample(fraction=1, shuffle=True, seed=0)
    writers = {"file": frame.write_ipc, "stream": frame.write_ipc_stream}
    writers.get(form, frame.lazy().sink_ipc)(tmp_path / "t", compression=compression)
    table = (pa.ipc.open_stream if form == "stream" else pa.ipc.open_file)(
        tmp_path / "t"
    ).read_all()
    plain = decoded(table, {"kind": pa.string(), "kinds": pa.list_(pa.string())})
    for name in plain.column_names:
        table = table.drop_columns(name).append_column(name, plain[name])
    assert_reads_as(tmp_path / "t", table)


def test_the_long_integers_of_polars(tmp_path):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame({"x": pl.Series([-5, 2**63 - 1], dtype=pl.Int128), "y": [1, 2]})
    frame.write_ipc(tmp_path / "t")
    assert rows_of(tmp_path / "t", "int64") == [-5, 2**63 - 1]


def test_feather(tmp_path):
    feather = pytest.importorskip("pyarrow.feather")
    table = table_of(NESTED, rows=50)
    feather.write_feather(table, tmp_path / "t.feather")
    assert_reads_as(tmp_path / "t.feather", table)


@pytest.mark.parametrize("seed", range(3))
def test_random_tables_that_datasets_saved(tmp_path, seed):
    datasets = pytest.importorskip("datasets")
    kinds = [kind for kind in PRIMITIVES if not pa.types.is_fixed_size_binary(kind)]
    datasets.Dataset(random_table(seed, primitives=kinds)).save_to_disk(tmp_path, num_shards=3)
    parts = [pa.ipc.open_stream(path).read_all() for path in sorted(tmp_path.glob("*.arrow"))]
    assert_reads_as(tmp_path, pa.concat_tables(parts))


def test_the_features_of_datasets(tmp_path):
    datasets = pytest.importorskip("datasets")
    image = pytest.importorskip("PIL.Image")
    pixels = np.random.default_rng(0).integers(0, 256, (3, 4, 5, 3), "uint8")
    grids = np.arange(18, dtype="int16").reshape(3, 2, 3)
    kinds = {
        "image": datasets.Image(),
        "grid": datasets.Array2D((2, 3), "int16"),
        "label": datasets.ClassLabel(names=["cat", "dog"]),
    }
    columns = {"image": [image.fromarray(own) for own in pixels], "grid": grids, "label": [1, 0, 1]}
    datasets.Dataset.from_dict(columns, datasets.Features(kinds)).save_to_disk(tmp_path)
    assert rows_of(tmp_path, "uint8[4,5,3],from=image.bytes,image") == pixels.tolist()
    assert rows_of(tmp_path, "int16[2,3],from=grid") == grids.tolist()
    assert rows_of(tmp_path, "int64,from=label") == [1, 0, 1]
