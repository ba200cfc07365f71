"""CSV and TSV, against Python's csv module and pandas."""

import csv
import io
import json
import random

import numpy as np
import pandas as pd
import pytest

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.SkippedRecordWarning")

PEOPLE = [
    ["id", "name", "score"],
    ["1", "Zoë, MD", "1.5"],
    ["2", 'a "b"', "-2"],
    ["30", "c", "0.25"],
]
FEATURES = {"id": "int64", "name": "bytes", "score": "float64"}
EXPECTED = {
    "id": [1, 2, 30],
    "name": ["Zoë, MD".encode(), b'a "b"', b"c"],
    "score": [1.5, -2, 0.25],
}


def text_of(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return out.getvalue()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def columns(files, features, **options):
    """The values of the rows that were not skipped."""
    found = {name: [] for name in features}
    for batch in headrace.Loader(files, features, batch_size=50, **options):
        for name, values in found.items():
            cells = batch[name].tolist()
            valid = batch.get("__valid__", [True] * len(cells))
            values += [cell for cell, is_valid in zip(cells, valid, strict=True) if is_valid]
    return found


def records(files, **options):
    return [row for batch in headrace.Loader(files, **options) for row in batch["record"].tolist()]


def rows_of(files, **options):
    return [json.loads(row) for row in records(files, format="csv", **options)]


def refusal(files, features, **options):
    with pytest.raises((headrace.Error, ValueError)) as caught:
        columns(files, features, **options)
    return str(caught.value)


# ---- Values ----


@pytest.mark.parametrize("seed", range(40))
def test_cells_are_those_of_the_csv_module(tmp_path, seed):
    dice = random.Random(seed)
    letters = dice.choice(["ab 1", 'ab,;\t"', 'a,;\t"\n é😀', 'a,"\r\n'])
    names = [f"c{number}" for number in range(dice.choice([2, 3, 9, 70]))]
    rows = [
        ["".join(dice.choices(letters, k=dice.choice([0, 1, 5, 150]))) for _ in names]
        for _ in range(dice.choice([3, 400]))
    ]
    dialect = {
        "delimiter": dice.choice(",;\t"),
        "quoting": dice.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "lineterminator": "\r\n" if "\r" in letters else dice.choice(["\n", "\r\n"]),
    }
    text = text_of([names, *rows], **dialect)
    path = save(tmp_path / "a.csv", text)
    stored = list(csv.DictReader(io.StringIO(text, newline=""), **dialect))
    options = {"quoting": "double", "keep_blank_lines": True}
    assert rows_of(path, header=True, **options) == [
        {name: cell or None for name, cell in row.items()} for row in stored
    ]
    wanted = dice.sample(names, 2)
    assert columns(path, dict.fromkeys(wanted, "bytes,default=?"), **options) == {
        name: [(row[name] or "?").encode() for row in stored] for name in wanted
    }


@pytest.mark.parametrize(
    "saving",
    [
        {},
        {"index": False, "sep": "\t"},
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"},
        {"quoting": csv.QUOTE_NONNUMERIC, "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16"},
        {"compression": "gzip", "na_rep": "NA"},
    ],
    ids=str,
)
def test_a_frame_that_pandas_saved(tmp_path, saving):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "big": rng.integers(-(2**63), 2**63, 300),
            "real": rng.normal(size=300) * 10.0 ** rng.integers(-20, 20, 300),
            "flag": rng.random(300) < 0.5,
            "gaps": np.where(rng.random(300) < 0.3, np.nan, rng.integers(0, 99, 300)),
            "text": [f'line {n}\n"two", é' for n in range(300)],
        }
    )
    frame.to_csv(tmp_path / "a.csv", **saving)
    features = {"big": "int64", "real": "float64", "flag": "bool", "gaps": "int32,default=-1"}
    expected = frame.fillna(-1).assign(text=frame.text.str.encode("utf-8")).to_dict("list")
    if saving.get("index", True):
        features["column_1"], expected["column_1"] = "int64", list(range(300))
    assert columns(tmp_path / "a.csv", features | {"text": "bytes"}) == expected


