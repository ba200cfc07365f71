import recording
import torch
import transformers
from recording import EPOCHS, FOLDER, RANKS, Recorder, loader, packed, refusal, report

from headrace.integrations.transformers import Trainer

# On several CPU processes Trainer loads its optimizer to "cpu:0", which torch does not know.
torch.serialization.register_package(0, lambda _: None, lambda storage, _: storage)


def make(name, kind=Trainer, data=None, arguments=None, **keywords):
    defaults = {"num_train_epochs": EPOCHS, "save_steps": 1, "use_cpu": True, "disable_tqdm": True}
    args = transformers.TrainingArguments(
        FOLDER / f"{name}-{RANKS}",
        ddp_backend="gloo" if RANKS > 1 else None,
        **defaults | (arguments or {}),
    )
    return kind(Recorder(), args, train_dataset=(data or loader)(), **keywords)


def train(name, start=None, **keywords):
    trainer = make(name, **keywords)
    trainer.train(resume_from_checkpoint=start and str(FOLDER / start))
    return trainer.model.rows


def labelled():
    return loader(features={"id": "int64", "labels": "int64,from=id"}, shuffle=False)


def keep(prediction):
    return {"ids": sorted(prediction.label_ids.tolist()), "logits": len(prediction.predictions)}


class Bare(transformers.Trainer):
    def get_train_dataloader(self):
        return self.train_dataset


class Wrapped(transformers.Trainer):
    def get_train_dataloader(self):
        return torch.utils.data.DataLoader(self.train_dataset, batch_size=None)


def no_fillers():
    return loader(remainder="drop")


report("unbroken", train("unbroken"))
for ranks in {RANKS, 2}:
    for step in 7, 10:
        report(f"from {ranks} at {step}", train("resumed", f"unbroken-{ranks}/checkpoint-{step}"))

metrics = make("evaluated", compute_metrics=keep).evaluate(labelled())
report("evaluated", [metrics["eval_ids"], metrics["eval_logits"], metrics["eval_loss"]])

accumulating = {"arguments": {"gradient_accumulation_steps": 2}}
report("accumulated", train("accumulated", **accumulating))
report("accumulated at 4", train("resumed", f"accumulated-{RANKS}/checkpoint-4", **accumulating))
report("other step", refusal(lambda: train("x", f"unbroken-{RANKS}/checkpoint-2", **accumulating)))

report("stock", refusal(lambda: train("x", kind=transformers.Trainer)))
report("collator", refusal(lambda: train("x", data_collator=list)))
for name, kind in ("bare", Bare), ("wrapped", Wrapped):
    report(name, train(name, kind=kind, data=no_fillers))
    for step in 6, 8:
        rows, start = [], f"{name}-{RANKS}/checkpoint-{step}"
        said = refusal(lambda: rows.extend(train("x", start, kind=kind, data=no_fillers)))  # noqa: B023
        report(f"{name} at {step}", rows or said)

if RANKS == 1:
    for name, epochs in ("packed", 1), ("endless", 0):
        job = {"data": lambda epochs=epochs: packed(epochs=epochs), "arguments": {"max_steps": 16}}
        report(name, train(name, **job))
        for step in 3, 6, 9:
            report(f"{name} at {step}", train("resumed", f"{name}-1/checkpoint-{step}", **job))
recording.finish()
