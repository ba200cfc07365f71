#!/usr/bin/env python3
"""Stand in for `headrace run --json` on a job with a map, which only a program can have."""

import argparse
import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

import headrace


def bytes_of_text(record: Any, _rng: Any) -> dict[str, Any]:
    return {"ids": np.frombuffer(record["text"].encode(), np.uint8)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", help="with a column named text")
    for name in "threads", "steps", "epochs":
        parser.add_argument(f"--{name}", type=int, default=argparse.SUPPRESS)
    for name in "memory-limit", "index-dir":
        parser.add_argument(f"--{name}", default=argparse.SUPPRESS)
    parser.add_argument("--sleep-ms", type=int, default=0)
    parser.add_argument("--json", action="store_true", required=True)
    keywords = vars(parser.parse_args())
    del keywords["json"]
    pause_s = keywords.pop("sleep_ms") / 1000
    keywords |= {"shuffle": "auto", "pack": "split", "pack_length": 2048, "batch_size": 8}

    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    loader = headrace.Loader(features={"ids": "int32[-1]"}, map=bytes_of_text, **keywords)
    for _ in loader:
        time.sleep(pause_s)
    interpreter_bytes = resident_pages * os.sysconf("SC_PAGESIZE")
    print(json.dumps(loader.stats() | {"interpreter_bytes": interpreter_bytes}))


if __name__ == "__main__":
    main()
