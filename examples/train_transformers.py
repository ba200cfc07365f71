"""Trains a small BERT with Transformers' Trainer. Run it again, on any number of GPUs, to go on.

python make_shards.py data
torchrun --nproc-per-node 2 train_transformers.py data checkpoints
"""

import argparse
import os

import transformers
from make_shards import TOPIC_WORDS, TOPICS
from transformers.trainer_utils import get_last_checkpoint

import headrace
from headrace.integrations.transformers import Trainer

# The names are those of the model's arguments.
FEATURES = {"input_ids": "int64[-1],from=ids,mask=attention_mask", "labels": "int64,from=label"}
GLOBAL_BATCH_SIZE = 96


def measure(prediction: transformers.EvalPrediction) -> dict[str, float]:
    right = prediction.predictions.argmax(1) == prediction.label_ids
    return {"accuracy": right.mean(), "records": len(right)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("checkpoints")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()

    arguments = transformers.TrainingArguments(
        given.checkpoints,
        num_train_epochs=given.epochs,
        learning_rate=0.01,
        save_steps=20,
        use_cpu=given.cpu,
    )
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=1 + TOPICS * TOPIC_WORDS,
        num_labels=TOPICS,
        hidden_size=24,
        intermediate_size=24,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    job = {
        "batch_size": GLOBAL_BATCH_SIZE // arguments.world_size,
        "rank": "auto",
        "remainder": "pad",
    }
    trainer = Trainer(
        transformers.BertForSequenceClassification(config),
        arguments,
        train_dataset=headrace.Loader(given.data, FEATURES, shuffle=True, seed=1, **job),
        eval_dataset=headrace.Loader(given.data, FEATURES, **job),
        compute_metrics=measure,
    )
    os.makedirs(given.checkpoints, exist_ok=True)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(given.checkpoints))
    metrics = trainer.evaluate()
    if trainer.is_world_process_zero():
        print(
            f"step {trainer.train_dataset.step}: accuracy {metrics['eval_accuracy']:.3f} "
            f"over {metrics['eval_records']} records"
        )


if __name__ == "__main__":
    main()
