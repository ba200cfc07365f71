"""Checks that all ranks found the same shards. Otherwise they would run unequal steps, and hang."""

import os
import sys
import time
import zlib
from collections import Counter
from typing import Any

from ._errors import MismatchError
from ._options import Settings

# A rank may loop alone, as to peek at a batch, so none waits longer than this for the others.
_PATIENCE_S = 5.0
_POLL_S = 0.02

_loaders_made: Counter[str] = Counter()


def _digest(text: bytes) -> str:
    return f"{zlib.crc32(text):08x}"


def _describe(listing: bytes, rank: int) -> str:
    """What comes after "found" leaves folders out, since each node may have a copy of its own."""
    entries = [entry.split(b" ", 2) for entry in listing.split(b"\0")[:-1]]
    entries = [[source, size.partition(b"@")[0], path] for source, size, path in entries]
    names = repr([(source, size, os.path.basename(path)) for source, size, path in entries])
    # The entry without a size has the commits of datasets on the Hub.
    sizes = [int(size) for _, size, _ in entries if size != b"-"]
    found = f"{len(sizes):,} shards of {sum(sizes):,} bytes (digest {_digest(names.encode())})"
    return f"rank {rank} found {found}"


def _check(mine: str, theirs: str) -> None:
    if mine.partition("found")[2] != theirs.partition("found")[2]:
        raise MismatchError(
            f"the ranks have different data: {mine}, but {theirs}. Give every rank the same files, "
            "and make the Loader once they are all written and copied"
        )


def compare_over_mpi(communicator: Any, listing: bytes) -> None:
    """Every process of the communicator must call it."""
    mine = _describe(listing, communicator.Get_rank())
    for theirs in communicator.allgather(mine):
        _check(mine, theirs)


def name_among_peers(settings: Settings) -> str:
    """A new loader's name, which is that of its counterparts: the nth one with these options."""
    alone = settings.get("world_size") == ["1"]
    options = [settings.get(name) for name in ("feature", "batch_size", "shuffle", "seed")]
    kind = _digest(repr([alone, *options]).encode())
    _loaders_made[kind] += 1
    return f"{kind}-{_loaders_made[kind]}"


def compare_over_torch(name: str, members: list[int], listing: bytes) -> None:
    """Through the process group's store: a collective call would hang if one rank came alone."""
    distributed = sys.modules["torch.distributed"]
    if distributed.get_backend() in ("mpi", "fake"):
        return  # These have no store that the ranks share.
    store = distributed.distributed_c10d._get_default_store()
    # torchrun's store outlives a restart.
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    key = f"headrace/{attempt}/{_digest(repr(members).encode())}/{name}"
    mine = _describe(listing, distributed.get_rank())
    try:
        _check(mine, store.compare_set(f"{key}/first", "", mine).decode())
    except MismatchError:
        store.set(f"{key}/verdict", mine)
        raise
    if store.add(f"{key}/agreed", 1) == len(members):
        store.set(f"{key}/verdict", mine)
    deadline_s = time.monotonic() + _PATIENCE_S
    while not store.check([f"{key}/verdict"]):
        if time.monotonic() > deadline_s:
            return
        time.sleep(_POLL_S * (1 + len(members) / 256))
    _check(mine, store.get(f"{key}/verdict").decode())
