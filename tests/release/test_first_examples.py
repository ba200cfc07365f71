"""The examples of the first release run as they were written."""

import subprocess
import sys

import pytest
from harness import BUILD, ROOT, call, figures, headrace
from records import torchrun

RELEASE = "e27363b1fda14c68e2b434cda4a4e004b6719120"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", f"{RELEASE}:examples"], capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip("this is not a git checkout with the first release in its history")
    folder = tmp_path_factory.mktemp("first")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    call(sys.executable, folder / "make_shards.py", folder / "data")
    return folder


def test_the_c_programs(examples, tmp_path):
    def run(name, *arguments):
        libraries, program = BUILD / ".libs", tmp_path / name
        flags = [f"-I{ROOT}/include", f"-L{libraries}", "-lheadrace", f"-Wl,-rpath,{libraries}"]
        call("cc", "-Wall", "-Werror", "-pthread", examples / f"{name}.c", *flags, "-o", program)
        return call(program, *arguments).stdout

    headrace("generate", tmp_path / "data", "--records", 600)
    assert run("tokens", tmp_path / "data").startswith("512 records")
    assert run("queue") == "1 0 | 1 2\n1 2 3 0 | 1 2 3 4\n1 2 3 4 5\n"
    assert run("stages", tmp_path / "readings").splitlines() == [
        "step 0: 3 rows of up to 4 samples, peaks 9 7 300",
        "step 1: 1 rows of up to 2 samples, peaks 6",
    ]


@pytest.mark.frameworks
def test_the_torch_model_learns(examples, tmp_path):
    job = (examples / "train_torch.py", examples / "data", tmp_path / "checkpoint.pt")
    assert figures("accuracy", torchrun(2, *job, "--epochs", 2))[-1] > 0.9


@pytest.mark.frameworks
def test_the_language_model_learns_and_goes_on(examples, tmp_path):
    job = (examples / "train_language_model.py", examples / "data", tmp_path / "checkpoint")
    torchrun(2, *job, "--steps", 40)
    second = torchrun(1, *job, "--steps", 120)
    assert figures("starting at step", second)[-1] == 40
    assert figures("loss", second)[-1] < 5.2


@pytest.mark.frameworks
def test_the_jax_model_learns(examples):
    assert (
        figures("loss", call(sys.executable, examples / "train_jax.py", examples / "data"))[-1]
        < 0.2
    )


@pytest.mark.frameworks
def test_the_classifier_of_images_learns(examples, tmp_path):
    assert figures("accuracy", call(sys.executable, examples / "images.py", cwd=tmp_path))[-1] > 0.9
