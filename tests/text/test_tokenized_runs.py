"""What the engine does with ids. Each word is the number of its id, which needs no oracle."""

import gzip
import json
import tarfile
import warnings
from collections import Counter
from io import BytesIO
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import headrace

UNKNOWN, OPENING, CLOSING, END = 0, 1, 2, 3
IDS = "int32[-1],from=text,tokenize"
DOCUMENTS = [[10 + (n * 31 + k) % 990 for k in range(n * 17 % 90)] for n in range(300)]
FRAMED = [[OPENING, *words, CLOSING] for words in DOCUMENTS]


def tokenizer_json(size=1000):
    names = ["[UNK]", "[CLS]", "[SEP]", *map(str, range(3, size))]
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 9, "vocab": {name: i for i, name in enumerate(names)}}
    frame = {"type": "BertProcessing", "cls": ["[CLS]", OPENING], "sep": ["[SEP]", CLOSING]}
    parts = {"pre_tokenizer": {"type": "WhitespaceSplit"}, "post_processor": frame}
    flags = dict.fromkeys(["normalized", "lstrip", "rstrip", "single_word"], False)
    parts["added_tokens"] = [{"id": CLOSING, "content": "[SEP]", "special": True, **flags}]
    return json.dumps({"version": "1.0", "model": model, **parts})


def rows_of(shard):
    for n in range(shard * 100, shard * 100 + 100):
        yield {"n": n, "text": "\n".join(map(str, DOCUMENTS[n])), "blob": str(n) * 900}


def write(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=16)
    elif path.suffix == ".tfrecord":
        with headrace.Writer(path) as writer:
            for row in rows:
                writer.write(row)
    elif path.suffix == ".tar":
        with tarfile.open(path, "w") as archive:
            for row in rows:
                for key, value in row.items():
                    member = tarfile.TarInfo(f"{row['n']}.{key}")
                    member.size = len(str(value))
                    archive.addfile(member, BytesIO(str(value).encode()))
    else:
        text = "".join(json.dumps(row) + "\n" for row in rows).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


