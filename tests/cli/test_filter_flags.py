"""Every command honours --where, --subset and --tokenizer, or refuses them."""

import csv
import json

import pytest
from benching import needs_bench, results
from harness import headrace, json_lines, payloads, summary
from shards import column

ROWS = [{"number": number, "text": "word " * 50} for number in range(200)]
WHERE = "--where=number >= 150"


@pytest.fixture(params=["jsonl", "json", "csv", "parquet"])
def data(request, tmp_path):
    """The words that name two shards of ROWS."""
    (tmp_path / "data").mkdir()
    for shard, rows in enumerate((ROWS[:100], ROWS[100:])):
        path = tmp_path / f"data/{shard:03}.{request.param}"
        if request.param == "parquet":
            table = pytest.importorskip("pyarrow").Table.from_pylist(rows)
            pytest.importorskip("pyarrow.parquet").write_table(table, path)
        elif request.param == "json":
            path.write_text(json.dumps(rows, indent=1))
        elif request.param == "jsonl":
            path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        else:
            with path.open("w") as file:
                csv.writer(file).writerows([ROWS[0], *(row.values() for row in rows)])
    return [tmp_path / "data", *["--format=csv"] * (request.param == "csv")]


def numbers_in(*words):
    return [int(json.loads(record)["number"]) for record in payloads(*words)]


def test_run_counts_what_is_filtered(data):
    job = [*data, WHERE, "--feature=number:int64"]
    assert {"records": 50, "records_filtered": 150}.items() <= summary(*job).items()
    assert "Filtered     150 records" in headrace("run", *job).stdout


def test_cat_prints_what_run_keeps(data):
    assert numbers_in(*data, WHERE) == list(range(150, 200))
    batches = json_lines("run", *data, "--subset=0.9:1", "--feature=number:int64", "--print")
    assert numbers_in(*data, "--subset=0.9:1") == [n for b in batches for n in b["number"]]


@pytest.mark.parametrize("shards", [[], ["--shards=3"]])
@pytest.mark.parametrize("to", ["jsonl", "tfrecord"])
def test_convert_writes_what_cat_prints(data, tmp_path, to, shards):
    filters, out = [WHERE, "--subset=0:0.5"], tmp_path / "out"
    kept = numbers_in(*data, *filters)
    words = [*data, *filters, *shards, "--output", out, f"--output-format={to}"]
    assert f"left out {200 - len(kept)} records" in headrace("convert", *words).stderr
    if to == "jsonl" or any(data[0].glob("*.json*")):
        assert numbers_in(out) == kept
    else:
        assert [row["number"][0] for row in json_lines("cat", out)] == kept


def test_csv_is_not_filtered_as_lines_unless_that_is_stated(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,name\n" + "".join(f"{n},x\n" for n in range(99)))
    convert = ["convert", "--output", tmp_path / "out", "--output-format=tfrecord"]
    for command in ["cat"], convert:
        assert "--format csv" in headrace(*command, path, "--subset=0:0.5", status=2).stderr
    assert 45 < len(payloads(path, "--subset=0:0.5", "--format=lines")) < 55


def test_a_subset_of_csv_is_the_same_with_and_without_features(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,name\n" + "".join(f"{n},x\n" for n in range(99)))
    kept = column("id:int64", path, "--subset=0:0.5")
    assert 45 < len(kept) < 55
    assert [int(json.loads(row)["id"]) for row in column(None, path, "--subset=0:0.5")] == kept
    assert column("__record__:int64", path, "--subset=0:0.5") == kept


@needs_bench
def test_bench_counts_what_is_filtered(data, tmp_path):
    text = f"[job]\nfiles={data[0]}\nfeature=number:int64\nwhere=number >= 100\n"
    assert results(tmp_path, text)[0]["records_filtered"] == 100
    (job,) = results(tmp_path, text.replace("where", ";"), WHERE)
    assert (job["records"], job["records_filtered"]) == (50, 150)


@pytest.mark.parametrize("flag", [WHERE, "--subset=0:0.5", "--tokenizer=tokenizer.json"])
def test_the_other_commands_refuse_them(tokens, tmp_path, flag):
    name = flag.partition("=")[0]
    for command in "inspect", "verify", "index", *["cat"] * (name == "--tokenizer"):
        assert f"has no flag {name}" in headrace(command, tokens, flag, status=2).stderr
    said = headrace("convert", tokens, flag, "--output", tmp_path / "out", status=2).stderr
    assert f"{name} needs" in said
    assert not (tmp_path / "out").exists()


def test_inspect_says_how_to_tokenize_documents(data, tokens):
    assert "from=text,tokenize" in headrace("inspect", *data).stdout
    assert "tokenize'" not in headrace("inspect", tokens).stdout
