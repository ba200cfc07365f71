"""A map's results, order, random numbers, positions and errors."""

import collections
import itertools
import json
import pickle
import random
import traceback

import numpy as np
import pytest
from records import flat, lists

import headrace

RECORDS = 300
ID = {"id": "int64"}
DRAWS = {"id": "int64", "draw": "int64"}
DOCUMENTS = {"ids": "int32[-1]"}
SHUFFLES = ["none", "stream", "blocks", "full"]


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("numbers")
    for shard, (first, end) in enumerate(itertools.pairwise([0, 130, 133, RECORDS])):
        lines = (json.dumps({"n": n}) for n in range(first, end))
        (folder / f"part-{shard}.jsonl").write_text("\n".join(lines))
    return folder


def copies(record, rng):
    """None, one or two records."""
    return [{"id": 10 * record["n"] + copy} for copy in range(record["n"] % 3)]


COPIES = [10 * n + copy for n in range(RECORDS) for copy in range(n % 3)]


def drawing(record, rng):
    for copy in range(rng.integers(3)):
        yield {"id": 10 * record["n"] + copy, "draw": rng.integers(2**62)}


def documents(record, rng):
    return [{"ids": [each["id"]] * (1 + each["id"] % 7)} for each in copies(record, rng)]


def one_row(tmp_path, features, result):
    (tmp_path / "a.jsonl").write_text("{}")
    [batch] = lists(headrace.Loader(tmp_path, features, map=lambda record, rng: result))
    return {name: column[0] for name, column in batch.items()}


# ---- Results ----


@pytest.mark.parametrize(
    ("feature", "value", "row"),
    [
        ("int64", -3, -3),
        ("uint64", 2**64 - 1, 2**64 - 1),
        ("bool", True, True),
        ("float64", 0.1, 0.1),
        ("float32", 2, 2.0),
        ("int16", np.int8(4), 4),
        ("float64", np.float64(0.25), 0.25),
        ("int64", "12", 12),
        ("bytes", "naïve", "naïve".encode()),
        ("bytes", bytearray(b"\0x"), b"\0x"),
        ("bytes[-1]", ["a", b"b", ""], [b"a", b"b", b""]),
        ("bytes[-1]", np.array(["a", "bc"]), [b"a", b"bc"]),
        ("bytes[-1]", [], []),
        ("int64[-1]", (1, True, np.int32(3)), [1, 1, 3]),
        ("int64[-1]", range(3), [0, 1, 2]),
        ("uint64[-1]", [1, 2**63], [1, 2**63]),
        ("float64[-1]", [1, 2.5], [1.0, 2.5]),
        ("int64[-1]", np.arange(6)[::-2], [5, 3, 1]),
        ("int64[-1]", np.array([1, 2], ">u2"), [1, 2]),
        ("int64[2,2]", np.array([[1, 2], [3, 4]]).T, [[1, 3], [2, 4]]),
        ("int64[-1,2]", [[1, 2], [3, 4]], [[1, 2], [3, 4]]),
        ("int64[-1,-1],list", [[1], [], np.array([2, 3])], [[1, 0], [0, 0], [2, 3]]),
        ("int64[-1,-1,2],list", [[[1, 2]], []], [[[1, 2]], [[0, 0]]]),
        ("bytes[-1,-1],list", [["a"], ["b", "c"]], [[b"a", b""], [b"b", b"c"]]),
        ("bytes[-1,-1],list", [[], []], [[], []]),
        ("int64,default=7", None, 7),
        ("int64,from=a.b.c", {"b": {"c": 5}}, 5),
        ("int64[-1],from=a.b", [{"b": 1}, {"b": 2}], [1, 2]),
        ("int64,from=a.b,default=7", {"c": 5}, 7),
    ],
)
@pytest.mark.filterwarnings("ignore:.*no record")
def test_values(tmp_path, feature, value, row):
    assert one_row(tmp_path, {"a": feature}, {"a": value, "unread": object(), 5: 6}) == {"a": row}


