"""Trains a text classifier with DDP. Run it again, on any number of ranks, and it goes on.

python make_shards.py data
torchrun --nproc-per-node 2 train_torch.py data checkpoint.pt
"""

import argparse
import gc
import os
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, it would keep the process group alive at the exit.
from make_shards import TOPIC_WORDS, TOPICS

import headrace

FEATURES = {"ids": "int64[-1]", "label": "int64"}
GLOBAL_BATCH_SIZE = 96
CHECKPOINT_STEPS = 20


def classifier() -> torch.nn.Module:
    return torch.nn.Sequential(
        torch.nn.EmbeddingBag(1 + TOPICS * TOPIC_WORDS, 16, padding_idx=0),
        torch.nn.Linear(16, TOPICS),
    )


def accuracy(model: torch.nn.Module, data: str, device: torch.device) -> float:
    """With remainder="pad" the ranks stay in step, and each record counts once."""
    loader = headrace.Loader(data, FEATURES, rank="auto", remainder="pad", device=device)
    counts = torch.zeros(2, device=device)
    with torch.no_grad():
        for batch in loader:
            right = model(batch["ids"]).argmax(1) == batch["label"]
            counts += torch.stack([(right & batch["__valid__"]).sum(), batch["__valid__"].sum()])
    dist.all_reduce(counts)
    return float(counts[0] / counts[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    given = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("gloo" if device.type == "cpu" else "nccl")
    leads = dist.get_rank() == 0

    model = classifier().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    loader = headrace.Loader(
        given.data,
        FEATURES,
        batch_size=GLOBAL_BATCH_SIZE // dist.get_world_size(),
        drop_remainder=True,
        shuffle=True,
        seed=1,
        rank="auto",
        device=device,
    )

    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if given.checkpoint.exists():
        for name, state in torch.load(given.checkpoint, map_location="cpu").items():
            parts[name].load_state_dict(state)
    if leads:
        print(f"starting at step {loader.step}")

    parallel = torch.nn.parallel.DistributedDataParallel(model)
    while loader.epoch < given.epochs:
        for batch in loader:
            loss = torch.nn.functional.cross_entropy(parallel(batch["ids"]), batch["label"])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            # The position is the same on every rank, so one of them saves it.
            if leads and loader.step % CHECKPOINT_STEPS == 0:
                unfinished = given.checkpoint.with_suffix(".unfinished")
                torch.save({name: part.state_dict() for name, part in parts.items()}, unfinished)
                unfinished.replace(given.checkpoint)
        score = accuracy(model, given.data, device)
        if leads:
            print(f"step {loader.step}: accuracy {score:.3f}")


if __name__ == "__main__":
    main()
    gc.collect()  # The model holds the process group, whose threads must end before Python does.
    dist.barrier()
    dist.destroy_process_group()
