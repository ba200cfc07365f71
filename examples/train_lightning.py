"""Trains a text classifier with Lightning. Run it again, on any number of GPUs, to go on.

python make_shards.py data
python train_lightning.py data checkpoints --devices 2
"""

import argparse

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from train_torch import FEATURES, GLOBAL_BATCH_SIZE, classifier

import headrace


class Classifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.model = classifier()

    def training_step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(self.model(batch["ids"]), batch["label"])

    def validation_step(self, batch: dict[str, torch.Tensor]) -> None:
        """Sums, since the ranks differ in their filler rows."""
        right = self.model(batch["ids"]).argmax(1) == batch["label"]
        counts = {"right": right[batch["__valid__"]].sum(), "records": batch["__valid__"].sum()}
        self.log_dict(counts, reduce_fx="sum", sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.02)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("checkpoints")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--devices", type=int, default=1)
    given = parser.parse_args()

    trainer = lightning.Trainer(
        devices=given.devices,
        max_epochs=given.epochs,
        callbacks=[ModelCheckpoint(given.checkpoints, save_last=True)],
        logger=False,
    )
    job = {
        "batch_size": GLOBAL_BATCH_SIZE // trainer.world_size,
        "rank": "auto",
        "framework": "torch",
    }
    training = headrace.Loader(given.data, FEATURES, shuffle=True, seed=1, remainder="drop", **job)
    validation = headrace.Loader(given.data, FEATURES, remainder="pad", **job)
    trainer.fit(Classifier(), training, validation, ckpt_path="last")

    right, records = (int(trainer.callback_metrics[name]) for name in ("right", "records"))
    trainer.print(f"step {training.step}: accuracy {right / records:.3f} over {records} records")


if __name__ == "__main__":
    main()
