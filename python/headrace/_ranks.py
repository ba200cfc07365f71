"""Which share of the data this process reads. It is never guessed."""

import sys
from typing import Any

from . import _native
from ._errors import InvalidError
from ._options import Settings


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


def _torch_distributed() -> Any:
    """The module, once this process has joined a group."""
    distributed = sys.modules.get("torch.distributed")
    joined = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if joined else None


def _jax_world() -> tuple[int, int] | None:
    """Asking JAX starts its backends, after which it can join no cluster. So only ask if it has."""
    jax, bridge = sys.modules.get("jax"), sys.modules.get("jax._src.xla_bridge")
    joined = getattr(getattr(jax, "distributed", None), "is_initialized", bool)
    started = getattr(bridge, "backends_are_initialized", bool)
    if jax and (joined() or started()) and jax.process_count() > 1:
        return jax.process_index(), jax.process_count()
    return None


def _framework_world() -> tuple[int, int] | None:
    if distributed := _torch_distributed():
        return distributed.get_rank(), distributed.get_world_size()
    return _jax_world()


def torch_members(group: Any) -> list[int] | None:
    """The global ranks of a ProcessGroup or a DeviceMesh; None for any other group."""
    distributed = _torch_distributed()
    group = group.get_group() if hasattr(group, "get_group") else group
    if distributed and isinstance(group, distributed.ProcessGroup):
        return list(distributed.get_process_group_ranks(group))
    return None


def torch_world_members(settings: Settings) -> list[int] | None:
    """Every global rank, if these settled ranks are those of torch.distributed."""
    if distributed := _torch_distributed():
        size = distributed.get_world_size()
        if _coordinates(distributed.get_rank(), size).items() <= settings.items():
            return list(range(size))
    return None


def _sign_of_peers() -> str | None:
    if (world := _framework_world()) and world[1] > 1:
        return f"it is rank {world[0]} of {world[1]}"
    rank, world_size = _native.find_launch()
    return f"its launcher made it rank {rank}" if rank > 0 or world_size > 1 else None


def with_rank(settings: Settings) -> Settings:
    """Asked for each pipeline, since a loader may be made before its process joins the others."""
    given = {name: settings[name] for name in ("rank", "world_size") if name in settings}
    if not given and (sign := _sign_of_peers()):
        raise InvalidError(
            f"this is one of several processes ({sign}), so say which share of the data it reads: "
            'rank="auto" if each is a data-parallel rank, group= with the data-parallel process '
            "group, or rank= and world_size= (rank=0, world_size=1 reads everything)"
        )
    if ["auto"] in given.values() and (world := _framework_world()):
        numbers = {name: value for name, value in given.items() if value != ["auto"]}
        return settings | _coordinates(*world) | numbers
    return settings
