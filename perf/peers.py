#!/usr/bin/env python3
"""Time a peer on a reference workload, and print one JSON object.

Each way of writing its pipeline is tried once, and the fastest then takes turns with Headrace,
which has its default shuffle. Start-up counts on both sides: a peer is timed from before it builds
its pipeline, and Headrace as a whole process that runs whole epochs for about as long. Imports, and
the indexes of both, are not timed.
"""

import argparse
import importlib
import json
import os
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from timing import alternate, rate_of, run, warm_cache
from workloads import CLICK_FLOATS, CLICK_IDS, WORKLOADS, Workload

THREADS = len(os.sched_getaffinity(0))

# Full batches, without end.
Batches = Generator[Any, None, None]
# Each way of writing the pipeline.
Ways = dict[str, Callable[[], Batches]]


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


def tf_data(workload: Workload, shards: list[str], _work: Path) -> Ways:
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
        data = data.repeat().shuffle(buffer, seed=1)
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

    def endless(dataset: Callable[[], Any], autotune: bool) -> Batches:
        options = tf.data.Options()
        options.autotune.enabled = autotune
        yield from dataset().prefetch(4).with_options(options)

    return {
        "as the guide has it": partial(endless, partial(batches, shards, THREADS), True),
        "one reader, no autotune": partial(endless, partial(batches, shards, None), False),
        "a lane a thread, no autotune": partial(endless, lanes, False),
    }


def record_input(workload: Workload, shards: list[str], _work: Path) -> Ways:
    import tensorflow as tf
    from tensorflow.python.ops.data_flow_ops import RecordInput

    tf.compat.v1.disable_eager_execution()
    codec = tf.compat.v1.io.TFRecordCompressionType.GZIP if workload.compression else None
    pattern = str(Path(shards[0]).with_name("part-*"))

    def endless(readers: int) -> Batches:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            sizes = workload.batch_size, workload.shuffle_buffer
            source = RecordInput(pattern, *sizes, readers, compression_type=codec)
            step = session.make_callable(tf.size(source.get_yield_op()))
            while True:
                yield step()

    return {"one reader": partial(endless, 1), "parallel readers": partial(endless, THREADS)}


