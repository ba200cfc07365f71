"""The real trainers, on one process and on two. The oracles are counting and the unbroken run."""

import json
import sys
from functools import cache
from pathlib import Path

import pytest
from harness import call, example, write_shard
from records import torchrun, write_numbered

pytestmark = pytest.mark.frameworks

RECORDS, EPOCH_STEPS, EPOCHS = 49, 5, 3
EVERY = list(range(RECORDS))
TRAINERS = ["transformers", "accelerate", "lightning"]
both_sizes = pytest.mark.parametrize("ranks", [1, 2])


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    @cache
    def run(trainer):
        folder = tmp_path_factory.mktemp(trainer)
        (folder / "data").mkdir()
        write_numbered(folder / "data", [30, 19])
        sentences = [example({"input_ids": list(range(n, n + 2 + n % 7))}) for n in range(1, 14)]
        write_shard(folder / "13 sentences", *sentences)
        write_shard(folder / "1 sentence", sentences[0])
        program = Path(__file__).with_name(f"with_{trainer}.py")
        # One process also resumes from the checkpoints of two.
        torchrun(2, program, folder)
        call(sys.executable, program, folder)
        return folder

    def read(trainer, ranks):
        paths = sorted(run(trainer).glob(f"report-{ranks}-*.json"))
        assert len(paths) == ranks
        return [json.loads(path.read_text()) for path in paths]

    return read


@pytest.fixture
def steps(reports):
    """A scenario's global batches."""

    def join(trainer, ranks, name):
        shares = [report[name] for report in reports(trainer, ranks)]
        assert all(isinstance(share, list) for share in shares), shares
        joined = [[row for batch in step for row in batch] for step in zip(*shares, strict=True)]
        # Under Trainer, a process with no record in the last step runs one filler row.
        is_filled = trainer == "transformers" and ranks == 2
        return [rows[:1] if is_filled and len(rows) == 2 else rows for rows in joined]

    return join


def epochs_of(batches, epoch_steps=EPOCH_STEPS):
    starts = range(0, len(batches), epoch_steps)
    return [[row for batch in batches[at : at + epoch_steps] for row in batch] for at in starts]


def assert_exact_epochs(batches):
    epochs = epochs_of(batches)
    assert list(map(sorted, epochs)) == [EVERY] * EPOCHS
    assert len(set(map(tuple, epochs))) == EPOCHS


@both_sizes
@pytest.mark.parametrize("trainer", TRAINERS)
def test_every_record_comes_once_an_epoch_in_a_new_order(steps, trainer, ranks):
    assert_exact_epochs(steps(trainer, ranks, "unbroken"))


@pytest.mark.parametrize("step", [7, 10], ids=["inside an epoch", "at its end"])
@pytest.mark.parametrize(("saved", "ranks"), [(1, 1), (2, 2), (2, 1)])
@pytest.mark.parametrize("trainer", TRAINERS)
def test_a_resumed_run_is_the_unbroken_one(steps, trainer, saved, ranks, step):
    unbroken = steps(trainer, saved, "unbroken")
    assert steps(trainer, ranks, f"from {saved} at {step}") == unbroken[step:]


@both_sizes
def test_trainer_evaluates_each_record_once(reports, ranks):
    for report in reports("transformers", ranks):
        assert report["evaluated"] == [EVERY, RECORDS, pytest.approx(sum(EVERY) / RECORDS)]


def test_fillers_change_no_loss_or_gradient_of_a_language_model(reports):
    (alone,) = reports("transformers", 1)
    assert len(alone["language model"]) == 13
    for report in reports("transformers", 2):
        assert report["language model"] == pytest.approx(alone["language model"], rel=1e-3)


@both_sizes
def test_trainer_resumes_with_accumulation(steps, ranks):
    unbroken = steps("transformers", ranks, "accumulated")
    assert_exact_epochs(unbroken)
    assert steps("transformers", ranks, "accumulated at 4") == unbroken[7:]


@both_sizes
def test_other_ways_into_trainer_are_right_or_stop(reports, steps, ranks):
    for report in reports("transformers", ranks):
        for name in "stock", "bare at 6", "wrapped at 6", "wrapped at 8":
            assert "from headrace.integrations.transformers import Trainer" in report[name]
        assert "transform=" in report["collator"]
        assert "gradient_accumulation_steps" in report["other step"]
    bare = steps("transformers", ranks, "bare")
    assert [len(set(epoch)) for epoch in epochs_of(bare, 4)] == [48] * EPOCHS
    assert steps("transformers", ranks, "wrapped") == bare
    assert steps("transformers", ranks, "bare at 8") == bare[8:]


