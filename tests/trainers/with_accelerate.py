import recording
import torch
from accelerate import Accelerator
from recording import EPOCHS, FOLDER, RANKS, Recorder, loader, refusal, report

from headrace.integrations.accelerate import prepare


def train(name, start=None, skip=0, accumulation=1):
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=accumulation)
    recorder = Recorder()
    model, optimizer = accelerator.prepare(recorder, torch.optim.SGD(recorder.parameters()))
    batches = prepare(accelerator, loader())
    if start:
        accelerator.load_state(FOLDER / start)
    rows, syncs = [], []
    while batches.loader.epoch < EPOCHS:
        for batch in accelerator.skip_first_batches(batches, skip) if skip else batches:
            with accelerator.accumulate(model):
                accelerator.backward(model(batch["id"])["loss"])
                optimizer.step()
                syncs.append(accelerator.sync_gradients)
            rows.append(batch["id"][batch["__valid__"]].tolist())
            accelerator.save_state(FOLDER / f"{name}-{RANKS}/{batches.loader.step}")
        skip = 0
    accelerator.wait_for_everyone()
    return rows if accumulation == 1 else syncs


report("unbroken", train("unbroken"))
for ranks in {RANKS, 2}:
    for step in 7, 10:
        report(f"from {ranks} at {step}", train("resumed", f"unbroken-{ranks}/{step}"))
report("skipped", train("resumed", f"unbroken-{RANKS}/7", skip=2))
report("syncs", train("accumulated", accumulation=2))

accelerator = Accelerator(cpu=True)
gathered = [[] for _ in range(5)]
for batch in prepare(accelerator, loader(shuffle=False)):
    gather, ids = accelerator.gather_for_metrics, batch["id"]
    kinds = [
        gather({"id": ids})["id"],
        gather(ids.tolist()),
        gather(ids.numpy()),
        gather(tuple(map(str, ids.tolist()))),
        gather(ids, use_gather_object=True),
    ]
    for rows, kind in zip(gathered, kinds, strict=True):
        rows += map(int, kind)
report("evaluated", list(map(sorted, gathered)))

bare = accelerator.prepare(loader())
report("bare", [batch["id"][batch["__valid__"]].tolist() for _ in range(EPOCHS) for batch in bare])
report("bare skipped", refusal(lambda: accelerator.skip_first_batches(bare, 2)))
wrapped = accelerator.prepare(torch.utils.data.DataLoader(loader(), batch_size=None))
report("wrapped", refusal(lambda: next(iter(wrapped))))
recording.finish()
