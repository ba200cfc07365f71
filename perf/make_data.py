#!/usr/bin/env python3
"""Write the reference workloads (6 GB in all) with TensorFlow's own writer."""

import argparse
import io
import tarfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.random import Generator
from workloads import BLOB_BYTES, CLICK_FLOATS, CLICK_IDS, SHARDS, WORKLOADS, Workload


def example(features: dict[str, bytes | list[int] | list[float]]) -> bytes:
    message = tf.train.Example()
    for name, value in features.items():
        slot = message.features.feature[name]
        if isinstance(value, bytes):
            slot.bytes_list.value.append(value)
        elif isinstance(value[0], float):
            slot.float_list.value.extend(value)
        else:
            slot.int64_list.value.extend(value)
    return bytes(message.SerializeToString())


def skewed_ids(rng: Generator, limit: float, count: int) -> list[int]:
    """Small ids are the common ones, as with words."""
    ids: list[int] = np.exp(rng.uniform(0, np.log(limit), count)).astype(np.int64).tolist()
    return ids


def raw(rng: Generator, _index: int) -> bytes:
    return rng.bytes(int(rng.integers(64, 192)))


def tokens(rng: Generator, index: int) -> bytes:
    """Log-normal lengths, about 250 on average."""
    length = int(np.clip(rng.lognormal(5.3, 0.7), 8, 1024))
    ids = skewed_ids(rng, 50_000, length)
    return example({"id": [index], "input_ids": ids, "label": [index % 10]})


def clicks(rng: Generator, index: int) -> bytes:
    """The shape of a Criteo row: a label, 13 floats and 26 ids, each a feature of its own."""
    values = [*rng.random(len(CLICK_FLOATS)).tolist(), *skewed_ids(rng, 1e7, len(CLICK_IDS))]
    row = zip(("label", *CLICK_FLOATS, *CLICK_IDS), (index % 2, *values), strict=True)
    return example({name: [value] for name, value in row})


def blobs(rng: Generator, index: int) -> bytes:
    return example({"image": rng.bytes(BLOB_BYTES), "label": [index % 1000]})


def jpeg(rng: Generator, index: int) -> bytes:
    """A 500x375 photo of about ImageNet's weight: smooth colour with grain."""
    from PIL import Image

    coarse = Image.fromarray(rng.integers(0, 256, (24, 32, 3), dtype=np.uint8))
    smooth = np.asarray(coarse.resize((500, 375), Image.Resampling.BICUBIC), dtype=np.float32)
    pixels = np.clip(smooth + rng.normal(0, 14, (375, 500, 1)), 0, 255).astype(np.uint8)
    photo = io.BytesIO()
    Image.fromarray(pixels).save(photo, "JPEG", quality=92)
    return example({"image": photo.getvalue(), "label": [index % 1000]})


RECORD_MAKERS: dict[str, Callable[[Generator, int], bytes]] = {
    maker.__name__: maker for maker in (raw, tokens, clicks, blobs, jpeg)
}


def write_tfrecord(stem: Path, workload: Workload, rng: Generator, indexes: range) -> None:
    with tf.io.TFRecordWriter(f"{stem}.tfrecord", workload.compression) as shard:
        for index in indexes:
            shard.write(RECORD_MAKERS[workload.kind](rng, index))


def write_tar(stem: Path, _workload: Workload, rng: Generator, indexes: range) -> None:
    """The blobs workload as a WebDataset shard."""
    with tarfile.open(f"{stem}.tar", "w") as shard:
        for index in indexes:
            for suffix, data in ("jpg", rng.bytes(BLOB_BYTES)), ("cls", b"%d" % (index % 1000)):
                member = tarfile.TarInfo(f"{index:08}.{suffix}")
                member.size = len(data)
                shard.addfile(member, io.BytesIO(data))


def write_workload(folder: Path, workload: Workload) -> None:
    done = folder / ".done"
    if done.exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    write = write_tar if workload.kind == "tar" else write_tfrecord
    rng = np.random.default_rng(1)
    for shard in range(SHARDS):
        first = shard * workload.records_per_shard
        indexes = range(first, first + workload.records_per_shard)
        write(folder / f"part-{shard:05}", workload, rng, indexes)
    done.touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="gets a folder for each workload")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    arguments = parser.parse_args()
    for name in arguments.workloads:
        write_workload(arguments.data / name, WORKLOADS[name])


if __name__ == "__main__":
    main()
