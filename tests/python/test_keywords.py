"""Every option is a keyword, and a wrong one is named at construction."""

import inspect
import os
import re
import shutil
import sys

import numpy as np
import pytest
from harness import BUILD, ROOT, call, example, json_lines, write_shard
from records import ID, flat, ids, python

import headrace


def test_the_generated_keywords_are_current():
    generated = call(
        sys.executable, ROOT / "python/write_keywords.py", BUILD / ".libs/libheadrace.so"
    )
    committed = (ROOT / "python/headrace/_keywords.py").read_text()
    assert committed == generated.stdout, "run: make -C build update-docs"


def test_the_reference_is_current_and_has_every_public_name():
    package = ROOT / "python/headrace"
    generated = call(sys.executable, "-B", ROOT / "python/write_reference.py", package).stdout
    assert (ROOT / "docs/reference/python-api.md").read_text() == generated, (
        "run: make -C build update-docs"
    )
    for name in headrace.__all__:
        assert f"\n## {name}\n" in generated or f"\n| `{name}` |" in generated


def test_every_documented_option_is_a_typed_keyword_with_help():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/reference/options.md").read_text(), re.M)
    names = {name for row in rows for name in re.findall(r"`(\w+)`", row)}
    assert {"batch_size", "file_pattern"} < names
    parameters = inspect.signature(headrace.Loader).parameters
    for name in names - {"source", "index_output"}:
        assert isinstance(parameters[name].annotation, str)
        assert f" {name}: " in headrace.Loader.__init__.__doc__


@pytest.mark.parametrize(
    ("keywords", "kind", "words"),
    [
        ({"batchsize": 4}, TypeError, "no keyword batchsize; did you mean batch_size"),
        ({"index_output": "out"}, TypeError, "no keyword index_output"),
        ({"batch_size": "4"}, TypeError, "batch_size must be int, not str"),
        ({"batch_size": 4.0}, TypeError, "batch_size"),
        ({"batch_size": True}, TypeError, "batch_size"),
        ({"batch_size": 0}, ValueError, "batch_size"),
        ({"batch_size": 2**70}, ValueError, "batch_size"),
        ({"drop_remainder": "no"}, TypeError, "drop_remainder must be bool"),
        ({"shuffle": "yes"}, ValueError, "shuffle"),
        ({"shuffle": 1000}, TypeError, "shuffle"),
        ({"file_shift_ratio": float("nan")}, ValueError, "file_shift_ratio"),
        ({"memory_limit": "much"}, ValueError, "memory_limit"),
        ({"index_dir": "a\0b"}, ValueError, "index_dir"),
        ({"features": {"id": "int65"}}, ValueError, "int65"),
        ({"features": {"id": np.int64}}, TypeError, r"features\['id'\]"),
        ({"features": {3: "int64"}}, TypeError, "a name in features"),
        ({"features": 3}, TypeError, "features"),
        ({"features": ["id:int64", "id:int32"]}, ValueError, "id"),
        ({"seed": 1, "file_random_seed": 2}, TypeError, "seed and file_random_seed"),
        ({"rank": 2, "world_size": 2, "remainder": "pad"}, ValueError, "rank"),
        ({"rank": 0, "world_size": 2}, ValueError, "remainder"),
        ({"group": 3}, TypeError, "group"),
        ({"resume": {"step": 3}}, ValueError, "state_dict"),
        ({"resume": "nonsense"}, ValueError, "resume"),
        ({"framework": "jax"}, ValueError, "framework"),
        ({"framework": "numpy", "device": "cuda"}, ValueError, "device"),
        ({"transform": 3}, TypeError, "transform"),
        ({"transform_threads": 0}, ValueError, "transform_threads"),
        ({"files": None}, TypeError, "files is required"),
        ({"files": []}, ValueError, "files is empty"),
        ({"files": [3]}, TypeError, "files"),
        ({"files": "no-such-*"}, FileNotFoundError, "no-such-"),
    ],
)
def test_a_wrong_keyword_is_named_at_construction(data, keywords, kind, words):
    with pytest.raises(kind, match=words):
        headrace.Loader(**{"files": data} | keywords)


