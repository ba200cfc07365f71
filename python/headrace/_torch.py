"""What PyTorch needs. It is imported only if tensors are asked for."""

import importlib
import sys
from typing import Any

import numpy as np

from ._columns import Ragged
from ._errors import InvalidError, UnsupportedError


def require() -> Any:
    try:
        return importlib.import_module("torch")
    except ImportError as error:
        raise UnsupportedError(f'framework="torch" and device need PyTorch: {error}') from error


def gpu_named(device: Any) -> Any:
    """The torch.device, or None for the CPU."""
    torch = require()
    try:
        # torch reads a bare number as a GPU's, and would fail here for want of one.
        named = torch.device(f"cuda:{device}" if type(device) is int else device)
    except (RuntimeError, TypeError):
        raise InvalidError(f'device must be a torch device like "cuda", not {device!r}') from None
    if named.type == "cpu":
        return None
    if named.type != "cuda":
        raise UnsupportedError(f'device may be "cuda" or "cpu", not {device!r}')
    if (named.index or 0) >= (count := torch.cuda.device_count()):
        raise UnsupportedError(f"device is {device!r}, but PyTorch sees {count} CUDA devices")
    return named


def to_tensor(array: Any) -> Any:
    """For any array of numbers. torch has no negative strides and no read-only tensors."""
    return require().from_numpy(np.require(array, requirements=["C", "W"]))


def to_tensors(batch: dict[str, Any]) -> dict[str, Any]:
    from torch import from_numpy

    for name, column in batch.items():
        if isinstance(column, np.ndarray):
            batch[name] = from_numpy(column)
        elif isinstance(column, Ragged):
            batch[name] = column.map(from_numpy)
    return batch


def register_as_dataset(kind: type) -> None:
    if data := sys.modules.get("torch.utils.data"):
        data.IterableDataset.register(kind)


def refuse_in_worker() -> None:
    """Each worker has a copy of the loader, and no copy knows what training has consumed."""
    data = sys.modules.get("torch.utils.data")
    if data and data.get_worker_info() is not None:
        raise InvalidError(
            "a headrace.Loader cannot run in a DataLoader worker: each worker would repeat the "
            "data, and the position would not be that of training. The loader has threads of its "
            "own, so loop over it directly or set num_workers=0, and give it your Python work as "
            "transform="
        )
