from functools import partial

import recording
import torch
import transformers
from recording import EPOCHS, FOLDER, RANKS, Recorder, budgeted, loader, refusal, report

from headrace.integrations.transformers import Trainer

# On several CPU processes Trainer loads its optimizer to "cpu:0", which torch does not know.
torch.serialization.register_package(0, lambda _: None, lambda storage, _: storage)


def make(name, kind=Trainer, data=None, arguments=None, model=None, **keywords):
    defaults = {"num_train_epochs": EPOCHS, "save_steps": 1, "use_cpu": True, "disable_tqdm": True}
    args = transformers.TrainingArguments(
        FOLDER / f"{name}-{RANKS}",
        ddp_backend="gloo" if RANKS > 1 else None,
        **defaults | (arguments or {}),
    )
    return kind(model or Recorder(), args, train_dataset=(data or loader)(), **keywords)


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


def language_model(files, rows):
    """The losses of an epoch's steps and of evaluation, with so many rows in a step."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=64, num_hidden_layers=1, use_cache=False, **sizes)
    features = {
        "input_ids": "int64[-1],mask=attention_mask",
        "labels": "int64[-1],from=input_ids,pad=-100",
    }
    job = {"features": features, "shuffle": False, "splits": 2, "batch_size": rows // RANKS}
    data = partial(loader, files, **job)
    logging = {"num_train_epochs": 1, "logging_steps": 1, "learning_rate": 0.01}
    model = transformers.LlamaForCausalLM(config)
    trainer = make("language", data=data, arguments=logging, model=model)
    trainer.train()
    steps = [entry for entry in trainer.state.log_history if "loss" in entry]
    figures = [entry[name] for entry in steps for name in ("loss", "grad_norm")]
    return [*figures, trainer.evaluate(data())["eval_loss"]]


# In the last step the second process has no record; then fewer than the first; then never had one.
jobs = ("13 sentences", 12), ("13 sentences", 8), ("1 sentence", 4)
report("language model", [figure for job in jobs for figure in language_model(*job)])

accumulating = {"arguments": {"gradient_accumulation_steps": 2}}
report("accumulated", train("accumulated", **accumulating))
report("accumulated at 4", train("resumed", f"accumulated-{RANKS}/checkpoint-4", **accumulating))
report("other step", refusal(lambda: train("x", f"unbroken-{RANKS}/checkpoint-3", **accumulating)))

report("stock", refusal(lambda: train("x", kind=transformers.Trainer)))
report("collator", refusal(lambda: train("x", data_collator=list)))
for name, kind in ("bare", Bare), ("wrapped", Wrapped):
    report(name, train(name, kind=kind, data=no_fillers))
    for step in 6, 8:
        rows, start = [], f"{name}-{RANKS}/checkpoint-{step}"
        said = refusal(lambda: rows.extend(train("x", start, kind=kind, data=no_fillers)))  # noqa: B023
        report(f"{name} at {step}", rows or said)

if RANKS == 1:
    jobs = {
        "budgeted": {"data": budgeted},
        "budgeted by steps": {"data": budgeted, "arguments": {"max_steps": 19}},
        "endless": {"data": partial(budgeted, epochs=0), "arguments": {"max_steps": 19}},
    }
    for name, job in jobs.items():
        report(name, train(name, **job))
        for step in 6, 12, 13:
            report(f"{name} at {step}", train("resumed", f"{name}-1/checkpoint-{step}", **job))
    report("over", train("resumed", "budgeted-1/checkpoint-19", data=budgeted))
    ramped = partial(loader, batch_size=4, allow_changes="global_batch_size")
    report("ramped", train("ramped", "unbroken-1/checkpoint-7", data=ramped))
    report("ramped at 20", train("resumed", "ramped-1/checkpoint-20", data=ramped))
recording.finish()
