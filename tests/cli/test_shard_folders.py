"""What a folder or a glob gives: whole sets, one kind of data, and no tool's own files."""

import re

import pytest
from harness import headrace, json_lines, payloads, run_suggested
from layouts import COMPANIONS, HELD_OUT, REST, numbered, write_named

USAGE = 2


def names(*arguments):
    return sorted(record.decode() for record in payloads(*arguments))


def advised(message):
    return re.findall(r"'([^']*)'", message)


@pytest.mark.parametrize(
    ("form", "missing"),
    [
        ("x.tfrecord-{:05}-of-{:05}", "x.tfrecord-00003-of-00012"),
        ("train-{0:05}-of-{1:05}-{0:x}f3.rec", "train-00003-of-00012-*.rec"),
        ("x_{}-of-{}.rec", "x_3-of-12.rec"),
        ("x-of-y_{:02}_of_{}.rec", "x-of-y_03_of_12.rec"),
    ],
)
@pytest.mark.parametrize("first", [0, 1])
def test_a_hole_is_named_with_the_way_past_it(tmp_path, form, missing, first):
    present = numbered([*range(first, 3), 5, *range(7, 12 + first)], 12, form)
    write_named(tmp_path, present)
    for command in "run", "inspect", "verify", "index":
        for pattern in "", "*-of-*", "**":
            result = headrace(command, tmp_path / pattern, status=1)
            assert f"{missing}: this shard is missing" in result.stderr
    (pattern,) = advised(result.stderr)
    assert names(pattern) == sorted(present)


@pytest.mark.parametrize(
    ("pattern", "numbers"),
    [
        ("x-0000[03]-*", [0, 3]),
        ("x-*[13]-of-*", [1, 3]),
        ("x-0000{1,3}-of-00004.rec", [1, 3]),
        ("x-00000*,x-00003*", [0, 3]),
    ],
)
def test_a_pattern_may_select_by_number(tmp_path, pattern, numbers):
    write_named(tmp_path, numbered([0, 1, 3], 4))
    found = payloads(pattern, cwd=tmp_path)
    assert [record.decode() for record in found] == numbered(numbers, 4)


@pytest.mark.parametrize(
    "files",
    [
        numbered([3, 4, 5], 9),
        numbered([1, 2, 3], 3),
        ["x-0-of-1-0001", "x-0-of-1-0002", "x-0-of-1-de", "x-0-of-1-en"],
        ["x-0-of-3.rec", "x-1-of-3.rec.gz", "x-2-of-3.rec"],
        [*numbered([0, 1], 2, "de/x-{}-of-{}"), *numbered([0, 1, 2], 3, "en/x-{}-of-{}")],
        [*numbered([0, 2], 4, "disk0/x-{}-of-{}"), *numbered([1, 3], 4, "disk1/x-{}-of-{}")],
        [*numbered([0], 1, "a-{}-of-{}"), *numbered([0, 1], 2, "b-{}-of-{}")],
    ],
)
def test_unbroken_parts_of_sets_are_read(tmp_path, files):
    assert names(write_named(tmp_path, files) / "**") == files


def test_a_copy_in_another_folder_fills_no_hole(tmp_path):
    files = [*numbered([0, 2], 3, "de/x-{}-of-{}"), *numbered([0, 1, 2], 3, "en/x-{}-of-{}")]
    message = headrace("run", write_named(tmp_path, files) / "*", status=1).stderr
    assert "de/x-1-of-3: this shard is missing" in message


@pytest.mark.parametrize("packed", range(3))
def test_the_way_past_a_hole_takes_compressed_shards_too(tmp_path, packed):
    files = numbered([0, 1, 3], 4)
    files[packed] += ".gz"
    (pattern,) = advised(headrace("run", write_named(tmp_path, files), status=1).stderr)
    assert names(pattern) == files


def test_two_hashes_for_one_shard_are_refused(tmp_path):
    files = [f"x-0000{i}-of-00002-{run}{i}.rec" for run in ("0a1b", "9f8e") for i in range(2)]
    message = headrace("run", write_named(tmp_path, files), status=USAGE).stderr
    assert f"{files[0]} and {tmp_path}/{files[2]} are the same shard" in message


def test_a_corpus_with_a_test_among_hundreds_is_told_the_way_out(tmp_path):
    files = [f"{word}{i}.rec" for word in ("test", "tesseract", "util") for i in range(100)]
    folder = write_named(tmp_path / "d", files)
    message = headrace("run", folder, status=USAGE).stderr
    assert "include_held_out" in message
    assert names(advised(message)[-1]) == sorted(files[100:])
    assert names(folder, "--include-held-out") == sorted(files)


