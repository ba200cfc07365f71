"""Trains a tiny CLIP on the shards that img2dataset writes.

python make_images.py data
python train_clip.py data/pairs data/tokenizer.json --size 32
"""

import argparse
from typing import Any

import tokenizers
import torch
import transformers

import headrace

NORMAL = "mean=[0.481,0.458,0.408],std=[0.269,0.261,0.276]"
CONTEXT = 77


def features(size: int, crop: str) -> dict[str, str]:
    return {
        "pixel_values": f"float32[3,{size},{size}],from=jpg,image,filter=bicubic,{NORMAL},{crop}",
        "input_ids": f"int64[-1],from=txt,tokenize,truncate={CONTEXT},mask=attention_mask",
    }


def network(size: int, tokenizer: Any) -> Any:
    tower = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    # The text tower sums a caption up at its closing token.
    first, last = tokenizer.encode("").ids
    text = {"vocab_size": tokenizer.get_vocab_size(), "max_position_embeddings": CONTEXT}
    text |= {"bos_token_id": first, "eos_token_id": last, "pad_token_id": 0}
    vision = {"image_size": size, "patch_size": size // 4}
    config = transformers.CLIPConfig(text_config=tower | text, vision_config=tower | vision)
    return transformers.CLIPModel(config)


def run(model: Any, batch: dict[str, torch.Tensor]) -> Any:
    inputs = {name: batch[name] for name in ("pixel_values", "input_ids", "attention_mask")}
    return model(**inputs, return_loss=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", help="tar files whose samples have jpg, txt and json")
    parser.add_argument("tokenizer", help="a tokenizer.json")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--epochs", type=int, default=8)
    given = parser.parse_args()

    job: dict[str, Any] = {
        "tokenizer": given.tokenizer,
        "where": "json.similarity >= 0.28",
        # A filler row repeats another row, which the loss would take for a wrong pair.
        "on_error": "replace",
        "batch_size": 32,
        "drop_remainder": True,
        "framework": "torch",
    }
    cropped = features(given.size, "random_crop=[0.9,1]")
    training = headrace.Loader(given.shards, cropped, subset="0:0.9", shuffle=True, **job)
    whole = features(given.size, "center_crop")
    validation = headrace.Loader(given.shards, whole, subset="0.9:1", **job)

    transformers.set_seed(0)
    model = network(given.size, tokenizers.Tokenizer.from_file(given.tokenizer))
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.001)
    for epoch in range(given.epochs):
        for batch in training:
            run(model, batch).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            loss = torch.stack([run(model, batch).loss for batch in validation]).mean()
        print(f"epoch {epoch}: validation loss {loss:.3f}")


if __name__ == "__main__":
    main()
