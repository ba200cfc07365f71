#!/usr/bin/env python3
"""One side's turn at a text job, in this new process. Prints one JSON object.

The job is a shuffled epoch: tokenize, end each document with one more token, and pack the ids into
int32 batches of 32 rows of 2,048. Every side counts the ids and the ends, but no padding.
"""

import argparse
import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

ROW, ROWS = 2048, 32
SHUFFLE_BUFFER = 10_000
FEATURES = {"ids": "int32[-1],from=text,tokenize"}


@dataclass(frozen=True)
class Job:
    shards: list[str]
    tokenizer: str  # A folder.
    end: int

    @property
    def is_parquet(self) -> bool:
        return self.shards[0].endswith(".parquet")


# It yields tokens as it goes. The clock starts after the first count, which is 0 for a fast side.
Side = Callable[[Job], Iterator[int]]


def batches_of(ids: Any) -> Any:
    whole = len(ids) // (ROW * ROWS) * ROW * ROWS
    return ids[:whole].astype("int32").reshape(-1, ROWS, ROW)


def headrace_loader(job: Job) -> Iterator[int]:
    """Unlike a peer's, its time includes loading the tokenizer."""
    import headrace

    yield 0
    loader = headrace.Loader(
        job.shards,
        FEATURES,
        tokenizer=job.tokenizer,
        shuffle=True,
        pack="split",
        pack_length=ROW,
        end_of_document=job.end,
        batch_size=ROWS,
    )
    for batch in loader:
        yield batch["ids"].size
    # The epoch's last row is padded with 0, after the end of a document.
    yield -int((batch["ids"][-1, ::-1] == job.end).argmax())


def loading_seconds(job: Job) -> float:
    """What the tokenizer adds to the first batch of a file of one word."""
    import headrace

    def first_batch(features: dict[str, str], **options: Any) -> float:
        start = time.perf_counter()
        batches = iter(headrace.Loader(path, features, **options))
        next(batches)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "word.jsonl")
        path.write_text('{"text": "word"}\n')
        first_batch({"text": "bytes"})  # Whatever any first use costs stays in Headrace's time.
        return first_batch(FEATURES, tokenizer=job.tokenizer) - first_batch({"text": "bytes"})


def gigatoken_alone(job: Job) -> Iterator[int]:
    """It only reads and tokenizes, each format in its faster way. The ends are just counted."""
    import awkward
    import gigatoken

    tokenizer = gigatoken.Tokenizer(f"{job.tokenizer}/tokenizer.json")
    if job.is_parquet:
        sources = [gigatoken.ParquetFileSource([path], column="text") for path in job.shards]
    else:
        sources = [gigatoken.JsonlFileSource(job.shards, field="text")]
    awkward.sum(awkward.num(awkward.Array([[0]])))  # It imports some modules when they are used.
    yield 0
    for source in sources:
        documents = tokenizer.encode_files(source)
        yield int(awkward.sum(awkward.num(documents))) + len(documents)


def tokenizers_loop(job: Job) -> Iterator[int]:
    """A shard for each thread. It shuffles within a shard, and cannot resume."""
    import numpy as np
    import pyarrow.compute
    import pyarrow.json
    import pyarrow.parquet
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(f"{job.tokenizer}/tokenizer.json").compile()
    end = np.array([job.end], np.uint32)

    def shard(path: str) -> int:
        if job.is_parquet:
            table = pyarrow.parquet.ParquetFile(path).read(columns=["text"])
        else:
            table = pyarrow.json.read_json(path)
        texts = table["text"].take(np.random.default_rng(0).permutation(len(table))).to_pylist()
        documents = (np.from_dlpack(each.ids_dlpack) for each in tokenizer.encode_batch(texts))
        ids = np.concatenate([part for document in documents for part in (document, end)])
        batches_of(ids)
        return len(ids)

    yield 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield from pool.map(shard, job.shards)


def datasets_streaming(job: Job) -> Iterator[int]:
    """Its turns are short, so its first batch, which fills the shuffle buffer, is not timed."""
    import datasets
    import numpy as np
    import transformers

    kind = "parquet" if job.is_parquet else "json"
    stream = datasets.load_dataset(kind, data_files=job.shards, split="train", streaming=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.tokenizer)
    shuffled = stream.select_columns("text").shuffle(seed=1, buffer_size=SHUFFLE_BUFFER)
    for batch in shuffled.iter(1000):
        rows = tokenizer(batch["text"], return_attention_mask=False, verbose=False)["input_ids"]
        ids = np.concatenate([[*row, job.end] for row in rows])
        batches_of(ids)
        yield len(ids)


def zephon_pipeline(job: Job) -> Iterator[int]:
    """With its defaults. It loads the tokenizer for its first batch, so that one is not timed."""
    from zephon import Pipeline
    from zephon.io import Dataset
    from zephon.work import MixtureSpec, StaticMixtureWorkSource

    dataset = Dataset.from_path("text", str(Path(job.shards[0]).parent))
    work = StaticMixtureWorkSource(datasets=[dataset], mixture=MixtureSpec({"text": 1.0}), seed=1)
    tokens = Pipeline(work).tokenize(tokenizer_id=job.tokenizer, field="text")
    for batch in tokens.pack_flat(ROW, algorithm="wrap").batch(ROWS):
        yield len(batch) * ROW


SIDES: dict[str, Side] = {
    "headrace": headrace_loader,
    "gigatoken": gigatoken_alone,
    "tokenizers": tokenizers_loop,
    "datasets": datasets_streaming,
    "zephon": zephon_pipeline,
}


def peak_mib() -> float:
    found = re.search(r"^VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    assert found
    return int(found[1]) / 1024


def take_turn(side: str, job: Job, seconds_max: float) -> dict[str, Any]:
    counts = SIDES[side](job)
    untimed, start = next(counts), time.perf_counter()
    tokens, is_whole = 0, True
    for count in counts:
        tokens += count
        if time.perf_counter() - start > seconds_max:
            is_whole = False
            break
    seconds = time.perf_counter() - start
    if not tokens:
        raise SystemExit(f"the data is too small to time {side}")
    return {
        "tokens": tokens,
        "seconds": seconds,
        "epoch_tokens": untimed + tokens if is_whole else None,
        "peak_mib": peak_mib(),
        "version": "" if side == "headrace" else version(side),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=[*SIDES, "loading"])
    parser.add_argument("tokenizer", help="its folder")
    parser.add_argument("end", type=int, help="the token after each document")
    parser.add_argument("shards", nargs="+")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after so long")
    given = parser.parse_args()
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    job = Job(given.shards, given.tokenizer, given.end)
    if given.side == "loading":
        print(json.dumps({"seconds": loading_seconds(job)}))
    else:
        print(json.dumps(take_turn(given.side, job, given.seconds)))


if __name__ == "__main__":
    main()
