"""What is read as lines, and what only looks as if it could be."""

import gzip
import json
import random

import pytest
from harness import framed, headrace, payloads, summary
from shards import write

ROWS = [{"a": number, "b": 'a "]" \\', "c": [None, True, -1.5e-9]} for number in range(3)]
LONG_ROWS = [{"text": "words " * 100000}, *ROWS]


def a_row_a_line(rows, start="[", between=",\n"):
    return start + between.join(map(json.dumps, rows)) + "]\n"


ARRAYS = {
    "one-line": json.dumps(ROWS),
    "one-long-line": json.dumps(LONG_ROWS) + "\r\n" * 999,
    "a-row-a-line": a_row_a_line(ROWS),
    "long-first-row": a_row_a_line(LONG_ROWS),
    "bracket-alone": a_row_a_line(ROWS, "[ \r\n"),
    "leading-commas": a_row_a_line(ROWS, between="\n,"),
    "indented": json.dumps(ROWS, indent=2),
    "of-arrays": a_row_a_line([[1, 2], [3, 4]]),
    "of-strings": json.dumps(["one", "two"]),
    "of-numbers": json.dumps([float("nan"), -float("inf"), 1e300]),
    "empty": "[]",
    "bom": "\ufeff \n\t" + json.dumps(ROWS),
    "much-space": "\n" * 2000 + json.dumps(ROWS),
}


@pytest.mark.parametrize("codec", [bytes, gzip.compress])
@pytest.mark.parametrize("name", ARRAYS)
def test_a_json_array_is_not_lines(tmp_path, name, codec):
    text = ARRAYS[name].encode()
    path = write(tmp_path / "rows.json", codec(text))
    assert len(payloads(path)) == len(json.loads(text))
    message = headrace("run", path, "--format=jsonl", status=1).stderr
    assert "offset 0: it is one JSON array" in message
    assert "format=json " in message
    lines = text.removeprefix(b"\xef\xbb\xbf").splitlines()
    assert payloads(path, "--format=lines") == [line for line in lines if line.strip()]


def test_a_huge_array_is_told_without_room_for_it(tmp_path):
    path = write(tmp_path / "a", gzip.compress(b"[" + b'"some words",' * 10**7 + b"1]", 1))
    assert summary(path, "--memory-limit=64MiB", "--steps=1")["records"] == 32


@pytest.mark.parametrize(
    "text",
    [
        *('\ufeff\n{\n"a": 1}', '{"a": 1,\n"b": 2}', '{"rows": [\n{}]}', '{"rows":\n[]}'),
        *(a_row_a_line(LONG_ROWS, '{"rows": [', between) + "}" for between in (",\n", "\n,")),
        json.dumps(LONG_ROWS[0])[:-1] + "\n}",
    ],
    ids=range(7),
)
def test_an_object_over_several_lines_is_refused(tmp_path, text):
    path = write(tmp_path / "a", text.encode())
    for flags in [], ["--format=jsonl"]:
        assert "spread over lines" in headrace("run", path, *flags, status=1).stderr


@pytest.mark.parametrize("rows", [[[1, 2], [3]], [[], []], [LONG_ROWS, ROWS]], ids=len)
def test_rows_may_be_arrays(tmp_path, rows):
    lines = [json.dumps(row).encode() for row in rows]
    path = write(tmp_path / "a.jsonl", b"\n\n".join(lines))
    assert payloads(path) == payloads(path, "--format=jsonl") == lines


@pytest.mark.parametrize("single", ["a.jsonl", "c.jsonl.gz"])
def test_a_shard_may_have_one_row_that_is_an_array(tmp_path, single):
    row = json.dumps(ROWS).encode()
    path = write(tmp_path / single, gzip.compress(row) if single.endswith("gz") else row)
    assert payloads(path, "--format=jsonl") == [row]
    write(tmp_path / "b.jsonl", b"[1]\n[2]\n")
    assert sorted(payloads(tmp_path)) == [b"[1]", b"[2]", row]
    assert "3 records" in headrace("index", tmp_path).stdout


