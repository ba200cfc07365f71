"""Accelerate: `loader = prepare(accelerator, loader)`, in place of `accelerator.prepare`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
import torch
from accelerate.utils import recursively_apply

from .._columns import Bytes
from .._device import map_tensors
from .._errors import InvalidError
from .._loader import Loader
from .._streams import END

VALID = "__valid__"
_ROWS = (list, tuple, np.ndarray, torch.Tensor, Bytes)


def _check_ranks(accelerator: Any, loader: Loader) -> None:
    parallelism = getattr(accelerator, "parallelism_config", None)
    shares_batches = getattr(parallelism, "non_data_parallel_size", 1) > 1
    if shares_batches and ["auto"] in (loader._settings.get(n) for n in ("rank", "world_size")):
        raise InvalidError(
            "with tensor or context parallelism some processes need the same batches, which "
            'rank="auto" does not give them; make the Loader with group= the data-parallel mesh'
        )


def gather_rows(accelerator: Any, rows: torch.Tensor) -> torch.Tensor:
    """Every process's rows, of which each may have a different number."""
    counts = accelerator.gather(torch.tensor([len(rows)], device=rows.device)).tolist()
    padded = rows.new_zeros((max(*counts, 1), *rows.shape[1:]))
    padded[: len(rows)] = rows
    shares = accelerator.gather(padded).split(len(padded))
    return torch.cat([share[:count] for share, count in zip(shares, counts, strict=True)])


class _Skippable(torch.utils.data.IterableDataset):  # type: ignore[misc]
    """skip_first_batches() wraps `dataset` in a DataLoader of its own, and discards some items.

    A loader that has been restored is past those already, so it gives placeholders for them.
    """

    def __init__(self, prepared: PreparedLoader) -> None:
        self._prepared = prepared

    def __iter__(self) -> Iterator[Any]:
        skipper = self._prepared.accelerator.gradient_state.active_dataloader
        if self._prepared.loader._is_placed:
            yield from repeat(None, getattr(skipper, "skip_batches", 0))
        yield from self._prepared


def _as_it_is(batch: Any) -> Any:
    return batch


class PreparedLoader:
    """A Loader's batches, as tensors on the accelerator's device.

    Attributes:
        loader: The Loader, which has `epoch`, `step` and `stats()`.
        end_of_dataloader: The epoch's last batch has been given. Accelerate then ends accumulation.
        is_only_batch: That batch was its loop's first, too.
    """

    # What Accelerate reads of a DataLoader.
    batch_size = None
    drop_last = False
    remainder = -1
    prefetch_factor = None
    collate_fn = staticmethod(_as_it_is)

    def __init__(self, accelerator: Any, loader: Loader) -> None:
        if not isinstance(loader, Loader):
            raise TypeError(f"loader must be a headrace.Loader, not {type(loader).__name__}")
        _check_ranks(accelerator, loader)
        self.accelerator = accelerator
        self.loader = loader
        self.end_of_dataloader = self.is_only_batch = False
        self._valid: Any = None  # Of the latest batch.
        if not isinstance(accelerator.gather_for_metrics, _Gatherer):
            accelerator.gather_for_metrics = _Gatherer(accelerator)

    @property
    def dataset(self) -> Any:
        return _Skippable(self)

    def __len__(self) -> int:
        return len(self.loader)

    def set_epoch(self, epoch: int) -> None:
        self.loader.set_epoch(epoch)

    def _finish(self, batch: Any) -> Any:
        device = self.accelerator.device
        batch = map_tensors(lambda tensor: tensor.to(device), batch)
        self._valid = batch.get(VALID) if isinstance(batch, Mapping) else None
        return batch

    def __iter__(self) -> Iterator[Any]:
        batches = self.loader._iterate(looks_ahead=True)
        gradient_state = self.accelerator.gradient_state
        self.end_of_dataloader = False
        gradient_state._add_dataloader(self)
        try:
            following = next(batches, END)
            self.is_only_batch = True
            while following is not END:
                batch, following = following, next(batches, END)
                self.end_of_dataloader = following is END
                self.is_only_batch &= self.end_of_dataloader
                yield self._finish(batch)
        finally:
            gradient_state._remove_dataloader(self)

    def gather_for_metrics(self, data: Any) -> Any:
        """Every process's rows for the latest batch, less the filler rows."""

        def gather(tensor: torch.Tensor) -> Any:
            if tensor.ndim == 0:
                return self.accelerator.gather(tensor)
            has_rows = self._valid is not None and len(tensor) == len(self._valid)
            rows = tensor[self._valid.to(tensor.device)] if has_rows else tensor
            return gather_rows(self.accelerator, rows)

        return recursively_apply(gather, data)

    def _without_fillers(self, objects: Any) -> Any:
        has_rows = self._valid is not None and isinstance(objects, _ROWS)
        if not has_rows or len(objects) != len(self._valid):
            return objects
        kept = self._valid.nonzero()[:, 0].tolist()
        if isinstance(objects, list | tuple):
            return [objects[row] for row in kept]
        return objects[kept]


def _has_only_tensors(data: Any) -> bool:
    try:
        recursively_apply(_as_it_is, data, error_on_other_type=True)
    except TypeError:
        return False
    return True


class _Gatherer:
    """Accelerate's own method cuts the last rows off, but filler rows are on every process."""

    def __init__(self, accelerator: Any) -> None:
        self._state = accelerator.gradient_state
        self._original = accelerator.gather_for_metrics

    def __call__(self, input_data: Any, use_gather_object: bool = False) -> Any:
        active = self._state.active_dataloader
        if not isinstance(active, PreparedLoader):
            return self._original(input_data, use_gather_object=use_gather_object)
        if use_gather_object or not _has_only_tensors(input_data):
            return self._original(active._without_fillers(input_data), use_gather_object=True)
        return active.gather_for_metrics(input_data)


def prepare(accelerator: Any, loader: Loader) -> PreparedLoader:
    """Give the batches on the accelerator's device, and keep the position in its checkpoints.

    `accelerator.gather_for_metrics` then leaves out the filler rows of `remainder="pad"`.
    """
    prepared = PreparedLoader(accelerator, loader)
    accelerator.register_for_checkpointing(loader)
    return prepared
