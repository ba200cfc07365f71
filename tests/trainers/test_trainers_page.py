"""The examples in docs/guides/trainers.md train on each record. test_torchtitan.py has the last."""

import json
import sys
from pathlib import Path

import pytest
from harness import call, example, write_shard
from manual import blocks

pytestmark = pytest.mark.frameworks

TRAINING, VALIDATION = list(range(100)), list(range(100, 140))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trainers")
    for name, numbers in ("train", TRAINING), ("validation", VALIDATION):
        (folder / "data" / name).mkdir(parents=True)
        records = (example({"input_ids": [1] * (1 + n % 3), "label": [n]}) for n in numbers)
        write_shard(folder / "data" / name / "part.tfrecord", *records)
    program = Path(__file__).with_name("with_the_manual.py")
    call(sys.executable, program, json.dumps(blocks("trainers", "python")), cwd=folder)
    return json.loads((folder / "report.json").read_text())


def test_transformers_sees_each_record_once_and_no_filler(report):
    seen = report["transformers"]
    assert seen["trained"] != TRAINING
    assert (sorted(seen["trained"]), seen["validated"]) == (TRAINING, VALIDATION)


def test_accelerate_resumes_with_the_second_of_three_epochs(report):
    first, resumed = ([row for batch in run for row in batch] for run in report["accelerate"])
    epochs = [first, resumed[:100], resumed[100:]]
    assert [sorted(epoch) for epoch in epochs] == [TRAINING] * 3
    assert len(set(map(tuple, epochs))) == 3


def test_lightning_trains_on_full_batches_and_validates_each_record_once(report):
    seen = report["lightning"]
    assert len(seen["trained"]) == len(set(seen["trained"]) & set(TRAINING)) == 96
    assert seen["validated"] == VALIDATION
