"""Folders of tables, as their writers leave them, give each row once or are refused."""

import json
import re
import shutil

import pytest
from layouts import LOGGED_TABLES, UUID, write_files

import headrace

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

ROWS = list(range(60))
TABLE = pa.table({"n": ROWS, "a": [n % 3 for n in ROWS], "b": ["x y", "u/v"] * 30})


def numbers(files, **options):
    loader = headrace.Loader(files, {"n": "int64"}, batch_size=16, **options)
    return sorted(n for batch in loader for n in batch["n"].tolist())


def advised(files):
    with pytest.raises(headrace.Error) as caught:
        numbers(files)
    return re.findall(r"'([^']*)'", str(caught.value))


def by_pyarrow(folder):
    pq.write_to_dataset(TABLE, folder, partition_cols=["a", "b"])
    for name in "_metadata", "_common_metadata":
        pq.write_metadata(TABLE.schema, folder / name)


def by_pyarrow_as_arrow(folder):
    dataset = pytest.importorskip("pyarrow.dataset")
    dataset.write_dataset(
        TABLE, folder, format="ipc", partitioning=["a", "b"], partitioning_flavor="hive"
    )


def by_duckdb(folder):
    with pytest.importorskip("duckdb").connect() as connection:
        connection.register("t", TABLE)
        connection.execute(f"COPY t TO '{folder}' (FORMAT parquet, PARTITION_BY (a, b))")


def by_polars(folder):
    pytest.importorskip("polars").from_arrow(TABLE).write_parquet(folder, partition_by=["a", "b"])


def as_spark(folder):
    by_pyarrow(folder)
    sums = {path.with_name(f".{path.name}.crc"): b"crc\0" for path in folder.rglob("*.parquet")}
    write_files(folder, sums | {"_SUCCESS": b"", "._SUCCESS.crc": b"crc\0"})
    shutil.copytree(folder / "a=0", folder / "_temporary/0/a=0")


def as_hive(folder):
    by_pyarrow(folder)
    for path in list(folder.rglob("*.parquet")):
        path.rename(path.with_name("000000_0"))
    write_files(folder, {"a=0_$folder$": b""})


@pytest.mark.parametrize(
    "write", [by_pyarrow, by_pyarrow_as_arrow, by_duckdb, by_polars, as_spark, as_hive]
)
def test_a_partitioned_dataset(tmp_path, write):
    write(tmp_path / "t")
    loader = headrace.Loader(
        tmp_path / "t", {"n": "int64", "a": "int64", "b": "bytes"}, batch_size=9
    )
    found = [
        row for batch in loader for row in zip(*(batch[key].tolist() for key in "nab"), strict=True)
    ]
    assert sorted(found) == [(row["n"], row["a"], row["b"].encode()) for row in TABLE.to_pylist()]
    assert numbers(tmp_path / "t/a=1") == ROWS[1::3]
    assert numbers(tmp_path / "t/a=[01]") == [n for n in ROWS if n % 3 < 2]


@pytest.mark.parametrize("inner", ["a=1/old", "old/a=1", "=1"])
def test_other_sub_folders_are_still_refused(tmp_path, inner):
    (tmp_path / inner).mkdir(parents=True)
    pq.write_table(TABLE, tmp_path / inner / "0.parquet")
    with pytest.raises(headrace.Error, match="holds the sub-folder"):
        numbers(tmp_path)


def test_a_partition_of_test_data_is_held_out(tmp_path):
    table = TABLE.append_column("split", pa.array(["train"] * 50 + ["test"] * 10))
    pq.write_to_dataset(table, tmp_path, partition_cols=["split", "a"])
    assert [numbers(pattern) for pattern in advised(tmp_path)] == [ROWS[:50], ROWS[50:]]


