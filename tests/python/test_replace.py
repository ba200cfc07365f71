"""on_error="replace": a good record of a nearby step takes a bad one's row."""

import io
import json
import random
import tarfile
import warnings

import pytest
from harness import example, write_shard
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.SkippedRecordWarning")

COUNT = 240
FEATURES = {
    "id": "int64,from=json.id",
    "key": "bytes,from=__key__",
    "pixels": "uint8[3,3,3],from=png,image",
    "ids": "int32[-1],from=txt,tokenize",
    "even": "int64,from=json.even,default=-1,present=has_even",
    "place": "int64,from=__record__",
}


def is_bad(number):
    return random.Random(number).random() < 0.08


def members_of(number, is_broken):
    out = io.BytesIO()
    Image.new("RGB", (9, 9), (number % 256, number // 256, 7)).save(out, "PNG")
    facts = {"id": number, "score": number % 4} | ({} if number % 2 else {"even": number})
    members = {"png": out.getvalue(), "json": json.dumps(facts).encode()}
    members["txt"] = b"a " * (1 + number % 5)
    if is_broken:  # Found by the builder, by the tokenizer, by where, and as a key that is missing.
        name, value = [("png", members["png"][:50]), ("txt", b"\xff"), ("json", b"{"), ("png", 0)][
            number % 4
        ]
        members[name] = value
    return {name: value for name, value in members.items() if value}


def write_samples(folder, first, is_broken):
    folder.mkdir()
    for shard in range(4):
        with tarfile.open(folder / f"{shard}.tar", "w") as archive:
            for number in range(first + shard * 60, first + (shard + 1) * 60):
                for name, value in members_of(number, is_broken(number)).items():
                    info = tarfile.TarInfo(f"{number}.{name}")
                    info.size = len(value)
                    archive.addfile(info, io.BytesIO(value))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("replace")
    write_samples(root / "a", 0, is_bad)
    write_samples(root / "b", 6000, is_bad)
    write_samples(root / "clean", 0, lambda number: False)
    tokenizer = Tokenizer(models.BPE({"a": 0}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(root / "tokenizer.json"))
    return root


JOBS = {
    "in order": {"epochs": 2},
    "shuffled": {"shuffle": True, "epochs": 2, "splits": 2},
    "padded": {"shuffle": "stream", "shuffle_buffer": 30, "remainder": "pad", "splits": 4},
    "spanning": {"shuffle": True, "epochs": 0, "span_epochs": True, "steps": 40, "splits": 2},
    "where": {"shuffle": True, "where": "json.score < 3", "epochs": 2, "splits": 2},
    "where, endless": {"where": "json.score < 3", "epochs": 0, "steps": 9, "splits": 2},
    "mix": {"mix": True, "shuffle": True, "splits": 2, "epochs": 0, "steps": 12},
    "mix and where": {"mix": True, "where": "json.score < 3", "splits": 2, "steps": 12},
}


def open_loader(root, job, files="a", **changes):
    size = 28 if job == "padded" else 16
    keywords = {"on_error": "replace", "remainder": "drop", "batch_size": size}
    keywords |= {"global_batch_size": size} | JOBS[job] | changes
    sources = root / files
    if keywords.pop("mix", False):
        sources = [headrace.Source(sources, weight=2), headrace.Source(root / "b")]
    return headrace.Loader(sources, FEATURES, tokenizer=root / "tokenizer.json", **keywords)


def numbers_in(batch):
    """Of each row, or None for a filler. Every column must be that record's."""
    for row, number in enumerate(batch["id"].tolist()):
        assert batch["key"][row] == b"%d" % number
        assert (batch["pixels"][row] == (number % 256, number // 256, 7)).all()
        assert batch["ids"].shape[1] >= 1 + number % 5
        assert batch["has_even"][row] == (number % 2 == 0)
        assert batch["even"][row] == (-1 if number % 2 else number)
        assert batch["place"][row] == number % 60
    return [
        n if ok else None for n, ok in zip(batch["id"].tolist(), batch["__valid__"], strict=True)
    ]


def steps_of(loader):
    with loader:
        return [numbers_in(batch) for batch in loader]


@pytest.mark.parametrize("job", JOBS)
def test_only_bad_rows_change_and_no_step_has_a_record_twice(root, job):
    skipped = steps_of(open_loader(root, job, on_error="skip"))
    replaced = steps_of(open_loader(root, job))
    assert sum(step.count(None) for step in skipped) > 5
    assert len(replaced) == len(skipped)
    for number, (before, after) in enumerate(zip(skipped, replaced, strict=True)):
        good = [n for n in after if n is not None]
        assert len(set(good)) == len(good)
        assert not any(map(is_bad, good))
        assert all(old in (None, new) for old, new in zip(before, after, strict=True))
        padding = -COUNT % len(after) if job == "padded" and number == len(skipped) - 1 else 0
        assert after.count(None) == padding


def test_the_next_step_lends_first_and_the_last_borrows_from_earlier_ones(root):
    order = [range(first, first + 16) for first in range(0, COUNT, 16)]
    for step, found in enumerate(steps_of(open_loader(root, "in order", epochs=1))):
        lenders = [*order[step : step + 9], *order[:step][::-1]]
        assert found == [next(s[row] for s in lenders if not is_bad(s[row])) for row in range(16)]


@pytest.mark.parametrize("job", ["shuffled", "padded", "where"])
def test_without_bad_records_the_batches_are_the_usual_ones(root, job):
    assert steps_of(open_loader(root, job, "clean")) == steps_of(
        open_loader(root, job, "clean", on_error="skip")
    )


@pytest.mark.parametrize("job", JOBS)
def test_threads_memory_and_ranks_change_nothing(root, job):
    whole = steps_of(open_loader(root, job, threads=1))
    assert steps_of(open_loader(root, job, threads=4, memory_limit="24MiB")) == whole
    size = len(whole[0])
    shared = {"splits": JOBS[job].get("splits", 1)}
    for world in 2, 4:
        share = {"world_size": world, "batch_size": size // world, **shared}
        ranks = [steps_of(open_loader(root, job, rank=r, **share)) for r in range(world)]
        assert [[n for part in parts for n in part] for parts in zip(*ranks, strict=True)] == whole


@pytest.mark.parametrize("job", JOBS)
def test_resuming_after_any_batch_is_exact(root, job):
    half = {"batch_size": 14 if job == "padded" else 8}
    batches, states = [], []
    with open_loader(root, job, **half) as loader:
        for batch in loader:
            batches.append(numbers_in(batch))
            states.append(loader.state_dict())
    for done, state in list(enumerate(states, 1))[:32]:
        loader = open_loader(root, job, **half)
        loader.load_state_dict(state)
        assert steps_of(loader) == batches[done:]


@pytest.mark.parametrize("job", ["shuffled", "where"])
def test_steps_and_start_step_only_cut_the_run(root, job):
    whole = steps_of(open_loader(root, job))
    for step in range(1, 15):
        assert steps_of(open_loader(root, job, start_step=step, steps=step + 1)) == [whole[step]]


def test_each_bad_record_is_reported_once_by_its_name(root):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with open_loader(root, "in order", epochs=1) as loader:
            assert sum(1 for _ in loader) == COUNT // 16
            bad = [n for n in range(COUNT) if is_bad(n)]
            assert loader.stats()["records_skipped"] == len(bad)
    reports = [str(w.message) for w in caught if w.category is headrace.SkippedRecordWarning]
    names = [int(report.split('(sample "')[1].split('"')[0]) for report in reports]
    assert sorted(names) == bad
    with pytest.raises(headrace.Error, match="skip_limit=2"):
        steps_of(open_loader(root, "in order", skip_limit=2))


def test_damage_is_replaced_in_raw_records_and_a_row_with_no_spare_is_a_filler(tmp_path):
    path = tmp_path / "a.tfrecord"
    records = [example({"id": [n]}) for n in range(6)]
    write_shard(path, *records)
    stored = bytearray(path.read_bytes())
    for number in 0, 1, 3, 5:
        stored[(number + 1) * len(stored) // 6 - 1] ^= 1
    path.write_bytes(stored)
    batches = list(headrace.Loader(path, batch_size=2, on_error="replace"))
    assert [batch["__valid__"].tolist() for batch in batches] == [[True, False]] * 3
    assert [batch["record"][0] for batch in batches] == [records[2], records[2], records[4]]


def test_grouping_by_length_is_refused(data):
    with pytest.raises(ValueError, match="use on_error=skip"):
        list(headrace.Loader(data, {"ids": "int32[-1]"}, token_budget=9, on_error="replace"))
