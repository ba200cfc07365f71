"""Packing, buckets, token budgets and mixing: their keywords, loops and positions."""

import pickle
from collections import Counter
from functools import partial
from itertools import islice

import numpy as np
import pytest
from harness import example, write_shard
from records import ID, documents_in, flat, lists, write_documents
from shards import npy_bytes, write, write_megatron

import headrace
from headrace import Loader, Source

IDS = {"ids": "int32[-1]"}
PACKED = {"pack": "best_fit", "pack_length": 24, "segment_ids": "segments", "batch_size": 2}
WAYS = {
    "best_fit": PACKED,
    "split": PACKED | {"pack": "split"},
    "buckets": {"bucket_boundaries": [4, 8], "bucket_batch_sizes": (6, 4, 2)},
    "budget": {"token_budget": 40},
    "padded": {"batch_size": 6},
}
GROUPED = [way for way in WAYS if way != "padded"]
ORDER = {"shuffle": True, "shuffle_buffer": 16, "seed": 5}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return [
        write_documents(tmp_path_factory.mktemp("documents"), numbers)
        for numbers in (range(1, 61), range(101, 131))
    ]


@pytest.fixture(params=["alone", "mixed"])
def make(request, folders):
    mix = [Source(folders[0], weight=2), Source(folders[1], shuffle=False)]
    files = mix if request.param == "mixed" else folders
    return lambda way, **more: Loader(files, IDS, **ORDER | WAYS[way] | more)


def tokens_in(batches):
    return Counter(token for batch in batches for row in batch["ids"] for token in row if token)


@pytest.mark.parametrize("way", WAYS)
def test_each_loop_has_every_token_once_in_a_new_order(make, way):
    # The weights are in proportion to the sources' records.
    make = partial(make, weight_unit="records")
    loader = make(way)
    epochs = [lists(loader), lists(loader), lists(loader)]
    assert epochs[0] != epochs[1]
    for epoch in epochs:
        assert tokens_in(epoch) == {n: 1 + n % 11 for n in (*range(1, 61), *range(101, 131))}
    assert lists(make(way, epochs=3)) == [batch for epoch in epochs for batch in epoch]
    for number in (1, 0, 2):
        loader.set_epoch(number)
        assert lists(islice(loader, 3)) == epochs[number][:3]
        loader.set_epoch(number)
        assert (loader.epoch, lists(loader)) == (number, epochs[number])


@pytest.mark.parametrize("way", GROUPED)
@pytest.mark.parametrize("spanning", [{"epochs": 0, "steps": 9}, {"span_epochs": True}], ids=str)
def test_groups_that_span_epochs_have_no_len_but_make_a_list(make, way, spanning):
    with pytest.raises(TypeError, match="no len"):
        len(make(way, **spanning))
    assert lists(list(make(way, **spanning))) == lists(make(way, **spanning))


@pytest.mark.parametrize("way", GROUPED)
@pytest.mark.parametrize("remainder", ["short", "drop", "pad"])
@pytest.mark.parametrize("world_size", [1, 2])
def test_len_is_that_of_the_next_or_running_loop(make, way, remainder, world_size):
    loader = make(way, remainder=remainder, rank=0, world_size=world_size)
    for _ in range(4):
        before = len(loader)
        assert [len(loader) for _ in loader] == [before] * before


def test_len_follows_epochs_that_differ(make):
    whole = make("budget")
    lengths = [len(lists(whole)) for _ in range(8)]
    assert len(set(lengths)) > 1
    left, long = make("budget"), make("budget", epochs=8)
    for epoch, length in enumerate(lengths):
        assert len(left) == length
        lists(islice(left, 3))
        assert (long.epoch, len(lists(islice(long, len(long))))) == (epoch, length)
        assert (left.step, long.step) == (3 * (epoch + 1), sum(lengths[: epoch + 1]))
    for epoch in 5, 1, 7:
        left.set_epoch(epoch)
        assert len(left) == len(pickle.loads(pickle.dumps(left))) == lengths[epoch]


