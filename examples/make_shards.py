"""Writes the dataset that the training examples read: make_shards.py FOLDER.

A record is a short sentence of token ids, and its label is the topic that most of them come from.
The shards are uneven and sorted by label, as real ones often are.
"""

import sys
from pathlib import Path

import numpy as np

import headrace

TOPICS = 4
TOPIC_WORDS = 50


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for topic in range(TOPICS):
        with headrace.Writer(folder / f"train-{topic}.tfrecord") as writer:
            for _ in range(900 + 70 * topic):
                length = rng.integers(8, 40)
                topics = np.where(
                    rng.random(length) < 0.5, topic, rng.integers(TOPICS, size=length)
                )
                # Id 0 is left for padding.
                ids = 1 + topics * TOPIC_WORDS + rng.integers(TOPIC_WORDS, size=length)
                writer.write({"ids": ids, "label": topic})


if __name__ == "__main__":
    main()
