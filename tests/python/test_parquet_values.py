"""Parquet from several writers gives the values that pyarrow reads from it."""

import io
import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
from tables import (
    FLOATS,
    INTEGERS,
    NESTED,
    STRINGS,
    assert_reads_as,
    every_type,
    is_list,
    named,
    pa,
    random_table,
    table_of,
)

import headrace

pq = pytest.importorskip("pyarrow.parquet")

REAL_FOLDER = os.environ.get("HEADRACE_REAL_PARQUET")
PAGE_VERSIONS = ["1.0", "2.0"]
TINY_PAGES = {"data_page_size": 1, "write_batch_size": 7}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "part.parquet"


def check_file(path, **options):
    table = pq.read_table(path, coerce_int96_timestamp_unit="us")
    return assert_reads_as(path, table, **options)


def encodings_in(path):
    group = pq.read_metadata(path).row_group(0)
    return [set(group.column(number).encodings) for number in range(group.num_columns)]


def column_of(files, feature, **options):
    name = feature.partition(":")[0]
    batches = headrace.Loader(files, [feature], **options)
    return [value for batch in batches for value in batch[name].tolist()]


def real_files():
    if not REAL_FOLDER:
        return [pytest.param(None, marks=pytest.mark.skip(reason="HEADRACE_REAL_PARQUET is unset"))]
    lines = Path(REAL_FOLDER, "manifest.jsonl").read_text().splitlines()
    return [pytest.param(entry, id=entry["name"]) for entry in map(json.loads, lines)]


@pytest.mark.parametrize("entry", real_files())
def test_other_peoples_files(entry):
    path = Path(REAL_FOLDER, entry["name"])
    assert headrace.inspect(path, records_max=None).records == entry["records"]
    if entry["name"] == "int96_from_spark.parquet":
        # pyarrow overflows on the last row. The notes that come with the file give its date.
        last = np.datetime64("290000-12-30T23:00", "us").astype(np.int64)
        times = pq.read_table(path, coerce_int96_timestamp_unit="us")["a"].cast(pa.int64())
        assert_reads_as(path, pa.table({"a": [*times.to_pylist()[:-1], last]}))
    else:
        check_file(path)


# ---- pyarrow ----


@pytest.mark.parametrize("version", PAGE_VERSIONS)
@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize("nulls", [0, 0.2, None])
def test_every_type(path, version, use_dictionary, nulls):
    table = every_type(seed=1, nulls=nulls)
    pq.write_table(table, path, data_page_version=version, use_dictionary=use_dictionary)
    check_file(path)


@pytest.mark.parametrize("seed", range(40))
def test_random_schemas_in_random_layouts(path, seed):
    rng = random.Random(seed)
    table = random_table(seed, rows=rng.choice([1, 40, 700, 1300]))
    pq.write_table(
        table,
        path,
        data_page_version=rng.choice(PAGE_VERSIONS),
        compression=rng.choice(["none", "snappy", "zstd"]),
        use_dictionary=rng.random() < 0.5,
        dictionary_pagesize_limit=rng.choice([50, 1 << 20]),
        row_group_size=rng.choice([33, 600, 10_000]),
        data_page_size=rng.choice([1, 500, 1 << 20]),
        write_batch_size=rng.choice([3, 100, 1024]),
        write_page_checksum=rng.random() < 0.5,
        write_page_index=rng.random() < 0.5,
        store_decimal_as_integer=rng.random() < 0.5,
        use_compliant_nested_type=rng.random() < 0.5,
    )
    assert_reads_as(path, table, batch_size=rng.choice([5, 64, 2000]), threads=rng.randint(1, 3))


@pytest.mark.parametrize("version", PAGE_VERSIONS)
@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_codecs(path, version, codec):
    table = table_of(named([pa.int64(), pa.string(), pa.bool_()]) | {"ids": NESTED["ids"]}, 2, 900)
    options = {"data_page_version": version, "data_page_size": 2000, "write_batch_size": 100}
    pq.write_table(table, path, compression=codec, write_page_checksum=True, **options)
    check_file(path)


ENCODED_TYPES = {
    "PLAIN": [pa.bool_(), *INTEGERS, *FLOATS, *STRINGS],
    "RLE": [pa.bool_()],
    "DELTA_BINARY_PACKED": [*INTEGERS, pa.date32(), pa.timestamp("ns")],
    "DELTA_LENGTH_BYTE_ARRAY": [pa.string(), pa.binary()],
    "DELTA_BYTE_ARRAY": [*STRINGS, pa.float16(), pa.decimal128(20, 3)],
    "BYTE_STREAM_SPLIT": [*INTEGERS, *FLOATS, pa.binary(5), pa.decimal128(20, 3)],
}


