"""One rank of test_ranks.py's job: killed_trainer.py KEYWORDS CHECKPOINT LOGS KILL_AT_STEP."""

import json
import os
import signal
import sys
from pathlib import Path

import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh

import headrace

keywords, kill_at = json.loads(sys.argv[1]), int(sys.argv[4])
checkpoint, logs = Path(sys.argv[2]), Path(sys.argv[3])
dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()

# Each way to name the rank has its turn.
ways = {
    2: {"rank": "auto"},
    3: {"group": init_device_mesh("cpu", (ranks,))},
    1: {"group": dist.group.WORLD},
}
loader = headrace.Loader(features={"id": "int64"}, framework="torch", **keywords, **ways[ranks])
if checkpoint.exists():
    dcp.load({"loader": loader}, checkpoint_id=checkpoint)

with open(logs / f"rank-{rank}", "w", buffering=1) as log:
    for epoch in range(loader.epoch, 2):
        loader.set_epoch(epoch)
        for batch in loader:
            line = {"step": loader.step - 1, "ids": batch["id"][batch["__valid__"]].tolist()}
            print(json.dumps(line), file=log)
            dist.barrier()
            if loader.step % 5 == 0:
                dcp.save({"loader": loader}, checkpoint_id=checkpoint)
            if loader.step == kill_at and rank == ranks - 1:
                os.kill(os.getpid(), signal.SIGKILL)
dist.destroy_process_group()