def test_keywords_give_the_batches_that_flags_give(data):
    flags = "--batch-size 7 --shuffle stream --shuffle-buffer 9 --seed 5 --file-shift-ratio 0.5"
    printed = json_lines("run", data, "--feature", "id:int64", "--print", *flags.split())
    loader = headrace.Loader(
        file_pattern=data,
        feature=["id:int64"],
        batch_size=np.int32(7),
        shuffle="stream",
        file_buffer_size=9,
        file_random_seed=5,
        file_shuffle_shift_ratio=np.float32(0.5),
    )
    assert ids(loader) == [batch["id"] for batch in printed]


@pytest.mark.parametrize("spell", [str, os.fsencode, lambda folder: iter(sorted(folder.iterdir()))])
def test_files_may_be_spelled_in_any_way(data, spell):
    assert flat(headrace.Loader(spell(data), ID)) == list(range(100))


def test_a_path_need_not_be_text(data, tmp_path):
    path = shutil.copy(data / "part-1.tfrecord", tmp_path / os.fsdecode(b"\xff a"))
    assert flat(headrace.Loader(path, ID)) == [50, 51, 52]


def test_a_url_reaches_the_library_as_it_is():
    url = "s3://bucket//a/../b-{0..3}?x=%20"
    assert headrace._options.settings_from({"files": url}) == {"files": [url]}


def test_inspect_suggests_features_that_read_any_names(tmp_path):
    values = {"a:b,c": [1], 'quo"te\\': [2], " é\n": [3], "": [4], "image/height": [5]}
    shard = write_shard(tmp_path / "odd", example(values))
    report = headrace.inspect(shard)
    assert (report.records, report.content) == (1, "example")
    assert "'image/height': 'int64'" in repr(report)
    (batch,) = headrace.Loader(shard, report.features)
    (renamed,) = batch.keys() - values.keys()
    values[renamed] = values.pop("")
    assert {name: column.tolist() for name, column in batch.items()} == values


def test_a_likely_mistake_is_a_warning_at_the_loop(data):
    with pytest.warns(UserWarning, match='has "token_ids"') as caught:
        list(headrace.Loader(data, {"token_ids": "int64[-1]"}))
    assert [warning.filename for warning in caught] == [__file__]


def test_inspect_takes_options_and_a_limit(data):
    report = headrace.inspect(data, records_max=10, format="tfrecord")
    assert (report.records, report.format, report.complete) == (10, "tfrecord", False)
    assert headrace.inspect(data).complete
    assert [shard["records"] for shard in headrace.inspect(data).shards] == [50, 3, 0, 47]
    with pytest.raises(TypeError, match="fromat; did you mean format"):
        headrace.inspect(data, fromat="tfrecord")


def test_inspect_suggests_a_sequence_length_for_a_run_of_tokens(tmp_path):
    tokens = np.arange(5 * 2048, dtype=np.uint16)
    np.save(tmp_path / "tokens.npy", tokens)
    report = headrace.inspect(tmp_path)
    assert "sequence_length=2048" in repr(report)
    (batch,) = headrace.Loader(tmp_path, report.features, sequence_length=report.sequence_length)
    assert batch["tokens"].dtype == np.int32
    assert batch["tokens"].tolist() == tokens.reshape(5, 2048).tolist()


def test_only_numpy_is_needed(data):
    result = python(
        """
        import sys
        sys.modules.update(torch=None, jax=None, tensorflow=None)
        import headrace
        print(sum(len(batch["record"]) for batch in headrace.Loader(sys.argv[1])))
        headrace.Loader(sys.argv[1], framework="torch")
        """,
        data,
        status=1,
    )
    assert result.stdout == "100\n"
    assert "need PyTorch" in result.stderr