@pytest.mark.frameworks
def test_torch_tensors(tmp_path):
    import torch

    result = {"a": torch.ones(2, requires_grad=True).bfloat16(), "b": list(torch.arange(2))}
    features = {"a": "float32[2]", "b": "int64[-1]"}
    assert one_row(tmp_path, features, result) == {"a": [1, 1], "b": [0, 1]}


def test_any_mapping_is_a_record(tmp_path):
    assert one_row(tmp_path, ID, collections.UserDict(id=1)) == {"id": 1}
    assert one_row(tmp_path, ID, (None, collections.OrderedDict(id=2))) == {"id": 2}


@pytest.mark.parametrize(
    ("result", "kind", "message"),
    [
        (5, TypeError, "must return a dict.*not int"),
        ([[1]], TypeError, "a sequence with list"),
        ({"a": {"b": 1}}, headrace.InvalidError, 'field "a" holds a dict'),
        ({"a": [1, None]}, headrace.MismatchError, "None in a list"),
        ({"a": [1, "b"]}, headrace.MismatchError, "strings and numbers"),
        ({"a": [1, [2]]}, headrace.MismatchError, "lists beside"),
        ({"a": [[[1], [2, 3]]]}, headrace.MismatchError, "unequal lengths"),
        ({"a": [2**64]}, headrace.MismatchError, "64 bits"),
        ({"a": [0.5]}, headrace.MismatchError, "float64"),
        ({"aa": [1]}, headrace.MismatchError, 'the record has "aa"'),
    ],
)
def test_bad_results(tmp_path, result, kind, message):
    with pytest.raises(kind, match=message):
        one_row(tmp_path, {"a": "int64[1]"}, result)


def test_origins_are_those_of_the_stored_record(numbers):
    features = ID | {"shard": "int64,from=__shard__", "record": "int64,from=__record__"}
    for batch in headrace.Loader(numbers, features, map=copies, batch_size=16, shuffle=True):
        stored = np.array([0, 130, 133])[batch["shard"]] + batch["record"]
        assert stored.tolist() == (batch["id"] // 10).tolist()


def test_a_function_names_its_inputs_and_version(tmp_path):
    def count_keys(record, rng):
        return {"id": len(record)}

    (tmp_path / "a.jsonl").write_text('{"a": 1, "b": 2, "c": 3}')
    count_keys.inputs, count_keys.version = ("a", "b"), "one"
    loader = headrace.Loader(tmp_path, ID, map=count_keys)
    state = loader.state_dict()
    assert flat(loader) == [2]
    assert flat(headrace.Loader(tmp_path, ID, map=count_keys, map_input="c")) == [1]
    with pytest.raises(headrace.MismatchError, match="map"):
        headrace.Loader(tmp_path, ID, map=count_keys, map_version="two").load_state_dict(state)


# ---- Order ----


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_none_one_and_several(numbers, shuffle):
    loader = headrace.Loader(numbers, ID, map=copies, batch_size=7, shuffle=shuffle)
    length = len(loader)
    batches = list(loader)
    assert (flat(batches) if shuffle == "none" else sorted(flat(batches))) == COPIES
    assert length == len(batches) == -(-len(COPIES) // 7)
    assert loader.stats()["records_filtered"] == RECORDS // 3


def test_a_map_that_drops_everything(numbers):
    loader = headrace.Loader(numbers, ID, map=lambda record, rng: None)
    with pytest.warns(UserWarning, match="left out all"):
        assert list(loader) == []


GROUPINGS = [
    {"batch_size": 5},
    {"pack": "best_fit", "pack_length": 16, "batch_size": 3},
    {"pack": "split", "pack_length": 16, "batch_size": 3},
    {"bucket_boundaries": [3, 6], "batch_size": 4},
    {"token_budget": 24},
]


@pytest.mark.parametrize("grouping", GROUPINGS)
def test_groups_are_those_of_the_same_records_stored(numbers, tmp_path, grouping):
    stored = [each for n in range(RECORDS) for each in documents({"n": n}, None)]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, stored)))
    loader = headrace.Loader(numbers, DOCUMENTS, map=documents, **grouping)
    length, batches = len(loader), lists(loader)
    assert batches == lists(headrace.Loader(tmp_path, DOCUMENTS, **grouping))
    assert length == len(batches)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_threads_and_memory_change_nothing(numbers, shuffle):
    def run(**keywords):
        job = {"map": drawing, "batch_size": 8, "shuffle": shuffle, "epochs": 2}
        return lists(headrace.Loader(numbers, DRAWS, **job, **keywords))

    assert run(threads=1) == run(threads=5) == run(threads=3, memory_limit="8MiB")


