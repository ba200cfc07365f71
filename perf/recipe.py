#!/usr/bin/env python3
"""Time the ImageNet recipe against torchvision in a DataLoader, from a folder and from tars.

The recipe is a random resized crop to 224 with bicubic, a flip, RandAugment and normalising, into
shuffled float32 batches. A turn is one epoch over the photos of the workload `jpeg`, from before
the loader is made. Each setting of the DataLoader is tried once, and the fastest then takes turns
with Headrace, which has its defaults and its index. Imports are not timed.

It needs torchvision, webdataset and the package headrace.
"""

import argparse
import io
import os
import statistics
import tarfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from timing import alternate, print_heading, print_row, warm_cache
from workloads import SHARDS, WORKLOADS

import headrace

BATCH_SIZE = 128
CLASSES = 16
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
RECIPE = (
    f"float32[3,224,224],image,random_crop,filter=bicubic,flip,rand_augment,mean={MEAN},std={STD}"
)
CPUS = len(os.sched_getaffinity(0))


def write_copies(data: Path, work: Path) -> None:
    """The photos as a folder of classes, and as WebDataset shards."""
    if (work / "ready").exists():
        return
    (work / "tars").mkdir(parents=True, exist_ok=True)
    for number, shard in enumerate(WORKLOADS["jpeg"].shards(data)):
        with tarfile.open(work / "tars" / f"{number:02}.tar", "w") as tar:
            for index, row in enumerate(headrace.Loader(shard, {"image": "bytes"}, batch_size=1)):
                photo, key, label = bytes(row["image"][0]), f"{number}-{index}", index % CLASSES
                (folder := work / "folder" / f"class-{label}").mkdir(parents=True, exist_ok=True)
                (folder / f"{key}.jpg").write_bytes(photo)
                for ending, content in (("cls", str(label).encode()), ("jpg", photo)):
                    member = tarfile.TarInfo(f"{key}.{ending}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))
    (work / "ready").touch()


def transforms() -> dict[str, Callable[[bytes], Any]]:
    """torchvision's two ways from a file's bytes to a normalised tensor."""
    import torch
    from PIL import Image
    from torchvision import transforms as v1
    from torchvision.io import decode_image
    from torchvision.transforms import v2

    def steps(version: Any) -> list[Any]:
        crop = version.RandomResizedCrop(224, interpolation=v1.InterpolationMode.BICUBIC)
        return [crop, version.RandomHorizontalFlip(), version.RandAugment()]

    on_pillow = v1.Compose([*steps(v1), v1.ToTensor(), v1.Normalize(MEAN, STD)])
    on_tensors = v2.Compose([*steps(v2), v2.ToDtype(torch.float32, True), v2.Normalize(MEAN, STD)])

    def as_tensor(photo: bytes) -> Any:
        return decode_image(torch.frombuffer(bytearray(photo), dtype=torch.uint8), "RGB")

    return {
        "Pillow": lambda photo: on_pillow(Image.open(io.BytesIO(photo)).convert("RGB")),
        "tensors": lambda photo: on_tensors(as_tensor(photo)),
    }


def their_folder(work: Path, transform: Callable[[bytes], Any], workers: int) -> Iterable[Any]:
    from torch.utils.data import DataLoader
    from torchvision.datasets import ImageFolder

    photos = ImageFolder(work / "folder", transform, loader=lambda path: Path(path).read_bytes())
    return (labels for _, labels in DataLoader(photos, BATCH_SIZE, True, num_workers=workers))


def their_tars(work: Path, transform: Callable[[bytes], Any], workers: int) -> Iterable[Any]:
    import webdataset as wds
    from torch.utils.data import DataLoader

    shards = wds.WebDataset(sorted(map(str, (work / "tars").iterdir())), shardshuffle=SHARDS)
    samples = shards.shuffle(1000).to_tuple("jpg", "cls").map_tuple(transform, int)
    return (labels for _, labels in DataLoader(samples, BATCH_SIZE, num_workers=workers))


def ours(files: Path, photo: str, label: str) -> Iterable[Any]:
    features = {"pixels": f"{RECIPE},from={photo}", label: "int64"}
    loader = headrace.Loader(files, features, batch_size=BATCH_SIZE, shuffle=True)
    return (batch[label] for batch in loader)


def images_per_second(epoch: Callable[[], Iterable[Any]]) -> float:
    start = time.perf_counter()
    return sum(map(len, epoch())) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--rounds", type=int, default=7, help="turns of each side")
    given = parser.parse_args()
    work = given.data / "work" / "recipe"
    write_copies(given.data, work)
    layouts = {"folder": (their_folder, "bytes", "label"), "tars": (their_tars, "jpg", "cls")}
    print_heading("From", "Headrace, images/s", "DataLoader", "Its best setting", "Ratio")
    for layout, (theirs, *keys) in layouts.items():
        warm_cache([str(path) for path in (work / layout).rglob("*") if path.is_file()])
        settings = {
            f"{name}, {workers} workers": partial(
                images_per_second, partial(theirs, work, transform, workers)
            )
            for name, transform in transforms().items()
            for workers in (CPUS, 2 * CPUS)
        }
        trials = {name: timer() for name, timer in settings.items()}
        best = max(trials, key=trials.__getitem__)
        our_timer = partial(images_per_second, partial(ours, work / layout, *keys))
        our_timer()
        peer, own = map(statistics.median, alternate(given.rounds, settings[best], our_timer))
        print_row(layout, f"{own:,.0f}", f"{peer:,.0f}", best, f"{own / peer:.2f}")


if __name__ == "__main__":
    main()
