"""The examples on images learn, from a folder of classes and from captioned pictures."""

import math
import sys

import pytest
from harness import ROOT, call, figures

pytestmark = pytest.mark.frameworks

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    call(sys.executable, EXAMPLES / "make_images.py", folder)
    return folder


def train(example, *arguments):
    return call(sys.executable, EXAMPLES / example, *arguments, "--size", 32)


def test_the_classifier_learns_the_folders_classes(folder):
    output = train("images.py", folder / "patterns/train", folder / "patterns/val")
    assert "classes: checks columns rows\n" in output.stdout
    assert figures("accuracy", output)[-1] > 0.9


def test_clip_learns_from_the_captions_that_fit(folder):
    output = train("train_clip.py", folder / "pairs", folder / "tokenizer.json")
    # Guessing among 32 rows gives log 32. With twelve kinds of picture, about log 3 is the least.
    assert figures("validation loss", output)[-1] < math.log(32) / 2
