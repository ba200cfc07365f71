"""Runs the examples of docs/guides/trainers.md, given as JSON, and reports what each trains on.

A record's label is its number. This runs in a folder with data/train and data/validation.
"""

import contextlib
import json
import os
import sys
from pathlib import Path

import accelerate
import lightning
import torch
import transformers

import headrace

EXAMPLES = json.loads(sys.argv[1])
FEATURES = {"labels": "int64,from=label"}


def run(name, **names):
    [code] = [code for code in EXAMPLES if name in code]
    exec(code, names)
    return names


class Model(lightning.LightningModule):
    """It notes the records that it is given, by Transformers or by Lightning."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.seen = {"trained": [], "validated": []}

    def forward(self, labels, input_ids=None, attention_mask=None):
        self.seen["trained" if self.training else "validated"] += labels.tolist()
        return {"loss": self.weight**2}

    def training_step(self, batch):
        return self(batch["labels"])

    def validation_step(self, batch):
        self(batch["labels"][batch["__valid__"]])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def with_transformers():
    arguments = transformers.TrainingArguments(
        "output", num_train_epochs=1, eval_strategy="epoch", save_strategy="no", use_cpu=True
    )
    return run("integrations.transformers", model=Model(), arguments=arguments)["model"].seen


def with_accelerate(steps_max):
    trained = []

    def step(batch):
        if len(trained) == steps_max:
            raise InterruptedError
        trained.append(batch["labels"].tolist())

    loader = headrace.Loader("data/train", FEATURES, shuffle=True, rank="auto")
    accelerator = accelerate.Accelerator(cpu=True)
    with contextlib.suppress(InterruptedError):
        run("integrations.accelerate", os=os, accelerator=accelerator, loader=loader, step=step)
    return trained


def with_lightning():
    trainer = lightning.Trainer(
        accelerator="cpu", max_epochs=1, num_sanity_val_steps=0, logger=False
    )
    names = {"headrace": headrace, "features": FEATURES, "trainer": trainer, "model": Model()}
    return run("trainer.fit", **names)["model"].seen


report = {
    "transformers": with_transformers(),
    "accelerate": [with_accelerate(steps_max) for steps_max in (4, None)],
    "lightning": with_lightning(),
}
Path("report.json").write_text(json.dumps(report))
