"""Fine-tunes a model on chats with Transformers' Trainer. Run it again, on other ranks, to go on.

The model `base` is what pretrain_on_text.py wrote. Any causal model with a chat template will do.

torchrun --nproc-per-node 2 finetune_on_chats.py data/chats.jsonl base tuned
"""

import argparse
import os
from typing import Any

import transformers
from transformers.trainer_utils import get_last_checkpoint

import headrace
from headrace.integrations.transformers import Trainer

FEATURES = {"input_ids": "int64[-1],mask=attention_mask", "labels": "int64[-1],labels"}
GLOBAL_BATCH_SIZE = 24


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", help="JSON or Parquet files with the field messages")
    parser.add_argument("model")
    parser.add_argument("checkpoints")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--learning-rate", type=float, default=0.01, help="for a tiny model")
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()

    arguments = transformers.TrainingArguments(
        given.checkpoints,
        num_train_epochs=given.epochs,
        learning_rate=given.learning_rate,
        logging_steps=10,
        save_steps=50,
        use_cpu=given.cpu,
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(given.model)
    model = transformers.AutoModelForCausalLM.from_pretrained(given.model)
    job: dict[str, Any] = {
        "map": headrace.Chat(tokenizer, max_length=1024),
        "batch_size": GLOBAL_BATCH_SIZE // arguments.world_size,
        "rank": "auto",
    }
    training = headrace.Loader(
        given.chats, FEATURES, subset="0:0.9", shuffle=True, remainder="drop", **job
    )
    validation = headrace.Loader(given.chats, FEATURES, subset="0.9:1", remainder="pad", **job)
    trainer = Trainer(model, arguments, train_dataset=training, eval_dataset=validation)
    os.makedirs(given.checkpoints, exist_ok=True)
    trainer.train(resume_from_checkpoint=get_last_checkpoint(given.checkpoints))
    metrics = trainer.evaluate()

    if trainer.is_world_process_zero():
        question = [{"role": "user", "content": "Where is the frog?"}]
        prompt = tokenizer.apply_chat_template(
            question, add_generation_prompt=True, return_tensors="pt"
        ).to(model.device)
        answer = model.generate(**prompt, max_new_tokens=20)[0, prompt["input_ids"].shape[1] :]
        print(f"validation loss {metrics['eval_loss']:.5f}; answer: {tokenizer.decode(answer)}")


if __name__ == "__main__":
    main()
