"""A condition keeps the same records in every format, and a mistyped one is caught at open.

The oracle is Python's own comparison of the values that were written.
"""

import csv
import gzip
import io
import json
import math
import operator
import random
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import example, write_shard
from manual import blocks
from records import ID, flat

import headrace

OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
VALUES = {
    "count": [-(2**63), -3, 0, 1, 9, 10, 2**53, 2**53 + 1, 2**63 - 1],
    "score": [-1.5, 0.0, 0.1, 0.3, 0.30001, 3.0, 1e20],
    "flag": [True, False],
    "page language": ["en", "en US", "EN", "nan", "é", 'a"b', "a,b", "zh"],
    "zip": ["01234", "1234", "99999"],
}
TYPES = {"id": pa.int64(), "count": pa.int64(), "score": pa.float32(), "flag": pa.bool_()}
TYPES |= {"page language": pa.string(), "zip": pa.string()}


def make_rows(count=300):
    rng = random.Random(1)
    choices = {key: [*values, None] for key, values in VALUES.items()}
    return [
        {"id": n} | {key: rng.choice(each) for key, each in choices.items()} for n in range(count)
    ]


def present(row):
    return {key: value for key, value in row.items() if value is not None}


def write_tfrecord(path, rows):
    def stored(value):
        return [value.encode() if isinstance(value, str) else value]

    write_shard(path, *(example({k: stored(v) for k, v in present(row).items()}) for row in rows))


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_json(path, rows):
    path.write_text(json.dumps([present(row) for row in rows], indent=1))


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def table_of(rows):
    return pa.Table.from_pylist(rows, pa.schema({key: TYPES[key] for key in rows[0]}))


def write_parquet(path, rows):
    pq.write_table(table_of(rows), path, row_group_size=70)


def write_arrow(path, rows):
    table = table_of(rows)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=70)


def write_tar(path, rows):
    """Each value is a member of its own, and also a field of the member json."""
    with tarfile.open(path, "w") as archive:
        for row in rows:
            members = {key: str(value) for key, value in present(row).items()}
            for extension, text in (members | {"json": json.dumps(row)}).items():
                member = tarfile.TarInfo(f"{row['id']}.{extension}")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))


WRITERS = {
    "tfrecord": write_tfrecord,
    "jsonl": write_jsonl,
    "json": write_json,
    "csv": write_csv,
    "parquet": write_parquet,
    "arrow": write_arrow,
    "tar": write_tar,
}


def written(folder, ending, rows):
    WRITERS[ending](folder / f"data.{ending}", rows)
    return folder / f"data.{ending}"


def kept(files, where, **keywords):
    return flat(headrace.Loader(files, ID, where=where, batch_size=64, **keywords))


def spelled(value):
    return json.dumps(value, ensure_ascii=False)


def conditions():
    """Gives a key, the rest of a condition, and its test of a value."""
    for key, values in VALUES.items():
        yield key, "== null", lambda stored: stored is None
        yield key, "!= null", lambda stored: stored is not None
        some = values[::2]
        yield key, f"in {spelled([*some, None])}", lambda s, some=some: s in [*some, None]
        yield key, f"not in {spelled(some)}", lambda s, some=some: s not in [*some, None]
        for value in values:
            for sign, compare in OPERATORS.items():
                test = lambda s, c=compare, v=value: s is not None and c(s, v)  # noqa: E731
                yield key, f"{sign} {spelled(value)}", test
    yield "count", "> 9.5", lambda stored: stored is not None and stored > 9.5
    yield "zip", "== 01234", lambda stored: stored == "01234"
    yield "zip", "< 2000", lambda stored: stored is not None and int(stored) < 2000
    yield "page language", "== nan", lambda stored: stored == "nan"


@pytest.mark.filterwarnings("ignore:.*keep")
@pytest.mark.parametrize(("ending", "prefix"), [*((e, "") for e in WRITERS), ("tar", "json.")])
def test_every_format_keeps_what_python_would(tmp_path, ending, prefix):
    rows = make_rows()
    path = written(tmp_path, ending, rows)
    for key, rest, test in conditions():
        expected = [row["id"] for row in rows if test(row[key])]
        assert kept(path, f"{prefix}{key} {rest}", threads=1) == expected, (key, rest)
    whole = records_of(path, where=f"{prefix}score == 0.3")
    assert len(whole) == sum(row["score"] == 0.3 for row in rows)
    both = [f"{prefix}flag == true", f"{prefix}score > 0.1"]
    assert kept(path, both) == [r["id"] for r in rows if r["flag"] and (r["score"] or 0) > 0.1]


