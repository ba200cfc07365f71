"""A transform's threads shared the global generators, so two runs with one seed differed."""

import multiprocessing
import os
import random
import signal
import threading
from itertools import islice

import numpy as np
import pytest
from harness import TIMEOUT_S, wait_until
from records import ID, ids, name_of, python, shuffled, tokens_of

import headrace
from headrace import _transform

DRAWS = {"random": random.random, "numpy": np.random.rand}


def drawing(draw, only_from=0):
    def transform(batch, rng):
        first = int(batch["id"][0])
        batch["id"] += 1  # A call that was made twice on one batch would show.
        return batch["id"].tolist(), draw() if first >= only_from else None, rng.random()

    return transform


def run(data, transform, **keywords):
    keywords = {"batch_size": 4, "epochs": 2, "transform": transform} | keywords
    return headrace.Loader(data, ID, **keywords)


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("only_from", [0, 60])
def test_draws_follow_from_the_seed_and_the_step(data, draw, only_from):
    transform = drawing(draw, only_from)
    loader = run(data, transform, transform_threads=4)
    results = list(loader)
    assert [batch for batch, _, _ in results[:25]] == np.arange(1, 101).reshape(25, 4).tolist()
    assert results == list(run(data, transform, transform_threads=1))
    assert results == list(run(data, transform, transform_processes=3))
    assert results[20:] == list(run(data, transform, start_step=20))

    drawn = [number for _, number, _ in results + list(loader) if number is not None]
    assert len(set(drawn)) == len(drawn) == 100 - only_from
    assert set(drawn).isdisjoint(number for _, number, _ in run(data, transform, seed=2))


MODULES_OWN = np.random.RandomState(0)


class Augmentation:
    def __init__(self):
        self.steps = [{"rng": random.Random(0)}]

    def __call__(self, batch, rng):
        return [self.steps[0]["rng"].random(), *(MODULES_OWN.rand() for _ in range(1))]


def test_a_functions_own_generators_do_not_repeat_in_workers(data):
    own, augment = np.random.default_rng(0), Augmentation()

    def transform(batch, rng):
        return random.random(), own.random(), *augment(batch, rng)

    loader = run(data, transform, transform_threads=3)
    results = list(loader)
    assert len({number for result in results + list(loader) for number in result}) == 4 * 100
    assert results == list(run(data, transform, transform_processes=2))


def test_the_programs_own_draws_stay_as_they_are(data):
    def own_draws(transform):
        random.seed(1)
        np.random.seed(1)
        return [(random.random(), np.random.rand()) for _ in run(data, transform)]

    assert own_draws(drawing(lambda: (random.random(), np.random.rand()))) == own_draws(None)


def test_a_transform_that_draws_nothing_stays_in_the_process_while_others_draw(data):
    calls, parent = [], os.getpid()

    def transform(batch, rng):
        if os.getpid() == parent:
            other = threading.Thread(target=random.random)
            other.start()
            other.join()
        calls.append(int(batch["id"][0]))

    assert len(list(run(data, transform, transform_threads=2, epochs=1))) == 25
    assert sorted(calls) == list(range(0, 100, 4))


def test_a_rare_draw_is_seen_however_often_others_have_drawn(data):
    rare, parent = drawing(random.random, only_from=92), os.getpid()

    def transform(batch, rng):
        if os.getpid() == parent:
            other = threading.Thread(target=random.random)
            other.start()
            other.join()
        return rare(batch, rng)

    assert list(run(data, transform)) == list(run(data, rare, transform_processes=1))


def test_a_call_that_waits_for_the_loop_is_no_deadlock(data, monkeypatch):
    monkeypatch.setattr(_transform, "_PATIENCE_S", 0.1)
    monkeypatch.setattr(_transform, "_PATIENCE_FACTOR", 0)
    second_began, first_came = threading.Event(), threading.Event()

    def transform(batch, rng):
        if batch["id"][0] == 0:
            second_began.wait(TIMEOUT_S)
            return random.random()
        second_began.set()
        return first_came.wait(TIMEOUT_S)

    batches = iter(run(data, transform, transform_threads=2))
    next(batches)
    first_came.set()
    assert next(batches) is True


