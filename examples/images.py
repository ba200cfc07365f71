#!/usr/bin/env python3
"""An image job: random crops to train on, and centre crops to evaluate.

It writes its own pictures of stripes, and fits a small classifier to them. It needs Pillow, only
to write them. For WebDataset shards, pass "train-*.tar" instead: the features stay as they are.
"""

import io
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import headrace

CLASSES = 2
PIXELS = "float32[3,64,64],from=jpg,image,mean=[0.485,0.456,0.406],std=[0.229,0.224,0.225]"


def write_stripes(path: Path, count: int, seed: int) -> None:
    """Pictures of many sizes. In class 0 the stripes lie, and in class 1 they stand."""
    rng = np.random.default_rng(seed)
    with headrace.Writer(path) as writer:
        for index in range(count):
            label = index % CLASSES
            places = np.indices(rng.integers(100, 200, 2).tolist())[label, ..., None]
            pixels = 128 + np.sin(places / rng.uniform(2, 5)) * rng.uniform(40, 120, 3)
            jpeg = io.BytesIO()
            Image.fromarray(pixels.astype(np.uint8)).save(jpeg, "JPEG")
            writer.write({"jpg": jpeg.getvalue(), "cls": label})


def edges(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """How much each picture changes downwards, and across."""
    return np.stack([np.abs(np.diff(pixels, axis=axis)).mean((1, 2, 3)) for axis in (2, 3)], 1)


def train(folder: Path) -> None:
    training = headrace.Loader(
        folder / "train.tfrecord",
        {"pixels": f"{PIXELS},random_crop,flip", "cls": "int64"},
        batch_size=32,
        drop_remainder=True,
        shuffle=True,
        seed=1,
    )
    validation = headrace.Loader(
        folder / "validation.tfrecord", {"pixels": f"{PIXELS},center_crop=72", "cls": "int64"}
    )
    weights = np.zeros((2, CLASSES))
    for epoch in range(3):
        for batch in training:  # Each epoch has a new order, and new crops.
            inputs = edges(batch["pixels"])
            odds = np.exp(inputs @ weights)
            errors = odds / odds.sum(1, keepdims=True) - np.eye(CLASSES)[batch["cls"]]
            weights -= inputs.T @ errors / len(inputs)
        hits = [(edges(each["pixels"]) @ weights).argmax(1) == each["cls"] for each in validation]
        print(f"epoch {epoch}: accuracy {np.concatenate(hits).mean():.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_stripes(folder / "train.tfrecord", 256, seed=1)
        write_stripes(folder / "validation.tfrecord", 64, seed=2)
        train(folder)


if __name__ == "__main__":
    main()