def test_numbers_in_any_spelling(tmp_path):
    cells = ["7", "-7", "+7", " 7 ", "7.0", "7e2", "007", "TRUE", "9007199254740993", "", "n/a"]
    path = save(tmp_path / "a.csv", text_of([["n", "other"], *([cell, "x"] for cell in cells)]))
    values = [7, -7, 7, 7, 7, 700, 7, 1, 9007199254740993, 5, 5]
    features = {"n": "int64,default=5", "real": "float64,from=n,default=5"}
    assert columns(path, features) == {"n": values, "real": list(map(float, values))}
    assert "record 5" in refusal(path, {"n": "int8,default=5"})


def test_a_cell_is_hashed_as_a_line_with_its_text_is(tmp_path):
    words = "68fd1e64\n3.0\nNA\n"
    lines = columns(save(tmp_path / "a.txt", words), {"id": "int64,from=line,hash=999983"})
    assert columns(save(tmp_path / "a.csv", "id\n" + words), {"id": "int64,hash=999983"}) == lines


CLEAN = text_of(PEOPLE)
SEMICOLONS = text_of(PEOPLE, delimiter=";")
SAVED = {
    "bom-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr-cr-lf": CLEAN.replace("\n", "\r\r\n"),
    "no-last-newline": CLEAN[:-1],
    "unicode-text": text_of(PEOPLE, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "sep-line": "sep=;\r\n" + SEMICOLONS,
    "decimal-commas": SEMICOLONS.replace(".", ","),
    "empty-rows": "\n,,\n" + CLEAN.replace("\n", "\n  \n", 2) + ",,\n,,\n\n",
    "padded-names": CLEAN.replace("id,name,score", " id,name ,score  "),
    "spaces-after-commas": 'id, name, score\n1, "Zoë, MD", 1.5\n2, a "b", -2\n30, c, 0.25\n',
    "last-column-empty": CLEAN.replace("\n", ",\n"),
    "same-name-twice": text_of([[*row, "id" if row[0] == "id" else "9"] for row in PEOPLE]),
    "bars": text_of(PEOPLE, delimiter="|"),
}


@pytest.mark.parametrize("name", SAVED)
def test_as_spreadsheets_and_people_save_it(tmp_path, name):
    assert columns(save(tmp_path / "a.csv", SAVED[name]), FEATURES) == EXPECTED


@pytest.mark.parametrize(
    ("content", "advice", "options"),
    [
        (CLEAN.encode("cp1252"), 'column "name" is not UTF-8', {"encoding": "windows-1252"}),
        ("Report\n\n" + CLEAN, "set skip_lines=2", {"skip_lines": 2}),
        ("Report,,\n,,\n" + CLEAN, "set skip_lines=2", {"skip_lines": 2}),
        ("Report\n" + SEMICOLONS, "set skip_lines=1", {"skip_lines": 1}),
        (text_of(PEOPLE, delimiter="\t").replace(".", ","), "decimal=comma", {"decimal": "comma"}),
    ],
    ids=range(5),
)
def test_what_cannot_be_told_is_asked_for(tmp_path, content, advice, options):
    path = save(tmp_path / "a.csv", content)
    assert advice in refusal(path, FEATURES)
    assert columns(path, FEATURES, **options) == EXPECTED


def test_beside_decimal_commas_a_point_is_not_guessed_at(tmp_path):
    path = save(tmp_path / "a.csv", "price;count\n1,5;14.000\n")
    assert columns(path, {"price": "bytes"}) == {"price": [b"1,5"]}
    assert '"14.000"' in refusal(path, {"count": "int64"})


def test_names_are_converted_too_unless_there_is_a_bom(tmp_path):
    save(tmp_path / "a.csv", "größe,n\n€,1\n".encode("cp1252"))
    save(tmp_path / "b.csv", "größe,n\n€,2\n".encode("utf-8-sig"))
    assert "the name of column 1 is not UTF-8" in refusal(tmp_path, {"n": "int64"})
    assert columns(tmp_path, {"größe": "bytes"}, encoding="cp1252") == {"größe": ["€".encode()] * 2}


def test_cells_may_be_taken_as_they_are(tmp_path):
    path = save(tmp_path / "a.csv", b'a,n\n"\xff""",1\n')
    assert columns(path, {"a": "bytes"}, encoding="bytes") == {"a": [b'\xff"']}


@pytest.mark.parametrize(
    "options", [{"encoding": "utf-16"}, {"encoding": "klingon"}, {"delimiter": '"'}], ids=str
)
def test_bad_options_are_refused(tmp_path, options):
    (value,) = options.values()
    assert value in refusal(save(tmp_path / "a.csv", CLEAN), FEATURES, **options)


# ---- The header ----


def test_criteo_has_numbered_columns(tmp_path):
    dice = random.Random(1)
    rows = [
        [str(dice.randrange(2))]
        + [dice.choice(["", str(dice.randrange(-1, 999))]) for _ in range(13)]
        + [dice.choice(["", f"{dice.getrandbits(32):08x}"]) for _ in range(26)]
        for _ in range(300)
    ]
    path = save(tmp_path / "day_0", text_of(rows, delimiter="\t"))
    features = {
        "column_1": "int8",
        "column_14": "float32,default=0",
        "column_40": "bytes,default=-",
    }
    expected = {
        "column_1": [int(row[0]) for row in rows],
        "column_14": [int(row[13] or 0) for row in rows],
        "column_40": [(row[39] or "-").encode() for row in rows],
    }
    assert columns(path, features, format="csv") == expected
    assert columns(path, features, header=False) == expected


@pytest.mark.parametrize(
    "text", ["cat,chat\ndog,chien\n", "0,1\n5,7\n", "land,2019,2020\nx,1.5,2\n"]
)
def test_an_unclear_first_row_is_settled_by_the_features_or_by_the_user(tmp_path, text):
    path = save(tmp_path / "a.csv", text)
    first, second = (line.split(",")[0] for line in text.splitlines())
    assert "may be a header or data" in refusal(path, {"column_1": "bytes"})
    assert columns(path, {first: "bytes"}) == {first: [second.encode()]}
    assert [row["column_1"] for row in rows_of(path, header=False)] == [first, second]
    assert [row[first] for row in rows_of(path, header=True)] == [second]


def test_two_delimiters_that_both_fit_are_not_chosen_between(tmp_path):
    path = save(tmp_path / "a.csv", "1,a;b\n2,c;d\n")
    assert "delimiter=semicolon or delimiter=comma" in refusal(path, {"column_1": "bytes"})
    assert columns(path, {"column_1": "int64"}, delimiter=",") == {"column_1": [1, 2]}


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("a,b\n" + "x,1\n" * 9, "x,2\nx,3\n", "b.csv: it seems to have no header"),
        ("a,b\n" + "x,y\n" * 9, "x,y\nz,y\n", "b.csv: its first row names none"),
        ("a,b\nx,1\n", "x,2\n" * 9, "a.csv: it seems to have a header"),
    ],
)
def test_a_file_that_was_split_loses_no_row_silently(tmp_path, first, second, cause):
    save(tmp_path / "a.csv", first)
    save(tmp_path / "b.csv", second)
    assert cause in refusal(tmp_path, {"a": "bytes,default=?"}, on_error="skip")