@pytest.mark.parametrize("kind", LOGGED_TABLES)
def test_a_table_with_a_log_is_refused_however_it_is_named(tmp_path, monkeypatch, kind):
    log, data = LOGGED_TABLES[kind]
    pq.write_table(TABLE, tmp_path / "plain.parquet")
    content = (tmp_path / "plain.parquet").read_bytes()
    folder = write_files(tmp_path / "t", {log: b"{}", data: content})
    inner = (folder / data).parent
    for files in folder, folder / "**", inner, inner / "*.parquet", tmp_path / "**/*.parquet":
        with pytest.raises(headrace.Error, match=f"{folder} is .*{kind}.*deleted"):
            numbers(files)
    assert numbers(folder / data) == ROWS
    monkeypatch.chdir(folder)
    with pytest.raises(headrace.Error, match=rf"\. is .*{kind}"):
        numbers("**/*.parquet")


@pytest.mark.parametrize("ending", ["json", "csv", "txt", "json.gz"])
def test_a_spark_stream_is_refused_in_any_format(tmp_path, ending):
    files = {"_spark_metadata/0": b"v1", f"part-00000-{UUID}-c000.{ending}": b"1\n"}
    with pytest.raises(headrace.Error, match="is the output of a Spark stream"):
        list(headrace.Loader(write_files(tmp_path / "t", files)))


def test_folders_named_data_and_metadata_are_no_iceberg_table(tmp_path):
    write_files(tmp_path, {"metadata/labels.json": b"{}", "data/README": b""})
    pq.write_table(TABLE, tmp_path / "data/0.parquet")
    assert numbers(tmp_path / "data") == ROWS


# ---- Hugging Face Datasets ----


@pytest.fixture
def datasets(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path_factory.mktemp("home")))
    return pytest.importorskip("datasets")


def leave_caches(dataset):
    dataset.map(lambda row: {"m": row["n"]}).shuffle(seed=0).filter(lambda row: row["n"] % 2)


def test_a_saved_dataset_that_has_been_worked_on(tmp_path, datasets):
    datasets.Dataset(TABLE).save_to_disk(tmp_path, num_shards=3)
    leave_caches(datasets.load_from_disk(tmp_path))
    assert len(list(tmp_path.glob("cache-*.arrow"))) >= 3
    assert numbers(tmp_path) == numbers(tmp_path / "*.arrow") == ROWS


def test_a_saved_dataset_with_splits(tmp_path, datasets):
    splits = {"train": datasets.Dataset(TABLE[:50]), "test": datasets.Dataset(TABLE[50:])}
    datasets.DatasetDict(splits).save_to_disk(tmp_path / "both")
    assert numbers(tmp_path / "both/train") == ROWS[:50]
    assert [numbers(pattern) for pattern in advised(tmp_path / "both")] == [ROWS[:50], ROWS[50:]]
    assert numbers(tmp_path / "both", include_held_out=True) == ROWS
    datasets.DatasetDict(train=splits["train"]).save_to_disk(tmp_path / "one")
    assert numbers(tmp_path / "one") == ROWS[:50]
    with pytest.raises(headrace.Error, match="holds the sub-folder"):
        numbers(tmp_path)


def test_the_cache(tmp_path, datasets):
    (tmp_path / "rows.jsonl").write_text("".join(f"{json.dumps({'n': n})}\n" for n in ROWS))
    cache = tmp_path / "cache"
    dataset = datasets.Dataset.from_json(str(tmp_path / "rows.jsonl"), cache_dir=str(cache))
    (data,) = cache.rglob("*.arrow")
    leave_caches(dataset)
    shutil.copy(data, data.with_name("tmpk3_x9a1b"))
    shutil.copytree(data.parent, data.parent.with_name("0a1b.incomplete"))
    assert list(cache.rglob("*.lock"))
    assert numbers(data.parent) == numbers(cache / "**") == ROWS

    (mapped,) = dataset.map(lambda row: {"n": row["n"] + 60}).cache_files
    assert numbers(mapped["filename"]) == list(range(60, 120))
    dataset.map(lambda row: row, new_fingerprint="mine")
    assert [numbers(pattern) for pattern in advised(data.parent)] == [ROWS, ROWS]
