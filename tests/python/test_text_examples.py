"""The examples on text learn, and go on from a checkpoint on fewer ranks as if never stopped."""

import json
import shutil
import sys

import pytest
from harness import ROOT, call, figures
from records import torchrun

pytestmark = pytest.mark.frameworks

EXAMPLES = ROOT / "examples"


def validation_losses(result):
    return figures("validation loss", result)


def pretrain(ranks, folder, output):
    job = (folder / "text", folder / "tokenizer", output, "--steps", 120)
    return torchrun(ranks, EXAMPLES / "pretrain_on_text.py", *job)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    call(sys.executable, EXAMPLES / "make_text.py", folder)
    return folder


@pytest.fixture(scope="module")
def pretrained(folder):
    """An unbroken run, which leaves its model in base."""
    return pretrain(2, folder, folder / "base")


def test_pretraining_learns_and_one_rank_goes_on(folder, pretrained, tmp_path):
    unbroken = validation_losses(pretrained)
    # Two of a sentence's seven tokens are one of five, which allows about 0.5.
    assert unbroken[-1] < 0.7

    shutil.copy(folder / "base" / "step-00000040.pt", tmp_path)
    resumed = pretrain(1, folder, tmp_path)
    assert "starting at step 40" in resumed.stdout
    assert validation_losses(resumed) == pytest.approx(unbroken[1:], abs=1e-4)


def logged_losses(checkpoints):
    last = max(checkpoints.glob("checkpoint-*"), key=lambda path: int(path.name.split("-")[1]))
    history = json.loads((last / "trainer_state.json").read_text())["log_history"]
    return [entry["loss"] for entry in history if "loss" in entry]


@pytest.mark.usefixtures("pretrained")
def test_finetuning_learns_to_answer_and_one_rank_goes_on(folder, tmp_path):
    job = (EXAMPLES / "finetune_on_chats.py", "--cpu", folder / "chats.jsonl", folder / "base")
    unbroken = torchrun(2, *job, tmp_path / "unbroken")
    assert "answer: The frog is in the pond.<|end|>\n" in unbroken.stdout
    # The questions are random, so a loss on them too could not fall below 0.07.
    assert validation_losses(unbroken)[0] < 0.06

    shutil.copytree(tmp_path / "unbroken/checkpoint-200", tmp_path / "resumed/checkpoint-200")
    resumed = call(sys.executable, *job, tmp_path / "resumed")
    expected = logged_losses(tmp_path / "unbroken")
    assert len(expected) >= 10
    assert logged_losses(tmp_path / "resumed") == pytest.approx(expected, rel=1e-3)
    assert validation_losses(resumed) == pytest.approx(validation_losses(unbroken), abs=2e-5)