@pytest.mark.parametrize("shuffle", ["none", "stream", "blocks", "full"])
def test_shards_may_order_their_columns_differently_and_lie_in_partitions(tmp_path, shuffle):
    dice = random.Random(1)
    for shard in range(12):
        rows = [
            {"n": n, "twice": 2 * n, "other": "x"} for n in range(500 * shard, 500 * shard + 500)
        ]
        frame = pd.DataFrame(rows)[dice.sample(list(rows[0]), 3)]
        save(tmp_path / f"day={shard}/a.csv", frame.to_csv(index=False, sep=dice.choice(",;")))
    found = columns(
        tmp_path / "*/a.csv", dict.fromkeys(["n", "twice", "day"], "int64"), shuffle=shuffle
    )
    assert sorted(zip(*found.values(), strict=True)) == [(n, 2 * n, n // 500) for n in range(6000)]


def test_without_features_that_name_columns_it_is_lines(tmp_path):
    path = save(tmp_path / "a.csv", 'line,n\n"a\nb",1\nragged\n')
    lines = [b"line,n", b'"a', b'b",1', b"ragged"]
    assert records(path) == columns(path, {"line": "bytes"})["line"] == lines
    both = columns(path, {"line": "bytes", "n": "int64"}, on_error="skip")
    assert both == {"line": [b"a\nb"], "n": [1]}


# ---- Quotes and damage ----


def test_quotes_between_tabs_may_be_text(tmp_path):
    texts = ['"Hi," he said', '5" disk', '"unclosed', "plain", '"last']
    path = save(tmp_path / "a.tsv", "s\tn\n" + "".join(f"{text}\t1\n" for text in texts))
    for shuffle in "none", "full":
        found = columns(path, {"s": "bytes"}, shuffle=shuffle)["s"]
        assert sorted(found) == sorted(map(str.encode, texts))


def test_two_stray_quotes_swallow_no_rows(tmp_path):
    path = save(tmp_path / "a.tsv", 'n\ts\n1\t"a\n2\tb\n3\tc"\n')
    assert "several with stray quotes" in refusal(path, {"n": "int64"})
    assert columns(path, {"n": "int64"}, quoting="none") == {"n": [1, 2, 3]}
    assert columns(path, {"n": "int64"}, quoting="double") == {"n": [1]}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("7", "it has 1 cell, but the header has 2"),
        ("7,a,b", "it has 3 cells, but the header has 2"),
        ('7,"a" b', "a quote inside quotes must be doubled"),
        ('7,"a', "none closes it"),
        ("n,s", "repeats the header"),
        ("seven,a", '"seven"'),
        ("7,\udcff", "is not UTF-8"),
        ('7,"' + "long\n" * 999 + '"', "record_size_limit"),
    ],
    ids=range(8),
)
@pytest.mark.parametrize("shuffle", ["none", "full"])
def test_a_bad_row_is_named_and_can_be_skipped(tmp_path, bad, cause, shuffle):
    rows = [bad if n == 70 else f"{n},x" for n in range(100)]
    path = save(tmp_path / "a.csv", "\n".join(["n,s", *rows]).encode(errors="surrogateescape"))
    features = {"n": "int64", "s": "bytes"}
    options = {"shuffle": shuffle, "record_size_limit": 999}
    message = refusal(path, features, **options)
    assert "a.csv: record 70" in message
    assert cause in message
    found = columns(path, features, on_error="skip", **options)["n"]
    assert sorted(found) == [n for n in range(100) if n != 70]


def test_a_stray_quote_is_not_followed_for_ever(tmp_path):
    path = save(tmp_path / "a.tsv", 'n\ts\n0\t"a\n' + f"1\t{'x' * 999}\n" * 17_000 + '2\tb"\n')
    assert len(columns(path, {"n": "int64"})["n"]) == 17_002


def test_bad_lines_are_not_each_followed_through_all_the_others(tmp_path):
    path = save(tmp_path / "a.csv", "n,s\n1,x\n" + 'a","b\n' * 2000 + '",1,2\n2,x\n')
    assert "record 1 at offset 8: a quote opens a cell" in refusal(path, {"n": "int64"})


def test_too_many_columns_are_refused(tmp_path):
    path = save(tmp_path / "a.csv", "a," * 99_000 + "a\n")
    assert "at most 99000 columns" in refusal(path, {"a": "bytes"})
