"""Trains a small language model on a packed mix. Run it again, on 1, 2, 3, 4 or 6 ranks, to go on.

python make_shards.py data
torchrun --nproc-per-node 2 train_language_model.py data checkpoint
"""

import argparse
import gc
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from make_shards import TOPIC_WORDS, TOPICS
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

import headrace

END = 1 + TOPICS * TOPIC_WORDS
ROW_TOKENS = 64
GLOBAL_BATCH_SIZE = 12
CHECKPOINT_STEPS = 40
WIDTH = 32


class Model(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words = torch.nn.Embedding(END + 1, WIDTH)
        self.places = torch.nn.Embedding(ROW_TOKENS, WIDTH)
        self.layer = torch.nn.TransformerEncoderLayer(WIDTH, 1, 2 * WIDTH, 0, batch_first=True)
        self.head = torch.nn.Linear(WIDTH, END + 1)

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """The loss. A token sees, and predicts, only its own document."""
        ids, segments = batch["ids"], batch["segments"]
        visible = (segments[:, :, None] == segments[:, None, :]).tril()
        hidden = self.layer(self.words(ids) + self.places(batch["position_ids"]), src_mask=~visible)
        logits = self.head(hidden).transpose(1, 2)
        return torch.nn.functional.cross_entropy(logits, batch["targets"])


def make_loader(data: Path, steps: int) -> headrace.Loader:
    return headrace.Loader(
        [
            headrace.Source(data / "train-0.tfrecord", weight=9),
            headrace.Source(data / "train-[1-3].tfrecord", weight=1),
        ],
        {"ids": "int64[-1]", "targets": "int64[-1],from=ids,labels=shifted"},
        pack="best_fit",
        pack_length=ROW_TOKENS,
        end_of_document=END,
        segment_ids="segments",
        position_ids="position_ids",
        batch_size=GLOBAL_BATCH_SIZE // dist.get_world_size(),
        shuffle=True,
        seed=1,
        epochs=0,
        steps=steps,
        rank="auto",
        framework="torch",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--steps", type=int, default=200)
    given = parser.parse_args()

    leads = dist.get_rank() == 0
    model = torch.nn.parallel.DistributedDataParallel(Model())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    loader = make_loader(given.data, given.steps)

    def state() -> dict[str, object]:
        weights, moments = get_state_dict(model, optimizer)
        return {"model": weights, "optimizer": moments, "loader": loader}

    # .metadata is written last, so a checkpoint that has it is whole.
    if saved := sorted(given.checkpoint.glob("step-*/.metadata")):
        loaded = state()
        dcp.load(loaded, checkpoint_id=saved[-1].parent)
        set_state_dict(
            model, optimizer, model_state_dict=loaded["model"], optim_state_dict=loaded["optimizer"]
        )
    if leads:
        print(f"starting at step {loader.step}")

    for batch in loader:
        loss = model(batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if loader.step % CHECKPOINT_STEPS == 0:
            dcp.save(state(), checkpoint_id=given.checkpoint / f"step-{loader.step:08}")
            if leads:
                print(f"step {loader.step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    dist.init_process_group("gloo")
    main()
    gc.collect()  # The model holds the process group, whose threads must end before Python does.
    # Ending straight after a save can hang while the group is torn down.
    dist.barrier()
    dist.destroy_process_group()
