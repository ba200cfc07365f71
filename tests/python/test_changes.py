"""A run that is changed on resuming. The oracle is that each epoch has every token once."""

import pickle
from collections import Counter
from itertools import islice

import pytest
from harness import example, write_shard
from records import lists, write_documents

import headrace
from headrace import Loader, Source

IDS = {"ids": "int32[-1]"}
ROWS = {"batch_size": 4, "shuffle": True}
PACKED = ROWS | {"pack": "best_fit", "pack_length": 24}
FIRST, MORE = range(1, 121), range(201, 261)


def tokens_in(batches):
    return Counter(token for batch in batches for row in batch["ids"] for token in row if token)


def tokens_of(*ranges):
    return {number: 1 + number % 11 for numbers in ranges for number in numbers}


def begin(loader):
    return lists(islice(loader, 3)), loader.state_dict()


def by_keyword(state, *arguments, **keywords):
    return Loader(*arguments, **keywords, resume=state)


def by_method(state, *arguments, **keywords):
    loader = Loader(*arguments, **keywords)
    len(loader)  # As trainers do, before they load anything.
    loader.load_state_dict(state)
    return loader


def assert_goes_on(loader, begun, epochs):
    """Through its own loops, and through copies that are made before and inside each."""
    for epoch, tokens in enumerate(epochs):
        length, pickled = len(loader), pickle.dumps(loader)
        batches = iter(loader)
        rest = lists(islice(batches, 2))
        copy = pickle.loads(pickle.dumps(loader))
        rest += lists(batches)
        assert (len(begun + rest), tokens_in(begun + rest)) == (length, tokens)
        assert lists(pickle.loads(pickled)) == rest
        assert (copy.epoch, len(copy), lists(copy)) == (epoch, length, rest[2:])
        begun = []


@pytest.mark.parametrize("resume", [by_keyword, by_method])
@pytest.mark.parametrize(
    ("job", "changed", "allowed"),
    [
        (ROWS, {"batch_size": 10}, "global_batch_size"),
        (PACKED, {"batch_size": 2}, ["global_batch_size"]),
        (PACKED, {"pack_length": 40}, ("pack_length",)),
        (PACKED, {"batch_size": 2, "pack_length": 16}, ["pack_length", "global_batch_size"]),
        (PACKED, {"batch_size": 2, "pack_length": 16}, "pack_length,global_batch_size"),
    ],
)
def test_sizes_change(tmp_path, resume, job, changed, allowed):
    data = write_documents(tmp_path, FIRST)
    begun, state = begin(Loader(data, IDS, **job))
    with pytest.raises(headrace.MismatchError, match="allow_changes="):
        resume(state, data, IDS, **job | changed)
    loader = resume(state, data, IDS, **job | changed, allow_changes=allowed)
    assert_goes_on(loader, begun, [tokens_of(FIRST)] * 3)
    # What has been changed once needs no asking again.
    later = resume(loader.state_dict(), data, IDS, **job | changed)
    assert lists(later) == lists(loader)


@pytest.mark.parametrize("resume", [by_keyword, by_method])
@pytest.mark.parametrize("job", [ROWS, PACKED], ids=["rows", "packed"])
def test_added_shards_come_from_the_next_epoch(tmp_path, resume, job):
    data = write_documents(tmp_path, FIRST)
    begun, state = begin(Loader(data, IDS, **job))
    write_shard(data / "second.tfrecord", *(example({"ids": [n] * (1 + n % 11)}) for n in MORE))
    loader = resume(state, data, IDS, **job, allow_changes=["shards"])
    assert_goes_on(loader, begun, [tokens_of(FIRST), *[tokens_of(FIRST, MORE)] * 2])


@pytest.mark.parametrize("job", [ROWS, PACKED], ids=["rows", "packed"])
def test_a_source_is_added(tmp_path_factory, job):
    data = [write_documents(tmp_path_factory.mktemp("source"), each) for each in (FIRST, MORE)]
    begun, state = begin(Loader(data[0], IDS, **job))
    sources = [Source(data[0], weight=2), Source(data[1])]
    loader = by_method(state, sources, IDS, **job, allow_changes="sources")
    for _ in range(3):
        length, copy = len(loader), pickle.loads(pickle.dumps(loader))
        rest = lists(loader)
        assert (len(begun + rest), lists(copy)) == (length, rest)
        assert {number in MORE for number in tokens_in(rest)} == {False, True}
        begun = []


def test_an_epoch_that_starts_over_has_the_new_batch_throughout(tmp_path):
    data = write_documents(tmp_path, FIRST)
    _, state = begin(Loader(data, IDS, batch_size=20))
    loader = Loader(data, IDS, batch_size=10, resume=state, allow_changes="global_batch_size")
    assert len(loader) == 3 + 6
    lists(islice(loader, 2))
    assert len(loader) == 12
    assert [len(loader) for _ in loader] == [12] * 12


@pytest.mark.parametrize(
    ("allowed", "kind", "words"),
    [
        (["seed"], ValueError, "may name only"),
        ([1], TypeError, "list of str"),
        (True, TypeError, ""),
    ],
)
def test_a_wrong_change_is_named(data, allowed, kind, words):
    with pytest.raises(kind, match=f"allow_changes.*{words}"):
        Loader(data, IDS, allow_changes=allowed)


@pytest.mark.parametrize(
    "job", [{"token_budget": 30}, {"bucket_boundaries": [31], "pad_to_bucket_boundary": True}]
)
def test_only_a_new_run_is_refused_for_a_truncate_that_has_no_room(tmp_path, job):
    job = job | {
        "files": write_documents(tmp_path, FIRST),
        "features": ["ids:int32[-1],truncate=40"],
    }
    assert tokens_in(lists(Loader(**job, on_error="skip"))) == tokens_of(FIRST)
    begun, state = begin(Loader(**job, start_epoch=0))
    loader = Loader(**job)
    # Lightning asks for the one, and torch.distributed.checkpoint for the other, before loading.
    assert len(loader) > 3
    assert loader.state_dict().keys() == state.keys()
    with pytest.raises(headrace.InvalidError, match="lower truncate"):
        iter(loader)
    loader.load_state_dict(state)
    assert tokens_in(begun + lists(loader)) == tokens_of(FIRST)
