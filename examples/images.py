"""Trains a small classifier on folders of images, with the ImageNet recipe.

python make_images.py data
python images.py data/patterns/train data/patterns/val --size 32
"""

import argparse
from typing import Any

import torch
from torch import nn

import headrace

NORMAL = "mean=[0.485,0.456,0.406],std=[0.229,0.224,0.225]"
RECIPE = "random_crop,flip,rand_augment,random_erase=0.25"


def features(size: int, modifiers: str) -> dict[str, str]:
    pixels = f"float32[3,{size},{size}],from=bytes,image,filter=bicubic,{NORMAL},{modifiers}"
    return {"pixels": pixels, "label": "int64"}


def mixup(pixels: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Blend each row with its neighbour. That is cheapest where the batch already is."""
    share = torch.distributions.Beta(0.2, 0.2).sample().item()
    return pixels.lerp(pixels.roll(1, 0), share), targets.lerp(targets.roll(1, 0), share)


def network(classes: int) -> Any:
    layers = []
    for inputs, outputs in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(inputs, outputs, 3, stride=2), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="a folder with a folder of images for each class")
    parser.add_argument("validation", help="another such folder")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--epochs", type=int, default=5)
    given = parser.parse_args()

    device = "cuda" if torch.cuda.is_available() else "cpu"
    job: dict[str, Any] = {"batch_size": 32, "framework": "torch", "device": device}
    training = headrace.Loader(
        given.train, features(given.size, RECIPE), shuffle=True, drop_remainder=True, **job
    )
    middle = f"center_crop={given.size * 256 // 224}"
    validation = headrace.Loader(given.validation, features(given.size, middle), **job)
    print("classes:", *training.classes)

    torch.manual_seed(0)
    classes = len(training.classes)
    model = network(classes).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.003)
    for epoch in range(given.epochs):
        model.train()
        for batch in training:  # Each epoch has a new order, and new crops.
            targets = nn.functional.one_hot(batch["label"], classes).float()
            pixels, targets = mixup(batch["pixels"], targets)
            nn.functional.cross_entropy(model(pixels), targets).backward()
            optimizer.step()
            optimizer.zero_grad()
        model.eval()
        with torch.no_grad():
            hits = [model(batch["pixels"]).argmax(1) == batch["label"] for batch in validation]
        print(f"epoch {epoch}: accuracy {torch.cat(hits).float().mean():.2f}")


if __name__ == "__main__":
    main()
