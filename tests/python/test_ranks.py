"""Finding the rank, and resuming on other numbers of ranks, under real launchers."""

import json
import os
import sys
from pathlib import Path

import pytest
from harness import call
from records import ID, ids, packed_mix, shuffled, torchrun, write_documents, write_numbered

import headrace

GLOBAL_BATCH = 12
ORDER = {"shuffle": True, "shuffle_buffer": 40, "seed": 9, "remainder": "pad"}


def share(data, rank, world_size):
    return ids(shuffled(data, rank=rank, world_size=world_size, remainder="drop"))


@pytest.mark.parametrize(
    "launcher",
    [
        {"RANK": "1", "WORLD_SIZE": "2"},
        {"SLURM_PROCID": "1", "SLURM_NTASKS": "2"},
        {"OMPI_COMM_WORLD_RANK": "1", "OMPI_COMM_WORLD_SIZE": "2"},
    ],
)
def test_under_a_launcher_the_rank_is_never_guessed(data, monkeypatch, launcher):
    made_before = shuffled(data)
    everything = ids(shuffled(data))
    for name, value in launcher.items():
        monkeypatch.setenv(name, value)
    for use in (lambda: shuffled(data), lambda: iter(made_before)):
        with pytest.raises(ValueError, match=r'several processes.*rank="auto".*group='):
            use()
    assert ids(shuffled(data, rank="auto", remainder="drop")) == share(data, 1, 2)
    assert ids(shuffled(data, rank=0, world_size=1)) == everything


def test_mpirun_gives_each_process_its_share(data, tmp_path):
    program = """
import json, os, sys
from records import ids, shuffled
with open(os.environ["OMPI_COMM_WORLD_RANK"], "w") as file:
    json.dump(ids(shuffled(sys.argv[1], rank="auto", remainder="drop")), file)
"""
    local = ["--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    call(
        *(
            "mpirun",
            *local,
            "--mca",
            "plm",
            "isolated",
            "-n",
            3,
            sys.executable,
            "-c",
            program,
            data,
        ),
        cwd=tmp_path,
        env=os.environ | path,
    )
    for rank in range(3):
        assert json.loads((tmp_path / str(rank)).read_text()) == share(data, rank, 3)


def global_batches(log_folder):
    """By step, from the lines that each rank wrote. A step that some rank lacks is left out."""
    logs = [path.read_text().splitlines() for path in sorted(log_folder.glob("rank-*"))]
    steps = [list(map(json.loads, lines)) for lines in zip(*logs, strict=False)]
    return {parts[0]["step"]: [n for part in parts for n in part["ids"]] for parts in steps}


@pytest.mark.frameworks
def test_torchrun_is_killed_and_resumes_on_three_ranks_and_then_one(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    write_numbered(data, [131, 7, 0, 60, 2])
    records, epoch_steps = 200, 17

    def train(ranks, kill_at):
        logs = tmp_path / f"logs-{ranks}"
        logs.mkdir()
        keywords = ORDER | {"files": str(data), "batch_size": GLOBAL_BATCH // ranks}
        arguments = (json.dumps(keywords), tmp_path / "checkpoint", logs, kill_at)
        program = Path(__file__).with_name("killed_trainer.py")
        result = torchrun(ranks, program, *arguments, status=1 if kill_at else 0)
        assert ("SIGKILL" in result.stderr) == bool(kill_at), result.stderr
        return global_batches(logs)

    # Checkpoints are every 5 steps, so each kill loses work, and the second is in the next epoch.
    runs = [train(2, kill_at=8), train(3, kill_at=23), train(1, kill_at=0)]
    assert [(min(run), max(run)) for run in runs] == [(0, 7), (5, 22), (20, 2 * epoch_steps - 1)]

    unbroken = [
        headrace.Loader(data, ID, batch_size=6, rank=rank, world_size=2, epochs=2, **ORDER)
        for rank in range(2)
    ]
    expected = [
        [n for batch in step for n in batch["id"][batch["__valid__"]].tolist()]
        for step in zip(*unbroken, strict=True)
    ]
    for run in runs:
        assert run == {step: expected[step] for step in run}
    kept = runs[0] | runs[1] | runs[2]
    for start in (0, epoch_steps):
        seen = [n for step in range(start, start + epoch_steps) for n in kept[step]]
        assert sorted(seen) == list(range(records)) != seen


@pytest.mark.frameworks
def test_a_packed_mix_goes_from_two_ranks_to_three(tmp_path):
    for name, numbers in (("web", range(1, 90)), ("books", range(101, 120))):
        (tmp_path / name).mkdir()
        write_documents(tmp_path / name, numbers)
    program = Path(__file__).with_name("packing_trainer.py")
    torchrun(2, program, tmp_path, 7)
    torchrun(3, program, tmp_path, 20)
    for rank in range(3):
        assert "cursor_of_split_2" in (tmp_path / f"logs-3/refusal-{rank}").read_text()

    first, second = (global_batches(tmp_path / f"logs-{ranks}") for ranks in (2, 3))
    assert (list(first), list(second)) == (list(range(7)), list(range(7, 20)))
    unbroken = packed_mix(tmp_path, batch_size=6, splits=2, steps=20)
    assert [*first.values(), *second.values()] == [batch["ids"].tolist() for batch in unbroken]
