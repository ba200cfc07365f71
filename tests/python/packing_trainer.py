"""One rank of test_ranks.py's packed mix: packing_trainer.py FOLDER STEPS."""

import json
import sys
from pathlib import Path

import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from records import packed_mix

folder, steps = Path(sys.argv[1]), int(sys.argv[2])
checkpoint = folder / "checkpoint"
dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()
keywords = {"rank": "auto", "batch_size": 6 // ranks, "steps": steps, "splits": 2}
logs = folder / f"logs-{ranks}"
logs.mkdir(exist_ok=True)

loader = packed_mix(folder, **keywords)
if checkpoint.exists():
    dcp.load({"loader": loader}, checkpoint_id=checkpoint)

with open(logs / f"rank-{rank}", "w") as log:
    for batch in loader:
        print(json.dumps({"step": loader.step - 1, "ids": batch["ids"].tolist()}), file=log)
dcp.save({"loader": loader}, checkpoint_id=checkpoint)
dist.barrier()
dist.destroy_process_group()
