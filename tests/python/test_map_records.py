"""What a map is shown of each format, against the reader that users of that format know."""

import csv
import datetime
import io
import json
import math
import pickle
import random
import tarfile
from decimal import Decimal

import numpy as np
import pytest
import tables
from harness import example, write_shard

import headrace

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")


def shown(files, **keywords):
    """The records, as they came through the pipeline."""
    loader = headrace.Loader(
        files,
        {"all": "bytes"},
        map=lambda record, rng: {"all": pickle.dumps(record)},
        batch_size=64,
        **keywords,
    )
    return [pickle.loads(each) for batch in loader for each in batch["all"]]


def exact(value):
    """With its types and its order, so that 1, 1.0 and True differ, and NaN equals itself."""
    if isinstance(value, dict):
        return [(key, exact(each)) for key, each in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exact(each) for each in value]
    if isinstance(value, float | np.floating):
        return repr(float(value))
    for kind in (datetime.datetime, datetime.timedelta):  # pandas has subclasses of both.
        if isinstance(value, kind):
            return kind, value
    return type(value), value


def assert_same(found, expected):
    assert len(found) == len(expected)
    for number, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        assert exact(ours) == exact(theirs), number


def write_table(folder, table, kind, **options):
    """Returns the path, and the table as pyarrow reads it back."""
    path = folder / f"table.{kind}"
    if kind == "parquet":
        pq.write_table(table, path, **options)
        return path, pq.read_table(path)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=options.get("row_group_size"))
    return path, table


KINDS = pytest.mark.parametrize("kind", ["parquet", "arrow"])

# Parquet has no durations, Python's times have no nanoseconds, and long decimals are refused.
INEXACT = (pa.duration("us"), pa.time64("ns"), pa.decimal128(30, 4))
PRIMITIVES = [kind for kind in tables.PRIMITIVES if kind not in INEXACT]


def random_json(rng, depth=4):
    form = rng.choice(["leaf", "leaf", "list", "object"]) if depth else "leaf"
    if form == "list":
        return [random_json(rng, depth - 1) for _ in range(rng.choice([0, 1, 4, 9]))]
    if form == "object":
        names = rng.sample([*tables.WORDS, "a.b", "line"], rng.randrange(6))
        return {name: random_json(rng, depth - 1) for name in names}
    integers = [0, -1, 2**63 - 1, -(2**63), 2**63, -(2**63) - 1, 10**30, rng.randrange(10**9)]
    reals = [-0.0, 1.0, 1e300, 5e-324, math.nan, math.inf, -math.inf, rng.random()]
    return rng.choice([None, True, False, *integers, *reals, *tables.WORDS])


def test_json_is_what_json_loads_gives(tmp_path):
    rng = random.Random(1)
    lines = [
        json.dumps({"n": n, "v": random_json(rng)}, ensure_ascii=n % 2, indent=None)
        for n in range(500)
    ]
    lines += ["{}", ' { "a" : 1 , "b" : [ ] , "a" : 1E2 } ', '{"a": [1e999, -1e999, 1e-999, -0]}']
    (tmp_path / "a.jsonl").write_text("\n".join(lines), encoding="utf-8")
    assert_same(shown(tmp_path), [json.loads(line) for line in lines])


def test_map_input_prunes_json(tmp_path):
    record = {"a": 1, "ab": 2, "m": [{"r": 1, "c": 2}, {"c": 3}], "x": {"y": {"z": 1, "w": 2}}}
    (tmp_path / "a.jsonl").write_text(json.dumps(record))
    assert shown(tmp_path, map_input=["a", "m.r", "x.y.w", "absent"]) == [
        {"a": 1, "m": [{"r": 1}, {}], "x": {"y": {"w": 2}}}
    ]
    assert shown(tmp_path, map_input="line") == [{"line": json.dumps(record)}]


def test_plain_lines_are_text(tmp_path):
    lines = ["one", "{not json", "[1, 2]", "naïve"]
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-8")
    assert shown(tmp_path) == [{"line": line} for line in lines]


