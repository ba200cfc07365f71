"""The part of compare.py that goes from raw text to packed batches. text_turn.py has the sides."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from parts import PERF, Measurement, Setup
from timing import run, warm_cache

# A slow peer's turn stops after this many times --seconds.
SLOW_TURN_FACTOR = 2

# tokenizers 1.x cannot share an environment with the peers that need 0.x.
ENVIRONMENTS = {
    "gigatoken": ("gigatoken==0.10.*", "awkward"),
    "tokenizers": ("tokenizers==1.0.*", "huggingface_hub", "numpy", "pyarrow"),
    "datasets": ("datasets==5.2.*", "transformers==5.*", "zephon==0.2.*"),
}
END_OF_DOCUMENT = {"gpt2": 50256, "llama3": 128001}


@dataclass(frozen=True)
class TextPeer:
    side: str
    environment: str
    way: str
    is_slow: bool = False
    is_counted: bool = True  # After a whole epoch, it must have as many tokens as Headrace.


TEXT_PEERS = {
    "gigatoken": TextPeer("gigatoken", "gigatoken", "only reads and tokenizes"),
    "tokenizers": TextPeer("tokenizers", "tokenizers", "a loop, with a shard for each thread"),
    "datasets": TextPeer("datasets", "datasets", "streaming", is_slow=True),
    "Zephon": TextPeer("zephon", "datasets", "its defaults", is_slow=True, is_counted=False),
}


@dataclass(frozen=True)
class TextJob:
    row: str
    workload: str
    tokenizer: str = "gpt2"
    has_slow_peers: bool = False


TEXT_JOBS = {
    "text": TextJob("`text`", "text", has_slow_peers=True),
    "text-jsonl": TextJob("`text-jsonl`", "text-jsonl"),
    "text-jsonl-gzip": TextJob("`text-jsonl`, gzip", "text-jsonl-gzip", has_slow_peers=True),
    "text-llama3": TextJob("`text`, Llama 3", "text", "llama3"),
    "chinese": TextJob("Chinese", "text-chinese"),
    "chinese-llama3": TextJob("Chinese, Llama 3", "text-chinese", "llama3"),
}


def python_of(environment: str) -> str:
    """It is made on first use, in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "headrace-peers" / environment
    python, stamp = str(folder / "bin/python"), folder / "requirements.txt"
    requirements = "\n".join(ENVIRONMENTS[environment])
    if not stamp.exists() or stamp.read_text() != requirements:
        print(f"installing {environment} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements.split()], check=True)
        stamp.write_text(requirements)
    return python


def made(setup: Setup, name: str) -> Path:
    """The folder of a tokenizer or a workload, which text_inputs.py writes on first use."""
    folder = setup.work / name
    if not folder.exists():
        script: list[str | Path] = [PERF / "text_inputs.py", name, setup.data, folder]
        subprocess.run([python_of("tokenizers"), *script], check=True)
    return folder


def shards_of(setup: Setup, workload: str) -> list[str]:
    for name in "text", "text-jsonl":
        if not any((setup.data / name).glob("part-*")):
            raise SystemExit(f"{setup.data / name} has no shards; perf/make_tables.py writes them")
    folder = setup.data / workload if workload in ("text", "text-jsonl") else made(setup, workload)
    return sorted(str(path) for path in folder.glob("part-*"))


def take_turns(setup: Setup, job: TextJob, peers: list[str]) -> dict[str, list[dict[str, Any]]]:
    shards = shards_of(setup, job.workload)
    words = [str(made(setup, job.tokenizer)), str(END_OF_DOCUMENT[job.tokenizer]), *shards]
    script = str(PERF / "text_turn.py")
    package = str(Path(setup.headrace).resolve().parent / "python")
    turns: dict[str, list[dict[str, Any]]] = {}
    for number in range(setup.rounds):
        warm_cache(shards)
        with tempfile.TemporaryDirectory() as index:
            variables = {"HEADRACE_INDEX_DIR": index, "PYTHONPATH": package}
            for name, side in ("loading", "loading"), ("new", "headrace"), ("stored", "headrace"):
                result = run([sys.executable, script, side, *words], variables)
                turns.setdefault(name, []).append(result.summary)
        for name in peers:
            peer = TEXT_PEERS[name]
            if name == "gigatoken" or number % 2 == 0:
                limit = [f"--seconds={SLOW_TURN_FACTOR * setup.seconds}"] if peer.is_slow else []
                result = run([python_of(peer.environment), script, peer.side, *words, *limit])
                turns.setdefault(name, []).append(result.summary)
    return turns


def measure(setup: Setup, job: TextJob) -> Iterator[Measurement]:
    chosen = [name for name in TEXT_PEERS if name in setup.peers]
    peers = [name for name in chosen if job.has_slow_peers or not TEXT_PEERS[name].is_slow]
    turns = take_turns(setup, job, peers)
    counted = ["new", "stored", *(name for name in peers if TEXT_PEERS[name].is_counted)]
    counts = {(name, n) for name in counted for turn in turns[name] if (n := turn["epoch_tokens"])}
    if len({tokens for _, tokens in counts}) != 1:
        raise SystemExit(f"the sides count different tokens in {job.row}: {sorted(counts)}")

    # The shortest, so that a slow moment of the machine never counts in Headrace's favour.
    loading = min(turn["seconds"] for turn in turns["loading"])
    if loading >= min(turn["seconds"] for turn in turns["new"] + turns["stored"]):
        raise SystemExit(f"{job.row} is too short to tell from loading the tokenizer")

    def rates(name: str, less_seconds: float = 0) -> list[float]:
        return [turn["tokens"] / (turn["seconds"] - less_seconds) for turn in turns[name]]

    details = {
        "stored": rates("stored", loading),
        "new_with_loading": rates("new"),
        "stored_with_loading": rates("stored"),
        "loading_s": [loading],
        "peak_mib": [turn["peak_mib"] for turn in turns["new"]],
    }
    for name in peers:
        note = f"{turns[name][0]['version']}: {TEXT_PEERS[name].way}"
        peaks = {"their_peak_mib": [turn["peak_mib"] for turn in turns[name]]}
        ours = rates("new", loading)
        yield Measurement(job.row, "tokens/s", ours, name, rates(name), note, details | peaks)


def text(setup: Setup) -> Iterator[Measurement]:
    if setup.flags:
        raise SystemExit("the text part times Headrace's defaults, so it takes no --flag")
    for name in setup.text_jobs:
        yield from measure(setup, TEXT_JOBS[name])
