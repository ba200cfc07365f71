"""Features that read JSON, and what inspect suggests for it."""

import json
import random

import pytest
from shards import tar_bytes, write

import headrace
from headrace import Loader, MismatchError


def jsonl(tmp_path, *records, name="a.jsonl"):
    lines = [record if isinstance(record, str) else json.dumps(record) for record in records]
    return write(tmp_path / name, "".join(line + "\n" for line in lines).encode())


def columns(path, features, **options):
    (batch,) = Loader(path, features, batch_size=100, **options)
    return {name: column.tolist() for name, column in batch.items()}


def refusal(path, features, **options):
    with pytest.raises(MismatchError) as caught:
        list(Loader(path, features, **options))
    return str(caught.value)


CHAT = {"m": [{"r": "user", "ids": [1, 2]}, {"r": "b\n", "ids": []}, {"ids": None}]}


@pytest.mark.parametrize(
    ("record", "kind", "expected"),
    [
        ({"v": True}, "bool", True),
        ({"v": "2.5"}, "float32", 2.5),
        ({"v": None}, "int8,default=4", 4),
        ('{"v": 1, "v": 2}', "int8", 2),
        ('{"v": 1, "v": null}', "int8,default=4", 4),
        ('{"\\u0076": 5}', "int8", 5),
        ('{"v": 1.50}', "bytes", b"1.50"),
        ('{"v": {"a": "\\n"} }', "bytes", b'{"a": "\\n"}'),
        ('{"v": ["a"]}', "bytes", b'["a"]'),
        ('{"v": ["a"]}', "bytes[1],squeeze", b"a"),
        ({"v": ["a", 1, {}]}, "bytes[-1]", [b"a", b"1", b"{}"]),
        ({"v": 3}, "int8[-1]", [3]),
        ({"v": [1, None]}, "int8[2],default=9", [1, 9]),
        ({"v": [[1, 2], [3, 4]]}, "float16[-1,2]", [[1, 2], [3, 4]]),
        ({"v": [[1], None, [2, 3]]}, "int8[-1,-1],list,ragged", [[1], [], [2, 3]]),
        ({"v": [None]}, "int8[-1,-1],list,ragged", [[]]),
        ({"v": [1, 2]}, "int8[-1],list", [1, 2]),
        ({"v": "ab"}, "uint8[-1],raw=uint8", [97, 98]),
        ({"a": {"b": {"c": 1}}}, "int8,from=a.b.c", 1),
        ({"a.b": 1, "a": {"b": 2}}, "int8,from=a.b", 1),
        ({"a": {"b.c": 1, "b": {"c": 2}}}, "int8,from=a.b.c", 1),
        ({"a": {"b": 1}, "x": 0}, "int8,from=x.b,default=4,present=p", 4),
        ('{"a": {"b": 1}, "a": {"c": 2}}', "int8,from=a.b,default=4,present=p", 4),
        (CHAT, "bytes[-1],from=m.r,default=none", [b"user", b"b\n", b"none"]),
        (CHAT, "int8[-1,-1],list,from=m.ids,ragged", [[1, 2], [], []]),
        ('{"line": "a"}', "bytes,from=line", b'{"line": "a"}'),
        ('{"line": "a", ".line": "b"}', "bytes,from=.line", b"a"),
        ('{"line": "a", ".line": "b"}', "bytes,from=..line", b"b"),
        ('{"line": {"x": 1}}', "int8,from=line.x", 1),
    ],
)
def test_a_value(tmp_path, record, kind, expected):
    assert columns(jsonl(tmp_path, record), {"v": kind})["v"] == [expected]


def test_an_id_has_one_hash_however_it_is_written(tmp_path):
    path = jsonl(tmp_path, {"v": 120}, {"v": 120.0}, {"v": "120"}, {"v": 12})
    *same, other = columns(path, {"v": "int32,hash=1000000"})["v"]
    assert set(same) == {same[0]} != {other}


