#!/usr/bin/env python3
"""Time a peer on a reference workload.

Prints one JSON line for each way of writing the pipeline; a peer's figure is its best.
An epoch is timed from the iterator's creation to its last batch, imports left out.
With --headrace, each epoch alternates with a run of that command, and the ratio is of medians.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from compare import run, warm_cache
from workloads import CLICK_FLOATS, CLICK_IDS, WORKLOADS, Workload

THREADS = len(os.sched_getaffinity(0))

# Each way of writing the pipeline, as a function that runs an epoch and returns its records.
Ways = dict[str, Callable[[], int]]


def feature_spec(kind: str, integer: Any, real: Any, string: Any, sequence: Any) -> dict[str, Any]:
    """A kind's features, given how the peer declares each type."""
    if kind == "tokens":
        return {"id": integer, "label": integer, "input_ids": sequence}
    if kind == "clicks":
        return dict.fromkeys(("label", *CLICK_IDS), integer) | dict.fromkeys(CLICK_FLOATS, real)
    return {"image": string, "label": integer}


def tf_random_crop(spec: dict[str, Any], record: Any) -> tuple[Any, Any]:
    import tensorflow as tf

    row = tf.io.parse_single_example(record, spec)
    shape = tf.io.extract_jpeg_shape(row["image"])
    _, _, box = tf.image.sample_distorted_bounding_box(
        shape,
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        area_range=(0.08, 1.0),
        use_image_if_no_bounding_boxes=True,
    )
    size = tf.cast(tf.tile(shape[:2], [2]), tf.float32)
    top, left, bottom, right = tf.unstack(tf.cast(box[0, 0] * size, tf.int32))
    window = [top, left, bottom - top, right - left]
    image = tf.io.decode_and_crop_jpeg(row["image"], window, channels=3)
    image = tf.cast(tf.image.resize(image, [224, 224]), tf.uint8)
    return tf.image.random_flip_left_right(image), row["label"]