@pytest.mark.parametrize("name", ["budgeted", "budgeted by steps", "endless"])
def test_trainer_resumes_a_run_of_groups(steps, name):
    unbroken = steps("transformers", 1, name)
    assert len(unbroken) == 19
    for step in 6, 12, 13:
        assert steps("transformers", 1, f"{name} at {step}") == unbroken[step:]
    assert steps("transformers", 1, "over") == []


@pytest.mark.parametrize("name", ["budgeted", "budgeted by steps"])
@pytest.mark.parametrize("trainer", ["transformers", "lightning"])
def test_a_longer_epoch_is_not_cut_short(steps, trainer, name):
    batches = steps(trainer, 1, name)
    epochs = [batches[:6], batches[6:13], batches[13:]]
    assert [sorted(row for batch in epoch for row in batch) for epoch in epochs] == [EVERY] * EPOCHS


@pytest.mark.parametrize("trainer", ["transformers", "lightning"])
def test_a_smaller_batch_takes_over_inside_an_epoch(steps, trainer):
    ramped = steps(trainer, 1, "ramped")
    assert len(ramped[0]) == 4
    rows = [row for batch in steps(trainer, 1, "unbroken")[:7] + ramped for row in batch]
    assert [sorted(rows[at : at + RECORDS]) for at in range(0, len(rows), RECORDS)] == [EVERY] * 3
    assert steps(trainer, 1, "ramped at 20") == ramped[20 - 7 :]


@both_sizes
def test_accelerate_evaluates_accumulates_and_skips(reports, steps, ranks):
    for report in reports("accelerate", ranks):
        assert report["evaluated"] == [EVERY] * 5
        assert report["syncs"] == [False, True, False, True, True] * EPOCHS
    assert steps("accelerate", ranks, "skipped") == steps("accelerate", ranks, "unbroken")[7:]


@both_sizes
def test_other_ways_into_accelerate_are_right_or_stop(reports, steps, ranks):
    assert_exact_epochs(steps("accelerate", ranks, "bare"))
    for report in reports("accelerate", ranks):
        for name in "wrapped", "bare skipped":
            assert "loader = prepare(accelerator, loader)" in report[name]


@both_sizes
def test_lightning_validates_on_every_record_after_each_epoch(steps, ranks):
    _sanity_check, *passes = steps("lightning", ranks, "validated")
    assert list(map(sorted, passes)) == [EVERY] * EPOCHS


@both_sizes
@pytest.mark.parametrize("name", ["bare", "stateful", "wrapped", "by steps"])
def test_each_way_into_lightning_is_right_or_stops(reports, steps, ranks, name):
    unbroken = steps("lightning", ranks, "unbroken")
    assert steps("lightning", ranks, name) == unbroken
    assert steps("lightning", ranks, f"{name} end-10") == unbroken[10:]
    assert steps("lightning", ranks, f"{name} after-10") == unbroken[10:]
    if name == "wrapped":
        assert "trainer.fit(model, loader)" in reports("lightning", ranks)[-1]["wrapped after-7"]
    else:
        assert steps("lightning", ranks, f"{name} after-7") == unbroken[7:]


@both_sizes
def test_lightning_goes_on_after_max_steps_and_with_new_loaders(steps, ranks):
    unbroken = steps("lightning", ranks, "unbroken")
    assert steps("lightning", ranks, "stopped") == unbroken[7:]
    assert steps("lightning", ranks, "reloaded") == unbroken


def test_lightning_resumes_a_short_loader_that_cycles_beside_a_long_one(reports):
    (report,) = reports("lightning", 1)
    for start in "after-2", "after-4", "after-5", "end-5", "after-7", "end-10":
        assert report[f"cycling {start}"] == report["cycling"][int(start.partition("-")[2]) :]


@both_sizes
def test_limited_epochs_of_lightning_differ(steps, ranks):
    unbroken = steps("lightning", ranks, "unbroken")
    limited = [batch for step, batch in enumerate(unbroken) if step % EPOCH_STEPS < 2]
    assert steps("lightning", ranks, "limited") == limited
    assert steps("lightning", ranks, "limited to 1") == limited[::2]
    for start, step in ("after-3", 3), ("after-4", 4), ("end-4", 4):
        assert steps("lightning", ranks, f"limited {start}") == limited[step:]
        assert steps("lightning", ranks, f"limited by steps {start}") == limited[step:]


def test_lightning_validates_at_each_epochs_own_end(reports):
    (report,) = reports("lightning", 1)
    assert report["validated after"] == [0, 6, 13, 19]


@pytest.mark.parametrize("name", ["budgeted", "budgeted by steps", "unsized", "sized", "endless"])
def test_lightning_resumes_a_run_of_groups(reports, name):
    (report,) = reports("lightning", 1)
    starts = [key for key in report if key.rpartition(" ")[0] == name and "-" in key]
    assert len(starts) > 2
    resumed = {start: report[start] for start in starts}
    assert resumed == {start: report[name][int(start.rpartition("-")[2]) :] for start in starts}
