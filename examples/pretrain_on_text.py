"""Pre-trains a tiny Llama on raw text. Run it again, on 1, 2, 3, 4 or 6 ranks, to go on.

python make_text.py data
torchrun --nproc-per-node 2 pretrain_on_text.py data/text data/tokenizer base
"""

import argparse
import gc
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.nn  # Imported later, it would keep the process group alive at the exit.
import transformers

import headrace

FEATURES = {
    "ids": "int64[-1],from=text,tokenize",
    "targets": "int64[-1],from=text,tokenize,labels=shifted",
}
GLOBAL_BATCH_SIZE = 12
CHECKPOINT_STEPS = 40


def losses(model: Any, batch: dict[str, torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    """The sum of this rank's losses, and the targets of all ranks."""
    # From position_ids, the model sees where one document ends and the next begins.
    logits = model(batch["ids"], position_ids=batch["positions"], use_cache=False).logits
    targets = batch["targets"].flatten()
    count = (targets != -100).sum()
    dist.all_reduce(count)
    return torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets, reduction="sum"), count


@torch.no_grad()  # type: ignore[untyped-decorator]
def validate(model: Any, loader: headrace.Loader) -> float:
    loss, count = torch.tensor([losses(model, batch) for batch in loader]).sum(0)
    dist.all_reduce(loss)
    return float(loss / count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", help="Parquet files with the columns text and score")
    parser.add_argument("tokenizer", help="a model's folder")
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=200)
    given = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(given.tokenizer)
    job: dict[str, Any] = {
        "tokenizer": tokenizer,
        "where": "score >= 3",
        "pack": "best_fit",
        "pack_length": 64,
        "end_of_document": tokenizer.eos_token_id,
        "position_ids": "positions",
        "batch_size": GLOBAL_BATCH_SIZE // dist.get_world_size(),
        "rank": "auto",
        "framework": "torch",
    }
    training = headrace.Loader(
        given.text, FEATURES, subset="0:0.95", shuffle=True, epochs=0, steps=given.steps, **job
    )
    validation = headrace.Loader(given.text, FEATURES, subset="0.95:1", remainder="pad", **job)

    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    model = transformers.LlamaForCausalLM(config)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    parts = {"model": model, "optimizer": optimizer, "loader": training}
    if saved := sorted(given.output.glob("step-*.pt")):
        for name, state in torch.load(saved[-1]).items():
            parts[name].load_state_dict(state)
    leads = dist.get_rank() == 0
    if leads:
        given.output.mkdir(parents=True, exist_ok=True)
        print(f"starting at step {training.step}")

    parallel = torch.nn.parallel.DistributedDataParallel(model)
    for batch in training:
        loss, count = losses(parallel, batch)
        # Gradients are averaged over the ranks. This gives every target the same weight.
        (loss / count * dist.get_world_size()).backward()
        optimizer.step()
        optimizer.zero_grad()
        if training.step % CHECKPOINT_STEPS == 0:
            validation_loss = validate(model, validation)
            if leads:
                print(f"step {training.step}: validation loss {validation_loss:.5f}")
                partial = given.output / "partial.pt"
                torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
                partial.rename(given.output / f"step-{training.step:08}.pt")
    if leads:
        model.save_pretrained(given.output)
        tokenizer.save_pretrained(given.output)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    main()
    gc.collect()  # The model holds the process group, whose threads must end before Python does.
    dist.barrier()
    dist.destroy_process_group()
