"""transform= runs in parallel and ahead, yet nothing that the loop sees depends on timing."""

import threading
import time
from itertools import islice

import pytest
from harness import TIMEOUT_S, write_damaged
from records import flat, ids, shuffled

import headrace


def draw(batch, rng):
    number = rng.random()
    time.sleep(number / 500)
    return batch["id"].tolist(), number


def test_results_come_in_order_with_numbers_fixed_by_seed_and_step(data):
    def run(**keywords):
        loader = shuffled(data, transform=draw, **keywords)
        return [result for _ in range(2) for result in loader]

    results = run(transform_threads=1)
    assert results == run(transform_threads=5)
    assert [batch for batch, _ in results] == ids(shuffled(data, epochs=2))
    numbers = {number for _, number in results}
    assert len(numbers) == len(results)
    assert numbers.isdisjoint(number for _, number in run(seed=4))


def test_calls_run_side_by_side(data):
    barrier = threading.Barrier(4, timeout=TIMEOUT_S)
    loader = shuffled(data, steps=4, transform=lambda *_: barrier.wait(), transform_threads=4)
    assert sorted(loader) == [0, 1, 2, 3]


def test_the_position_counts_what_was_delivered(data):
    calls = threading.Semaphore(0)

    def counted(batch, rng):
        calls.release()
        return draw(batch, rng)

    loader = shuffled(data, transform=counted, transform_threads=4)
    batches = iter(loader)
    begun = list(islice(batches, 3))
    assert all(calls.acquire(timeout=TIMEOUT_S) for _ in range(7))
    assert loader.step == 3
    rest = list(shuffled(data, transform=draw, resume=loader.state_dict()))
    assert begun + rest == list(shuffled(data, transform=draw))


@pytest.mark.parametrize(("raised", "seen"), [(KeyError, KeyError), (StopIteration, RuntimeError)])
def test_a_failure_comes_in_its_turn_and_stays(data, raised, seen):
    def fail_at_30(batch, rng):
        if 30 in batch["id"]:
            raise raised
        return batch

    loader = headrace.Loader(data, ["id:int64"], batch_size=10, transform=fail_at_30)
    batches = iter(loader)
    assert flat(islice(batches, 3)) == list(range(30))
    for _ in range(2):
        with pytest.raises(seen, match="in the transform of step 3"):
            next(batches)
    assert loader.step == 3


def test_damage_comes_after_the_batches_before_it(tmp_path):
    shard = write_damaged(tmp_path / "shard", 25)
    sizes = []
    with pytest.raises(headrace.DamagedError):
        sizes.extend(iter(headrace.Loader(shard, batch_size=10, transform=lambda *_: 10)))
    assert sizes == [10, 10]


def test_working_ahead_gives_way_to_the_memory_limit(wide):
    loader = headrace.Loader(**wide, transform=lambda batch, _: batch, transform_threads=14)
    assert flat(loader) == list(range(100))
    with pytest.raises(headrace.LimitError, match="you hold"):
        list(iter(loader))


def test_stats_tell_a_slow_transform_from_a_slow_loop(data):
    def stats_once_blamed(culprit, transform_s, step_s):
        """A thread that is held up can sway the verdict for a while, so the loop goes on."""
        loader = shuffled(
            data, epochs=0, transform=lambda *_: time.sleep(transform_s), transform_threads=1
        )
        for step, _ in enumerate(islice(loader, 400), 1):
            time.sleep(step_s)
            if step >= 13 and (stats := loader.stats())["bottleneck"] == culprit:
                return stats
        return loader.stats()

    slow = stats_once_blamed("transform", 0.05, 0)
    assert slow["bottleneck"] == "transform"
    assert slow["transform_ns"] >= 13 * 0.05e9
    assert stats_once_blamed("consumer", 0, 0.05)["bottleneck"] == "consumer"
