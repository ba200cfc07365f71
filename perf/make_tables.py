#!/usr/bin/env python3
"""Write the table workloads (1.2 GB in all) with pyarrow, for table_rates.py.

The text is English documentation and a dictionary from Debian's packages, which are downloaded
and unpacked, but not installed.
"""

import argparse
import gzip
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator
from workloads import CLICK_FLOATS, CLICK_IDS, SHARDS

PACKAGES = ("linux-doc-6.1", "python3.11-doc", "perl-doc", "dict-gcide")
DOCUMENTS_PER_SHARD = 5_000
CLICKS_PER_SHARD = 250_000


def debian_text() -> bytes:
    """About 75 MB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["apt-get", "download", "-qq", *PACKAGES], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
        files = sorted(file for ending in ("*.rst.txt", "*.pod") for file in folder.rglob(ending))
        text = b"\n\n".join(file.read_bytes() for file in files if file.is_file())
        return text + gzip.decompress(next(folder.rglob("gcide.dict.dz")).read_bytes())


def fold(text: bytes) -> str:
    """A line for each paragraph, as in text that is taken from web pages."""
    paragraphs = (" ".join(each.split()) for each in text.decode(errors="ignore").split("\n\n"))
    return "\n".join(filter(None, paragraphs))


def documents(rng: Generator, corpus: str, first: int, count: int) -> pa.Table:
    """Passages from random places, of log-normal length: about 4 kB on average, as in FineWeb."""
    lengths = np.clip(rng.lognormal(7.8, 1.0, count), 200, 200_000).astype(int)
    starts = rng.integers(0, np.maximum(len(corpus) - lengths, 1))
    ids = range(first, first + count)
    return pa.table(
        {
            "text": [corpus[at : at + size] for at, size in zip(starts, lengths, strict=True)],
            "id": list(ids),
            "url": [f"https://example.org/page/{number}" for number in ids],
            "score": rng.uniform(0, 5, count),
        }
    )


def clicks(rng: Generator, first: int, count: int) -> pa.Table:
    """The shape of a Criteo row: a label, 13 floats and 26 ids, of which small ones are common."""
    ids = {name: np.exp(rng.uniform(0, np.log(1e7), count)).astype(np.int64) for name in CLICK_IDS}
    floats = {name: rng.random(count, np.float32) for name in CLICK_FLOATS}
    return pa.table({"label": np.arange(first, first + count) % 2, **floats, **ids})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder to write them in")
    parser.add_argument(
        "--scale",
        type=float,
        default=1,
        help="10 writes ten times the shards; below 1 the shards are smaller instead",
    )
    parser.add_argument("--text", type=Path, help="a text file to use instead of Debian's packages")
    given = parser.parse_args()
    if given.scale <= 0:
        parser.error("--scale must be above 0")

    corpus = fold(given.text.read_bytes() if given.text else debian_text())
    text, lines, numbers = (given.data / name for name in ("text", "text-jsonl", "clicks-parquet"))
    for folder in text, lines, numbers:
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in folder.glob("part-*"):
            earlier.unlink()

    rng = np.random.default_rng(1)
    document_count = max(round(DOCUMENTS_PER_SHARD * min(given.scale, 1)), 1)
    click_count = max(round(CLICKS_PER_SHARD * min(given.scale, 1)), 1)
    for shard in range(round(SHARDS * max(given.scale, 1))):
        name = f"part-{shard:05}"
        table = documents(rng, corpus, shard * document_count, document_count)
        pq.write_table(table, text / f"{name}.parquet", row_group_size=1000)
        with (lines / f"{name}.jsonl").open("w") as file:
            file.writelines(json.dumps(row) + "\n" for row in table.to_pylist())
        pq.write_table(clicks(rng, shard * click_count, click_count), numbers / f"{name}.parquet")


if __name__ == "__main__":
    main()
