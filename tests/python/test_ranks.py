"""Finding the rank, and resuming on other numbers of ranks, under real launchers."""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import call
from records import ID, ids, packed_mix, python, shuffled, torchrun, write_documents, write_numbered

import headrace

GLOBAL_BATCH = 12
ORDER = {"shuffle": True, "shuffle_buffer": 40, "seed": 9, "remainder": "pad"}


def share(data, rank, world_size):
    return ids(shuffled(data, rank=rank, world_size=world_size, remainder="drop"))


@pytest.mark.parametrize(
    "launcher",
    [
        {"RANK": "1", "WORLD_SIZE": "2"},
        {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"},
        {"PMI_RANK": "1", "PMI_SIZE": "2"},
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


def test_a_batch_script_with_no_srun_reads_everything(data, monkeypatch):
    everything = ids(shuffled(data))
    monkeypatch.setenv("SLURM_PROCID", "0")
    monkeypatch.setenv("SLURM_NTASKS", "8")
    assert ids(shuffled(data, rank="auto")) == ids(shuffled(data)) == everything


MPIRUN = {
    "OMPI_COMM_WORLD_RANK": "mpirun.openmpi --allow-run-as-root --oversubscribe "
    "--mca oob_tcp_if_include lo --mca plm isolated",
    "PMI_RANK": "mpirun.mpich -launcher fork -iface lo",
}


@pytest.mark.parametrize("variable", MPIRUN)
def test_mpirun_gives_each_process_its_share(data, tmp_path, variable):
    program = """
import json, os, sys
from records import ids, shuffled
with open(os.environ[sys.argv[2]], "w") as file:
    json.dump(ids(shuffled(sys.argv[1], rank="auto", remainder="drop")), file)
"""
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [*MPIRUN[variable].split(), "-n", 3, sys.executable, "-c", program, data, variable]
    call(*command, cwd=tmp_path, env=os.environ | path)
    for rank in range(3):
        assert json.loads((tmp_path / str(rank)).read_text()) == share(data, rank, 3)


@pytest.mark.frameworks
def test_the_processes_of_jax_are_noticed(data):
    program = """
import json, sys, jax, pytest
from records import ids, shuffled
data, address, rank = sys.argv[1:]
made_before = shuffled(data, rank="auto", remainder="drop")
jax.distributed.initialize(address, 2, int(rank), coordinator_bind_address=address)
with pytest.raises(ValueError, match="several processes"):
    shuffled(data)
print(json.dumps(ids(made_before)))
"""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with ThreadPoolExecutor() as pool:
        runs = list(
            pool.map(lambda rank: python(program, data, address, rank, env=variables), (0, 1))
        )
    for rank, run in enumerate(runs):
        assert json.loads(run.stdout.splitlines()[-1]) == share(data, rank, 2)


@pytest.mark.frameworks
def test_ranks_that_find_other_shards_all_fail_at_the_start(tmp_path):
    for name, sizes in {
        "same-0": [9, 9],
        "same-1": [9, 9],
        "other-0": [9, 9],
        "other-1": [9],
    }.items():
        (tmp_path / name).mkdir()
        write_numbered(tmp_path / name, sizes)
    (tmp_path / "program.py").write_text("""
import sys, pytest, torch.distributed as dist
from records import ids, shuffled
dist.init_process_group("gloo")
def loader(name, **keywords):
    return shuffled(f"{sys.argv[1]}/{name}-{dist.get_rank()}", remainder="pad", **keywords)
assert len(ids(loader("same", rank="auto"))) == 2
assert len(ids(loader("other", rank=0, world_size=1))) == 3 - dist.get_rank()
for keywords in {"rank": "auto"}, {"group": dist.group.WORLD}:
    dist.barrier()
    with pytest.raises(ValueError, match="different data") as caught:
        iter(loader("other", **keywords))
    assert all(f"rank {n} found {2 - n} shards" in str(caught.value) for n in (0, 1))
dist.barrier()
dist.destroy_process_group()
""")
    torchrun(2, tmp_path / "program.py", tmp_path)


@pytest.mark.frameworks
def test_ranks_of_a_communicator_compare_their_shards(tmp_path):
    for rank, sizes in enumerate([[9, 9], [9]]):
        (tmp_path / str(rank)).mkdir()
        write_numbered(tmp_path / str(rank), sizes)
    program = """
import pytest
from mpi4py.MPI import COMM_WORLD as world
from records import flat, shuffled
assert len(flat(shuffled("0", group=world, remainder="short"))) == 9
with pytest.raises(ValueError, match="different data"):
    shuffled(str(world.rank), group=world, remainder="short")
"""
    mpiexec = [Path(sys.executable).with_name("mpiexec"), "-launcher", "fork", "-iface", "lo"]
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    call(*mpiexec, "-n", 2, sys.executable, "-c", program, cwd=tmp_path, env=os.environ | path)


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
def test_a_packed_mix_with_splits_goes_from_two_ranks_to_three(tmp_path):
    for name, numbers in (("web", range(1, 90)), ("books", range(101, 120))):
        (tmp_path / name).mkdir()
        write_documents(tmp_path / name, numbers)
    program = Path(__file__).with_name("packing_trainer.py")
    torchrun(2, program, tmp_path, 7)
    torchrun(3, program, tmp_path, 20)

    first, second = (global_batches(tmp_path / f"logs-{ranks}") for ranks in (2, 3))
    assert (list(first), list(second)) == (list(range(7)), list(range(7, 20)))
    unbroken = packed_mix(tmp_path, batch_size=6, splits=2, steps=20)
    assert [*first.values(), *second.values()] == [batch["ids"].tolist() for batch in unbroken]
