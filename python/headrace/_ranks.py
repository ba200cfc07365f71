"""Which share of the data this process reads. It is never guessed."""

import os
import sys
from typing import Any

from ._errors import InvalidError
from ._options import Settings

# As in the library, the first that gives this process a rank is its launcher.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
)


def _coordinates(rank: int, world_size: int) -> Settings:
    return {"rank": [str(rank)], "world_size": [str(world_size)]}


def group_settings(group: Any) -> Settings:
    """For a torch ProcessGroup, a DeviceMesh of one dimension, or an mpi4py communicator."""
    for rank, size in (("Get_rank", "Get_size"), ("get_local_rank", "size"), ("rank", "size")):
        if callable(getattr(group, rank, None)) and callable(getattr(group, size, None)):
            return _coordinates(getattr(group, rank)(), getattr(group, size)())
    raise TypeError(
        "group must be a torch ProcessGroup that this process belongs to, a DeviceMesh of one "
        f"dimension or an mpi4py communicator, not {type(group).__name__}"
    )


def _torch_world() -> tuple[int, int] | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def _sign_of_peers() -> str | None:
    world = _torch_world()
    if world and world[1] > 1:
        return f"torch.distributed has {world[1]}"
    for rank, size in _LAUNCHERS:
        if os.environ.get(rank):
            count = os.environ.get(size, "")
            return f"${size} is {count}" if count.isdecimal() and int(count) > 1 else None
    return None


def with_rank(settings: Settings) -> Settings:
    """Asked for each pipeline, since a loader may be made before its process joins the others."""
    given = {name: settings[name] for name in ("rank", "world_size") if name in settings}
    if not given and (sign := _sign_of_peers()):
        raise InvalidError(
            f"this is one of several processes ({sign}), so say which share of the data it reads: "
            'rank="auto" if each is a data-parallel rank, group= with the data-parallel process '
            "group, or rank= and world_size= (rank=0, world_size=1 reads everything)"
        )
    if ["auto"] in given.values() and (world := _torch_world()):
        numbers = {name: value for name, value in given.items() if value != ["auto"]}
        return settings | _coordinates(*world) | numbers
    return settings
