"""The adapter, built and saved as torchtitan's trainer does it."""

import json
import sys
from pathlib import Path

import pytest
from harness import call, example, write_shard
from manual import blocks

pytestmark = pytest.mark.frameworks

# Token 100 * D + N is the Nth of document D, so a token tells what must follow it.
DOCUMENTS = [[100 * number + place for place in range(1 + number % 13)] for number in range(1, 60)]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torchtitan")
    (folder / "data").mkdir()
    write_shard(folder / "data/part.tfrecord", *(example({"ids": ids}) for ids in DOCUMENTS))
    program = Path(__file__).with_name("with_torchtitan.py")
    (folder / "manual/data/train").mkdir(parents=True)
    write_shard(folder / "manual/data/train/part", *(example({"tokens": ids}) for ids in DOCUMENTS))
    [code] = [block for block in blocks("trainers", "python") if "torchtitan" in block]
    return json.loads(call(sys.executable, program, folder, code, cwd=folder / "manual").stdout)


def test_the_manuals_example_gives_the_batches_of_the_same_job(report):
    assert report["manual"][5:] == report["unbroken"]


def test_a_label_is_the_documents_next_token(report):
    for batch in report["epoch"]:
        columns = [batch[name] for name in ("input", "labels", "positions", "padding_mask")]
        assert list(map(len, columns)) == [24] * 4
        for at, (token, label, position, is_padding) in enumerate(zip(*columns, strict=True)):
            assert is_padding == (token == 0)
            assert label == -100 or (label == token + 1 and not is_padding)
            if not is_padding:
                goes_on = at % 8 > 0 and batch["input"][at - 1] == token - 1
                assert position == (batch["positions"][at - 1] + 1 if goes_on else 0)
        assert batch["losses"] == 24 - batch["labels"].count(-100)
        assert batch["routed"] == [batch["padding_mask"].count(False)]


@pytest.mark.parametrize("ranks", [1, 2])
def test_an_epoch_trains_on_every_token_once(report, ranks):
    shares = report["epochs of ranks"] if ranks == 2 else [report["epoch"]]
    epoch = [batch for step in zip(*shares, strict=True) for batch in step]
    labels = [label for batch in epoch for label in batch["labels"] if label != -100]
    firsts = [token for batch in epoch for token in batch["input"][::8] if token]
    assert len(set(labels + firsts)) == len(labels + firsts)
    # Only a token that begins a document or a row is no label.
    assert set(labels + firsts) >= {token for ids in DOCUMENTS for token in ids[1:]}


def test_ranks_get_different_tokens(report):
    first, second = ({token for b in rank for token in b["input"]} for rank in report["ranks"])
    assert min(len(first), len(second)) > 80
    assert first & second <= {0}


def test_it_resumes_from_a_distributed_checkpoint(report):
    assert report["resumed"] == report["unbroken"]
    assert len(set(map(str, report["unbroken"]))) == 40


def test_three_ranks_go_on_from_the_first_of_two(report):
    def steps(name, column):
        return [
            [value for batch in step for value in batch[column]]
            for step in zip(*report[name], strict=True)
        ]

    for column in "input", "labels", "positions":
        assert steps("three ranks", column) == steps("two ranks", column)
    assert len(set(map(tuple, steps("two ranks", "input")))) == 20