@pytest.mark.parametrize(
    ("record", "kind", "message"),
    [
        ({"v": 3.5}, "int64", "holds 3.5, but 'v:int64' needs a whole number"),
        ({"v": [1, "x"]}, "int64[-1]", 'holds "x", but'),
        ({"v": 300}, "int8", "holds 300, which does not fit int8"),
        ('{"v": 1e999}', "float64", "holds 1e999"),
        ({"v": {"a": 1}}, "float32", "from=v.NAME"),
        ({"v": 5}, "uint8[-1],raw=uint8", "needs a string"),
        ({"v": [1, None]}, "int8[-1]", "null"),
        ({"v": [1, [2]]}, "int8[-1]", "both lists and single values"),
        ({"v": [-1, 2**63]}, "int64[-1]", "both negative integers and ones above int64"),
        ('{"v": ' + "[" * 9 + "]" * 9 + "}", "int8[-1]", "lists more than 8 deep"),
        ('{"v": 1, "x": ' + "[" * 10**6, "int8", "nested more than 256 deep"),
        ('{"v": 1, "é": tru}', "int8", "not valid JSON: at column 15, expected a value"),
        ('{"v": 1,}', "int8", "column 8, a comma comes before a closing bracket"),
        ("{'v': 1}", "int8", "column 2, expected a name in double quotes"),
        ('{"v": 1}{"v": 2}', "int8", "column 9, more follows"),
        ('{"v": "a\tb"}', "bytes", "column 9, a string has a control character"),
        ('{"v": 1', "int8,default=0", "but the text ends there"),
        ('of a line"}', "int8,default=0", "does not start with '{'"),
        (
            {"a": {"vv": 1}, "m": [{"r": 1}, {"r": 2}]},
            "int8,from=a.v",
            '(did you mean "a.vv"?); the record has "a", "a.vv", "m", "m.r", "line"',
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_record(tmp_path, record, kind, message):
    path = jsonl(tmp_path, {"v": "1", "a": {"v": 1}}, record)
    found = refusal(path, {"v": kind})
    assert message in found
    assert "record 1" in found
    with pytest.warns(match="record 1"):
        assert columns(path, {"v": kind}, on_error="skip")["__valid__"][:2] == [True, False]


def test_a_list_past_the_limit(tmp_path):
    path = jsonl(tmp_path, '{"v": [' + "1," * 2_200_000 + "1]}")
    assert "more than 32.0 MiB once parsed" in refusal(path, {"v": "bytes[-1]"})
    assert columns(path, {"v": "int8[-1],truncate=2"}) == {"v": [[1, 1]]}


def test_text_that_is_not_utf8(tmp_path):
    path = write(tmp_path / "a.jsonl", b'{"v": "caf\xe9"}\n')
    assert "column 11, the text is not UTF-8" in refusal(path, {"v": "bytes"})
    assert columns(path, {"line": "bytes"}) == {"line": [b'{"v": "caf\xe9"}']}


def test_plain_text_beside_a_default(tmp_path):
    path = write(tmp_path / "a.txt", b"one\n{two}\n")
    found = columns(path, {"line": "bytes", "n": "int8,default=1,present=p"})
    assert found == {"line": [b"one", b"{two}"], "n": [1, 1], "p": [False, False]}
    assert "lines are not parsed" in refusal(path, {"n": "int8,default=1,present=p"})


@pytest.mark.parametrize(("typed", "stored"), [("lable", "label"), ("meta.URL", "meta.url")])
def test_a_mistyped_key(tmp_path, typed, stored):
    path = jsonl(tmp_path, {"label": None, "meta": {"url": "x"}})
    assert f'did you mean "{stored}"?' in refusal(path, {typed: "bytes,default=a"})
    assert len(columns(path, {stored: "bytes,default=a"})[stored]) == 1


@pytest.mark.parametrize("key", ["ids", "a.ids", "m.id"])
@pytest.mark.parametrize(
    "options",
    [
        {"pack": "split", "pack_length": 16, "end_of_document": 0, "batch_size": 3},
        {"token_budget": 100},
        {"bucket_boundaries": [10, 25], "batch_size": 4},
    ],
)
def test_grouping_is_as_for_examples(tmp_path, key, options):
    rng = random.Random(1)
    rows = [[rng.randint(1, 999) for _ in range(rng.randint(1, 40))] for _ in range(60)]
    path = jsonl(
        tmp_path, *({"ids": r, "a": {"ids": r}, "m": [{"id": n} for n in r]} for r in rows)
    )
    with headrace.Writer(tmp_path / "a.tfrecord") as writer:
        for row in rows:
            writer.write({key: row})
    found, expected = (
        [batch[key].tolist() for batch in Loader(files, {key: "int32[-1]"}, **options)]
        for files in (path, tmp_path / "a.tfrecord")
    )
    assert found == expected != []


def samples(tmp_path, *members):
    return write(tmp_path / "a.tar", tar_bytes(members))


def test_fields_of_tar_members(tmp_path):
    path = samples(
        tmp_path,
        ("a.json", b'\xef\xbb\xbf{\n "caption": "x\\ty",\n "gz": 1, "size": {"w": 3}\n}\n'),
        ("a.meta.json", b'{"ids": [1, 2]}'),
        ("b.JSON", b'{"caption": "z", "gz": 2, "size": {"w": 4}}'),
        ("b.json.gz", b"7"),
    )
    features = {"json.caption": "bytes", "meta.json.ids": "int8[-1]", "json.size.w": "int8"}
    assert list(columns(path, features | {"json.gz": "int8"}).values()) == [
        [b"x\ty", b"z"],
        [[1, 2], [0, 0]],
        [3, 4],
        [1, 7],
    ]
    assert 'did you mean "json.caption"' in refusal(path, {"json.Caption": "bytes,default=a"})
    suggested = headrace.inspect(path).features
    assert (suggested["json"], suggested["json.size.w"]) == ("bytes", "int64")
    assert columns(path, suggested)["json.caption"] == [b"x\ty", b"z"]


def test_a_bad_tar_member(tmp_path):
    path = samples(tmp_path, ("a.json", b'{"n": 1}'), ("b.json", b'{\n "n": 1\n "m": 2}'))
    found = refusal(path, {"json.n": "int8"})
    assert "not valid JSON: at its line 3, column 2, expected ',' or '}'" in found
    assert 'sample "b"' in found
    assert headrace.inspect(path).features == {"__key__": "bytes", "json": "bytes"}


@pytest.mark.parametrize(
    ("values", "suggestion"),
    [
        ([True, False], "bool"),
        ([1, True], "int64"),
        ([1, 2.5], "float64"),
        ([1, 2**63], "uint64"),
        ([-1, 2**63], "bytes"),
        ([1, 2**64], "bytes"),
        ([1, "2"], "bytes"),
        ([1, None], "int64,default=-1,present=v_present"),
        ([None, None], 'bytes,default="",present=v_present'),
        ([[1, 2], [3, 4]], "int64[2]"),
        ([[1, 2], []], "int64[-1]"),
        ([[1, 2], 0], "int64[-1],mask=v_mask"),
        ([[1], [2, 3], None], "int64[-1],default=[],present=v_present"),
        ([[1, None], [2]], "int64[-1],default=-1"),
        ([["a"], ["b"]], "bytes[1]"),
        ([[[1, 2]], [[3, 4]]], "int64[1,2]"),
        ([[[1, 2]], []], "int64[-1,2]"),
        ([[[1, 2]], [None]], "int64[-1,-1],list,default=-1"),
        ([[[1], [2, 3]]], "int64[-1,-1],list"),
        ([[[[1, 2]], [[3, 4], [5, 6]]]], "int64[-1,-1,2],list"),
        ([[1], [[1]]], "bytes"),
        ([[1, [2]], [3]], "bytes"),
        ([{}, {}], "bytes"),
        ([{f"k{n}": n} for n in range(300)], "bytes"),
    ],
)
def test_a_suggestion(tmp_path, values, suggestion):
    path = jsonl(tmp_path, *({"v": value} for value in values))
    assert headrace.inspect(path).features == {"v": suggestion}
    assert sum(len(batch["v"]) for batch in Loader(path, {"v": suggestion})) == len(values)


def test_suggestions_name_fields_and_not_their_objects(tmp_path):
    record = {"a b:c": 1, "line": "x", "m": [{"r": "u"}], "o": {"p": {"q": 1.5}}, "": 2}
    path = jsonl(tmp_path, record, record)
    found = columns(path, headrace.inspect(path).features)
    assert {name: rows[0] for name, rows in found.items()} == {
        "_value": 2,
        ".line": b"x",
        "a b:c": 1,
        "m.r": [b"u"],
        "o.p.q": 1.5,
    }


def test_a_field_that_no_element_of_a_list_has(tmp_path):
    named = {"m": [{"r": "u", "name": "a"}]}
    path = jsonl(tmp_path, named, {"m": [{"r": "u"}, {"r": "b"}]}, {"m": []})
    found = columns(path, headrace.inspect(path).features)
    assert found["m.name"] == [[b"a", b""], [b"", b""], [b"", b""]]
    assert found["m.r"] == [[b"u", b""], [b"u", b"b"], [b"", b""]]


def test_bad_lines_do_not_hide_the_fields(tmp_path):
    assert headrace.inspect(jsonl(tmp_path, {"v": 1}, "{", {"v": 2})).features == {"v": "int64"}
    report = headrace.inspect(jsonl(tmp_path, "a log", {"v": 1}, "more", name="a.txt"))
    assert (report.content, report.features) == ("lines", {})


@pytest.mark.parametrize("seed", range(20))
def test_suggestions_give_pyarrows_values(tmp_path, seed):
    tables = pytest.importorskip("tables")
    pa = tables.pa
    rng, kinds = random.Random(seed), [pa.bool_(), pa.int64(), pa.float64(), pa.string()]
    # Three lists deep, JSON cannot show whether [[null]] lacks an item or a list.
    depth, nulls = (2, None) if seed % 2 else (4, 0)
    types = {f"c{n}": tables.random_type(rng, kinds, depth) for n in range(8)}
    table = tables.table_of(types, seed, nulls=nulls)
    path = jsonl(tmp_path, *table.to_pylist())
    features = headrace.inspect(path).features
    # Nor can it show the type of what is always null.
    with_values = [
        key
        for key, leaf in tables.leaves(table).items()
        if any(item is not None for row in leaf.rows for item in tables.items_of(row, leaf.depth))
    ]
    tables.assert_reads_as(path, table, {key: features[key] for key in with_values})
