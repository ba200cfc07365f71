"""A mix is stopped after every batch, by the command and by Python.

Unshuffled, each source's lines must come in turn whatever the weights, which is the oracle.
"""

import base64
from itertools import count, islice

import pytest
from harness import json_lines

import headrace

SIZES = {"a": 90, "b": 20}
BATCH = 24  # So an epoch's last batch is short.
JOBS = [{"epochs": 2}, {"epochs": 0, "steps": 12}, {"epochs": 2, "span_epochs": True}]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, size in SIZES.items():
        (tmp_path / name).write_text("".join(f"{name}{n}\n" for n in range(size)))


def by_command(job, weight, stop=None, state=None):
    flags = [f"--{name}={str(value).lower()}" for name, value in job.items()]
    flags += [f"--steps={stop}", "--save-state=state"] if stop else []
    flags += [f"--resume={state}"] if state else []
    sources = ["--source", f"a,weight={weight}", "--source", "b", "--batch-size", BATCH]
    batches = json_lines("run", *sources, *flags, "--print")
    return [list(map(base64.b64decode, batch["record"])) for batch in batches], "state"


def by_python(job, weight, stop=None, state=None):
    sources = [headrace.Source("a", weight=weight), headrace.Source("b")]
    loader = headrace.Loader(sources, batch_size=BATCH, **job)
    if state:
        loader.load_state_dict(state)
    return [batch["record"].tolist() for batch in islice(loader, stop)], loader.state_dict()


def assert_in_turn(batches):
    for name, size in SIZES.items():
        lines = [line for batch in batches for line in batch if line.startswith(name.encode())]
        assert lines == [f"{name}{n % size}".encode() for n in islice(count(), len(lines))]


@pytest.mark.parametrize("run", [by_command, by_python])
@pytest.mark.parametrize("job", JOBS, ids=str)
def test_every_stop_goes_on_rightly(folder, run, job):
    whole, _ = run(job, 1)
    assert_in_turn(whole)
    for stop in range(1, len(whole)):
        begun, state = run(job, 1, stop=stop)
        assert begun + run(job, 1, state=state)[0] == whole
        reweighted = begun + run(job, 5, state=state)[0]
        assert reweighted != whole
        assert list(map(len, reweighted)) == list(map(len, whole))
        assert_in_turn(reweighted)
