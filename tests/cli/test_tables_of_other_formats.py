"""cat and convert on Arrow, CSV and JSON, and on a mix of formats."""

import csv
import json

import pytest
from harness import headrace, json_lines
from tables import pa

AS_CSV = "--format=csv"
ROWS = [
    {"id": 7, "score": 0.5, "text": 'a "b",\nc'},
    {"id": -1, "score": None, "text": "naïve"},
]
EXAMPLES = [
    {"id": [7], "score": [0.5], "text": ['a "b",\nc']},
    {"id": [-1], "text": ["naïve"]},
]


def write_arrow(path):
    table = pa.Table.from_pylist(ROWS)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table)
    return path


def write_csv(path, rows=ROWS):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def converted(output_format, folder, *inputs):
    headrace("convert", *inputs, "--output", folder, "--output-format", output_format)
    return folder


def lines_in(folder):
    lines = [line for path in sorted(folder.iterdir()) for line in path.read_bytes().splitlines()]
    return list(map(json.loads, lines))


def test_arrow(tmp_path):
    path = write_arrow(tmp_path / "a.arrow")
    assert json_lines("cat", path) == lines_in(converted("jsonl", tmp_path / "lines", path)) == ROWS
    assert json_lines("cat", converted("tfrecord", tmp_path / "new", path), "--text") == EXAMPLES
    assert "cannot write" in headrace("convert", path, "--output", tmp_path / "x", status=2).stderr
    assert headrace("verify", path).stdout == "OK: 2 records in 1 shard\n"


def test_csv(tmp_path):
    path = write_csv(tmp_path / "a.csv")
    cells = [{key: None if v is None else str(v) for key, v in row.items()} for row in ROWS]
    assert json_lines("cat", path, AS_CSV) == cells
    assert lines_in(converted("jsonl", tmp_path / "lines", path, AS_CSV)) == cells
    examples = converted("tfrecord", tmp_path / "new", path, AS_CSV)
    assert json_lines("cat", examples, "--text") == EXAMPLES


def test_csv_is_lines_until_its_format_is_stated(tmp_path):
    path = write_csv(tmp_path / "a.csv")
    assert json_lines("cat", path, "--text")[0] == {"record": "id,score,text"}
    flags = ["--output", tmp_path / "new", "--output-format=jsonl"]
    assert "--format csv" in headrace("convert", path, *flags, status=2).stderr


def test_a_column_has_one_type_in_all_the_examples(tmp_path):
    paths = [write_csv(tmp_path / f"{n}.csv", [{"x": x, "y": n}]) for n, x in enumerate([1, 2.5])]
    printed = headrace("cat", converted("tfrecord", tmp_path / "new", *paths, AS_CSV)).stdout
    assert printed == '{"x":[1.0],"y":[0]}\n{"x":[2.5],"y":[1]}\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_the_elements_of_a_json_array_become_lines(tmp_path, newline):
    path = tmp_path / "a.json"
    path.write_text(json.dumps(ROWS, indent=2), newline=newline)
    assert lines_in(converted("jsonl", tmp_path / "lines", path)) == ROWS


def test_a_mix_of_formats_becomes_examples(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pa.table({"other": [[1, 2]]}), tmp_path / "b.parquet")
    (tmp_path / "c.jsonl").write_text('{"a": 1}\n')
    inputs = [write_arrow(tmp_path / "a.arrow"), tmp_path / "b.parquet", tmp_path / "c.jsonl"]
    found = json_lines("cat", converted("tfrecord", tmp_path / "new", *inputs), "--text")
    assert found == [*EXAMPLES, {"other": [1, 2]}, {"record": '{"a": 1}'}]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "x,y\n1,2\n3\n5,6\n", "1 cell"),
        ("a.jsonl", '{"x": 1}\n{"x": 2,}\n{"x": 3}\n', "column 8"),
        ("a.json", '[\n{"x": 1},\n{"x": tru},\n{"x": 3}\n]\n', "JSON"),
    ],
    ids=["csv", "jsonl", "json"],
)
def test_verify_looks_inside_text(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    fault, totals = headrace("verify", tmp_path / name, status=1).stdout.splitlines()
    assert "record 1" in fault
    assert cause in fault
    assert totals == "FAILED: 1 fault in 1 of 1 shard; 2 good records"
    assert headrace("verify", tmp_path / name, "--format=lines").stdout.startswith("OK")


def test_verify_takes_any_json_value_for_an_element(tmp_path):
    (tmp_path / "a.json").write_text('[\n1,\n"two",\n[3],\nnull\n]\n')
    assert headrace("verify", tmp_path / "a.json").stdout == "OK: 4 records in 1 shard\n"
