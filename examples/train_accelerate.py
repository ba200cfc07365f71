"""Trains a text classifier with Accelerate. Run it again, on any number of GPUs, to go on.

python make_shards.py data
torchrun --nproc-per-node 2 train_accelerate.py data checkpoint
"""

import argparse
from pathlib import Path

import torch
from accelerate import Accelerator
from train_torch import CHECKPOINT_STEPS, FEATURES, GLOBAL_BATCH_SIZE, classifier

import headrace
from headrace.integrations.accelerate import prepare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()

    accelerator = Accelerator(cpu=given.cpu)
    model = classifier()
    model, optimizer = accelerator.prepare(model, torch.optim.Adam(model.parameters(), lr=0.02))

    job = {"batch_size": GLOBAL_BATCH_SIZE // accelerator.num_processes, "rank": "auto"}
    loader = headrace.Loader(given.data, FEATURES, shuffle=True, seed=1, remainder="drop", **job)
    training = prepare(accelerator, loader)
    evaluation = prepare(accelerator, headrace.Loader(given.data, FEATURES, remainder="pad", **job))
    if given.checkpoint.exists():
        accelerator.load_state(given.checkpoint)

    while loader.epoch < given.epochs:
        for batch in training:
            loss = torch.nn.functional.cross_entropy(model(batch["ids"]), batch["label"])
            optimizer.zero_grad()
            accelerator.backward(loss)
            optimizer.step()
            if loader.step % CHECKPOINT_STEPS == 0:
                accelerator.save_state(given.checkpoint)

    with torch.no_grad():
        right = torch.cat(
            [
                accelerator.gather_for_metrics(model(batch["ids"]).argmax(1) == batch["label"])
                for batch in evaluation
            ]
        )
    accuracy = right.float().mean()
    accelerator.print(f"step {loader.step}: accuracy {accuracy:.3f} over {len(right)} records")
    # Without this, a CPU process that exits right after its last gather sometimes aborts.
    del model
    accelerator.free_memory()
    accelerator.end_training()


if __name__ == "__main__":
    main()
