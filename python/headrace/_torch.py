"""What PyTorch needs. It is imported only if tensors are asked for."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._columns import Ragged
from ._errors import InvalidError


def tensor_converter() -> Callable[[dict[str, Any]], dict[str, Any]]:
    import torch

    def convert(batch: dict[str, Any]) -> dict[str, Any]:
        for name, column in batch.items():
            if isinstance(column, np.ndarray):
                batch[name] = torch.from_numpy(column)
            elif isinstance(column, Ragged):
                batch[name] = column.map(torch.from_numpy)
        return batch

    return convert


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