@pytest.mark.parametrize(
    ("line", "cause"), [(b'{"a": 1,}', "not valid JSON"), (b"caf\xe9", "not UTF-8")]
)
def test_a_bad_line_is_named_and_can_be_skipped(tmp_path, line, cause):
    (tmp_path / "a.jsonl").write_bytes(b'{"a": 0}\n' + line + b'\n{"a": 2}\n')
    with pytest.raises(headrace.MismatchError, match=cause) as caught:
        shown(tmp_path)
    assert caught.value.record == 1
    loader = headrace.Loader(tmp_path, {"a": "int64"}, map=lambda r, _: r, on_error="skip")
    with pytest.warns(headrace.SkippedRecordWarning, match=cause):
        assert [n for batch in loader for n in batch["a"][batch["__valid__"]]] == [0, 2]


@KINDS
@pytest.mark.parametrize("nulls", [0, 0.3])
def test_every_type_is_what_pyarrow_gives(tmp_path, kind, nulls):
    table = tables.table_of(tables.named(PRIMITIVES) | tables.NESTED, nulls=nulls)
    path, table = write_table(tmp_path, table, kind)
    assert_same(shown(path), table.to_pylist())


@KINDS
@pytest.mark.parametrize("seed", range(12))
def test_random_schemas_are_what_pyarrow_gives(tmp_path, kind, seed):
    rng = random.Random(seed)
    kinds = {f"c{n}": tables.random_type(rng, PRIMITIVES, depth=5) for n in range(6)}
    table = tables.table_of(kinds, seed, rows=700)
    options = {"row_group_size": rng.choice([90, 700])}
    if kind == "parquet":
        options |= {"data_page_size": rng.choice([64, 1 << 20]), "write_batch_size": 16}
        options |= {"data_page_version": rng.choice(["1.0", "2.0"])}
        # pyarrow cannot read back lists of a fixed size that are null, unless it forgets the size.
        options |= {"store_schema": False}
    path, table = write_table(tmp_path, table, kind, **options)
    assert_same(shown(path), table.to_pylist())


@KINDS
def test_chats_with_tool_calls(tmp_path, kind):
    call = {"type": "function", "function": {"name": "add", "arguments": {"terms": [1, 2]}}}
    chats = [
        {
            "messages": [
                {"role": "user", "content": "1+2"},
                {"role": "ai", "tool_calls": [call] * 2},
            ]
        },
        {"messages": [{"role": None}, None, {"tool_calls": []}, {"tool_calls": [None, {}]}]},
        {"messages": []},
        {"messages": None},
    ]
    path, table = write_table(tmp_path, pa.Table.from_pylist(chats), kind)
    assert_same(shown(path), table.to_pylist())
    assert shown(path, map_input="messages.role")[1] == {
        "messages": [{"role": None}, None, {"role": None}, {"role": None}]
    }


@KINDS
def test_required_fields_dotted_names_and_dictionaries(tmp_path, kind):
    inner = pa.struct([pa.field("b", pa.int32(), False), ("c.d", pa.string())])
    ids = pa.list_(pa.field("item", pa.int64(), False))
    words = pa.list_(pa.dictionary(pa.int8(), pa.string()))
    fields = [("a.b", pa.int8()), pa.field("a", inner, False), pa.field("ids", ids, False)]
    schema = pa.schema([*fields, ("words", words), ("", pa.null())])
    rows = [
        {"a.b": 1, "a": {"b": 2, "c.d": "x"}, "ids": [], "words": ["p", None, "p"]},
        {"a.b": None, "a": {"b": 3, "c.d": None}, "ids": [4, 5], "words": None},
    ]
    path, table = write_table(tmp_path, pa.Table.from_pylist(rows, schema), kind)
    assert_same(shown(path), table.to_pylist())


