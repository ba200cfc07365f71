"""from=a;b reads the first of these keys that a record has, in every format."""

import csv
import io
import json
import random
import tarfile
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from records import lists

import headrace
from headrace import Loader

RNG = random.Random(0)
ROWS = [
    {"n": n} | {key: 10 * n + i for i, key in enumerate("abc") if RNG.random() < 0.4}
    for n in range(200)
]


def first(row, keys, default=-1):
    return next((row[key] for key in keys if key in row), default)


def write_json(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_examples(path, rows):
    with headrace.Writer(path) as writer:
        for row in rows:
            writer.write(row)


def write_parquet(path, rows):
    keys = sorted({key for row in rows for key in row})
    pq.write_table(pa.table({key: [row.get(key) for row in rows] for key in keys}), path)


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, sorted({key for row in rows for key in row}))
        writer.writeheader()
        writer.writerows(rows)


def write_tar(path, rows):
    with tarfile.open(path, "w") as tar:
        for number, row in enumerate(rows):
            for key, value in row.items():
                data = value if isinstance(value, bytes) else json.dumps(value).encode()
                member = tarfile.TarInfo(f"{number:04}.{key}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))


WRITERS = {
    "jsonl": write_json,
    "tfrecord": write_examples,
    "parquet": write_parquet,
    "csv": write_csv,
    "tar": write_tar,
}


@pytest.fixture
def save(tmp_path):
    def write(rows, kind="jsonl", name="data"):
        path = tmp_path / f"{name}.{kind}"
        WRITERS[kind](path, rows)
        return path

    return write


def column(files, feature, name="x", others=None, **options):
    loader = Loader(files, {"x": feature} | (others or {}), batch_size=7, **options)
    return [row for batch in lists(loader) for row in batch[name]]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("keys", ["abc", "ca", "bb"])
def test_the_first_key_that_a_record_has_counts(save, kind, keys):
    path, source = save(ROWS, kind), "from=" + ";".join(keys)
    wanted = [first(row, keys) for row in ROWS]
    assert column(path, f"int64,{source},default=-1") == wanted
    assert column(path, f"int32[-1],{source},ragged") == [[v] if v >= 0 else [] for v in wanted]
    assert column(path, f"float32,{source},default=-1,present=has", "has") == [
        value >= 0 for value in wanted
    ]
    # Features of one key, and other alternatives, keep their own values beside it.
    others = {"n": "int64", "a": "int64,default=-1", "y": "int64,from=c;n"}
    for name, own in {"x": keys, "n": "n", "a": "a", "y": "cn"}.items():
        found = column(path, f"int64,{source},default=-1", name, others)
        assert found == [first(row, own) for row in ROWS]


@pytest.mark.parametrize("kind", WRITERS)
def test_a_stored_key_with_a_semicolon_wins(save, kind):
    path = save([{"a;b": 1, "a": 2}, {"a": 3, "b": 4}, {"b": 5}], kind)
    assert column(path, "int64,from=a;b") == [1, 3, 5]
    assert column(path, 'int64,from="a;b",default=0') == [1, 0, 0]
    assert column(path, "int64,from= b ; 'a;b' ,default=0") == [1, 4, 5]


def test_text_that_does_not_divide_is_one_key(save):
    row = {"a;": 1, ";a": 2, "a;;b": 3, 'a;"b': 4, "x,y": 5, "a": 6, "p;q": 7}
    path = save([row])
    for key in ("a;", ";a", "a;;b", 'a;"b'):
        assert column(path, f"int64,from={key}") == [row[key]]
    assert column(path, 'int64,from=z;"x,y";a') == [5]
    assert lists(Loader(path, {"p;q": "int64"})) == [{"p;q": [7]}]
    assert column(path, "int64,from=" + "z;" * 300 + "a") == [6]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_shards_may_have_different_columns(save, kind):
    shards = [[{"n": 0, "a": 1}], [{"n": 0, "b": 2}], [{"b": 3, "a": 4}, {"b": 5}]]
    paths = [save(rows, kind, f"part{number}") for number, rows in enumerate(shards)]
    assert column(paths, "int64,from=a;b") == [1, 2, 4, 5]


def test_other_columns_are_not_read(save):
    path = save([{"a": n, "large": RNG.randbytes(20_000)} for n in range(300)], "parquet")
    loader = Loader(path, {"x": "int64,from=b;a"}, batch_size=100)
    assert [x for batch in lists(loader) for x in batch["x"]] == list(range(300))
    assert loader.stats()["read_bytes"] < path.stat().st_size / 10


@pytest.mark.parametrize(
    ("kind", "mapped"), [("jsonl", False), ("parquet", False), ("tar", False), ("jsonl", True)]
)
def test_nested_keys(save, kind, mapped):
    values = [
        {"a": 'one "1"', "b": "x", "items": [{"p": 1, "q": 2}, {"p": 3, "q": 0}]},
        {"a": None, "b": "two\n", "items": [{"q": 4}, {"q": 5}]},
    ]
    path = save([{"json": value} for value in values], kind)
    options = {"map": lambda record, rng: record} if mapped else {}
    assert column(path, "bytes,from=json.a;json.b", **options) == [b'one "1"', b"two\n"]
    feature = "int64[-1],from=json.items.p;json.items.q"
    assert column(path, feature, **options) == [[1, 3], [4, 5]]


def test_lists_inside_a_list(save):
    path = save([{"items": [{"p": [1, 2]}, {"p": [3]}]}, {"other": [[4]]}])
    feature = "int64[-1,-1],list,ragged,from=items.p;other"
    assert column(path, feature) == [[[1, 2], [3]], [[4]]]


def test_a_line_stands_in_for_a_field(tmp_path):
    path = tmp_path / "data.txt"
    path.write_text('plain\n{"text": "inside"}\n')
    assert column(path, "bytes,from=text;line") == [b"plain", b"inside"]


def test_token_files_answer_to_any_alternative(tmp_path):
    path = tmp_path / "data.npy"
    np.save(path, np.arange(6, dtype=np.uint16).reshape(2, 3))
    assert column(path, "int32[-1],from=ids;tokens") == [[0, 1, 2], [3, 4, 5]]


def test_a_map_may_give_any_of_them(save):
    def rename(record, rng):
        return {"pq"[record["n"] % 2]: record["n"]}

    assert column(save(ROWS), "int64,from=p;q", map=rename) == list(range(200))


@pytest.mark.parametrize("model", ["BPE", "Unigram"])
def test_text_is_tokenized(save, model):
    tokenizers = pytest.importorskip("tokenizers")
    texts = ["the mill", "a race", "the race of a mill"]
    tokenizer = tokenizers.Tokenizer(getattr(tokenizers.models, model)())
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = getattr(tokenizers.trainers, model.title() + "Trainer")
    tokenizer.train_from_iterator(texts, trainer(vocab_size=300, initial_alphabet=alphabet))
    rows = [{"text": texts[0], "a,b": texts[2]}, {"a,b": texts[1]}]
    feature = "int32[-1],ragged,tokenize,from="
    others = {"y": feature + '"a,b";text'}
    for kind in ("jsonl", "parquet"):
        for name, wanted in {"x": texts[:2], "y": [texts[2], texts[1]]}.items():
            path = save(rows, kind)
            found = column(path, feature + 'text;"a,b"', name, others, tokenizer=tokenizer)
            assert found == [tokenizer.encode(text).ids for text in wanted]


@pytest.mark.parametrize("kind", ["jsonl", "parquet", "tfrecord"])
def test_packing_and_resuming_are_as_with_one_key(save, kind):
    documents = [list(range(1, 2 + n * 7 % 23)) for n in range(120)]
    plain = save([{"a": ids} for ids in documents], kind, "plain")
    mixed = save([{"ab"[n % 3 > 0]: ids} for n, ids in enumerate(documents)], kind, "mixed")

    def loader(path, keys):
        features = {"ids": f"int32[-1],from={keys}", "labels": f"int32[-1],from={keys},labels"}
        return Loader(
            path, features, pack="split", pack_length=16, end_of_document=99, batch_size=4
        )

    wanted = lists(loader(plain, "a"))
    assert lists(loader(mixed, "a;b")) == wanted
    begun, resumed = loader(mixed, "a;b"), loader(mixed, "a;b")
    batches = iter(begun)
    for _ in range(5):
        next(batches)
    resumed.load_state_dict(begun.state_dict())
    assert lists(resumed) == wanted[5:]


def test_a_record_with_none_is_named_with_its_keys(save):
    path = save([{"label": 1}, {"clas": 2}])
    with pytest.raises(headrace.MismatchError, match=r'"label;class" is missing.*mean "clas"'):
        column(path, "int64,from=label;class")


def test_a_value_that_does_not_fit_is_not_passed_over(save):
    with pytest.raises(headrace.MismatchError, match='"a;b"'):
        column(save([{"a": "text", "b": 1}]), "int64,from=a;b")


def test_mistyped_keys(save):
    path = save([{"caption": "a"}, {"title": "b"}, {"other": "c"}])
    for keys in ("text;titel", "caption;titel"):
        with pytest.raises(headrace.MismatchError, match='did you mean "title"'):
            column(path, f"bytes,from={keys},default=''")
    with pytest.warns(UserWarning, match='has "x;y"'):
        column(path, "bytes,from=x;y,default=''")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert column(path, "bytes,from=caption;title;alt,default=''") == [b"a", b"b", b""]
        assert column(path, "bytes,from=caption;titel,default='',present=has") == [b"a", b"", b""]
        whole = save([{"caption": "a", "title": "b"}], name="whole")
        assert column(whole, "bytes,from=caption;titel,default=''") == [b"a"]


def test_an_origin_is_no_alternative(save):
    with pytest.raises(headrace.InvalidError, match="__record__ is not stored"):
        column(save(ROWS), "int64,from=n;__record__")


def test_views_of_one_value_draw_apart_and_other_keys_alike(save):
    file = io.BytesIO()
    Image.fromarray(np.arange(64 * 64).reshape(64, 64).astype(np.uint8)).save(file, "PNG")
    path = save([{"jpg": file.getvalue(), "png": file.getvalue()}] * 7, "tar")

    def are_alike(one, other):
        image = "uint8[8,8],image,random_crop,from="
        [batch] = lists(Loader(path, {"x": image + one, "y": image + other}, batch_size=7))
        return batch["x"] == batch["y"]

    for other in ("jpg;png", "png;jpg", "jpg"):
        assert not are_alike("jpg;png", other)
    assert are_alike("jpg;png", "png")
