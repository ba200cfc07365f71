"""The example programs learn, and the Python code in the guides gives the right results."""

import io
import os
import socket
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from google_storage import google_server
from harness import BUILD, ROOT, call, example, figures, framed, json_lines, payloads
from manual import PAGES, blocks, text_of
from PIL import Image
from records import torchrun
from servers import private_environment
from shards import tar_bytes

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


def test_every_python_example_in_the_guides_has_a_test():
    """Count a new example here once a test runs it and checks its result."""
    tested = {
        "chats": 1,  # test_chat_loader.py
        "credentials": 1,
        "filters": 1,  # test_where.py
        "images": 1,
        "migrating": 6,
        "mixing": 1,
        "packing": 4,  # Also tests/trainers/test_packed_attention.py
        "python": 6,
        "recipes": 5,  # tests/release/test_recipes.py and test_chat_loader.py
        "slow-jobs": 1,
        "text": 1,  # tests/text/test_text_page.py
        "trainers": 4,  # tests/trainers/test_trainers_page.py and test_torchtitan.py
    }
    guides = [page.stem for page in PAGES if page.parent == ROOT / "docs/guides"]
    assert Counter(name for name in guides for _ in blocks(name, "python")) == tested


@pytest.fixture(scope="module")
def stored(folder):
    """The label of each stored sentence, which is a tuple of ids. No two are equal."""
    records = json_lines("cat", folder / "data")
    labels = {tuple(record["ids"]): record["label"][0] for record in records}
    assert len(labels) == 4020
    return labels