def test_arrow_keeps_zones_and_durations(tmp_path):
    kinds = [pa.timestamp("s", "+05:30"), pa.duration("ms"), pa.duration("ns"), pa.time32("s")]
    table = pa.table({str(kind): pa.array([1001, None], kind) for kind in kinds})
    path, _ = write_table(tmp_path, table, "arrow")
    found = shown(path)
    assert_same(found, table.to_pylist())
    assert found[0][str(kinds[0])].utcoffset() == datetime.timedelta(hours=5.5)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([Decimal("1234567890123456.789")]),
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.array([1], pa.time64("ns")),
    ],
)
def test_what_cannot_be_shown_exactly_is_refused(tmp_path, column):
    path, _ = write_table(tmp_path, pa.table({"id": [7], "odd": column}), "arrow")
    with pytest.raises(headrace.UnsupportedError, match=r'column "odd".*map_input'):
        shown(path, on_error="skip")
    assert shown(path, map_input="id") == [{"id": 7}]


def test_a_column_that_only_where_reads_is_not_shown(tmp_path):
    path, _ = write_table(tmp_path, pa.table({"a": [1, 2], "s": [{"b": 3}, {"b": 4}]}), "parquet")
    assert shown(path, map_input="a", where="s.b > 3") == [{"a": 2}]
    assert shown(path, where="s.b > 3") == [{"a": 2, "s": {"b": 4}}]


def test_partition_folders_are_columns(tmp_path):
    (tmp_path / "lang=en").mkdir()
    write_table(tmp_path / "lang=en", pa.table({"a": [{"b": 1}]}), "parquet")
    assert shown(tmp_path) == [{"a": {"b": 1}, "lang": "en"}]


def test_csv_is_strings(tmp_path):
    rows = [{"id": f"{n:03}", "text": f'say "{n}",\nthen', "x.y": "1.5"} for n in range(50)]
    with open(tmp_path / "a.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows([*rows, {"id": "last"}])
    assert_same(shown(tmp_path), [*rows, {"id": "last", "text": None, "x.y": None}])
    assert shown(tmp_path, map_input="id")[:2] == [{"id": "000"}, {"id": "001"}]


def test_tar_members_are_bytes(tmp_path):
    keys = ["a", "d" * 90 + "/" + "e" * 60]
    with tarfile.open(tmp_path / "a.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
        for key in keys:
            for ending, data in (("TXT", key.encode()), ("cls", b"3"), ("seg.png", b"")):
                member = tarfile.TarInfo(f"{key}.{ending}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    expected = [{"__key__": key, "txt": key.encode(), "cls": b"3", "seg.png": b""} for key in keys]
    assert_same(shown(tmp_path), expected)
    [batch] = headrace.Loader(tmp_path, {"cls": "int64"}, map=lambda r, _: r, batch_size=2)
    assert batch["cls"].tolist() == [3, 3]


def test_examples_have_arrays_and_lists_of_bytes(tmp_path):
    with headrace.Writer(tmp_path / "a.tfrecord") as writer:
        writer.write({"n": [1, -2], "x": 0.5, "s": [b"a", b""]}, feature_lists={"f": [[1], [2, 3]]})
    [record] = shown(tmp_path)
    assert record.keys() == {"n", "x", "s", "f"}
    assert (record["n"].dtype, record["n"].tolist()) == (np.int64, [1, -2])
    assert (record["x"].dtype, record["x"].tolist()) == (np.float32, [0.5])
    assert record["s"] == [b"a", b""]
    assert [step.tolist() for step in record["f"]] == [[1], [2, 3]]


def test_other_records_are_shown_whole(tmp_path):
    write_shard(tmp_path / "a.tfrecord", b"\xff not an Example", example({"n": [1]}))
    assert shown(tmp_path)[0] == {"record": b"\xff not an Example"}
    assert shown(tmp_path, map_input="record")[1] == {"record": example({"n": [1]})}


@pytest.mark.parametrize("dtype", ["<u2", ">i4"])
def test_tokens_are_an_array(tmp_path, dtype):
    rows = np.arange(12).reshape(3, 4).astype(dtype)
    np.save(tmp_path / "a.npy", rows)
    found = shown(tmp_path)
    assert [record["tokens"].tolist() for record in found] == rows.tolist()
    assert found[0]["tokens"].dtype == rows.dtype.newbyteorder("=")
