"""The commands on Parquet, Arrow and CSV. Python's json and TensorFlow's layout are the oracles."""

import base64
import gzip
import json
import math
import os
import random
import struct

import pytest
from harness import ROOT, headrace, json_lines, names_in, run_suggested, summary
from tables import INTEGERS, NESTED, PRIMITIVES, items_of, leaves, named, pa, table_of

pq = pytest.importorskip("pyarrow.parquet")


def write_parquet(path, table, **options):
    pq.write_table(table, path, **{"row_group_size": 70} | options)
    return path


def as_json(value, leaf, depth):
    if value is None:
        return [] if 0 < depth < leaf.depth else None
    if depth:
        return [as_json(part, leaf, depth - 1) for part in value]
    if not isinstance(value, bytes):
        return value
    return value.decode() if "string" in str(leaf.kind) else base64.b64encode(value).decode()


def rows_of(table):
    columns = {
        key: [as_json(value, leaf, leaf.depth) for value in leaf.rows]
        for key, leaf in leaves(table).items()
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def assert_lines(text, rows):
    """As text, so that NaN equals itself and 1 does not equal 1.0."""
    found = [json.dumps(json.loads(line)) for line in text.split("\n")[:-1]]
    assert found == list(map(json.dumps, rows))


@pytest.fixture(scope="module")
def table():
    exact = [kind for kind in PRIMITIVES if not pa.types.is_decimal(kind)]
    return table_of(named(exact) | {n: kind for n, kind in NESTED.items() if n != "cube"}, rows=200)


@pytest.fixture(scope="module")
def shards(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet")
    for number, (first, count) in enumerate([(0, 150), (150, 0), (150, 50)]):
        write_parquet(folder / f"part-{number}.parquet", table.slice(first, count))
    return folder


@pytest.fixture
def path(tmp_path):
    return tmp_path / "part.parquet"


# ---- cat ----


def test_cat_prints_each_row_as_json(table, shards):
    printed = headrace("cat", shards).stdout
    assert_lines(printed, rows_of(table))
    assert not set(printed) & set("\0\x7f\x85")
    assert (
        headrace("cat", shards, "--text", "--limit=3").stdout.split("\n")[:-1]
        == (printed.split("\n")[:3])
    )


def test_floats_have_the_digits_that_python_gives_them(path):
    rng = random.Random(0)
    values = [0.0, -0.0, 5e-324, 1e15, 1e16, 1e22, 1e-4, 1e-5, math.inf, -math.inf, math.nan]
    values += [2.0**power for power in range(-69, 53)] + [2.0**51 + 0.5, 2.0**50 + 0.25]
    values += [*struct.unpack("<3000d", rng.randbytes(24_000))]
    values += [*struct.unpack("<3000f", rng.randbytes(12_000))]
    values += [rng.random() * 10.0 ** rng.randint(-25, 18) for _ in range(9000)]
    values += [round(rng.uniform(-999, 999), rng.randrange(9)) for _ in range(3000)]
    printed = headrace("cat", write_parquet(path, pa.table({"x": values}), row_group_size=None))
    assert printed.stdout.splitlines() == [f'{{"x":{json.dumps(value)}}}' for value in values]


def test_deep_lists_and_text_that_is_not_utf8(path):
    cubes = [[[[1, 2], [3, None]], [], [[5, 6]]], [[[1], [2, 3]], [[4]]]]
    texts = pa.array([b"caf\xe9", "café".encode()]).view(pa.string())
    assert json_lines("cat", write_parquet(path, pa.table({'a "b"\n': cubes, "text": texts}))) == [
        {'a "b"\n': cubes[0], "text": "Y2Fm6Q=="},
        {'a "b"\n': [[1, 2, 3], [4]], "text": "café"},
    ]


# ---- verify, index, run and bench ----


def write_words(path, *damaged, rows=1000, page_rows=100):
    words = pa.table({"id": range(rows), "word": [f"<{number}>" for number in range(rows)]})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pages = {"data_page_size": 1 << 30, "max_rows_per_page": page_rows, "row_group_size": rows}
    data = write_parquet(path, words, write_page_checksum=True, **plain, **pages).read_bytes()
    for number in damaged:
        data = data.replace(b"<%d>" % number, b"(%d>" % number)
    path.write_bytes(data)
    return path


def test_verify_counts_the_rows(shards):
    assert headrace("verify", shards).stdout == "OK: 200 records in 3 shards\n"


def test_verify_gives_a_line_to_each_run_of_bad_rows(tmp_path):
    bad = write_words(tmp_path / "a.parquet", 150, 720)
    write_words(tmp_path / "b.parquet")
    cut = write_words(tmp_path / "c.parquet")
    cut.write_bytes(cut.read_bytes()[:-1])
    first, second, third, last = headrace("verify", tmp_path, status=1).stdout.splitlines()
    assert first.startswith(f"{bad}: records 100 to 199: ")
    assert second.startswith(f"{bad}: records 700 to 799: ")
    assert '"word"' in first
    assert third.startswith(f"{cut}: ")
    assert last == "FAILED: 3 faults in 2 of 3 shards; 1,800 good records"


@pytest.mark.slow
def test_verify_goes_on_after_a_page_of_a_million_bad_rows(path):
    write_words(path, 5, rows=1_010_000, page_rows=1_005_000)
    fault, last = headrace("verify", path, status=1).stdout.splitlines()
    assert fault.startswith(f"{path}: records 0 to 1004999: ")
    assert last == "FAILED: 1 fault in 1 of 1 shard; 5,000 good records"


def test_index_and_run(shards, tmp_path):
    assert headrace("index", shards, "--index-dir", tmp_path).stdout.startswith("Indexed 200 rec")
    assert summary(shards, "--shuffle=auto", "--index-dir", tmp_path)["records"] == 200
    assert run_suggested(shards)["records"] == 200


def test_the_shipped_job_for_parquet_runs(shards):
    variables = os.environ | {"FILES": f"{shards}/*.parquet", "FEATURE": "string:bytes,default=x"}
    brief = ["--runtime=20ms", "--ramp-time=0"]
    report = headrace("bench", ROOT / "perf/jobs/parquet.ini", *brief, env=variables).stdout
    assert "Records " in report


# ---- convert ----


def test_parquet_cannot_be_written(shards, tmp_path):
    refusal = headrace("convert", shards, "--output", tmp_path / "new", status=2).stderr
    assert "--output-format jsonl" in refusal
    assert names_in(tmp_path) == []


@pytest.mark.parametrize(
    ("flags", "counts"),
    [([], [150, 0, 50]), (["--compression=gzip"], [150, 0, 50]), (["--shards=3"], [67, 67, 66])],
)
def test_to_json_lines(table, shards, tmp_path, flags, counts):
    folder = tmp_path / "new [1]*"
    headrace("convert", shards, "--output", folder, "--output-format=jsonl", *flags)
    ending, read = (".gz", gzip.decompress) if "--compression=gzip" in flags else ("", bytes)
    assert names_in(folder) == [f"part-0000{n}-of-00003.jsonl{ending}" for n in range(3)]
    texts = [read(path.read_bytes()).decode() for path in sorted(folder.iterdir())]
    assert [text.count("\n") for text in texts] == counts
    assert_lines("".join(texts), rows_of(table))


def test_only_tables_and_json_become_json_lines(tokens, tmp_path):
    flags = ["--output", tmp_path / "new", "--output-format=jsonl"]
    assert "headrace cat" in headrace("convert", tokens, *flags, status=2).stderr
    assert names_in(tmp_path) == []


def test_a_damaged_table_is_converted_only_by_skipping(path, tmp_path):
    write_words(path, 150)
    for output_format in "jsonl", "tfrecord":
        flags = ["--output", tmp_path / output_format, "--output-format", output_format]
        assert "record 100" in headrace("convert", path, *flags, status=1).stderr
        assert not (tmp_path / output_format).exists()
        assert "wrote 900 records" in headrace("convert", path, *flags, "--on-error=skip").stderr


def stored(items):
    """As cat shows an Example's values."""
    return [
        base64.b64encode(item).decode()
        if isinstance(item, bytes)
        else str(item)
        if isinstance(item, float) and not math.isfinite(item)
        else item
        for item in items
    ]


@pytest.mark.parametrize("flags", [[], ["--shards=2"]])
def test_to_examples(tmp_path, flags):
    scalars = named([pa.bool_(), *INTEGERS[:-1], pa.float16(), pa.float32(), pa.string()])
    lists = {name: NESTED[name] for name in ("ids", "words", "lists", "matrix", "messages")}
    columns = [table_of(scalars | {'odd, "name"': pa.int8()}, 1, 90), table_of(lists, 2, 90, 0)]
    table = pa.table({name: each[name] for each in columns for name in each.column_names})
    write_parquet(tmp_path / "a.parquet", table[:50])
    write_parquet(tmp_path / "b.parquet", table[50:])
    output = ["--output", tmp_path / "new", "--output-format=tfrecord", *flags]
    said = headrace("convert", tmp_path / "*.parquet", *output).stderr
    assert "warning" not in said
    assert said.count("feature list") == 3

    expected = [{"context": {}, "feature_lists": {}} for _ in range(len(table))]
    for key, leaf in leaves(table).items():
        for example, value in zip(expected, leaf.rows, strict=True):
            if leaf.depth == 2:
                example["feature_lists"][key] = list(map(stored, value))
            elif value is not None:
                example["context"][key] = stored(items_of(value, leaf.depth))
    assert json_lines("cat", tmp_path / "new") == expected


@pytest.mark.parametrize(
    ("value", "status", "parts"),
    [
        (pa.array([0.5, 0.1, 0.2]), 0, ['"x" are rounded']),
        (pa.array([0.5, 1e300]), 1, ["record 1", "float32", "jsonl"]),
        (pa.array([1, 2**63], pa.uint64()), 1, ["record 1", "int64", "jsonl"]),
        (pa.array([[1], [None]]), 1, ["record 1", "null", "jsonl"]),
    ],
)
def test_what_an_example_cannot_hold_is_not_lost_in_silence(path, tmp_path, value, status, parts):
    write_parquet(path, pa.table({"x": value}))
    flags = ["--output", tmp_path / "new", "--output-format=tfrecord"]
    said = headrace("convert", path, *flags, status=status).stderr
    assert all(part in said for part in parts), said
    assert '"x"' in said
    assert said.count("rounded") <= 1
