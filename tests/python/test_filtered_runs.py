"""A filter leaves the promises whole: each kept record once, ranks in step, and exact resuming.

A record's id decides all its values, so what must be kept is plain arithmetic.
"""

import gzip
import json
import shutil
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import example, write_damaged, write_shard
from harness import headrace as command
from records import ID, flat, lists

import headrace

SIZES = [210, 3, 0, 140, 47]
TOTAL = sum(SIZES)
WHERE = "score >= 3"
IDS = {"ids": "int64[-1]"}
SHUFFLES = ["none", "stream", "blocks", "full", "auto"]
GROUPINGS = {
    "plain": {"batch_size": 6},
    "best_fit": {"pack": "best_fit", "pack_length": 24, "batch_size": 2},
    "split": {"pack": "split", "pack_length": 24, "batch_size": 2},
    "buckets": {"bucket_boundaries": [3, 6], "batch_size": 6},
    "budget": {"token_budget": 40},
}


def score_of(number):
    """Nothing is kept of a long stretch, so that some splits and windows come out empty."""
    return 0 if 30 <= number < 190 else number * 7 % 5 + 1


def row_of(number):
    return {"id": number, "score": score_of(number), "ids": [number + 1] * (1 + number % 9)}


KEPT = [number for number in range(TOTAL) if score_of(number) >= 3]


def write(path, rows):
    if path.suffix == ".tfrecord":
        listed = ({k: v if k == "ids" else [v] for k, v in row.items()} for row in rows)
        write_shard(path, *map(example, listed))
    elif path.suffix == ".parquet":
        schema = pa.schema({"id": pa.int64(), "score": pa.int8(), "ids": pa.list_(pa.int32())})
        pq.write_table(pa.Table.from_pylist(rows, schema), path, row_group_size=32)
    else:
        text = "".join(json.dumps(row) + "\n" for row in rows).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    made = {}
    for ending in ("tfrecord", "jsonl", "jsonl.gz", "parquet"):
        made[ending] = folder = tmp_path_factory.mktemp(ending)
        for shard, size in enumerate(SIZES):
            first = sum(SIZES[:shard])
            if size or ending != "jsonl":
                rows = [row_of(number) for number in range(first, first + size)]
                write(folder / f"train-{shard:03}.{ending}", rows)
    return made


pytestmark = pytest.mark.filterwarnings("ignore:.*(shuffle|holds no|no records|bucket)")


def job(files, grouping="plain", shuffle="blocks", **keywords):
    settings = {"where": WHERE, "shuffle": shuffle, "shuffle_buffer": 32, "seed": 5, "threads": 2}
    return headrace.Loader(files, IDS, **settings | GROUPINGS[grouping] | keywords)


def tokens_in(batches):
    """How often each record's token comes, outside filler rows."""
    rows = (b["ids"][b["__valid__"]] if "__valid__" in b else b["ids"] for b in batches)
    return Counter(int(token) - 1 for each in rows for token in each.ravel() if token)


def tokens_of(numbers):
    return Counter({number: 1 + number % 9 for number in numbers})


def cases():
    for index, grouping in enumerate(GROUPINGS):
        for turn, shuffle in enumerate(SHUFFLES):
            ending = ("tfrecord", "parquet", "jsonl", "jsonl.gz")[(index + turn) % 4]
            if (shuffle == "full" and ending == "parquet") or (
                shuffle in ("blocks", "full") and "gz" in ending
            ):
                ending = "tfrecord"
            yield ending, grouping, shuffle


every_case = pytest.mark.parametrize(("ending", "grouping", "shuffle"), list(cases()))


@every_case
def test_each_kept_record_comes_once_an_epoch(folders, ending, grouping, shuffle):
    loader = job(folders[ending], grouping, shuffle)
    for _ in range(2):
        length = len(loader)
        batches = list(loader)
        assert len(batches) == length
        assert tokens_in(batches) == tokens_of(KEPT)
        assert loader.stats()["records_filtered"] == TOTAL - len(KEPT)
    if grouping == "plain":
        assert [len(batch["ids"]) for batch in batches[:-1]] == [6] * (length - 1)


