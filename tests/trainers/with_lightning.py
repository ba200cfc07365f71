from functools import partial
from itertools import accumulate
from unittest.mock import patch

import lightning
import recording
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from recording import EPOCHS, FOLDER, RANKS, budgeted, loader, refusal, report
from torchdata.stateful_dataloader import StatefulDataLoader

import headrace


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.recorder = recording.Recorder()
        self.rows, self.validated, self.validated_after = [], [], []

    def training_step(self, batch):
        if isinstance(batch, list):
            batch = {name: torch.cat([each[name] for each in batch]) for name in batch[0]}
        self.rows.append(batch["id"][batch["__valid__"]].tolist())
        return self.recorder(batch["id"])["loss"]

    def on_validation_start(self):
        self.validated.append([])
        self.validated_after.append(len(self.rows))

    def validation_step(self, batch):
        self.validated[-1] += batch["id"][batch["__valid__"]].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())


class Reloading(Model):
    def train_dataloader(self):
        return loader()


def fit(name, data, start=None, model=None, validation=None, **keywords):
    """Checkpoints are named after-STEP as a step ends, and end-STEP as an epoch does."""
    saving = {"dirpath": FOLDER / f"{name}-{RANKS}", "save_top_k": -1}
    saving |= {"auto_insert_metric_name": False, "enable_version_counter": False}
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=RANKS,
        strategy="ddp" if RANKS > 1 else "auto",
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        callbacks=[
            ModelCheckpoint(filename="after-{step}", every_n_train_steps=1, **saving),
            ModelCheckpoint(filename="end-{step}", **saving),
        ],
        **{"max_epochs": EPOCHS} | keywords,
    )
    model = model or Model()
    trainer.fit(model, data, validation, ckpt_path=start and FOLDER / f"{start}.ckpt")
    return model


def run_and_resume(name, make, starts, **keywords):
    report(name, fit(name, make(), **keywords).rows)
    for start in starts:
        rows, path = [], f"{name}-{RANKS}/{start}"
        said = refusal(lambda: rows.extend(fit("x", make(), path, **keywords).rows))  # noqa: B023
        report(f"{name} {start}", rows or said)


# As in most programs, this happens before there is a process group.
early = loader()
len(early), next(iter(early))
model = fit("unbroken", early, validation=loader(shuffle=False))
report("unbroken", model.rows)
report("validated", model.validated)
for ranks in {RANKS, 2}:
    for step, start in (7, "after-7"), (10, "end-10"):
        resumed = fit("x", loader(), f"unbroken-{ranks}/{start}", validation=loader(shuffle=False))
        report(f"from {ranks} at {step}", resumed.rows)

STARTS = ["after-7", "after-10", "end-10"]
run_and_resume("bare", loader, STARTS)
run_and_resume("stateful", lambda: StatefulDataLoader(loader(), batch_size=None), STARTS)
run_and_resume("wrapped", lambda: torch.utils.data.DataLoader(loader(), batch_size=None), STARTS)
run_and_resume("by steps", loader, STARTS, max_epochs=-1, max_steps=15)
fit("stopped", loader(), max_epochs=-1, max_steps=7)
report("stopped", fit("x", loader(), f"stopped-{RANKS}/end-7", max_epochs=-1, max_steps=15).rows)
report("reloaded", fit("x", None, model=Reloading(), reload_dataloaders_every_n_epochs=1).rows)
run_and_resume("limited", loader, ["after-3", "after-4", "end-4"], limit_train_batches=2)
by_steps = {"limit_train_batches": 2, "max_epochs": -1, "max_steps": 6}
run_and_resume("limited by steps", loader, ["after-3", "after-4", "end-4"], **by_steps)
report("limited to 1", fit("x", loader(), limit_train_batches=1).rows)

if RANKS == 1:
    starts = ["after-2", "after-4", "after-5", "end-5", "after-7", "end-10"]
    run_and_resume("cycling", lambda: [loader(), loader(batch_size=25)], starts)
    plain = budgeted()
    epoch_ends = list(accumulate(len(list(plain)) for _ in range(EPOCHS)))
    near_ends = [f"after-{end + offset}" for end in epoch_ends[:2] for offset in (-1, 0, 1)]
    starts = near_ends + [f"end-{end}" for end in epoch_ends[:2]]
    run_and_resume("budgeted", budgeted, starts)
    run_and_resume("budgeted by steps", budgeted, starts, max_epochs=-1, max_steps=epoch_ends[-1])
    fit("validated", budgeted(), model=(model := Model()), validation=loader(shuffle=False))
    report("validated after", model.validated_after)
    # Version 0.1 had no len() for it, so Lightning ran each loop to its end before saving.
    with patch.object(headrace.Loader, "__len__", side_effect=TypeError):
        run_and_resume("unsized", budgeted, starts)
    report("sized", fit("x", budgeted()).rows)
    for start in starts:
        report(f"sized {start}", fit("x", budgeted(), f"unsized-1/{start}").rows)
    run_and_resume("endless", lambda: budgeted(epochs=0), near_ends, max_epochs=-1, max_steps=20)
    ramped = partial(loader, batch_size=4, allow_changes="global_batch_size")
    report("ramped", fit("ramped", ramped(), "unbroken-1/after-7").rows)
    report("ramped at 20", fit("x", ramped(), "ramped-1/after-20").rows)
recording.finish()
