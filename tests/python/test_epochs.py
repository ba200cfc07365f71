"""Which batches each loop gives, and positions."""

import copy
import json
import pickle
from itertools import islice

import pytest
from harness import json_lines
from records import flat, ids, shuffled

import headrace

BATCHES = 13


@pytest.fixture(scope="module")
def epochs(data):
    """The command's first four epochs, under the options of shuffled()."""
    flags = "--feature id:int64 --batch-size 8 --shuffle stream --shuffle-buffer 20 --seed 3"
    batches = [
        line["id"] for line in json_lines("run", data, *flags.split(), "--epochs=4", "--print")
    ]
    return [batches[start : start + BATCHES] for start in range(0, len(batches), BATCHES)]


def test_each_loop_is_the_next_epoch(data, epochs):
    loader = shuffled(data)
    for number, epoch in enumerate(epochs):
        assert (loader.epoch, loader.step) == (number, number * BATCHES)
        assert ids(loader) == epoch
    assert epochs[0] != epochs[1]


def test_a_loop_may_be_several_epochs_or_endless(data, epochs):
    loader = shuffled(data, epochs=2)
    assert [ids(loader), ids(loader)] == [epochs[0] + epochs[1], epochs[2] + epochs[3]]
    endless = ids(islice(shuffled(data, epochs=0), 4 * BATCHES))
    assert endless == [batch for epoch in epochs for batch in epoch]


def test_a_shuffled_loop_that_is_left_early_ends_its_epoch(data, epochs):
    loader = shuffled(data)
    assert [ids(islice(loader, 5)), ids(islice(loader, 2))] == [epochs[0][:5], epochs[1][:2]]
    loader.set_epoch(1)
    assert [ids(islice(loader, 3)), ids(loader)] == [epochs[1][:3], epochs[2]]


def test_after_break_the_epoch_is_the_next_loops_but_the_position_stays(data, epochs):
    loader, read = shuffled(data), []
    while loader.epoch < 3:
        read.append(ids(islice(loader, 2)))
    assert read == [epoch[:2] for epoch in epochs[:3]]
    loader.load_state_dict(loader.state_dict())
    assert (loader.epoch, ids(loader)) == (2, epochs[2][2:])


def test_an_endless_shuffled_loop_goes_on_after_break(data, epochs):
    loader = shuffled(data, epochs=0)
    assert ids(islice(loader, 5)) + ids(islice(loader, 21)) == epochs[0] + epochs[1]


def test_an_unshuffled_loop_starts_over(data):
    sources = [headrace.Source(data, shuffle=False), headrace.Source(data, shuffle="none")]
    for loader in shuffled(data, shuffle=False), shuffled(sources):
        assert ids(islice(loader, 5)) == ids(islice(loader, 5))
    loader = shuffled([sources[0], headrace.Source(data, shuffle=True)], shuffle=False)
    assert ids(islice(loader, 5)) != ids(islice(loader, 5))


@pytest.mark.parametrize("keywords", [{}, {"epochs": 0, "span_epochs": True}])
@pytest.mark.parametrize("taken", [0, 4])
def test_a_peek_changes_nothing(data, epochs, keywords, taken):
    first = shuffled(data, **keywords)
    batches = iter(first)
    assert ids(islice(batches, taken)) == epochs[0][:taken]
    loader = shuffled(data, **keywords)
    loader.load_state_dict(first.state_dict())
    iter(loader)
    assert loader.state_dict() == first.state_dict()
    for _ in range(2):
        assert ids([next(iter(loader))]) == [epochs[0][taken]]
    for each in pickle.loads(pickle.dumps(loader)), loader:
        assert ids(islice(each, 5)) == epochs[0][taken : taken + 5]


def test_training_on_peeks_is_warned_of(data):
    loader = shuffled(data)
    with pytest.warns(UserWarning, match="peek at the same batch"):
        assert len({str(next(iter(loader))) for _ in range(30)}) == 1


def test_a_loop_that_has_given_nothing_follows_the_loader(data, epochs):
    loader = shuffled(data)
    batches = iter(loader)
    loader.set_epoch(2)
    assert ids(islice(batches, 3)) == epochs[2][:3]
    other = shuffled(data)
    batches = iter(other)
    other.load_state_dict(loader.state_dict())
    assert ids(batches) == epochs[2][3:]


def test_len_follows_the_ranks(data, monkeypatch):
    loader = shuffled(data, rank="auto", remainder="pad")
    next(iter(loader))
    assert len(loader) == BATCHES
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert len(loader) == len(ids(loader)) == 7


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"epochs": 0},
        {"global_batch_size": 32},
        {"rank": 2, "world_size": 3, "remainder": "short"},
        {"drop_remainder": True, "transform": lambda batch, _: batch},
    ],
)
def test_a_loop_that_gave_len_batches_is_finished(data, keywords):
    plain = shuffled(data, **keywords | {"epochs": 1})
    expected = [ids(plain) for _ in range(3)]
    loader = shuffled(data, **keywords)
    length = len(loader)
    assert ids(islice(loader, length - 1)) == expected[0][:-1]
    loader.set_epoch(0)
    assert ids(islice(loader, length)) == expected[0]
    assert loader.epoch == shuffled(data, **keywords, resume=loader.state_dict()).epoch == 1

    # A trainer holds the old iterator until it has the new one.
    held = iter(loader)
    assert ids(islice(held, length)) == expected[1]
    loader.set_epoch(1)
    for epoch in (1, 2):
        held = iter(loader)
        assert ids(islice(held, length)) == expected[epoch]


