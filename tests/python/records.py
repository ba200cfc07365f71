"""Data whose every value follows from a record's number, and ways to look at it."""

import os
import sys
import textwrap

from harness import call, example, write_shard

import headrace

ID = {"id": "int64"}


def tokens_of(number):
    return [number + place for place in range(number % 5)]


def name_of(number):
    return b"\0name" * (number % 3) + b"%d" % number


def write_numbered(folder, shard_sizes):
    first = 0
    for shard, size in enumerate(shard_sizes):
        records = (
            example({"id": [n], "ids": tokens_of(n), "name": [name_of(n)], "half": [n / 2]})
            for n in range(first, first + size)
        )
        write_shard(folder / f"part-{shard}.tfrecord", *records)
        first += size
    return folder


def write_documents(folder, numbers):
    """A document is its number, 1 to 11 times."""
    write_shard(folder / "part.tfrecord", *(example({"ids": [n] * (1 + n % 11)}) for n in numbers))
    return folder


def packed_mix(folder, **keywords):
    sources = [headrace.Source(folder / "web", weight=3), headrace.Source(folder / "books")]
    job = {"pack": "best_fit", "pack_length": 24, "shuffle": True, "shuffle_buffer": 20}
    return headrace.Loader(sources, {"ids": "int32[-1]"}, epochs=0, **job, **keywords)


def documents_in(batches):
    return [
        row[segments == segment].tolist()
        for batch in batches
        for row, segments in zip(batch["ids"], batch["segments"], strict=True)
        for segment in range(1, segments.max() + 1)
    ]


def lists(batches):
    return [{name: column.tolist() for name, column in batch.items()} for batch in batches]


def shuffled(files, **keywords):
    defaults = {"batch_size": 8, "shuffle": "stream", "shuffle_buffer": 20, "seed": 3}
    return headrace.Loader(files, ID, **defaults | keywords)


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


def flat(batches):
    return [number for batch in ids(batches) for number in batch]


def python(code, *arguments, **options):
    """Run code in an interpreter of its own."""
    return call(sys.executable, "-c", textwrap.dedent(code), *arguments, **options)


def torchrun(ranks, *command, **options):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", ranks, "--local-addr", "127.0.0.1"]
    meet = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": os.pathsep.join(sys.path)}
    return call(sys.executable, *launch, *meet, *command, env=loopback, **options)
