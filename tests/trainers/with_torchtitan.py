"""torchtitan's trainer needs a GPU, and most of its modules a newer torch.

So only its loader's base class, its microbatch and its configuration are real here.
"""

import importlib.util
import json
import sys
import types
from importlib.machinery import ModuleSpec
from pathlib import Path
from unittest.mock import MagicMock

import torch.distributed.checkpoint as dcp

INSTALLED = Path(importlib.util.find_spec("torchtitan").origin).parents[1]
REAL = ("components.data.loader", "components.data.types", "config.configurable")


class StandIn(types.ModuleType):
    IGNORE_INDEX = -100

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        if name == "Configurable":
            return importlib.import_module("torchtitan.config.configurable").Configurable
        return MagicMock()


class Importer:
    def find_spec(self, name, *_):
        package, _, module = name.partition(".")
        if package == "torchtitan" and module in REAL:
            path = INSTALLED / f"{name.replace('.', '/')}.py"
            return importlib.util.spec_from_file_location(name, path)
        if package in ("torchtitan", "grain"):
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec):
        return StandIn(spec.name)

    def exec_module(self, module):
        pass


sys.meta_path.insert(0, Importer())
from headrace.integrations.torchtitan import DataLoader  # noqa: E402

FOLDER = Path(sys.argv[1])


def build(rank=0, ranks=1, tokens=24, config=None, **keywords):
    """As its trainer does."""
    return (config or DataLoader.Config(files=FOLDER / "data", key="ids", **keywords)).build(
        dp_world_size=ranks,
        dp_rank=rank,
        tokenizer=None,
        max_context_length=8,
        num_tokens_per_microbatch=tokens,
    )


def listed(microbatch):
    counts = {"losses": microbatch.loss_token_counts, "routed": microbatch.routing_token_counts}
    return {
        name: part.tolist() for name, part in (microbatch.to_input_dict("cpu") | counts).items()
    }


def take(batches, count):
    return [listed(next(batches)) for _ in range(count)]


report = {"epoch": list(map(listed, build(repeat=False)))}
report["ranks"] = [take(iter(build(rank, 2)), 4) for rank in (0, 1)]
loader = build()
batches = iter(loader)
take(batches, 5)
dcp.save({"dataloader": loader}, checkpoint_id=FOLDER / "checkpoint")
report["unbroken"] = take(batches, 40)
loader.close()

loader = build()
dcp.load({"dataloader": loader}, checkpoint_id=FOLDER / "checkpoint")
report["resumed"] = take(iter(loader), 40)

report["epochs of ranks"] = [list(map(listed, build(rank, 2, repeat=False))) for rank in (0, 1)]
pair = [build(rank, 2) for rank in (0, 1)]
running = list(map(iter, pair))
for batches in running:
    take(batches, 5)
dcp.save({"dataloader": pair[0]}, checkpoint_id=FOLDER / "first rank")
report["two ranks"] = [take(batches, 20) for batches in running]
three = [build(rank, 3, tokens=16) for rank in range(3)]
for loader in three:
    dcp.load({"dataloader": loader}, checkpoint_id=FOLDER / "first rank")
report["three ranks"] = [take(iter(loader), 20) for loader in three]

exec(sys.argv[2], {"config": (job := types.SimpleNamespace())})  # The manual's example.
report["manual"] = take(iter(build(config=job.dataloader)), 45)
print(json.dumps(report))
