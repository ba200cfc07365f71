#!/usr/bin/env python3
"""Time the padding queue against TensorFlow's PaddingFIFOQueue, in alternating rounds.

One producer enqueues elements of 100 to 400 int64 one at a time, and one consumer dequeues 256 at
a time. TensorFlow's two sides are graph loops, so no Python runs for an element. Exits with 1 if
Headrace's median is below the target.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from timing import alternate

LENGTH_MIN, LENGTH_MAX, BATCH_SIZE = 100, 400, 256
TARGET_PER_S = 2_000_000


def check(name: str, checksum: int, batches: int) -> None:
    expected = sum((BATCH_SIZE * (batch + 1) - 1) % LENGTH_MAX for batch in range(batches))
    if checksum != expected:
        sys.exit(f"{name} gave the checksum {checksum}, not {expected}")


def time_headrace(program: Path, batches: int, capacity: int) -> float:
    result = json.loads(subprocess.check_output([program, str(batches), str(capacity)]))
    check("Headrace", result["checksum"], batches)
    return float(result["elements_per_s"])


def tensorflow_timer(capacity: int) -> Callable[[int], float]:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow

    tf = tensorflow.compat.v1

    def repeat(times: Any, body: Callable[[Any], Any]) -> Any:
        def step(i: Any, total: Any) -> tuple[Any, Any]:
            value = body(i)
            with tf.control_dependencies([value]):
                return i + 1, total + value

        zero = tf.constant(0, tf.int64)
        return tf.while_loop(lambda i, _: i < times, step, [zero, zero], parallel_iterations=1)[1]

    def enqueue(i: Any) -> Any:
        length = LENGTH_MIN + i * 7919 % (LENGTH_MAX - LENGTH_MIN + 1)
        with tf.control_dependencies(
            [queue.enqueue(tf.slice(numbers, [i % LENGTH_MAX], [length]))]
        ):
            return tf.identity(i)

    with tf.Graph().as_default():
        numbers = tf.constant(list(range(2 * LENGTH_MAX)), tf.int64)
        queue = tf.queue.PaddingFIFOQueue(capacity, [tf.int64], [[None]])
        count = tf.placeholder(tf.int64, [])
        producer = repeat(count * BATCH_SIZE, enqueue)
        consumer = repeat(count, lambda _: queue.dequeue_many(BATCH_SIZE)[-1, 0])
        session = tf.Session()

    def run(batches: int) -> float:
        start = time.perf_counter()
        with ThreadPoolExecutor(1) as pool:
            produced = pool.submit(session.run, producer, {count: batches})
            checksum = session.run(consumer, {count: batches})
            produced.result()
        seconds = time.perf_counter() - start
        check("TensorFlow", checksum, batches)
        return batches * BATCH_SIZE / seconds

    run(4)  # The first run also optimises the graph.
    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--capacity", type=int, default=1024)
    parser.add_argument("--batches", type=int, default=10_000, help="TensorFlow gets a twentieth")
    parser.add_argument("--json", action="store_true", help="print the rates, and judge nothing")
    arguments = parser.parse_args()

    time_tensorflow = tensorflow_timer(arguments.capacity)
    program = arguments.build / "perf/queue"
    ours, theirs = alternate(
        arguments.rounds,
        lambda: time_headrace(program, arguments.batches, arguments.capacity),
        lambda: time_tensorflow(max(arguments.batches // 20, 1)),
    )
    if arguments.json:
        print(json.dumps({"headrace": ours, "peer": theirs}))
        return
    for name, rates in ("Headrace", ours), ("TensorFlow", theirs):
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        print(f"{name:<10} {statistics.median(rates):>10,.0f} elements/s ({spread})")
    print(f"{'Ratio':<10} {statistics.median(ours) / statistics.median(theirs):>10.1f}")
    if statistics.median(ours) < TARGET_PER_S:
        sys.exit(f"Below the target of {TARGET_PER_S:,} elements/s")


if __name__ == "__main__":
    main()