def test_workers_run_side_by_side_and_end_with_their_loop(data):
    barrier = multiprocessing.get_context("fork").Barrier(3, timeout=TIMEOUT_S)

    def meet(batch, rng):
        barrier.wait()
        return os.getpid()

    workers = set(run(data, meet, transform_processes=3, steps=6))
    assert len(workers - {os.getpid()}) == 3
    assert not any(os.path.exists(f"/proc/{worker}") for worker in workers)


def test_workers_end_when_their_parent_is_killed(data):
    program = """
        import os, signal, sys, headrace
        tell = lambda *_: os.getpid()
        loader = headrace.Loader(sys.argv[1], transform=tell, transform_processes=2)
        batches = iter(loader)
        print(next(batches), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
        """
    # The output ends only when the workers, which hold it too, have gone.
    assert int(python(program, data, status=-signal.SIGKILL).stdout) > 0


def test_every_kind_of_column_crosses_over(data):
    features = ID | {"rows": "int8[-1],from=ids,ragged", "name": "bytes"}
    loader = headrace.Loader(data, features, transform=lambda b, _: b, transform_processes=1)
    for batch in loader:
        numbers = batch["id"].tolist()
        assert batch["rows"].tolist() == list(map(tokens_of, numbers))
        assert batch["name"].tolist() == list(map(name_of, numbers))
        assert batch["id"].flags.writeable


class Unpicklable(Exception):
    def __init__(self, one, two):
        super().__init__(f"{one} and {two}")


def raising(error):
    raise error


@pytest.mark.parametrize(
    ("fail", "kind", "words"),
    [
        (lambda: raising(KeyError("lost")), KeyError, "in raising"),
        (lambda: raising(Unpicklable(1, 2)), headrace.Error, "Unpicklable: 1 and 2"),
        (threading.Lock, headrace.Error, "cannot be sent.*transform_processes=0"),
        (lambda: os.kill(os.getpid(), signal.SIGTERM), headrace.Error, "died of SIGTERM"),
    ],
)
def test_a_workers_failure_comes_in_its_turn(data, fail, kind, words):
    batches = iter(run(data, lambda b, _: fail() if 12 in b["id"] else b, transform_processes=1))
    assert len(ids(islice(batches, 3))) == 3
    with pytest.raises(kind, match=f"(?s){words}.*transform of step 3"):
        next(batches)


def test_with_no_processes_it_stays_on_threads(data):
    loader = run(data, lambda *_: (random.random(), os.getpid()), transform_processes=0)
    assert {process for _, process in loader} == {os.getpid()}


def test_break_leaves_no_thread_or_descriptor(data):
    def held():
        return threading.active_count(), len(os.listdir("/proc/self/fd"))

    before = held()
    for _ in shuffled(data, transform=drawing(random.random), transform_threads=3):
        break
    wait_until(lambda: held() <= before)


@pytest.mark.frameworks
def test_torchvisions_augmentations_repeat(data):
    import torch
    from torchvision.transforms import v2

    augment = v2.Compose([v2.RandomResizedCrop(8), v2.RandomHorizontalFlip(), v2.ColorJitter(0.5)])
    picture = torch.arange(3 * 32 * 32).reshape(3, 32, 32).to(torch.uint8)

    def transform(batch, rng):
        return {
            "pixels": augment(picture),
            "half": batch["id"].bfloat16()[::2],
            "none": picture[:0],
        }

    def pictures(**keywords):
        torch.manual_seed(0)
        batches = list(run(data, transform, framework="torch", **keywords))
        assert batches[1]["half"].equal(torch.tensor([4, 6]).bfloat16())
        return torch.stack([batch["pixels"] for batch in batches]), torch.rand(1)

    (first, own), (second, own_again) = pictures(transform_threads=4), pictures(transform_threads=2)
    assert first.equal(second)
    assert own == own_again
    assert len(first.unique(dim=0)) == len(first)
