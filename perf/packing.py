#!/usr/bin/env python3
"""Measure packing against the padded `tokens` job, its rows' fullness and replays. Prints Markdown.

All sides read the same records, and take turns. Run it with the Python that has the
package.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Final, Literal

from timing import alternate, print_heading, print_row, rate_of, run, warm_cache
from workloads import FEATURES, WORKLOADS

import headrace

TOKENS = WORKLOADS["tokens"]
PACKS: Final = ("best_fit", "split")
PACK_LENGTH = 2048
PACKED_BATCH_SIZE = 32


def fullness(data: Path, pack: Literal["best_fit", "split"]) -> float:
    loader = headrace.Loader(
        TOKENS.shards(data),
        {"input_ids": "int64[-1],lengths=lengths"},
        pack=pack,
        pack_length=PACK_LENGTH,
        shuffle=True,
        seed=1,
    )
    counts = [(int(batch["lengths"].sum()), batch["input_ids"].size) for batch in loader]
    return float(sum(used for used, _ in counts) / sum(room for _, room in counts))


def replays(packed: list[str], rounds: int) -> None:
    """Finding the cursor at the end of an epoch's worth, against reading as far."""
    job = [*packed, "--epochs=0"]
    steps = run(packed).summary["batches"]

    def finding(is_first: bool) -> float:
        with tempfile.TemporaryDirectory() as folder:
            index = [f"--index-dir={folder}"] if is_first else []
            run([*job, *index, "--steps=1"])
            return run([*job, *index, f"--start-step={steps}", f"--steps={steps + 1}"]).seconds

    def reading() -> float:
        return run([*job, f"--steps={steps + 1}"]).seconds

    read, *found = map(
        median, alternate(rounds, reading, partial(finding, True), partial(finding, False))
    )
    print_heading("Finding a cursor", "Seconds", "Times as fast as reading")
    for name, seconds in zip(("Lengths not measured yet", "Lengths stored"), found, strict=True):
        print_row(name, f"{seconds:.3f}", f"{read / seconds:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--headrace", default=str(Path(__file__).parents[1] / "build/headrace"))
    parser.add_argument("--rounds", type=int, default=5, help="runs of each side")
    given = parser.parse_args()

    warm_cache(TOKENS.shards(given.data))
    padded = [given.headrace, "run", *TOKENS.run_arguments(given.data, "auto"), "--json"]
    # Packing repeats a scalar for every token, so it is timed with and without them.
    scalars = [f"--feature={feature}" for feature in FEATURES["tokens"] if "-1" not in feature]
    sized = [f"--pack-length={PACK_LENGTH}", f"--batch-size={PACKED_BATCH_SIZE}"]
    ids_alone = [word for word in padded if word not in scalars]
    jobs = {
        "`input_ids`": ids_alone,
        "and segment ids and positions": [*ids_alone, "--segment-ids=s", "--position-ids=p"],
        "and `id` and `label` for each token": padded,
    }
    cases = [(pack, columns) for pack in PACKS for columns in jobs]
    commands = [[*jobs[columns], f"--pack={pack}", *sized] for pack, columns in cases]
    rate_of(padded)  # It builds the index.
    base, *rates = alternate(given.rounds, *(partial(rate_of, c) for c in (padded, *commands)))

    full = {pack: f"{fullness(given.data, pack):.3%}" for pack in PACKS}
    print_heading("`pack`", "Columns", "Records/s", "Of the padded rate", "Rows full")
    print_row("`none`", "`input_ids`, `id`, `label`", f"{median(base):,.0f}", "1", "")
    for (pack, columns), figures in zip(cases, rates, strict=True):
        ratio = median(ours / theirs for ours, theirs in zip(figures, base, strict=True))
        print_row(f"`{pack}`", columns, f"{median(figures):,.0f}", f"{ratio:.2f}", full[pack])
    replays(commands[0], given.rounds)


if __name__ == "__main__":
    main()