def tf_data(workload: Workload, shards: list[str]) -> Ways:
    import tensorflow as tf

    auto = tf.data.AUTOTUNE
    spec = feature_spec(
        workload.kind,
        integer=tf.io.FixedLenFeature([], tf.int64),
        real=tf.io.FixedLenFeature([], tf.float32),
        string=tf.io.FixedLenFeature([], tf.string),
        sequence=tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True),
    )

    def batches(source: Any, readers: int | None, buffer: int = workload.shuffle_buffer) -> Any:
        data = tf.data.TFRecordDataset(source, workload.compression, 1 << 20, readers)
        data = data.shuffle(buffer, seed=1)
        if workload.kind == "jpeg":
            data = data.map(partial(tf_random_crop, spec), auto, deterministic=False)
        data = data.batch(workload.batch_size, drop_remainder=True)
        if workload.kind not in ("raw", "jpeg"):
            data = data.map(lambda rows: tf.io.parse_example(rows, spec), auto, deterministic=False)
        return data

    def lane(k: Any) -> Any:
        return batches(tf.constant(shards)[k::THREADS], None, workload.shuffle_buffer // THREADS)

    def lanes() -> Any:
        """A whole pipeline a thread, so that only finished batches cross threads."""
        return tf.data.Dataset.range(THREADS).interleave(lane, THREADS, 1, THREADS, False)

    def epoch(dataset: Callable[[], Any], autotune: bool) -> int:
        options = tf.data.Options()
        options.autotune.enabled = autotune
        return workload.batch_size * sum(1 for _ in dataset().prefetch(4).with_options(options))

    return {
        "as the guide has it": partial(epoch, partial(batches, shards, THREADS), True),
        "one reader, no autotune": partial(epoch, partial(batches, shards, None), False),
        "a lane a thread, no autotune": partial(epoch, lanes, False),
    }


def record_input(workload: Workload, shards: list[str]) -> Ways:
    """The RecordInput op: shuffled batches of unparsed records, so it does less than the others."""
    import tensorflow as tf
    from tensorflow.python.ops.data_flow_ops import RecordInput

    tf.compat.v1.disable_eager_execution()
    codec = tf.compat.v1.io.TFRecordCompressionType.GZIP if workload.compression else None
    pattern = str(Path(shards[0]).with_name("part-*"))
    steps = 40 if workload.kind == "blobs" else 1500

    def epoch(readers: int) -> int:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            sizes = workload.batch_size, workload.shuffle_buffer
            source = RecordInput(pattern, *sizes, readers, compression_type=codec)
            step = session.make_callable(tf.size(source.get_yield_op()))
            return sum(int(step()) for _ in range(steps))

    return {"one reader": partial(epoch, 1), "parallel readers": partial(epoch, THREADS)}


def dali_index(workload: Workload, shard: Path) -> str:
    index = shard.parents[1] / "dali-index" / workload.name / shard.name
    if not index.exists():
        tool = Path(sys.executable).with_name(
            "wds2idx" if workload.kind == "tar" else "tfrecord2idx"
        )
        index.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([sys.executable, tool, shard, index], check=True, capture_output=True)
    return str(index)


def dali(workload: Workload, shards: list[str]) -> Ways:
    """DALI on the CPU. It needs an index a shard (built here, untimed) and checks no CRC."""
    import nvidia.dali.tfrecord as tfr
    from nvidia.dali import fn, pipeline_def

    indexes = [dali_index(workload, Path(shard)) for shard in shards]
    shuffle = {"random_shuffle": True, "initial_fill": workload.shuffle_buffer, "name": "reader"}
    spec = feature_spec(
        workload.kind,
        integer=tfr.FixedLenFeature([1], tfr.int64, 0),
        real=tfr.FixedLenFeature([1], tfr.float32, 0.0),
        string=tfr.FixedLenFeature([], tfr.string, ""),
        sequence=tfr.VarLenFeature(tfr.int64, 0),
    )

    def graph() -> tuple[Any, ...]:
        if workload.kind == "tar":
            parts = ["jpg", "cls"]
            return tuple(
                fn.readers.webdataset(paths=shards, index_paths=indexes, ext=parts, **shuffle)
            )
        row = fn.readers.tfrecord(path=shards, index_path=indexes, features=spec, **shuffle)
        if workload.kind == "tokens":
            row["input_ids"] = fn.pad(row["input_ids"])
        if workload.kind == "jpeg":
            image = fn.resize(fn.decoders.image_random_crop(row["image"]), size=[224, 224])
            row["image"] = fn.flip(image, horizontal=fn.random.coin_flip())
        return tuple(row.values())

    def epoch(threads: int) -> int:
        define = pipeline_def(batch_size=workload.batch_size, device_id=None, seed=1)
        pipeline = define(graph)(num_threads=threads)
        pipeline.build()
        steps: int = pipeline.epoch_size("reader") // workload.batch_size
        for _ in range(steps):
            pipeline.run()
        return steps * workload.batch_size

    return {"one thread": partial(epoch, 1), "all threads": partial(epoch, THREADS)}


def webdataset(workload: Workload, shards: list[str]) -> Ways:
    import webdataset as wds
    from torch.utils.data import DataLoader

    def epoch(workers: int) -> int:
        data = wds.WebDataset(shards, shardshuffle=len(shards)).shuffle(workload.shuffle_buffer)
        data = data.to_tuple("jpg", "cls").batched(workload.batch_size, partial=False)
        return sum(len(labels) for _, labels in DataLoader(data, None, num_workers=workers))

    return {"in process": partial(epoch, 0), "worker processes": partial(epoch, THREADS)}


PEERS = {"tf.data": tf_data, "RecordInput": record_input, "dali": dali, "webdataset": webdataset}


def records_per_second(epoch: Callable[[], int]) -> float:
    start = time.perf_counter()
    records = epoch()
    return records / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--epochs", type=int, default=2, help="the best one counts")
    parser.add_argument("--headrace", help="the command to alternate with")
    arguments = parser.parse_args()
    workload = WORKLOADS[arguments.workload]
    shards = workload.shards(arguments.data)
    job = ["run", *workload.run_arguments(arguments.data), "--json"]
    for way, epoch in PEERS[arguments.peer](workload, shards).items():
        warm_cache(shards)
        theirs, ours = [], []
        for _ in range(arguments.epochs):
            theirs.append(records_per_second(epoch))
            if arguments.headrace:
                ours.append(run([arguments.headrace, *job]).summary["records_per_s"])
        line = {
            "peer": arguments.peer,
            "workload": workload.name,
            "way": way,
            "records_per_s": round(max(theirs)),
            "peak_rss_mib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }
        if ours:
            line["headrace_records_per_s"] = round(max(ours))
            line["ratio"] = round(median(ours) / median(theirs), 2)
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