def test_two_totals_are_refused_with_a_pattern_for_each(tmp_path):
    old, new = numbered(range(2), 2), numbered(range(3), 3)
    message = headrace("run", write_named(tmp_path, old + new), status=USAGE).stderr
    assert [names(pattern) for pattern in advised(message)] == [old, new]
    assert names(*advised(message)) == sorted(old + new)


@pytest.mark.parametrize("layout", HELD_OUT)
def test_held_out_data_is_refused_with_a_pattern_for_each_kind(tmp_path, layout):
    pattern, kinds = HELD_OUT[layout]
    everything = sorted(name for files in kinds.values() for name in files)
    whole = write_named(tmp_path / "d", everything) / pattern
    message = headrace("run", whole, status=USAGE).stderr
    patterns = {kind: own for own, kind in re.findall(r"'([^']*)' for (the rest|\w+)", message)}
    assert {kind: names(own) for kind, own in patterns.items()} == kinds
    assert names(*patterns.values()) == names(whole, "--include-held-out") == everything

    assert f"OK: {len(everything)} records" in headrace("verify", whole).stdout
    assert f"{len(everything)} records" in headrace("index", whole).stdout
    (report,) = json_lines("inspect", whole, "--json")
    training = next(kind for kind in ("train", "trainval", REST) if kind in kinds)
    assert (report["records"], report["training_files"]) == (len(everything), patterns[training])
    assert run_suggested(whole)["records"] == len(kinds[training])


def test_convert_does_not_merge_the_kinds_unasked(tmp_path):
    flags = [write_named(tmp_path / "d", ["train", "test"]), "--output", tmp_path / "out"]
    assert advised(headrace("convert", *flags, status=USAGE).stderr) == [f"{tmp_path}/d/train"]
    headrace("convert", *flags, "--include-held-out")
    assert names(tmp_path / "out") == ["test", "train"]


def test_a_position_over_a_companion_resumes_only_with_it_named(tmp_path):
    files = [
        write_named(tmp_path / "d", ["a", "stats.json"]) / name for name in ("a", "stats.json")
    ]
    flags = ["--batch-size=1", "--print"]
    headrace("run", *files, *flags, "--steps=1", "--save-state", tmp_path / "state")
    flags += ["--resume", tmp_path / "state"]
    assert "is for other data" in headrace("run", tmp_path / "d", *flags, status=1).stderr
    assert len(json_lines("run", tmp_path / "d", files[1], *flags)) == 1


def test_each_source_is_checked_and_may_opt_out(tmp_path):
    write_named(tmp_path, ["train", "test", "other"])
    message = headrace("run", "--source", tmp_path, status=USAGE).stderr
    assert f"1 more, such as {tmp_path}/other," in message
    headrace("run", "--source", f"{tmp_path},include_held_out=true")
    assert "3 records" in headrace("index", "--source", tmp_path).stdout


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("eval", ["eval/constraint-0", "eval/test-0"]),
        ("d", ["d/test_a", "d/test_b_dev"]),
        ("d", ["d/Contest", "d/DEVICE", "d/a", "d/attests"]),
        ("", ["devices", "latest", "medieval", "train-0", "values"]),
        ("", ["test-0", "validation-0"]),
        ("test", ["test/train-0", "test/train-1"]),
        ("**", ["train/a-test", "train/b"]),
        ("{train,test}-*", ["test-0", "train-0", "train-1"]),
    ],
)
def test_what_holds_one_kind_or_names_both_is_read(tmp_path, pattern, files):
    assert names(write_named(tmp_path, files) / pattern) == files


@pytest.mark.parametrize("layout", COMPANIONS)
def test_companions_are_left_out_and_data_is_not(tmp_path, layout):
    shards, companions = COMPANIONS[layout]
    write_named(tmp_path, shards + companions)
    for pattern in "", "*", "**":
        assert names(tmp_path / pattern) == shards
    (report,) = json_lines("inspect", tmp_path, "--json")
    left_out = report["left_out"]
    assert len(left_out) == len(companions)
    assert all(f"{tmp_path}/{name}".startswith(tuple(left_out)) for name in companions)
    assert all(path in headrace("inspect", tmp_path).stdout for path in left_out)


def test_a_companion_that_is_asked_for_is_read(tmp_path):
    write_named(tmp_path, ["0.tar", "0.parquet", "0_stats.json", "1.tar", "1.parquet"])
    assert names(tmp_path / "*.parquet") == ["0.parquet", "1.parquet"]
    (report,) = json_lines("inspect", tmp_path, tmp_path / "*", tmp_path / "0_stats.json", "--json")
    assert report["left_out"] == [f"{tmp_path}/0.parquet", f"{tmp_path}/1.parquet"]
