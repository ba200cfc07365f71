"""Packed and budgeted runs go from two processes to three, from checkpoints with one rank's state.

The oracle is the global batches of an unbroken run with no trainer.
"""

import json
from functools import cache
from itertools import accumulate, islice
from pathlib import Path

import pytest
from grouped_jobs import ENDLESS_STEPS, EPOCHS, JOBS, grouped, rows_in
from records import torchrun, write_documents

pytestmark = pytest.mark.frameworks

every_way = pytest.mark.parametrize(
    "way", ["transformers", "accelerate", "lightning", "torchdata", "dcp"]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    (folder / "data").mkdir()
    write_documents(folder / "data", range(1, 52))
    return folder


def steps_of(ranks_batches, job):
    """Each step's rows, in the order of the ranks."""
    share = 1 if "pack" in JOBS[job] else 6 // len(ranks_batches)
    (count,) = set(map(len, ranks_batches))
    return [
        [row for batches in ranks_batches for batch in batches[at : at + share] for row in batch]
        for at in range(0, count, share)
    ]


@cache
def epochs_of(folder, job):
    loaders = [grouped(folder, job, 2, rank=rank, world_size=2) for rank in range(2)]
    epochs, limit = (1, ENDLESS_STEPS) if job == "endless" else (EPOCHS, None)
    return [
        steps_of([list(map(rows_in, islice(loader, limit))) for loader in loaders], job)
        for _ in range(epochs)
    ]


def unbroken(folder, job):
    return [step for epoch in epochs_of(folder, job) for step in epoch]


def stops(folder, job):
    """Just before the second epoch's end, and at the first's."""
    ends = list(accumulate(map(len, epochs_of(folder, job))))
    return [7] if job == "endless" else [ends[1] - 1, ends[0]]


@pytest.fixture(scope="module")
def steps(folder):
    (folder / "stops.json").write_text(json.dumps({job: stops(folder, job) for job in JOBS}))
    program = Path(__file__).with_name("with_groups.py")
    torchrun(2, program, folder, timeout=600)
    torchrun(3, program, folder, "resume", timeout=600)

    def read(way, job, step):
        paths = sorted(folder.glob(f"report-{3 if step else 2}-*.json"))
        reports = [json.loads(path.read_text()) for path in paths]
        for report in reports:
            assert report[f"{way} {job} {step} ends at"] == len(unbroken(folder, job))
        return steps_of([report[f"{way} {job} {step}"] for report in reports], job)

    return read


def test_later_epochs_are_longer_in_one_job_and_shorter_in_another(folder):
    padded, dropped = (list(map(len, epochs_of(folder, job))) for job in ("padded", "dropped"))
    assert padded[0] < padded[1]
    assert dropped[0] > dropped[1]


@every_way
@pytest.mark.parametrize("job", JOBS)
def test_a_trainer_takes_every_step_of_every_epoch(folder, steps, way, job):
    assert steps(way, job, 0) == unbroken(folder, job)


@every_way
@pytest.mark.parametrize("job", JOBS)
def test_three_processes_go_on_where_two_stopped(folder, steps, way, job):
    for step in stops(folder, job):
        assert steps(way, job, step) == unbroken(folder, job)[step:], step
