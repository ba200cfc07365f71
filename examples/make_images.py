"""Writes what the examples on images read: make_images.py FOLDER.

That is pictures of coloured patterns, twice: as folders of classes, and as the shards of
img2dataset, with a caption and a score for how well it fits. It needs Pillow and tokenizers 0.x.
"""

import io
import json
import random
import sys
import tarfile
from pathlib import Path

import numpy as np
import tokenizers
from PIL import Image

COLOURS = {"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1), "yellow": (1, 1, 0)}
PATTERNS = ["checks", "columns", "rows"]


def picture(rng: random.Random, colour: str, pattern: str) -> bytes:
    down, across = np.sin(np.indices([rng.randint(80, 120) for _ in "yx"]) / rng.uniform(2, 4))
    waves = {"checks": down * across, "columns": across, "rows": down}[pattern]
    pixels = (140 + 100 * waves)[..., None] * (0.2 + 0.8 * np.array(COLOURS[colour]))
    jpeg = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(jpeg, "JPEG")
    return jpeg.getvalue()


def write_classes(folder: Path, count: int, rng: random.Random) -> None:
    for pattern in PATTERNS:
        (folder / pattern).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            jpeg = picture(rng, rng.choice(list(COLOURS)), pattern)
            (folder / pattern / f"{number}.jpg").write_bytes(jpeg)


def pair(rng: random.Random) -> dict[str, bytes]:
    """As on the web, many captions are about something else, and a few downloads were cut short."""
    shown, other = ((rng.choice(list(COLOURS)), rng.choice(PATTERNS)) for _ in range(2))
    named = rng.choice([shown, other])
    similarity = rng.uniform(0.3, 0.4) if named == shown else rng.uniform(0.1, 0.25)
    jpeg = picture(rng, *shown)
    return {
        "jpg": jpeg[:700] if rng.random() < 0.005 else jpeg,
        "json": json.dumps({"similarity": similarity, "status": "success"}).encode(),
        "txt": (rng.choice(["", "some ", "a picture of "]) + " ".join(named)).encode(),
    }


def write_pairs(folder: Path, rng: random.Random) -> None:
    folder.mkdir(exist_ok=True)
    for shard in range(4):
        with tarfile.open(folder / f"{shard:05}.tar", "w") as tar:
            for number in range(500):
                for ending, content in pair(rng).items():
                    member = tarfile.TarInfo(f"{shard:05}{number:04}.{ending}")
                    member.size = len(content)
                    tar.addfile(member, io.BytesIO(content))


def main() -> None:
    folder, rng = Path(sys.argv[1]), random.Random(0)
    write_classes(folder / "patterns" / "train", 200, rng)
    write_classes(folder / "patterns" / "val", 40, rng)
    write_pairs(folder / "pairs", rng)
    tokenizer = tokenizers.BertWordPieceTokenizer()
    words = ["some", "a picture of", *COLOURS, *PATTERNS]
    tokenizer.train_from_iterator(words, min_frequency=1, show_progress=False)
    ends = [(token, tokenizer.token_to_id(token)) for token in ("[SEP]", "[CLS]")]
    tokenizer.post_processor = tokenizers.processors.BertProcessing(*ends)
    tokenizer.save(str(folder / "tokenizer.json"))


if __name__ == "__main__":
    main()
