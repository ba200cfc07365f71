#!/usr/bin/env python3
"""Write the same documents or images in each format, for limits.py. It needs pyarrow and Pillow."""

import argparse
import bz2
import csv
import io
import json
import lzma
import string
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator
from PIL import Image

SHARDS = 4
WORDS = 5000
IMAGE_SIZE = (500, 375)
BAD_JPEG_EVERY = 100


def make_folder(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_documents(data: Path, name: str, rows: list[dict[str, Any]]) -> None:
    def path(folder: str, ending: str) -> Path:
        return make_folder(data / folder) / f"{name}.{ending}"

    table = pa.Table.from_pylist(rows)
    pq.write_table(table, path("parquet", "parquet"), row_group_size=1000)
    with pa.ipc.new_stream(path("arrow", "arrow"), table.schema) as stream:
        stream.write_table(table, 1000)
    with path("csv", "csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    path("json", "json").write_text(json.dumps(rows))
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path("jsonl", "jsonl").write_bytes(lines)
    path("xz", "jsonl.xz").write_bytes(lzma.compress(lines, preset=0))
    path("bzip2", "jsonl.bz2").write_bytes(bz2.compress(lines))
    path("lz4", "jsonl.lz4").write_bytes(pa.compress(lines, "lz4", asbytes=True))


def write_tokenizer(path: Path) -> None:
    letters = string.ascii_lowercase
    merges = [[first, second] for first in letters for second in letters]
    tokens = [*letters, *map("".join, merges)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": merges}
    path.write_text(json.dumps({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}}))


def encode(image: Image.Image, kind: str, **settings: bool) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def write_images(data: Path, rng: Generator, count: int) -> None:
    """Each format has two ways to be decoded, and its records take turns with them."""
    coarse = Image.fromarray(rng.integers(0, 256, (6, 8, 3), dtype=np.uint8))
    photo = coarse.resize(IMAGE_SIZE, Image.Resampling.BICUBIC)
    mask = encode(photo.quantize(8), "PNG")
    kinds = {
        "jpeg": (encode(photo, "JPEG"), encode(photo, "JPEG", progressive=True)),
        "png": (encode(photo, "PNG"), encode(photo.quantize(), "PNG")),
        "webp": (encode(photo, "WEBP"), encode(photo, "WEBP", lossless=True)),
    }
    for shard in range(SHARDS):
        for kind, images in kinds.items():
            with tarfile.open(make_folder(data / kind) / f"part-{shard}.tar", "w") as archive:
                for number in range(count):
                    image = images[number % 2]
                    if kind == "jpeg" and number % BAD_JPEG_EVERY == 1:
                        image = image[: len(image) // 2]
                    for key, content in ("image", image), ("mask", mask):
                        member = tarfile.TarInfo(f"{shard}-{number:06}.{key}")
                        member.size = len(content)
                        archive.addfile(member, io.BytesIO(content))
        folder = make_folder(data / "tree" / f"class-{shard}")
        for number in range(count):
            (folder / f"{number:06}.jpg").write_bytes(kinds["jpeg"][number % 2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="gets a folder for each format")
    parser.add_argument("--documents", type=int, default=5000, help="in a shard, of about 2 kB")
    parser.add_argument("--images", type=int, default=200, help="in a shard")
    given = parser.parse_args()

    rng = np.random.default_rng(1)
    letters = list(string.ascii_lowercase)
    words = np.array(["".join(rng.choice(letters, size)) for size in rng.integers(2, 10, WORDS)])
    for shard in range(SHARDS):
        lengths = rng.integers(1, 600, given.documents)
        rows = [
            {"text": " ".join(rng.choice(words, length)), "score": rng.uniform(0, 5)}
            for length in lengths
        ]
        write_documents(given.data, f"part-{shard}", rows)
    write_tokenizer(given.data / "tokenizer.json")
    write_images(given.data, rng, given.images)


if __name__ == "__main__":
    main()