def test_steps_end_the_run(data, epochs):
    loader = shuffled(data, steps=BATCHES + 2)
    assert [ids(loader), ids(loader)] == [epochs[0], epochs[1][:2]]
    with pytest.warns(UserWarning, match="steps=15"):
        assert ids(loader) == []


def test_spanned_epochs_are_one_loop(data):
    loader = shuffled(data, span_epochs=True, epochs=2)
    batches = ids(loader)
    assert [len(batch) for batch in batches] == [8] * 25
    with pytest.warns(UserWarning, match="span_epochs"):
        assert ids(loader) == []


@pytest.mark.parametrize(
    ("keywords", "length"),
    [
        ({}, 13),
        ({"drop_remainder": True}, 12),
        ({"rank": 1, "world_size": 3, "remainder": "pad"}, 5),
        ({"global_batch_size": 32, "remainder": "drop"}, 12),
    ],
)
def test_len_is_a_whole_epochs_batches(data, keywords, length):
    loader = shuffled(data, **keywords)
    assert len(loader) == len(ids(loader)) == length
    next(iter(loader))
    resumed = shuffled(data, **keywords, resume=loader.state_dict())
    assert (len(resumed), len(ids(resumed))) == (length, length - 1)


@pytest.mark.parametrize("taken", [0, 1, 6, BATCHES])
def test_the_first_loop_after_loading_goes_on(data, epochs, taken):
    loader = shuffled(data)
    ids(loader)
    assert ids(islice(loader, taken)) == epochs[1][:taken]
    state = json.loads(json.dumps(loader.state_dict()))

    resumed = shuffled(data, threads=1)
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    resumed.set_epoch(1)
    assert (resumed.epoch, resumed.step) == (1, BATCHES + taken)
    assert [ids(resumed), ids(resumed)] == [epochs[1][taken:], epochs[2]]


def test_set_epoch_goes_forward_and_back(data, epochs):
    loader = shuffled(data)
    for number in (0, 1, 3, 0, 0):
        loader.set_epoch(number)
        assert shuffled(data, resume=loader.state_dict()).epoch == number
        assert ids(loader) == epochs[number]


def test_set_epoch_to_the_current_one_leaves_a_running_loop_alone(data, epochs):
    loader = shuffled(data)
    batches = iter(loader)
    next(batches)
    loader.set_epoch(0)
    assert ids(batches) == epochs[0][1:]


def test_a_foreign_position_is_refused_and_changes_nothing(data, epochs):
    loader = shuffled(data)
    with pytest.raises(ValueError, match="seed=4"):
        loader.load_state_dict(shuffled(data, seed=4).state_dict())
    with pytest.raises(ValueError, match="truncated"):
        loader.load_state_dict({"position": loader.state_dict()["position"][:60]})
    with pytest.raises(TypeError, match="state_dict"):
        loader.load_state_dict(None)
    assert ids(loader) == epochs[0]


def test_later_epochs_keep_the_splits_of_the_first_start(data):
    pair = [shuffled(data, rank=rank, world_size=2, remainder="drop") for rank in (0, 1)]
    alone = shuffled(data, batch_size=16, remainder="drop", resume=pair[0].state_dict())
    for epoch in (0, 1, 5):
        for loader in (*pair, alone):
            loader.set_epoch(epoch)
        assert ids(alone) == [left + right for left, right in zip(*map(ids, pair), strict=True)]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_goes_on_from_the_position(data, epochs, duplicate):
    loader = shuffled(data)
    assert ids(duplicate(loader)) == epochs[0]
    batches = iter(loader)
    next(batches)
    assert ids(duplicate(loader)) == ids(batches) == epochs[0][1:]


def test_a_poor_shuffle_is_warned_of_once(data):
    loader = shuffled(data)
    with pytest.warns(UserWarning, match="shuffled poorly") as caught:
        assert ids(loader) != ids(loader)
    assert len(caught) == 1


def test_a_new_loop_ends_the_old_one(data):
    loader = shuffled(data)
    old = iter(loader)
    assert sorted(flat(loader)) == list(range(100))
    with pytest.raises(headrace.ClosedError, match="another loop"):
        next(old)


def test_a_closed_loader_keeps_its_position(data, epochs):
    with shuffled(data) as loader:
        batches = iter(loader)
        next(batches)
    for use in (lambda: next(batches), lambda: iter(loader)):
        with pytest.raises(headrace.ClosedError, match="closed"):
            use()
    assert loader.stats()["batches"] == 1
    assert ids(shuffled(data, resume=loader.state_dict())) == epochs[0][1:]