@pytest.mark.parametrize("way", GROUPED)
def test_an_endless_run_counts_its_epochs(make, way):
    steps = len(make(way))
    loader = make(way, epochs=0)
    seen = [(loader.epoch, loader.state_dict()) for _ in islice(loader, 7 * steps // 2)]
    epochs = [epoch for epoch, _ in seen]
    assert epochs == sorted(epochs)
    assert epochs[steps // 2 :: steps] == [0, 1, 2]
    for epoch, state in seen[::7]:
        head = {"position": state["position"].split("\n")[0]}
        for resumed in make(way, epochs=0, resume=state), make(way, epochs=0, resume=head):
            resumed.set_epoch(resumed.epoch)
            assert (resumed.epoch, resumed.state_dict()) == (epoch, state)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("epochs", [2, 0])
def test_a_transformed_run_resumes_and_pickles_at_any_batch(make, way, epochs):
    keywords = {"epochs": epochs, "steps": 30, "transform": add_noise, "transform_threads": 2}
    loader = make(way, **keywords)
    batches, copies = [], []
    for batch in loader:
        batches += lists([batch])
        copies.append((pickle.dumps(loader), loader.state_dict()))
    for taken in range(1, len(batches), 4):
        pickled, state = copies[taken - 1]
        assert lists(pickle.loads(pickled)) == batches[taken:]
        assert lists(make(way, **keywords, resume=state)) == batches[taken:]


def add_noise(batch, rng):
    return batch | {"noise": rng.random(1)}


@pytest.mark.parametrize("way", GROUPED)
def test_an_endless_run_goes_on_after_break(make, way):
    whole = lists(make(way, epochs=0, steps=60))
    loader = make(way, epochs=0, steps=60)
    assert lists(islice(loader, 35)) == whole[:35]
    loader.set_epoch(0)
    with pytest.raises(ValueError, match="leave set_epoch"):
        loader.set_epoch(loader.epoch + 1)
    assert lists(loader) == whole[35:]
    with pytest.warns(UserWarning, match="steps=60"):
        assert lists(loader) == []


def test_many_cursors_survive_closing(make):
    keywords = {"epochs": 0, "splits": 24, "batch_size": 24, "steps": 4}
    with make("split", **keywords) as loader:
        first = lists(islice(loader, 1))
    state = loader.state_dict()
    assert list(state) == ["position", *(f"cursor_of_split_{split}" for split in range(24))]
    rest = lists(make("split", **keywords, resume=state))
    assert first + rest == lists(make("split", **keywords))


def ranks(make, count, **keywords):
    share = {"world_size": count, "batch_size": 6 // count}
    return [make("best_fit", rank=rank, **share | keywords) for rank in range(count)]


def global_rows(loaders, steps=None):
    steps = zip(*(lists(islice(loader, steps)) for loader in loaders), strict=True)
    return [[row for batch in step for row in batch["ids"]] for step in steps]


@pytest.mark.parametrize("kept", [slice(2), slice(1), slice(1, 2)], ids=["both", "first", "second"])
def test_other_ranks_go_on_from_any_ranks_state(make, kept):
    run = {"epochs": 0, "steps": 12}
    pair = ranks(make, 2, **run)
    before = global_rows(pair, 5)
    states = [loader.state_dict() for loader in pair]
    three = ranks(make, 3, **run)
    for loader in three:
        assert list(loader.state_dict()) == ["position"]
        loader.load_state_dict(states[kept])
    assert before + global_rows(three) == global_rows(ranks(make, 2, **run))


@pytest.mark.parametrize("way", GROUPED)
def test_a_cursor_is_found_in_an_epoch_after_the_first_loops(make, way):
    first, second = (make(way, rank=rank, world_size=2, remainder="pad") for rank in range(2))
    for loader in first, second:
        loader.set_epoch(2)
        lists(islice(loader, 2))
    resumed = make(way, rank=1, world_size=2, remainder="pad")
    resumed.load_state_dict(first.state_dict())
    assert resumed.state_dict() == second.state_dict()
    assert lists(resumed) == lists(pickle.loads(pickle.dumps(second))) != []


@pytest.mark.parametrize("way", GROUPED)
@pytest.mark.parametrize("epochs", [1, 2])
def test_start_step_may_be_in_a_later_loop(make, way, epochs):
    job = {"rank": 1, "world_size": 2, "remainder": "drop", "epochs": epochs}
    loader = make(way, **job)
    for _ in range(8):
        last = lists(loader)[-2:]
        assert lists(make(way, **job, start_step=loader.step - 2)) == last


def test_a_state_with_keys_for_its_splits_suits_a_loader_without_them(make):
    pair = ranks(make, 2, epochs=0, splits=2)
    global_rows(pair, 5)
    state = pair[0].state_dict()
    assert list(state) == ["position", "cursor_of_split_0"]
    assert global_rows(ranks(make, 3, epochs=0, resume=state), 4) == global_rows(pair, 4)


def test_a_rank_that_has_ended_its_epoch_does_not_end_the_others(tmp_path):
    records = (example({"ids": [n] * (4 if n <= 30 else 20)}) for n in range(1, 61))
    shard = write_shard(tmp_path / "shard", *records)

    def make(way, **keywords):
        return Loader(shard, IDS, **WAYS[way] | {"remainder": "short", "splits": 2} | keywords)

    short, long = ranks(make, 2)
    before = lists(short)
    before += lists(islice(long, len(before)))
    states = [short.state_dict(), long.state_dict()]
    for order in (states, states[::-1]):
        (alone,) = ranks(make, 1, resume=order)
        assert tokens_in(before + lists(alone)) == tokens_in(lists(make("best_fit")))
    with pytest.raises(ValueError, match="had ended that epoch"):
        ranks(make, 1)[0].load_state_dict(states[1] | states[0])


@pytest.mark.parametrize("way", ["best_fit", "split"])
def test_a_skipped_record_is_a_warning_and_no_filler_row(tmp_path, way):
    records = [example({"ids": [0.5] if n == 7 else [n] * 5}) for n in range(1, 21)]
    shard = write_shard(tmp_path / "shard", *records)
    with pytest.warns(headrace.SkippedRecordWarning) as caught:
        batches = lists(Loader(shard, IDS, **WAYS[way], on_error="skip"))
    assert [(each.message.shard, each.message.record) for each in caught] == [(str(shard), 6)]
    assert tokens_in(batches) == {n: 5 for n in range(1, 21) if n != 7}
    assert all(valid for batch in batches for valid in batch["__valid__"])


def test_formats_are_mixed_and_packed_together(tmp_path):
    sources = [
        Source(write_documents(tmp_path, range(1, 51)) / "part.*", weight=5, shuffle="stream"),
        Source(write_megatron(tmp_path / "m", [[n] * 4 for n in range(101, 131)]), weight=3),
        Source(
            write(tmp_path / "a.npy", npy_bytes(np.arange(201, 221).repeat(7))),
            weight=2,
            sequence_length=7,
        ),
    ]
    job = {"token_feature": "ids", "end_of_document": 999, "weight_unit": "records"}
    batches = Loader(sources, IDS, **PACKED | job)
    assert sorted(documents_in(batches)) == [
        *([n] * (1 + n % 11) + [999] for n in range(1, 51)),
        *([n] * 4 + [999] for n in range(101, 131)),
        *([n] * 7 + [999] for n in range(201, 221)),
    ]
    for keywords in (PACKED, {}):
        with pytest.raises(headrace.MismatchError, match="set token_feature=ids"):
            list(Loader(sources, IDS, **keywords))


def test_a_key_of_plain_lines_is_an_error_and_no_empty_row(tmp_path):
    with pytest.raises(headrace.MismatchError, match="lines are not parsed"):
        list(Loader(write(tmp_path / "a.txt", b"ids 1\n"), IDS))


def test_weights_change_on_resuming(folders):
    def mix(weight, **keywords):
        sources = [Source(folders[0], weight=weight), Source(folders[1], weight=0.25)]
        return Loader(sources, IDS, batch_size=20, epochs=0, span_epochs=True, **keywords)

    first = mix(0.75)
    before = [row[0] for batch in lists(islice(first, 2)) for row in batch["ids"]]
    after = [row[0] for row in lists(islice(mix(0.25, resume=first.state_dict()), 1))[0]["ids"]]
    assert [sum(n > 100 for n in part) for part in (before, after)] == [10, 10]
    assert [n for n in before + after if n < 100] == list(range(1, 41))


@pytest.mark.parametrize(
    "name", ["a,b", "weight=3", 'a","b', '"', " x,format=tar", "{a,b}[c]*", "\udcff\n", "a@2"]
)
def test_a_source_takes_any_file_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_shard(tmp_path / name, example({"id": [1]}))
    write_shard(tmp_path / "other", example({"id": [2]}))
    assert sorted(flat(Loader(Source([name, "other"], weight=1e-9), ID))) == [1, 2]
    assert sorted(flat(Loader((Source(each) for each in ("other", name)), ID))) == [1, 2]


def test_a_source_may_ask_for_the_default(data):
    assert flat(Loader(Source(data, shuffle=False), ID, shuffle=True)) == list(range(100))


@pytest.mark.parametrize(
    ("use", "kind", "words"),
    [
        (lambda data: Source(data, wieght=2), TypeError, "did you mean weight"),
        (lambda data: Source(data, batch_size=2), TypeError, "batch_size of a Source"),
        (lambda data: Source(data, weight="2"), TypeError, "weight must be float"),
        (lambda data: Source(data, weight=-1), ValueError, "weight"),
        (lambda data: Source(data, weight=float("nan")), ValueError, "weight"),
        (lambda data: Source(data, format="tar,weight=2"), ValueError, "format"),
        (lambda data: Source([Source(data)]), TypeError, "files must be a path"),
        (lambda data: Loader([Source(data), data]), TypeError, "make the paths a Source"),
        (lambda data: Loader(source=str(data)), TypeError, "list of headrace.Source"),
        (lambda data: Loader(data, IDS, bucket_boundaries="4,8"), TypeError, "list of int"),
        (lambda data: Loader(data, IDS, bucket_boundaries=[4.5]), TypeError, "must be int"),
        (lambda data: Loader(data, IDS, bucket_boundaries=[8, 4]), ValueError, "must rise"),
    ],
)
def test_a_wrong_keyword_is_named(data, use, kind, words):
    with pytest.raises(kind, match=words):
        use(data)


def test_buckets_by_a_stored_duration(tmp_path):
    seconds = [0.5, 2.0, 1.75, 7.25]
    records = (example({"id": [n], "seconds": [s]}) for n, s in enumerate(seconds))
    features = ID | {"seconds": "float32"}
    job = {"bucket_boundaries": [2], "length_feature": "seconds", "batch_size": 2}
    assert flat(Loader(write_shard(tmp_path / "a", *records), features, **job)) == [0, 2, 1, 3]