def derived(shards: list[str], folder: Path, make: Callable[[str, Path], None]) -> list[str]:
    """A file for each shard that a peer needs made first. That is done once, and not timed."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / Path(shard).name for shard in shards]
    for shard, path in zip(shards, paths, strict=True):
        if not path.exists() or path.stat().st_mtime < Path(shard).stat().st_mtime:
            unfinished = folder / "unfinished"
            make(shard, unfinished)
            unfinished.replace(path)
    return [str(path) for path in paths]


def make_dali_index(shard: str, index: Path) -> None:
    tool = Path(sys.executable).with_name("wds2idx" if shard.endswith(".tar") else "tfrecord2idx")
    subprocess.run([sys.executable, tool, shard, index], check=True, capture_output=True)


def dali(workload: Workload, shards: list[str], work: Path) -> Ways:
    import nvidia.dali.tfrecord as tfr
    from nvidia.dali import fn, pipeline_def

    indexes = derived(shards, work / "dali-index" / workload.name, make_dali_index)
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

    def endless(threads: int) -> Batches:
        define = pipeline_def(batch_size=workload.batch_size, device_id=None, seed=1)
        pipeline = define(graph)(num_threads=threads)
        pipeline.build()
        while True:
            yield pipeline.run()

    return {"one thread": partial(endless, 1), "all threads": partial(endless, THREADS)}


def webdataset(workload: Workload, shards: list[str], _work: Path) -> Ways:
    import webdataset as wds
    from torch.utils.data import DataLoader

    def endless(workers: int) -> Batches:
        data = wds.WebDataset(shards, resampled=True, shardshuffle=False)
        data = (
            data.shuffle(workload.shuffle_buffer)
            .to_tuple("jpg", "cls")
            .batched(workload.batch_size, partial=False)
        )
        yield from DataLoader(data, None, num_workers=workers)

    return {"in process": partial(endless, 0), "worker processes": partial(endless, THREADS)}


def records_of(shard: str) -> Iterator[bytes]:
    with open(shard, "rb") as file:
        while header := file.read(12):
            yield file.read(struct.unpack_from("<Q", header)[0])
            file.read(4)


def make_array_record(shard: str, copy: Path) -> None:
    from array_record.python.array_record_module import ArrayRecordWriter

    # Groups of one record are what ArrayRecord advises for random access.
    with closing(ArrayRecordWriter(str(copy), "group_size:1,uncompressed")) as writer:
        for record in records_of(shard):
            writer.write(record)


def grain(workload: Workload, shards: list[str], work: Path) -> Ways:
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    copies = derived(shards, work / "array-record" / workload.name, make_array_record)
    warm_cache(copies)

    def endless(threads: int, processes: int) -> Batches:
        data = grain.MapDataset.source(grain.sources.ArrayRecordDataSource(copies))
        data = data.shuffle(seed=1).repeat().batch(workload.batch_size, batch_fn=list)
        data = data.to_iter_dataset(grain.ReadOptions(threads, prefetch_buffer_size=threads))
        if processes:
            data = data.mp_prefetch(grain.MultiprocessingOptions(num_workers=processes))
        with closing(iter(data)) as batches:
            yield from batches

    return {
        "one thread": partial(endless, 0, 0),
        "all threads": partial(endless, THREADS, 0),
        "worker processes": partial(endless, 0, THREADS),
    }


@dataclass(frozen=True)
class Peer:
    ways: Callable[[Workload, list[str], Path], Ways]
    module: str
    workloads: tuple[str, ...]
    remark: str = ""  # How its job differs.
    shuffle: str = "auto"  # Headrace's nearest mode.


PEERS = {
    "tf.data": Peer(
        tf_data, "tensorflow", ("raw", "tokens", "tokens-gzip", "clicks", "blobs", "jpeg")
    ),
    "RecordInput": Peer(record_input, "tensorflow", ("raw", "tokens", "blobs"), "does not parse"),
    "DALI": Peer(
        dali,
        "nvidia.dali",
        ("tokens", "clicks", "blobs", "tar", "jpeg"),
        "runs on the CPU, needs an index first and checks no CRC",
    ),
    "WebDataset": Peer(webdataset, "webdataset", ("tar",)),
    "Grain": Peer(
        grain, "grain", ("raw", "blobs"), "reads a copy as ArrayRecord and does not parse", "full"
    ),
}


def records_per_second(way: Callable[[], Batches], batch_size: int, seconds: float) -> float:
    start = time.perf_counter()
    with closing(way()) as batches:
        for count, _ in enumerate(batches, 1):
            if (elapsed := time.perf_counter() - start) >= seconds:
                return batch_size * count / elapsed
    raise SystemExit("the peer's pipeline ended")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--work", type=Path, help="for indexes and copies; DATA/work by default")
    parser.add_argument("--headrace", default=str(Path(__file__).parents[1] / "build/headrace"))
    parser.add_argument("--flag", action="append", default=[], help="for Headrace")
    parser.add_argument("--rounds", type=int, default=3, help="turns of each side")
    parser.add_argument("--seconds", type=float, default=3, help="of a turn")
    given = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    peer, workload = PEERS[given.peer], WORKLOADS[given.workload]
    shards = workload.shards(given.data)
    ways = peer.ways(workload, shards, given.work or given.data / "work")
    timers = {
        name: partial(records_per_second, way, workload.batch_size, given.seconds)
        for name, way in ways.items()
    }
    job = [given.headrace, "run", *workload.run_arguments(given.data, peer.shuffle)]
    job += ["--json", *given.flag]
    rate_of([*job, "--steps=1"])  # Headrace's index is made untimed too.
    warm_cache(shards)
    # The faster of two, since a first run can take several times as long to get its memory.
    epoch_seconds = min(run(job).summary["seconds"] for _ in range(2))
    job.append(f"--epochs={max(round(given.seconds / epoch_seconds), 1)}")

    # The first start of a way imports and compiles, which later ones are spared.
    for way in ways.values():
        records_per_second(way, workload.batch_size, 0)
    trials = {name: timer() for name, timer in timers.items()}
    best = max(trials, key=trials.__getitem__)
    theirs, ours = alternate(given.rounds, timers[best], partial(rate_of, job))
    version = importlib.import_module(peer.module).__version__
    found = {"version": version, "trials": trials, "way": best, "peer": theirs, "headrace": ours}
    print(json.dumps(found))


if __name__ == "__main__":
    main()