@pytest.fixture
def work(folder, tmp_path, monkeypatch):
    """A current folder that has the dataset."""
    (tmp_path / "data").symlink_to(folder / "data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def block_with(page, text):
    [code] = [block for block in blocks(page, "python") if text in block]
    return code


def steps_of(code, **names):
    """Run code from the manual, and give the columns of each batch that it trained on."""
    steps = []

    def step(*columns):
        steps.append([np.asarray(column).copy() for column in columns])

    exec(code, names | {"step": step})
    return steps


def rows_of(steps):
    return [len(columns[0]) for columns in steps]


def sentences_of(steps):
    """Id 0 is padding, or a word that was dropped."""
    return [tuple(row[row != 0]) for ids, *_ in steps for row in ids]


def check_labelled_once(steps, stored):
    sentences = sentences_of(steps)
    assert len(set(sentences)) == len(sentences)
    assert [stored[each] for each in sentences] == [n for _, labels in steps for n in labels]


def share_kept(steps, stored):
    return np.mean(list(map(len, sentences_of(steps)))) / np.mean(list(map(len, stored)))


def test_the_python_page_trains_resumes_and_writes(work, stored):
    steps = steps_of("\n".join(blocks("python", "python")))
    assert rows_of(steps) == [256] * 15 * 4 + ([32] * 125 + [20]) * 2
    epochs = [steps[start : start + 15] for start in range(0, 60, 15)]
    for epoch in epochs:
        check_labelled_once(epoch, stored)
    assert len({sentences_of(epoch)[0] for epoch in epochs}) == 4
    for thinned in steps[60:186], steps[186:]:
        assert share_kept(thinned, stored) == pytest.approx(0.9, abs=0.01)

    first, second, _ = json_lines("cat", "--text", "part-0.tfrecord.zst")
    assert first == {"ids": [0, 1, 2, 3, 4], "text": ["an Example"], "weight": [0.5]}
    assert second == {"context": {"id": [2]}, "feature_lists": {"frames": [[0] * 10] * 4}}
    assert json_lines("cat", "ids-*.tfrecord") == [{"id": [n]} for n in range(2500)]


def test_the_page_on_slow_jobs_names_a_bottleneck(work, stored, capsys):
    assert sorted(sentences_of(steps_of(*blocks("slow-jobs", "python")))) == sorted(stored)
    bottleneck, share = capsys.readouterr().out.rsplit(maxsplit=1)
    assert f"| `{bottleneck}` |" in text_of("slow-jobs")
    assert 0 <= float(share) <= 1


def test_the_packing_example_keeps_each_record_whole(work, stored):
    steps = steps_of(block_with("packing", '"segment_ids"'))
    assert {ids.shape for ids, _ in steps[:-1]} == {(8, 2048)}
    rows = [row for columns in steps for row in zip(*columns, strict=True)]
    records = [tuple(ids[segments == n]) for ids, segments in rows for n in set(segments) - {0}]
    assert sorted(records) == sorted(stored)


def test_the_buckets_example_batches_as_the_page_says(work, stored):
    steps = steps_of(block_with("packing", "bucket_boundaries"))
    assert sorted(sentences_of(steps)) == sorted(stored)
    sizes = [
        {64 if len(s) < 16 else 32 if len(s) < 32 else 16 for s in sentences_of([step])}
        for step in steps
    ]
    assert all(len(size) == 1 for size in sizes)
    # Each bucket may end the epoch with a short batch.
    assert [{rows} for rows in rows_of(steps[:-3])] == sizes[:-3]


@pytest.mark.frameworks
@pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
def test_the_distributed_checkpoint_example_resumes(work):
    import torch.distributed.checkpoint as dcp

    code = block_with("packing", "dcp.load")
    exec(code[: code.index("dcp.load")], first := {})
    batches = iter(first["loader"])
    for _ in range(60):
        next(batches)
    assert "cursor_of_split_3" in first["loader"].state_dict()
    dcp.save({"loader": first["loader"]}, checkpoint_id="checkpoint")
    rest = [batch["ids"].tolist() for batch in batches]
    exec(code, resumed := {})
    assert len(rest) == 40
    assert [batch["ids"].tolist() for batch in resumed["loader"]] == rest


def test_the_mixing_example_keeps_to_its_weights(work, stored):
    steps = steps_of(*blocks("mixing", "python"))
    assert rows_of(steps) == [32] * 1000
    # The first shard has the label 0, and no other does.
    assert [stored[each] for each in sentences_of(steps)].count(0) == 22400


def test_the_images_example_crops_and_flips_each_picture_once(work):
    def picture(number):
        """Its red is its number, and its green grows to the right."""
        pixels = np.zeros((48, 64, 3), np.uint8)
        pixels[..., 0], pixels[..., 1] = number, np.arange(64) * 4
        Image.fromarray(pixels).save(encoded := io.BytesIO(), "JPEG", quality=98, subsampling=0)
        return encoded.getvalue()

    members = [
        member for n in range(128) for member in ((f"{n}.jpg", picture(n)), (f"{n}.cls", b"%d" % n))
    ]
    (work / "train-0.tar").write_bytes(tar_bytes(members))
    steps = steps_of(*blocks("images", "python"))
    assert [(p.shape, p.dtype) for p, _ in steps] == [((64, 224, 224, 3), np.uint8)] * 2
    pixels, classes = map(np.concatenate, zip(*steps, strict=True))
    assert sorted(classes) == list(range(128)) != classes.tolist()
    assert pixels[..., 0].mean((1, 2)) == pytest.approx(classes, abs=2)
    rises = pixels[:, :, -1, 1].mean(1) - pixels[:, :, 0, 1].mean(1)
    assert 40 < (rises < 0).sum() < 88
    assert np.ptp(abs(rises)) > 100


def test_the_credentials_example_signs_with_the_sessions_profile(tmp_path):
    pytest.importorskip("boto3")
    (tmp_path / "credentials").write_text(
        "".join(
            f"[{name}]\naws_access_key_id={name}\naws_secret_access_key=s\n"
            for name in ("default", "training")
        )
    )
    [code] = blocks("credentials", "python")
    code += "print(*next(iter(loader))['id'])"
    with google_server() as storage:  # Its listings are those of S3.
        storage.put("bucket/data/part.tfrecord", framed(*(example({"id": [n]}) for n in range(3))))
        variables = private_environment(tmp_path) | {"AWS_ENDPOINT_URL": storage.url}
        assert call(sys.executable, "-c", code, env=variables).stdout == "0 1 2\n"
    signatures = [headers["Authorization"] for _, headers, _ in storage.server.requests]
    assert {"Credential=training/" in each for each in signatures} == {True}


def migration(side):
    """Each section of the page has the old code, and then Headrace's."""
    codes = blocks("migrating", "python")[["old", "new"].index(side) :: 2]
    return dict(zip(["tf.data", "RecordInput", "DataLoader"], codes, strict=True))


BOTH_SIDES = ["new", pytest.param("old", marks=pytest.mark.frameworks)]


@pytest.mark.parametrize("side", BOTH_SIDES)
def test_both_sides_of_the_move_from_tf_data_give_an_epoch(work, stored, side):
    names = {"tf": pytest.importorskip("tensorflow")} if side == "old" else {}
    steps = steps_of(migration(side)["tf.data"], **names)
    assert rows_of(steps) == [256] * 15
    check_labelled_once(steps, stored)


@pytest.mark.parametrize("side", BOTH_SIDES)
def test_both_sides_of_the_move_from_record_input_repeat_all_records(work, side):
    code = migration(side)["RecordInput"]
    if side == "old":
        import tensorflow as tf
        from tensorflow.python.ops import data_flow_ops

        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            steps = steps_of(code, data_flow_ops=data_flow_ops, session=session)
    else:
        steps = steps_of(code)
    assert rows_of(steps) == [32] * 1000
    counts = Counter(record for (records,) in steps for record in records)
    assert counts.keys() == set(payloads("data"))
    assert set(counts.values()) == {7, 8}


@pytest.mark.frameworks
@pytest.mark.parametrize("side", ["new", "old"])
def test_both_sides_of_the_move_from_a_dataloader_drop_a_tenth_of_the_words(work, stored, side):
    import torch
    from torch.utils import data

    names = {
        "torch": torch,
        "dataset": [{"ids": torch.tensor(ids), "label": label} for ids, label in stored.items()],
        "pad_sequence": torch.nn.utils.rnn.pad_sequence,
        "DistributedSampler": partial(data.DistributedSampler, num_replicas=1, rank=0),
        # No workers, since this process has threads and is not safe to fork.
        "DataLoader": lambda *given, num_workers, **named: data.DataLoader(*given, **named),
    }
    steps = steps_of(migration(side)["DataLoader"], **names if side == "old" else {})
    assert rows_of(steps) == [64] * 62 * 3
    assert share_kept(steps, stored) == pytest.approx(0.9, abs=0.01)