def test_each_epoch_and_seed_draws_anew(numbers):
    def draws(batches):
        return [draw for batch in batches for draw in batch["draw"].tolist()]

    loader = headrace.Loader(numbers, DRAWS, map=drawing, batch_size=4)
    epochs = []
    for _ in range(3):
        length, batches = len(loader), list(loader)
        assert length == len(batches)
        epochs.append(draws(batches))
    epochs.append(draws(headrace.Loader(numbers, DRAWS, map=drawing, seed=1)))
    assert len(set().union(*epochs)) == sum(map(len, epochs)) > 3 * RECORDS


def test_rng_is_a_generator_that_may_be_kept(numbers):
    kept = []

    def sample(record, rng):
        if record["n"] % 2:
            kept.append(rng)
        return {"x": rng.random(), "y": rng.normal(size=10), "z": rng.permutation(5)}

    features = {"x": "float64", "y": "float64[10]", "z": "int64[5]"}
    [batch] = headrace.Loader(numbers, features, map=sample, batch_size=RECORDS)
    assert abs(batch["x"].mean() - 0.5) < 0.06
    assert abs(batch["y"].std() - 1) < 0.06
    assert (np.sort(batch["z"]) == np.arange(5)).all()
    assert len(set(map(id, kept))) == len(kept)
    assert all(type(rng) is np.random.Generator and 0 <= rng.random() < 1 for rng in kept)


def test_global_draws_are_warned_of(numbers):
    loader = headrace.Loader(numbers, ID, map=lambda record, rng: {"id": random.randrange(9)})
    with pytest.warns(UserWarning, match="global generator of random"):
        len(loader)


def drawn_documents(record, rng):
    return [{"ids": [record["n"]] * rng.integers(1, 9)} for _ in range(rng.integers(3))]