@pytest.mark.parametrize(
    ("name", "other"),
    [("b.jsonl", b"[1]\n"), ("b.jsonl", b"{}\n" * 99), ("b.txt", b"notes\n" * 99)],
)
def test_other_shards_may_not_show_that_rows_are_arrays(tmp_path, name, other):
    paths = [write(tmp_path / "a.jsonl", json.dumps(ROWS).encode()), write(tmp_path / name, other)]
    message = headrace("run", *paths, status=1).stderr
    assert "a.jsonl: record 0 at offset 0: it is one JSON array" in message


@pytest.mark.parametrize("data", ['{"a":0}\n'.encode("utf-16-le"), b'{"a":0}\n' + bytes(600)])
def test_binary_data_under_a_text_name_gets_advice_for_text(tmp_path, data):
    path = write(tmp_path / "a.jsonl", data)
    for others in [], [write(tmp_path / "b.jsonl", b"{}\n" * 999)]:
        message = headrace("run", path, *others, status=1).stderr
        assert "convert it to UTF-8" in message
        assert "format=lines" in message
        assert "token_type" not in message


def test_any_array_is_told_from_lines_of_arrays(tmp_path):
    dice = random.Random(1)

    def value(depth):
        text = "".join(dice.choices('[]{}",:\\\n é', k=dice.randrange(200)))
        if not depth or dice.random() < 0.3:
            return dice.choice([text, None, False, dice.gauss(0, 1e-7), dice.randint(-99, 99)])
        items = [value(depth - 1) for _ in range(dice.randrange(5))]
        return dice.choice([items, {text + str(at): item for at, item in enumerate(items)}])

    for _ in range(25):
        array = [value(3) for _ in range(3)]
        line = json.dumps(array, ensure_ascii=dice.random() < 0.5).encode()
        assert payloads(write(tmp_path / "a", line + b"\n" + line)) == [line, line]
        for text in line, a_row_a_line(array).encode():
            assert list(map(json.loads, payloads(write(tmp_path / "a", text)))) == array


@pytest.mark.parametrize(
    "line",
    [
        *(b"[INFO] up", b"[2024-01-01 10:00:00] up", b"[    0.000000] Linux", b"[1] A. Author"),
        *(b"[section]", b"[2024-01-01]", b"[10:00]", b"[[wiki]]", b'["unclosed', b"[note"),
    ],
)
def test_text_may_start_with_a_bracket(tmp_path, line):
    for count in 1, 99:
        assert payloads(write(tmp_path / "a", (line + b"\n") * count)) == [line] * count


@pytest.mark.parametrize(
    "text",
    [
        b"first line\nsome\0text\n" + b"more words here\n" * 50,
        "a\0 naïve café\n".encode() + "日本語の文\n".encode() * 99,
        b"a\0b\n",
        b'{"text": "a stray \x1f"}\n{"text": "and \0"}\n',
        *(b"2x", b"a", b"{}", "é".encode(), b"a\nb"),
    ],
    ids=range(9),
)
def test_odd_and_tiny_texts(tmp_path, text):
    assert payloads(write(tmp_path / "a.txt", text)) == text.splitlines()


@pytest.mark.parametrize(
    "data",
    [
        b"!" + framed(b"words and words\n" * 99)[1:],
        bytes(12) + framed(b"words and words\n" * 99)[12:],
        ("words\n" * 99).encode("utf-16-le"),
        b"2\0",
    ],
    ids=["bad-length", "zeroed-header", "no-bom", "cut-header"],
)
def test_binary_data_that_is_mostly_words_is_not_lines(tmp_path, data):
    result = headrace("cat", write(tmp_path / "a", data), status=1)
    assert not result.stdout
    assert "record 0 at offset 0" in result.stderr
