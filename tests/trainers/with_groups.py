"""Grouped runs through every trainer: with_groups.py FOLDER [resume].

Each run is unbroken and saves after every step, or resumes at the steps in FOLDER/stops.json.
All the trainers share one program, since starting its processes takes longer than they do.
"""

import json
import sys
from functools import partial
from itertools import islice

import lightning
import recording
import torch
import torch.distributed.checkpoint as dcp
import transformers
from accelerate import Accelerator
from grouped_jobs import ENDLESS_STEPS, EPOCHS, grouped, rows_in
from lightning.pytorch.callbacks import ModelCheckpoint
from recording import FOLDER, RANKS, report
from torchdata.stateful_dataloader import StatefulDataLoader

from headrace.integrations.accelerate import prepare
from headrace.integrations.transformers import Trainer

# On several CPU processes Trainer loads its optimizer to "cpu:0", which torch does not know.
torch.serialization.register_package(0, lambda _: None, lambda storage, _: storage)


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.batches = []

    def forward(self, id, labels=None):
        self.batches.append(rows_in({"id": id}))
        return {"loss": self.weight.sum()}

    def training_step(self, batch):
        return self(batch["id"][batch.get("__valid__", ...)])["loss"]

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


class FillerBlindTrainer(Trainer):
    def training_step(self, model, inputs, *arguments):
        loss = super().training_step(model, inputs, *arguments)
        if type(inputs) is not dict:  # A spare row that stands in for a batch of fillers.
            self.model.batches[-1] = []
        return loss


def by_transformers(loader, saved, step):
    arguments = transformers.TrainingArguments(
        saved,
        num_train_epochs=EPOCHS,
        max_steps=ENDLESS_STEPS if loader._spans else -1,
        gradient_accumulation_steps=step_batches(loader),
        save_strategy="no" if step else "steps",
        save_steps=1,
        use_cpu=True,
        disable_tqdm=True,
        ddp_backend="gloo" if RANKS > 1 else None,
    )
    trainer = FillerBlindTrainer(Model(), arguments, train_dataset=loader)
    trainer.train(resume_from_checkpoint=str(saved / f"checkpoint-{step}") if step else None)
    return trainer.model.batches


def by_lightning(loader, saved, step, wrap=lambda loader: loader, checkpoint="after"):
    saving = {"dirpath": saved, "save_top_k": -1, "auto_insert_metric_name": False}
    savers = [
        ModelCheckpoint(filename="after-{step}", every_n_train_steps=1, **saving),
        ModelCheckpoint(filename="end-{step}", **saving),
    ]
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=RANKS,
        strategy="ddp" if RANKS > 1 else "auto",
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_checkpointing=not step,
        callbacks=[] if step else savers,
        accumulate_grad_batches=step_batches(loader),
        **{"max_steps": ENDLESS_STEPS} if loader._spans else {"max_epochs": EPOCHS},
    )
    if not (saved / f"{checkpoint}-{step}.ckpt").exists():
        checkpoint = "after"
    model = Model()
    trainer.fit(
        model, wrap(loader), ckpt_path=saved / f"{checkpoint}-{step}.ckpt" if step else None
    )
    return model.batches


def step_batches(loader):
    return 1 if loader._batch_rows else 6 // RANKS


def loop(loader, batches, save):
    rows = []
    while loader.step < ENDLESS_STEPS if loader._spans else loader.epoch < EPOCHS:
        for batch in islice(batches, ENDLESS_STEPS - loader.step if loader._spans else None):
            rows.append(rows_in(batch))
            if save and len(rows) % step_batches(loader) == 0:
                save(str(loader.step))
    return rows


def by_accelerate(loader, saved, step):
    accelerator = Accelerator(cpu=True)
    batches = prepare(accelerator, loader)
    if step:
        accelerator.load_state(saved / str(step))
    return loop(loader, batches, not step and (lambda name: accelerator.save_state(saved / name)))


def by_dcp(loader, saved, step):
    if step:
        dcp.load({"loader": loader}, checkpoint_id=saved / str(step))

    def save(name):
        dcp.save({"loader": loader}, checkpoint_id=saved / name)

    return loop(loader, loader, not step and save)


WAYS = {
    "transformers": by_transformers,
    "accelerate": by_accelerate,
    "lightning": by_lightning,
    "torchdata": partial(
        by_lightning, wrap=partial(StatefulDataLoader, batch_size=None), checkpoint="end"
    ),
    "dcp": by_dcp,
}

if RANKS > 1:
    torch.distributed.init_process_group("gloo")
for job, steps in json.loads((FOLDER / "stops.json").read_text()).items():
    for way, train in WAYS.items():
        for step in steps if "resume" in sys.argv else [0]:
            loader = grouped(FOLDER, job, RANKS, rank="auto", framework="torch")
            report(f"{way} {job} {step}", train(loader, FOLDER / f"{way}-{job}", step))
            report(f"{way} {job} {step} ends at", loader.step)
recording.finish()