@pytest.mark.parametrize("version", PAGE_VERSIONS)
@pytest.mark.parametrize("pages", [{}, TINY_PAGES], ids=["one page", "tiny pages"])
@pytest.mark.parametrize("encoding", ENCODED_TYPES)
def test_encodings(path, version, pages, encoding):
    kinds = ENCODED_TYPES[encoding]
    table = table_of(named([*kinds, *map(pa.list_, kinds)]), seed=3, rows=700)
    options = {"use_dictionary": False, "column_encoding": encoding, "data_page_version": version}
    pq.write_table(table, path, **options, **pages)
    assert all(encoding in found for found in encodings_in(path))
    check_file(path, batch_size=256)


@pytest.mark.parametrize("version", PAGE_VERSIONS)
def test_a_dictionary_that_falls_back_inside_a_chunk(path, version):
    words = [f"word {n // 3}" if n % 11 else None for n in range(6000)]
    table = pa.table({"word": words, "id": range(6000), "words": [[w, "x"] for w in words]})
    options = {"data_page_version": version, "write_batch_size": 100, "compression": "none"}
    pq.write_table(table, path, dictionary_pagesize_limit=4000, **options)
    chunk = pq.read_metadata(path).row_group(0).column(0)
    assert (
        b"word 1999" in path.read_bytes()[chunk.data_page_offset :][: chunk.total_compressed_size]
    )
    check_file(path, batch_size=1000)


def test_required_columns(path):
    table = every_type(seed=4, rows=100, nulls=0)
    schema = pa.schema(field.with_nullable(False) for field in table.schema)
    pq.write_table(pa.Table.from_arrays(table.columns, schema=schema), path, **TINY_PAGES)
    check_file(path)


def test_int96_is_microseconds(path):
    table = table_of({"at": pa.timestamp("us"), "all": pa.list_(pa.timestamp("us"))})
    pq.write_table(table, path, use_deprecated_int96_timestamps=True)
    assert_reads_as(path, table)


def test_the_suggestions_are_the_plain_ones(path):
    names = ["vector", "matrix", "messages"]
    table = every_type(rows=50, nulls=0).select(["uint8", "halffloat", "string", *names])
    pq.write_table(table, path)
    found = {name: text.split(",mask=")[0] for name, text in check_file(path).items()}
    assert found == {
        "uint8": "uint8",
        "halffloat": "float16",
        "string": "bytes",
        "vector": "float32[3]",
        "matrix": "uint8[3,2]",
        "messages.role": "bytes[-1]",
        "messages.ids": "uint16[-1,-1],list",
    }


def test_ragged_features_keep_each_list(path):
    table = table_of({name: NESTED[name] for name in ("ids", "words", "lists")}, nulls=0)
    pq.write_table(table, path, **TINY_PAGES)
    shapes = {"ids": "int64[-1]", "words": "bytes[-1]", "lists": "int64[-1,-1],list"}
    check_file(path, features={name: f"{shape},ragged" for name, shape in shapes.items()})


# ---- Other writers ----


def plain_table(seed):
    """Of the types that every writer takes."""
    primitives = [pa.bool_(), *INTEGERS, *FLOATS[1:], pa.string(), pa.binary(), pa.date32()]
    if seed:
        return random_table(seed, 1500, primitives)
    nested = {name: kind for name, kind in NESTED.items() if name != "counts"}
    return table_of(named([*primitives, pa.timestamp("us"), pa.decimal128(9, 2)]) | nested)


@pytest.mark.parametrize("seed", range(5))
def test_polars(path, seed):
    polars = pytest.importorskip("polars")
    options = {"row_group_size": 400, "data_page_size": 600} if seed % 2 else {}
    polars.from_arrow(plain_table(seed)).write_parquet(path, **options)
    check_file(path, batch_size=300)


def without_fixed_sizes(kind):
    if pa.types.is_struct(kind):
        return pa.struct({field.name: without_fixed_sizes(field.type) for field in kind})
    return pa.list_(without_fixed_sizes(kind.value_type)) if is_list(kind) else kind


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("seed", range(4))
def test_duckdb(path, version, seed):
    duckdb = pytest.importorskip("duckdb")
    # DuckDB writes lists of the wrong lengths for fixed-size lists with nulls.
    table = plain_table(seed)
    table = table.cast(pa.schema(without_fixed_sizes(pa.struct(table.schema))))
    with duckdb.connect() as database:
        database.register("rows", table)
        database.execute(f"COPY rows TO '{path}' (FORMAT parquet, PARQUET_VERSION {version})")
    assert_reads_as(path, table, batch_size=300)


@pytest.mark.parametrize("seed", range(3))
def test_datasets(path, seed):
    datasets = pytest.importorskip("datasets")
    datasets.Dataset(plain_table(seed)).to_parquet(path, batch_size=500)
    check_file(path, batch_size=300)


