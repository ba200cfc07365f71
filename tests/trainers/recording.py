"""What the trainers' programs share: a model that records its rows, and a report for each rank.

A program runs many scenarios, since importing a trainer takes longer than they all do.
"""

import json
import os
import sys
from pathlib import Path

import torch

import headrace

# With 12 rows in a step, an epoch has 5 steps, and the last has one record and eleven fillers.
RECORDS = 49
STEP_ROWS = 12
EPOCH_STEPS = 5
EPOCHS = 3

FOLDER = Path(sys.argv[1])
RANK = int(os.environ.get("RANK", 0))
RANKS = int(os.environ.get("WORLD_SIZE", 1))

_report = {}


def loader(files="data", **keywords):
    defaults = {"batch_size": STEP_ROWS // RANKS, "remainder": "pad", "shuffle": True, "seed": 4}
    features = keywords.pop("features", {"id": "int64"})
    return headrace.Loader(
        FOLDER / files, features, rank="auto", framework="torch", **defaults | keywords
    )


def budgeted(**keywords):
    """Its second epoch is longer than the first and the third."""
    job = {"token_budget": 24, "batch_size": None, "shuffle_buffer": 25, "seed": 2}
    return loader(features={"id": "int64", "ids": "int64[-1]"}, **job | keywords)


class Recorder(torch.nn.Module):
    """Its loss is the mean of its rows' ids, so that a filler row would show in that too."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.rows = []

    def forward(self, id, labels=None):
        if self.training:
            self.rows.append(id.tolist())
        return {"loss": (id + self.weight * 0).mean(), "logits": id[:, None].float()}


def report(name, value):
    _report[name] = value
    (FOLDER / f"report-{RANKS}-{RANK}.json").write_text(json.dumps(_report))


def refusal(call):
    try:
        call()
    except (headrace.Error, AttributeError) as error:
        return str(error)
    return "it ran"


def finish():
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
