"""The example programs learn, and the Headrace code in the manual runs."""

import os
import socket
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, call, figures
from manual import blocks, text_of
from records import torchrun

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the examples' dataset, as data."""
    folder = tmp_path_factory.mktemp("examples")
    call(sys.executable, EXAMPLES / "make_shards.py", folder / "data")
    return folder


def one_node_allocation(folder):
    """Slurm's variables for one node with two GPUs, and an srun that starts its one task."""
    srun = folder / "srun"
    srun.write_text('#!/bin/sh\nSLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 exec "$@"\n')
    srun.chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    return os.environ | {
        "PATH": f"{folder}:{Path(sys.executable).parent}:{BUILD}:{os.environ['PATH']}",
        "SLURM_JOB_ID": "1",
        "SLURM_JOB_NUM_NODES": "1",
        "SLURM_GPUS_ON_NODE": "2",
        "SLURM_CPUS_PER_TASK": "2",
        "SLURMD_NODENAME": "127.0.0.1",
        "MASTER_PORT": str(port),
        "PET_LOCAL_ADDR": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }


@pytest.mark.frameworks
def test_the_slurm_script_trains_the_torch_model_and_one_rank_goes_on(folder, tmp_path):
    job = (folder / "data", tmp_path / "checkpoint.pt")
    allocation = one_node_allocation(tmp_path)
    first = call("bash", "train.sbatch", *job, "--epochs", 2, cwd=EXAMPLES, env=allocation)
    assert figures("starting at step", first) == [0]
    assert figures("accuracy", first)[-1] > 0.9

    second = torchrun(1, EXAMPLES / "train_torch.py", *job, "--epochs", 2)
    assert figures("starting at step", second) == [80]
    assert figures("accuracy", second) == pytest.approx(figures("accuracy", first)[-1:], abs=0.002)


@pytest.mark.frameworks
def test_the_language_model_learns_and_goes_on_with_fewer_ranks(folder, tmp_path):
    job = (EXAMPLES / "train_language_model.py", folder / "data", tmp_path / "checkpoint")
    torchrun(2, *job, "--steps", 40)
    second = torchrun(1, *job, "--steps", 120)
    assert figures("starting at step", second) == [40]
    # Guessing among all the words gives 5.3.
    assert figures("loss", second)[-1] < 5.2


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("trainer", "epoch_steps"), [("transformers", 42), ("accelerate", 41), ("lightning", 41)]
)
def test_a_trainers_example_learns_and_one_rank_goes_on(folder, tmp_path, trainer, epoch_steps):
    job = (EXAMPLES / f"train_{trainer}.py", folder / "data", tmp_path / "checkpoints")
    if trainer == "lightning":
        # It starts its own processes, after the loaders have been made.
        loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
        first = call(sys.executable, *job, "--epochs", 2, "--devices", 2, env=loopback)
        second = call(sys.executable, *job, env=loopback)
    else:
        first = torchrun(2, *job, "--epochs", 2, "--cpu")
        second = call(sys.executable, *job, "--cpu")
    for epochs, result in (2, first), (3, second):
        assert figures("step", result)[-1] == epochs * epoch_steps
        assert figures("accuracy", result)[-1] > 0.9
        assert figures("over", result) == [4020]


@pytest.mark.frameworks
def test_the_jax_model_learns(folder):
    losses = figures("loss", call(sys.executable, EXAMPLES / "train_jax.py", folder / "data"))
    assert losses[0] > losses[1] > losses[2]
    assert losses[2] < 0.2


def steps_of(code):
    """Run code from the manual, and give the rows of each batch that it trained on."""
    rows = []
    exec(code, {"step": lambda column, *_: rows.append(len(column))})
    return rows


def test_the_python_page_runs(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert (
        steps_of("\n".join(blocks("python", "python"))) == [256] * 15 * 4 + ([32] * 125 + [20]) * 2
    )


def test_the_page_on_slow_jobs_runs(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    assert sum(steps_of(*blocks("slow-jobs", "python"))) == 4020
    bottleneck, share = capsys.readouterr().out.rsplit(maxsplit=1)
    assert f"| `{bottleneck}` |" in text_of("slow-jobs")
    assert 0 <= float(share) <= 1


def test_the_packing_and_mixing_pages_run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    codes = blocks("packing", "python")
    packed = steps_of(codes[0])
    bucketed = steps_of(next(block for block in codes if "bucket_boundaries" in block))
    assert set(packed[:-1]) == {8}
    assert sum(bucketed) == 4020
    assert steps_of(*blocks("mixing", "python")) == [32] * 1000


@pytest.mark.parametrize(
    ("number", "rows"),
    [
        (0, [256] * 15),
        (1, [32] * 1000),
        pytest.param(2, [64] * 62 * 3, marks=pytest.mark.frameworks),
    ],
)
def test_the_migration_page_runs(folder, monkeypatch, number, rows):
    monkeypatch.chdir(folder)
    ours = [block for block in blocks("migrating", "python") if "headrace" in block]
    assert len(ours) == 3
    assert steps_of(ours[number]) == rows