def test_every_type_of_a_table_is_exact(tmp_path):
    columns = {
        "u64": pa.array([2**64 - 2, 2**64 - 1, 0], pa.uint64()),
        "i8": pa.array([5, -128, 127], pa.int8()),
        "half": pa.array(np.array([0.2, 0.3, math.nan], np.float16)),
        "double": pa.array([float(np.float32(0.3)), 0.3, math.nan]),
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "meta": pa.array([{"lang": "de"}, {"lang": "en US"}, None]),
        "tags": pa.array([["a"], None, []]),
    }
    pq.write_table(pa.table({"id": [0, 1, 2]} | columns), path := tmp_path / "a.parquet")
    for where in (
        "u64 > 18446744073709551614",
        "i8 < 0",
        "half == 0.3",
        "half != 0.2",
        "double <= 0.3",
        "kind == b",
        "meta.lang != de",
        "tags == null",
    ):
        assert kept(path, where) == [1], where
    assert kept(path, "double == null") == [2]
    for where, message in {"tags == a": "holds a list", "meta == en": "meta.lang"}.items():
        with pytest.raises(headrace.MismatchError, match=message):
            kept(path, where)


def test_a_folders_name_is_a_key(tmp_path):
    for month in range(1, 13):
        (tmp_path / f"month={month:02}").mkdir()
        pq.write_table(pa.table({"id": [month]}), tmp_path / f"month={month:02}" / "0.parquet")
    assert kept(tmp_path, "month > 9") == [10, 11, 12]
    assert kept(tmp_path, "month == 03") == kept(tmp_path, "month == 3") == [3]


def test_csv_has_its_own_marks(tmp_path):
    (path := tmp_path / "a.csv").write_text("id;price;land\n0;1,5;NA\n1;NA;DE\n2;0,25;\n3; 7 ;FR\n")
    assert kept(path, "price > 1.25") == [0, 3]
    assert kept(path, "price != 7") == [0, 2]
    assert kept(path, "land == NA") == [0]
    assert kept(path, "land == null") == [2]
    rows = records_of(path, where="price > 1.25")
    assert [json.loads(row)["land"] for row in rows] == ["NA", "FR"]


def records_of(path, features=None, **keywords):
    loader = headrace.Loader(path, features, **keywords)
    return [value for batch in loader for value in next(iter(batch.values())).tolist()]


def test_a_key_that_only_where_reads(tmp_path):
    (path := tmp_path / "a.txt").write_text("one\n{two\nthree\n")
    assert records_of(path, where="line != one") == [b"{two", b"three"]
    (path := tmp_path / "a.jsonl").write_text('{"n": 1}\n{"n": 2}\n')
    assert records_of(path, where="n > 1") == [b'{"n": 2}']
    assert records_of(path, {"line": "bytes"}, where="n > 1") == [b'{"n": 2}']
    # Nothing but the condition's key shows that the first row is a header.
    (path := tmp_path / "a.csv").write_text("name,land\nann,no\nbob,se\n")
    assert records_of(path, {"__record__": "int64"}, where="land == se") == [1]
    assert records_of(path, {"name": "bytes"}, where="land == se") == [b"bob"]
    (row,) = records_of(path, where="land == se")
    assert json.loads(row) == {"name": "bob", "land": "se"}
    assert records_of(path, where="line > 'c'") == [b"name,land"]
    path = written(tmp_path, "parquet", [{"id": 0, "score": 0.3}, {"id": 1, "score": 0.5}])
    assert [json.loads(row)["id"] for row in records_of(path, where="score <= 0.3")] == [0]
    assert records_of(path, {"__record__": "int64"}, where="score > 0.3") == [1]


# ---- At open ----


def open_only(files, where, **keywords):
    headrace.Loader(files, ID, where=where, **keywords).stats()


@pytest.mark.parametrize("on_error", ["fail", "skip"])
@pytest.mark.parametrize("ending", WRITERS)
def test_a_mistyped_condition_is_refused(tmp_path, ending, on_error):
    path = written(tmp_path, ending, make_rows())
    for where, message in {
        "scroe >= 3": 'did you mean "score"',
        "scoer != null": 'did you mean "score"',
        "scroe == null": 'did you mean "score"',
        "language == en": 'did you mean "page language"',
        "quality > 1": "the first record has .*count",
        "page language > 1": "holds the text .* which is no number",
    }.items():
        with pytest.raises(headrace.MismatchError, match=f"where '{where}': .*{message}"):
            open_only(path, where, on_error=on_error)
    if ending not in ("csv", "tar"):
        with pytest.raises(headrace.MismatchError, match="holds the number"):
            open_only(path, "count == many", on_error=on_error)