@every_case
@pytest.mark.parametrize("remainder", ["drop", "pad", "short"])
def test_ranks_stay_in_step(folders, ending, grouping, shuffle, remainder):
    ranks = [
        job(folders[ending], grouping, shuffle, rank=rank, world_size=3, remainder=remainder)
        for rank in range(3)
    ]
    for _ in range(2):
        lengths = [len(loader) for loader in ranks]
        runs = [list(loader) for loader in ranks]
        assert [len(run) for run in runs] == lengths
        assert remainder == "short" or len(set(lengths)) == 1
        seen = tokens_in(batch for run in runs for batch in run)
        assert grouping != "plain" or len(seen) > len(KEPT) - 3 * 6
        assert seen <= tokens_of(KEPT) if remainder == "drop" else seen == tokens_of(KEPT)


def steps_of(ranks, grouping, count=None):
    """Each step's rows in order, without their padding."""
    each = 1 if grouping in ("plain", "best_fit", "split") else 2 // len(ranks)
    runs = [list(islice(loader, count and count * each)) for loader in ranks]
    return [
        [
            np.trim_zeros(row, "b").tolist()
            for run in runs
            for batch in run[step * each : (step + 1) * each]
            for row in (batch["ids"][batch["__valid__"]] if "__valid__" in batch else batch["ids"])
        ]
        for step in range(len(runs[0]) // each)
    ]


@pytest.mark.slow
@every_case
@pytest.mark.parametrize("end", [{"remainder": "pad"}, {"epochs": 0, "steps": 30}], ids=str)
def test_a_run_goes_on_with_other_ranks(folders, ending, grouping, shuffle, end):
    def ranks(count):
        sizes = {"remainder": "drop"} | end
        if grouping in ("plain", "best_fit", "split"):
            sizes["batch_size"] = GROUPINGS[grouping]["batch_size"] * 2 // count
        return [
            job(folders[ending], grouping, shuffle, rank=r, world_size=count, splits=2, **sizes)
            for r in range(count)
        ]

    whole = steps_of(ranks(2), grouping)
    assert len(whole) > 5
    for stop in range(1, len(whole), 3):
        before, after = ranks(2), ranks(1 + stop // 2 % 2)
        begun = steps_of(before, grouping, stop)
        states = [loader.state_dict() for loader in before]
        for loader in after:
            loader.load_state_dict(states if stop % 2 else states[1])
        assert begun + steps_of(after, grouping) == whole, stop


@every_case
def test_the_machine_changes_no_batch(folders, ending, grouping, shuffle):
    machines = [{"threads": 1}, {"threads": 7}, {"memory_limit": "16MiB", "io_engine": "pread"}]
    runs = [lists(job(folders[ending], grouping, shuffle, subset="0:0.8", **m)) for m in machines]
    assert runs[0] == runs[1] == runs[2]


def test_a_jump_gives_the_batches_of_an_unbroken_run(folders):
    whole = lists(job(folders["tfrecord"]))
    assert lists(job(folders["tfrecord"], start_step=9)) == whole[9:]


def test_a_position_refuses_another_filter(folders):
    loader = job(folders["jsonl"], subset="0:0.9")
    first = lists(islice(loader, 2))
    state = loader.state_dict()
    for other in {"where": "score > 3", "subset": "0:0.9"}, {"subset": "0:0.8"}, {}:
        with pytest.raises(ValueError, match=r"where|subset"):
            job(folders["jsonl"], **other).load_state_dict(state)
    with pytest.raises(ValueError, match=r"where|subset"):
        job(folders["jsonl"], where=[]).load_state_dict(state)
    same = job(folders["jsonl"], where="score>=3.0", subset=":90%")
    same.load_state_dict(state)
    assert first + lists(same) == lists(job(folders["jsonl"], subset="0:0.9"))


# ---- subset ----


def subset_of(files, subset, **keywords):
    return sorted(flat(headrace.Loader(files, ID, subset=subset, batch_size=16, **keywords)))


def test_subsets_are_the_same_however_they_are_read(folders, tmp_path):
    parts = [subset_of(folders["jsonl"], each) for each in ("0:0.7", "0.7:0.9", "0.9:1")]
    assert sorted(number for part in parts for number in part) == list(range(TOTAL))
    assert [len(part) for part in parts] == pytest.approx([280, 80, 40], abs=5)
    valid = parts[2]
    for ending, folder in folders.items():
        for seed, shuffle in enumerate(SHUFFLES):
            if shuffle in ("none", "stream", "auto") or ending in ("tfrecord", "jsonl"):
                assert subset_of(folder, "0.9:1", shuffle=shuffle, seed=seed) == valid
    ranks = [{"rank": rank, "world_size": 4, "remainder": "short"} for rank in range(4)]
    shares = [subset_of(folders["parquet"], "0.9:1", shuffle=True, **rank) for rank in ranks]
    assert sorted(number for share in shares for number in share) == valid
    assert subset_of(folders["jsonl"], "0.9:1", where=WHERE) == [n for n in valid if n in KEPT]
    shutil.copy(folders["jsonl"] / "train-004.jsonl", tmp_path)
    assert subset_of(tmp_path, "0.9:1") == [n for n in valid if n >= TOTAL - SIZES[4]]
    command("convert", folders["jsonl.gz"], "--output", tmp_path / "z", "--compression", "zstd")
    assert subset_of(tmp_path / "z", "0.9:1", shuffle=True) == valid


@pytest.mark.filterwarnings("ignore:.*fill no row")
@pytest.mark.parametrize("shuffle", ["none", "stream", "blocks"])
def test_rows_of_tokens_never_cross_into_another_subset(tmp_path, shuffle):
    np.save(tmp_path / "tokens.npy", np.arange(5025, dtype=np.int32))
    seen = []
    for subset in "0:0.8", "0.8:1":
        settings = {"sequence_length": 50, "subset": subset, "shuffle": shuffle}
        loader = headrace.Loader(tmp_path, {"tokens": "int32[50]"}, **settings)
        seen.append({int(t) for _ in range(4) for batch in loader for t in batch["tokens"].ravel()})
    assert not seen[0] & seen[1]
    assert len(seen[1]) == pytest.approx(1000, abs=100)


# ---- Mixes ----


@pytest.mark.parametrize("grouping", GROUPINGS)
def test_weights_count_what_is_kept(folders, tmp_path, grouping):
    write(tmp_path / "b.jsonl", [row_of(number) for number in range(1000, 1400)])

    def mix(**keywords):
        sources = [
            headrace.Source(folders["tfrecord"], weight=3, where=["score in [5, 6]", "id != null"]),
            headrace.Source(tmp_path, subset="0:0.5"),
        ]
        settings = {"shuffle": True, "epochs": 0, "steps": 300}
        return headrace.Loader(sources, IDS, **settings | GROUPINGS[grouping] | keywords)

    whole = list(mix())
    tokens = tokens_in(whole)
    assert {n for n in tokens if n < 1000} == {n for n in range(TOTAL) if score_of(n) == 5}
    assert {n for n in tokens if n >= 1000} <= set(subset_of(tmp_path, "0:0.5"))
    is_packed = "pack" in GROUPINGS[grouping]
    amounts = {n: count if is_packed else count / (1 + n % 9) for n, count in tokens.items()}
    share = sum(amount for n, amount in amounts.items() if n < 1000) / sum(amounts.values())
    assert share == pytest.approx(0.75, abs=0.03)
    for stop in 1, 37, 150:
        before, after = mix(), mix()
        begun = lists(islice(before, stop))
        after.load_state_dict(before.state_dict())
        assert begun + lists(after) == lists(whole)


def test_a_finite_mix_keeps_its_ranks_in_step(folders):
    sources = [
        headrace.Source(folders["parquet"], where="score == 5"),
        headrace.Source(folders["jsonl"], where="score == 4"),
    ]
    settings = {"batch_size": 4, "world_size": 2, "remainder": "drop", "shuffle": True}
    ranks = [headrace.Loader(sources, ID, rank=rank, **settings) for rank in range(2)]
    lengths = [len(loader) for loader in ranks]
    runs = [flat(loader) for loader in ranks]
    assert [len(run) for run in runs] == [4 * lengths[0]] * 2 == [4 * lengths[1]] * 2
    assert lengths[0] == pytest.approx(sum(score_of(n) >= 4 for n in range(TOTAL)) / 8, abs=1)
    assert {score_of(number) for run in runs for number in run} == {4, 5}


# ---- Next to nothing, and damage ----


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("shuffle", ["none", "blocks"])
def test_a_filter_that_keeps_nothing(folders, grouping, shuffle):
    with pytest.warns(UserWarning, match=r"where|is kept"):
        assert not list(job(folders["tfrecord"], grouping, shuffle, where="score > 9"))
    with pytest.raises((headrace.Error, ValueError), match=r"where|is kept"):
        next(
            iter(
                job(
                    folders["tfrecord"],
                    grouping,
                    shuffle,
                    where="score > 9",
                    epochs=0,
                    span_epochs=True,
                )
            )
        )
    sources = [
        headrace.Source(folders["jsonl"], where="score > 9"),
        headrace.Source(folders["jsonl"]),
    ]
    with pytest.raises((headrace.Error, ValueError), match=r"where|is kept"):
        list(job(sources, grouping, shuffle, where=[], epochs=0, steps=500))


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("shuffle", ["none", "blocks"])
def test_a_filter_that_keeps_one_record(folders, grouping, shuffle):
    def ranks(**keywords):
        settings = {"where": "id == 395", "world_size": 3} | keywords
        return [
            list(job(folders["tfrecord"], grouping, shuffle, rank=r, **settings)) for r in range(3)
        ]

    runs = ranks(remainder="pad")
    assert [len(run) for run in runs] == [1, 1, 1]
    assert tokens_in(batch for run in runs for batch in run) == tokens_of([395])
    endless = job(folders["tfrecord"], grouping, shuffle, where="id == 395", epochs=0, steps=5)
    assert set(tokens_in(endless)) == {395}


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("shuffle", ["none", "blocks"])
def test_fewer_kept_records_than_splits_come_to_each_in_turn(folders, grouping, shuffle):
    """The first split once took the one record in every epoch, and the others waited for ever."""

    def run(where, rank, mixes):
        sources = [headrace.Source(folders["tfrecord"], where=where)]
        sources += [headrace.Source(folders["jsonl"], where="id < 20")] * mixes
        settings = {"rank": rank, "world_size": 3, "remainder": "drop", "epochs": 0, "steps": 40}
        return list(job(sources, grouping, shuffle, where=[], **settings))

    for rank in range(3):
        for mixes in (False, True) if "pack" in GROUPINGS[grouping] else (False,):
            assert 395 in tokens_in(run("id == 395", rank, mixes))
            with pytest.raises((headrace.Error, ValueError), match=r"where|is kept"):
                run("id < 0", rank, mixes)


@pytest.mark.filterwarnings("ignore::headrace.SkippedRecordWarning")
@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("shuffle", ["none", "stream", "blocks"])
def test_damage_is_skipped_and_ranks_stay_in_step(folders, tmp_path, grouping, shuffle):
    shutil.copytree(folders["jsonl"], tmp_path / "data")
    path = tmp_path / "data" / "train-003.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    lines[5], lines[6] = '{"id": 218, "sco\n', '{"id": 219, "score": [5], "ids": [220]}\n'
    path.write_text("".join(lines))
    settings = {"on_error": "skip", "world_size": 2, "remainder": "pad"}
    ranks = [job(path.parent, grouping, shuffle, rank=rank, **settings) for rank in range(2)]
    lengths = [len(loader) for loader in ranks]
    runs = [list(loader) for loader in ranks]
    assert [len(run) for run in runs] == lengths == lengths[::-1]
    assert tokens_in(runs[0] + runs[1]) == tokens_of(set(KEPT) - {218, 219})
    assert sum(loader.stats()["records_skipped"] for loader in ranks) == 2
    with pytest.raises(headrace.MismatchError, match=r"train-003.*record [56]"):
        list(job(path.parent, grouping, shuffle))


@pytest.mark.filterwarnings("ignore::headrace.SkippedRecordWarning")
def test_damage_moves_no_record_to_another_subset(tmp_path):
    def numbers(subset):
        loader = headrace.Loader(tmp_path / "a", subset=subset, on_error="skip")
        return {int(r[-3:]) for b in loader for r in b["record"][b["__valid__"]].tolist()}

    write_damaged(tmp_path / "a")
    whole = numbers("0:0.5")
    write_damaged(tmp_path / "a", 10, 11, 50)
    assert numbers("0:0.5") == whole - {10, 11, 50}
