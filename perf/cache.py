"""Compare an epoch from the disk cache with one from local files.

The job is the workload blobs with shuffle=auto, which is what Python's shuffle=True means. nginx
serves the shards on loopback and holds each request back; see remote.py for what that needs. One
epoch fills the cache. Then both sides are in the page cache, and take turns. Two figures are given,
each the median of the rounds' ratios:

- later_epoch: what an epoch after the first adds to a process. That is the time of a run of
  1 + --epochs epochs less that of a run of one, divided by --epochs.
- new_run: a whole process of one epoch, which must still ask the server for the shards' versions.

    python3 perf/cache.py DATA
"""

import argparse
import json
import statistics
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from remote import ROOT, Site
from timing import alternate, run, warm_cache
from workloads import WORKLOADS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that make_data.py wrote")
    parser.add_argument("--workload", choices=WORKLOADS, default="blobs")
    parser.add_argument("--shuffle", default="auto")
    parser.add_argument("--delay-ms", type=int, default=30)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--headrace", type=Path, default=ROOT / "build" / "headrace")
    parser.set_defaults(server="http")
    return parser.parse_args()


@dataclass
class Side:
    command: list[str]
    variables: dict[str, str]
    fetched_bytes: list[int] = field(default_factory=list)

    def seconds(self, epochs: int) -> float:
        result = run([*self.command, f"--epochs={epochs}"], self.variables)
        self.fetched_bytes.append(result.summary["fetched_bytes"])
        return result.seconds


def main() -> None:
    options = parse_arguments()
    workload = WORKLOADS[options.workload]
    shards = workload.shards(options.data)
    job = workload.run_arguments(options.data, options.shuffle)[len(shards) :]
    command = [str(options.headrace), "run", "--json", *job]
    with ExitStack() as stack:
        site = Site(stack, options, [Path(shard) for shard in shards])
        # On the shards' own file system, so that only the cache differs.
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=options.data))
        urls = f"{site.delayed}/data/{{{','.join(site.names)}}}"
        local = Side([*command, *shards], site.environment)
        cached = Side([*command, urls, f"--cache-dir={folder}"], site.environment)
        # The indexes are built first, so that the cache is filled in the shuffle's order.
        for files in (shards, [urls]):
            run(
                [str(options.headrace), "run", "--json", "--shuffle=full", "--steps=1", *files],
                site.environment,
            )
        warm_cache(shards)
        filling_s = cached.seconds(1)
        cached.fetched_bytes.clear()
        counts = (1, 1 + options.epochs)
        trials = [partial(side.seconds, count) for count in counts for side in (local, cached)]
        local_one, cached_one, local_more, cached_more = alternate(options.rounds, *trials)

    def later(ones: list[float], mores: list[float]) -> list[float]:
        return [(more - one) / options.epochs for one, more in zip(ones, mores, strict=True)]

    row: dict[str, object] = {
        "filling_s": round(filling_s, 2),
        "fetched_bytes_after_filling": sum(cached.fetched_bytes),
    }
    for name, theirs, ours in (
        ("later_epoch", later(local_one, local_more), later(cached_one, cached_more)),
        ("new_run", local_one, cached_one),
    ):
        ratios = [one / other for one, other in zip(theirs, ours, strict=True)]
        row[name] = {
            "local_s": round(statistics.median(theirs), 3),
            "cached_s": round(statistics.median(ours), 3),
            "of_local": round(statistics.median(ratios), 2),
            "range": [round(min(ratios), 2), round(max(ratios), 2)],
        }
    print(json.dumps(row))


if __name__ == "__main__":
    main()