def test_images_are_decoded_from_a_struct(path):
    pillow = pytest.importorskip("PIL.Image")
    pixels = np.random.default_rng(0).integers(0, 256, (30, 6, 5, 3), np.uint8)
    images = []
    for number, each in enumerate(pixels):
        pillow.fromarray(each).save(file := io.BytesIO(), "PNG")
        images.append({"bytes": file.getvalue(), "path": f"{number}.png"})
    pq.write_table(pa.table({"image": images, "label": range(30)}), path, row_group_size=7)
    features = {"pixels": "uint8[6,5,3],from=image.bytes,image", "label": "int64"}
    (batch,) = headrace.Loader(path, features, batch_size=30, shuffle=True)
    assert sorted(batch["label"]) == list(range(30))
    assert np.array_equal(batch["pixels"], pixels[batch["label"]])


# ---- Several shards ----


def test_shards_may_order_their_columns_otherwise_and_widen_them(tmp_path):
    narrow = {"n": pa.int8(), "x": pa.float32(), "ids": pa.list_(pa.int16()), "s": pa.string()}
    wide = {"s": pa.binary(), "ids": pa.list_(pa.int64()), "x": pa.float64(), "n": pa.int64()}
    tables = [table_of(kinds, seed, 90) for seed, kinds in enumerate([narrow, wide, narrow])]
    for number, table in enumerate(tables):
        pq.write_table(table, tmp_path / f"part-{number}.parquet", row_group_size=40)
    joined = pa.concat_tables(table.select(list(wide)).cast(tables[1].schema) for table in tables)
    assert_reads_as(tmp_path, joined)


def test_a_column_that_a_shard_lacks_is_missing_there(tmp_path):
    tables = [pa.table({"id": [0, 1]}), pa.table({"extra": [0.5], "id": [2]})]
    for number, table in enumerate([tables[0], tables[0].slice(0, 0), tables[1]]):
        pq.write_table(table, tmp_path / f"part-{number}.parquet")
    assert_reads_as(tmp_path, pa.concat_tables(tables, promote_options="default"))


def test_a_column_hides_a_field_of_the_same_name(path):
    pq.write_table(pa.table({"a": [{"b": 1, "c": 2}], "a.b": [3]}), path)
    assert (column_of(path, "a.b:int64"), column_of(path, "a.c:int64")) == ([3], [2])


def test_the_folders_of_a_partitioned_dataset_are_columns(tmp_path):
    languages = ["en", "a b/c=d", None, "日本語"]
    rows = [{"id": n, "year": 2020 + n % 3, "language": languages[n % 4]} for n in range(60)]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, partition_cols=["year", "language"])
    (tmp_path / "_SUCCESS").touch()
    assert set(headrace.inspect(tmp_path).features) == {"id", "year", "language"}
    features = {"id": "int64", "year": "int32", "language": "bytes,default=none"}
    (batch,) = headrace.Loader(tmp_path, features, batch_size=60, shuffle=True)
    found = sorted(zip(*(batch[name].tolist() for name in features), strict=True))
    assert found == [(r["id"], r["year"], (r["language"] or "none").encode()) for r in rows]
    assert set(column_of(tmp_path, "year:bytes")) == {b"2020", b"2021", b"2022"}


# ---- Sizes ----


def test_a_page_of_50_megabytes(path):
    texts = [b"%05d" % number * 10_000 for number in range(1000)]
    table = pa.table({"text": texts})
    options = {"use_dictionary": False, "data_page_size": 1 << 30, "write_batch_size": 1000}
    pq.write_table(table, path, write_statistics=False, **options)
    assert column_of(path, "text:bytes", batch_size=16, memory_limit="200MiB") == texts
    assert sorted(column_of(path, "text:bytes", shuffle=True)) == texts
    with pytest.raises(headrace.LimitError, match="memory_limit"):
        column_of(path, "text:bytes", batch_size=16, memory_limit="32MiB")


@pytest.mark.parametrize("shuffle", ["none", "auto"])
def test_a_row_group_far_larger_than_the_memory_limit(path, shuffle):
    rows, width = 400_000, 1000
    ids = np.arange(rows)
    filler = pa.py_buffer(np.repeat(ids.astype(np.uint8), width))
    blobs = pa.Array.from_buffers(pa.binary(width), rows, [None, filler])
    pq.write_table(pa.table({"id": ids, "blob": blobs}), path, use_dictionary=False)
    assert pq.read_metadata(path).num_row_groups == 1
    features = {"id": "int64", "blob": f"uint8[{width}],raw=uint8"}
    window = {} if shuffle == "none" else {"shuffle_buffer": "4MiB"}
    seen = []
    for batch in headrace.Loader(path, features, shuffle=shuffle, memory_limit="48MiB", **window):
        assert (batch["id"].astype(np.uint8) == batch["blob"][:, [0, -1]].T).all()
        seen.append(batch["id"].copy())
    assert np.array_equal(np.sort(np.concatenate(seen)), ids)
