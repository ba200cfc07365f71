"""Files that are one JSON array, against Python's json module."""

import gzip
import json
import random

import pytest
from harness import headrace, payloads, summary
from shards import write

LAYOUTS = {
    "one-line": lambda rows: json.dumps(rows, separators=(",", ":")),
    "indented": lambda rows: json.dumps(rows, indent=2, ensure_ascii=False) + "\n",
    "windows": lambda rows: "\ufeff" + json.dumps(rows, indent="\t").replace("\n", "\r\n"),
    "leading-commas": lambda rows: "[ " + "\n, ".join(map(json.dumps, rows)) + "\n]\n\n",
}


def draw(dice, depth=3):
    text = "".join(dice.choices('[]{}",:\\\n é', k=dice.randrange(30)))
    if not depth or dice.random() < 0.3:
        return dice.choice([text, None, True, dice.gauss(0, 1e-7), dice.randint(-99, 99)])
    items = [draw(dice, depth - 1) for _ in range(dice.randrange(4))]
    return dice.choice([items, {text + str(at): item for at, item in enumerate(items)}])


def values(*arguments):
    return [json.loads(record) for record in payloads(*arguments)]


def skipping(path, *flags):
    result = summary(path, "--on-error=skip", *flags)
    return result["records"], result["records_skipped"]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_each_element_is_a_record(tmp_path, layout, encoding):
    dice = random.Random(layout)
    rows = [draw(dice) for _ in range(5000)]
    text = LAYOUTS[layout](rows)
    if encoding != "utf-8":
        text = "\ufeff" + text.removeprefix("\ufeff")
    assert values(write(tmp_path / "a.json", text.encode(encoding))) == rows


def test_one_line_may_be_longer_than_memory(tmp_path):
    text = b"[" + b'"some words",' * 3_000_000 + b"1]"
    path = write(tmp_path / "a.json.gz", gzip.compress(text, 1))
    assert summary(path, "--memory-limit=16MiB", "--batch-size=999")["records"] == 3_000_001


def test_no_cut_is_a_clean_end(tmp_path):
    text = b'[ {"a": "]"} , 12,\n[3] ]'
    for size in range(1, len(text)):
        path = write(tmp_path / "a.json", text[:size])
        assert "lacks its closing ]" in headrace("run", path, "--format=json", status=1).stderr
        assert skipping(path, "--format=json") == (text[:size].count(b","), 1)
    assert "it is empty" in headrace("run", write(path, b""), "--format=json", status=1).stderr


@pytest.mark.parametrize(
    ("bad", "cause", "records"),
    [
        ('{"a": 1} {"a": 2}', "a comma or the array's closing ] must follow", 2),
        ('{"a": "x,\n"b": 2}', "a line ends inside a string", 2),
        ("", "a comma has no value before it", 2),
        ("// note\n2", "no comments", 2),
        ('"' + "long" * 999 + '"', "record_size_limit", 2),
        ("]\n[2", "more follows the array's closing ]", 1),
    ],
    ids=range(6),
)
def test_damage_is_named_and_can_be_skipped(tmp_path, bad, cause, records):
    path = write(tmp_path / "a.json", f"[\n1,{bad},3]".encode())
    message = headrace("run", path, "--record-size-limit=99", status=1).stderr
    assert "a.json: record 1 at offset" in message
    assert cause in message
    for shuffle in "none", "full":
        assert skipping(path, "--record-size-limit=99", f"--shuffle={shuffle}") == (records, 1)


def test_a_comma_may_follow_the_last_element(tmp_path):
    assert values(write(tmp_path / "a.json", b"[\n1,\n2,\n]")) == [1, 2]


def test_json_lines_do_not_pass_among_arrays(tmp_path):
    paths = [write(tmp_path / "a.json", b"[1,\n2, 3, 4, 5]"), write(tmp_path / "b.json", b"{}\n{}")]
    assert "b.json: record 0 at offset 0: it does not start with [" in (
        headrace("run", *paths, status=1).stderr
    )


def test_an_index_made_by_several_threads_is_right(tmp_path):
    rows = [{"n": n, "list": [{"n": -1}] * 9, "text": '",{"n":-1},"' * 9} for n in range(50_000)]
    path = write(tmp_path / "a.json", json.dumps(rows).encode())
    lines = headrace("run", path, "--shuffle=full", "--threads=4", "--print", "--batch-size=5000",
                     "--feature=n:int64,from=__record__").stdout.splitlines()  # fmt: skip
    assert sorted(n for line in lines for n in json.loads(line)["n"]) == list(range(50_000))


@pytest.mark.parametrize("shards", [1, 3, 9])
def test_convert_writes_arrays(tmp_path, shards):
    rows = [draw(random.Random(seed)) for seed in range(7)]
    inputs = [
        write(tmp_path / f"{at}.json", LAYOUTS[layout](part).encode())
        for at, (layout, part) in enumerate(zip(LAYOUTS, [rows[:3], [], rows[3:]], strict=False))
    ]
    headrace("convert", *inputs, "--output", tmp_path / "out", "--shards", shards,
             "--compression=gzip")  # fmt: skip
    written = sorted((tmp_path / "out").glob("*.json.gz"))
    assert len(written) == shards
    assert [
        row for path in written for row in json.loads(gzip.decompress(path.read_bytes()))
    ] == rows
    assert values(tmp_path / "out") == rows