@pytest.fixture(scope="module", params=["jsonl", "jsonl.gz", "parquet", "tfrecord", "tar"])
def files(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    for shard in range(3):
        write(folder / f"{shard}.{request.param}", list(rows_of(shard)))
    return str(folder)


def load(files, features=None, **options):
    options = {"tokenizer_json": tokenizer_json(), **options}
    return headrace.Loader(files, features or {"ids": IDS}, **options)


@pytest.mark.parametrize("shuffle", [False, True])
def test_other_features_stay_with_their_ids(files, shuffle):
    features = {"ids": f"{IDS},ragged", "n": "int64", "blob": "bytes"}
    seen = {}
    for batch in load(files, features, shuffle=shuffle):
        for n, ids, blob in zip(batch["n"].tolist(), batch["ids"], batch["blob"], strict=True):
            assert bytes(blob) == str(n).encode() * 900
            seen[n] = ids.tolist()
    assert seen == dict(enumerate(FRAMED))


def test_packed_labels_follow_their_ids(files):
    features = {"ids": IDS, "labels": "int64[-1],from=text,tokenize,labels=shifted"}
    batches = list(load(files, features, pack="split", pack_length=64, end_of_document=END))
    ids = [i for batch in batches for i in batch["ids"].ravel().tolist()]
    labels = [i for batch in batches for i in batch["labels"].ravel().tolist()]
    expected = [i for document in FRAMED for i in [*document, END]]
    assert ids[: len(expected)] == expected
    assert labels[: len(expected)] == [i for d in FRAMED for i in [*d[1:], END, -100]]


def test_truncated_tokens_are_counted(files):
    loader = load(files, {"ids": f"{IDS},ragged,truncate=20"})
    rows = [row.tolist() for batch in loader for row in batch["ids"]]
    assert rows == [[OPENING, *words[:18], CLOSING] for words in DOCUMENTS]
    assert loader.stats()["tokens_truncated"] == sum(len(words[18:]) for words in DOCUMENTS)


@pytest.mark.parametrize("pack", ["split", "best_fit"])
def test_ranks_stay_in_step_and_one_position_resumes_others(files, pack):
    def start(ranks):
        job = {"pack": pack, "pack_length": 64, "shuffle": True, "remainder": "pad"}
        job |= {"batch_size": 12 // ranks, "world_size": ranks}
        return [load(files, {"ids": f"{IDS},pad=-1"}, rank=rank, **job) for rank in range(ranks)]

    def steps(loaders):
        rows = [[batch["ids"][batch["__valid__"]].tolist() for batch in one] for one in loaders]
        return [list(chain(*step)) for step in zip(*rows, strict=True)]

    whole = steps(start(3))
    counts = Counter(i for step in whole for row in step for i in row if i >= 0)
    assert counts == Counter(i for document in FRAMED for i in document)
    stopped = start(3)[2]
    assert len(stopped) == len(whole)
    for _ in zip(range(7), stopped, strict=False):
        pass
    resumed = start(2)
    for loader in resumed:
        loader.load_state_dict(stopped.state_dict())
    assert steps(resumed) == whole[7:]


def test_threads_and_memory_change_no_batch(files):
    job = {"pack": "best_fit", "pack_length": 64, "shuffle": "stream", "shuffle_buffer": 40}
    runs = [
        [batch["ids"].tolist() for batch in load(files, **job, **machine)]
        for machine in ({}, {"threads": 1}, {"threads": 5, "memory_limit": "4MiB"})
    ]
    assert runs[0] == runs[1] == runs[2]


def test_text_that_was_formatted_with_special_tokens_gets_a_warning(tmp_path):
    def ids(texts, **options):
        write(tmp_path / "data.jsonl", [{"text": text} for text in texts])
        (batch,) = load(tmp_path / "data.jsonl", {"ids": f"{IDS}=plain"}, threads=1, **options)
        return batch["ids"][0].tolist()

    with pytest.warns(UserWarning, match="special_tokens=match"):
        assert ids(["11[SEP]"] * 9) == [UNKNOWN]
    with warnings.catch_warnings(action="error"):
        assert ids(["11[SEP]"] * 9, special_tokens="text") == [UNKNOWN]
        assert ids(["11[SEP]"] * 9, special_tokens="match") == [11, CLOSING]
        assert ids(["11[SEP]", "12"] * 9) == [UNKNOWN]


def test_a_loader_reads_its_tokenizer_once(tmp_path):
    write(tmp_path / "data.jsonl", [{"text": "11 12"}])
    path = tmp_path / "tokenizer.json"
    path.write_text(tokenizer_json())
    loader = headrace.Loader(tmp_path / "data.jsonl", {"ids": IDS}, tokenizer=path)
    path.unlink()
    assert [next(iter(loader))["ids"].tolist() for _ in range(2)] == [
        [[OPENING, 11, 12, CLOSING]]
    ] * 2


@pytest.mark.parametrize("packing", [{}, {"pack": "split", "pack_length": 4}])
def test_invalid_text_names_its_record_or_is_skipped(tmp_path, packing):
    path = tmp_path / "lines.txt"
    path.write_bytes(b"11 12\n13 \xff\n14 15\n")
    features = {"ids": "int32[-1],from=line,tokenize"}
    with pytest.raises(headrace.MismatchError, match=r"lines.txt.*record 1.*not UTF-8"):
        list(load(path, features, **packing))
    with pytest.warns(UserWarning, match="not UTF-8"):
        (batch,) = load(path, features, on_error="skip", **packing)
    good = batch["ids"][batch["__valid__"]].tolist()
    assert good == [[OPENING, 11, 12, CLOSING], [OPENING, 14, 15, CLOSING]]


@pytest.mark.parametrize(
    ("features", "options", "cause"),
    [
        ({"ids": "uint8[-1],from=text,tokenize"}, {}, "ids up to 999, which do not fit"),
        (
            {"ids": "int16[-1],from=text,tokenize"},
            {"tokenizer_json": tokenizer_json(40000)},
            "39999",
        ),
        ({"ids": f"{IDS},truncate=2"}, {}, "no room for text"),
        ({"ids": IDS}, {"tokenizer_json": None}, "needs the option tokenizer"),
        ({"text": "bytes"}, {}, "no feature uses it"),
        ({"ids": "int32[8],from=text,tokenize"}, {}, r"shape \[-1\]"),
        ({"ids": "int32[-1],from=txet,tokenize"}, {}, 'did you mean "text"'),
        ({"ids": IDS, "labels": "int32[-1],from=ids,labels"}, {}, "write from=text,tokenize"),
        ({"ids": "int32[-1],from=chat,tokenize"}, {}, "needs a string.*Chat"),
    ],
)
def test_a_mistake_is_named(tmp_path, features, options, cause):
    write(tmp_path / "data.jsonl", [{**row, "chat": [{"role": "user"}]} for row in rows_of(0)])
    with pytest.raises(headrace.Error, match=cause):
        next(iter(load(tmp_path / "data.jsonl", features, **options)))