@pytest.mark.parametrize("function", [documents, drawn_documents])
@pytest.mark.parametrize("shuffle", ["stream", "full"])
@pytest.mark.parametrize("grouping", [{}, {"pack": "split", "pack_length": 8}])
def test_resume_on_other_ranks(numbers, function, shuffle, grouping):
    def loaders(world_size):
        job = {"map": function, "shuffle": shuffle, "batch_size": 8 // world_size, "splits": 4}
        job |= {"remainder": "drop", "world_size": world_size, "epochs": 2, **grouping}
        features = {"ids": "int32[-1]" if grouping else "int32[-1],pad_to=8"}
        return [headrace.Loader(numbers, features, rank=rank, **job) for rank in range(world_size)]

    def steps(ranks):
        joined = zip(*map(lists, ranks), strict=True)
        return [[row for batch in step for row in batch["ids"]] for step in joined]

    expected = steps(loaders(1))
    assert steps(loaders(4)) == expected
    for stop in (3, len(expected) - 5):
        before = loaders(2)
        for loader in before:
            assert len(list(itertools.islice(loader, stop))) == stop
        for state in (before[1].state_dict(), [each.state_dict() for each in before]):
            after = loaders(4)
            for loader in after:
                loader.load_state_dict(state)
            assert steps(after) == expected[stop:]


def test_an_endless_run_resumes(numbers):
    def loader():
        return headrace.Loader(numbers, DRAWS, map=drawing, batch_size=32, shuffle=True, epochs=0)

    expected, first, second = lists(itertools.islice(loader(), 30)), loader(), loader()
    assert lists(itertools.islice(first, 14)) == expected[:14]
    second.load_state_dict(first.state_dict())
    assert lists(itertools.islice(second, 16)) == expected[14:]


def test_a_pickled_loader_goes_on(numbers):
    loader = headrace.Loader(numbers, DRAWS, map=drawing, batch_size=8, shuffle=True)
    loop = iter(loader)
    next(loop), next(loop)
    assert lists(pickle.loads(pickle.dumps(loader))) == lists(loop)


def test_sources_are_mapped_and_mixed(numbers):
    sources = [headrace.Source(numbers / f"part-{shard}.jsonl") for shard in (0, 2)]
    loader = headrace.Loader(sources, ID, map=copies, batch_size=10, epochs=0)
    found = flat(itertools.islice(loader, 20))
    assert [n for n in found if n < 1300] == COPIES[:100]
    assert [n for n in found if n >= 1300] == [n for n in COPIES if n >= 1330][:100]


# ---- Errors ----


class Unusual(Exception):
    pass


def failing_with(exception):
    def fail_on_140(record, rng):
        if record["n"] == 140:
            raise exception
        return {"id": record["n"]}

    return fail_on_140


@pytest.mark.parametrize("kind", [Unusual, KeyError, SystemExit])
def test_an_exception_arrives_with_its_place(numbers, kind):
    batches = []
    loader = headrace.Loader(numbers, ID, map=failing_with(kind("why")), batch_size=10)
    with pytest.raises(kind, match="why") as caught:
        batches.extend(batch for batch in loader)
    found = flat(batches)
    assert found == list(range(140 if kind is KeyError else len(found)))
    assert (caught.value.shard, caught.value.record) == (str(numbers / "part-2.jsonl"), 7)
    text = "".join(traceback.format_exception(caught.value))
    assert "in fail_on_140" in text
    assert f"record 7 of {numbers / 'part-2.jsonl'}" in text


def test_the_first_of_many_exceptions_is_the_one_raised(numbers):
    def fail(record, rng):
        raise Unusual(record["n"])

    with pytest.raises(Unusual, match=r"^0\n"):
        next(iter(headrace.Loader(numbers, ID, map=fail, threads=4)))


def test_stop_iteration_does_not_end_the_loop(numbers):
    with pytest.raises(headrace.InvalidError, match="StopIteration"):
        flat(headrace.Loader(numbers, ID, map=failing_with(StopIteration())))


@pytest.mark.parametrize("kind", [ValueError, KeyError, headrace.MismatchError])
def test_skip_covers_what_bad_data_raises(numbers, kind):
    loader = headrace.Loader(numbers, ID, map=failing_with(kind("why")), on_error="skip")
    with pytest.warns(headrace.SkippedRecordWarning, match="why") as caught:
        found = [n for batch in loader for n in batch["id"][batch["__valid__"]]]
    assert found == [n for n in range(RECORDS) if n != 140]
    assert [warning.message.record for warning in caught] == [7]


def test_skip_does_not_hide_a_bug(numbers):
    with pytest.raises(NameError):
        flat(headrace.Loader(numbers, ID, map=failing_with(NameError()), on_error="skip"))


def test_len_tells_of_a_bug(numbers):
    with pytest.raises(Unusual):
        len(headrace.Loader(numbers, ID, map=failing_with(Unusual())))
    # Bad data is the loop's to report.
    assert len(headrace.Loader(numbers, ID, map=failing_with(ValueError()), batch_size=10)) == 30


def test_map_must_be_a_function(numbers):
    with pytest.raises(TypeError, match="map must be a function"):
        headrace.Loader(numbers, ID, map="upper")