def test_plain_text_and_tokens_have_no_keys(tmp_path):
    (tmp_path / "a.txt").write_text("one\ntwo\n")
    np.save(tmp_path / "a.npy", np.zeros((4, 4), np.int32))
    for name, message in {"a.txt": "not parsed", "a.npy": "token file"}.items():
        with pytest.raises(headrace.MismatchError, match=message):
            headrace.Loader(tmp_path / name, where="score > 1", on_error="skip").stats()


@pytest.mark.parametrize("ending", ["jsonl", "parquet", "csv"])
def test_a_key_that_comes_late_is_found(tmp_path, ending):
    for shard in range(40):
        rows = [{"id": 2 * shard + n} | ({"score": 5.0} if shard == 19 else {}) for n in (0, 1)]
        WRITERS[ending](tmp_path / f"{shard:02}.{ending}", rows)
    assert kept(tmp_path, "score > 1") == [38, 39]


def test_a_key_that_is_null_at_first_or_rare_is_accepted(tmp_path):
    rows = [{"id": n, "score": None} for n in range(40_000)]
    write_jsonl(path := tmp_path / "a.jsonl", [*rows, {"id": -1, "score": 1, "scores": 2}])
    assert kept(path, "score == 1") == kept(path, "scores == 2") == [-1]
    with pytest.warns(UserWarning, match='none of the 40001 records has "error"'):
        assert len(kept(path, "error == null")) == 40_001


def test_a_key_beyond_the_search_can_be_vouched_for(tmp_path):
    def write(more):
        for shard in range(130):
            row = {"id": shard} | ({"rare": 1} if shard == 1 else more(shard))
            write_jsonl(tmp_path / f"{shard:03}.jsonl", [row])

    write(lambda shard: {})
    with pytest.raises(headrace.MismatchError, match="add the condition 'rare != null'"):
        open_only(tmp_path, "rare > 0")
    assert kept(tmp_path, ["rare > 0", "rare != null"]) == [1]
    write(lambda shard: {f"sparse{shard % 3}": 0})
    with pytest.warns(UserWarning, match="rare != null"):
        assert kept(tmp_path, "rare > 0") == [1]


def test_one_condition_may_shield_another(tmp_path):
    rows = [{"id": n, "kind": "word", "value": "x"} for n in range(20_000)]
    write_jsonl(path := tmp_path / "a.jsonl", [*rows, {"id": -1, "kind": "number", "value": 2}])
    assert kept(path, ["value > 1", "kind == number"]) == [-1]


def test_a_near_miss_gets_a_warning(tmp_path):
    for shard, language in enumerate(["de", "en", "fr"]):
        with gzip.open(tmp_path / f"{shard}.jsonl.gz", "wt") as file:
            file.write(json.dumps({"id": shard, "language": language, "ok": "yes"}) + "\n")
    for where, message in {
        "language == eng": 'did you mean "en"',
        "language != EN": 'did you mean "en"',
        "ok == true": 'they hold text, such as "yes"',
    }.items():
        with pytest.warns(UserWarning, match=message):
            kept(tmp_path, where)
    assert kept(tmp_path, "language == fr") == [2]


def test_a_value_of_the_wrong_kind_makes_a_bad_record(tmp_path):
    scores = [1, 5, [5], "high", 5]
    path = written(tmp_path, "jsonl", [{"id": n, "score": s} for n, s in enumerate(scores)])
    with pytest.raises(headrace.MismatchError, match=r"data\.jsonl.*record 2.*holds a list"):
        kept(path, "score > 3")
    with pytest.warns(headrace.SkippedRecordWarning) as caught:
        (batch,) = headrace.Loader(path, ID, where="score > 3", on_error="skip")
    assert batch["id"][batch["__valid__"]].tolist() == [1, 4]
    assert ["a list" in str(each.message) for each in caught] == [True, False]


def test_the_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "web").mkdir()
    table = {"text": list(map(str, range(2000))), "score": [2, 3] * 1000, "language": ["en"] * 2000}
    pq.write_table(pa.table(table), "web/0.parquet")
    (code,) = blocks("filters", "python")
    exec(code, names := {})
    train, valid = ([int(t) for b in names[n] for t in b["text"]] for n in ("train", "valid"))
    assert sorted(train + valid) == list(range(1, 2000, 2))
    assert 7 <= len(valid) <= 13
