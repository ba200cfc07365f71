"""Copies batches to a CUDA device ahead of the loop, through one small pool of pinned buffers.

Pinning is slow and unpinning stops the device, so the pool lasts as long as its loader. It is not
the engine's memory, since a transform's results must pass through it too.
"""

import copy
import ctypes
import dataclasses
import threading
from collections import deque
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import numpy as np
import torch

from ._ahead import Ahead
from ._columns import Ragged
from ._streams import END, Stream
from ._torch import to_tensor

# One is filled while the other is copied.
_BUFFERS = 2
_ALIGNMENT = 256

_CU_STREAM_CAPTURE_MODE_RELAXED = 2


class Cuda:
    """Every call that needs a GPU."""

    def __init__(self, device: torch.device) -> None:
        # A new thread's current device is 0, so the loop's is noted here.
        index = torch.cuda.current_device() if device.index is None else device.index
        self._device = torch.device("cuda", index)
        self._side = torch.cuda.Stream(self._device)

    def ignore_captures(self) -> None:
        """By default, allocating or waiting on any thread breaks a CUDA graph that the loop is
        capturing. This thread's work is on a stream of its own, and is no part of that graph."""
        if torch.version.cuda:
            mode = ctypes.c_int(_CU_STREAM_CAPTURE_MODE_RELAXED)
            ctypes.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))

    def pin(self, size: int) -> torch.Tensor:
        with torch.cuda.device(self._device):
            return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)

    def start_copies(self, pinned: list[torch.Tensor]) -> tuple[list[torch.Tensor], Any]:
        """The tensors on the device, and the event that ends their copying."""
        with torch.cuda.device(self._device), torch.cuda.stream(self._side):
            copies = [tensor.to(self._device, non_blocking=True) for tensor in pinned]
            return copies, self._side.record_event()

    def hand_over(self, copies: list[torch.Tensor], event: Any) -> None:
        """Make the calling thread's stream wait for the copies. The thread itself does not."""
        stream = torch.cuda.current_stream(self._device)
        stream.wait_event(event)
        for tensor in copies:
            # Or the side stream would get this memory again while the model still reads it.
            tensor.record_stream(stream)


def _like(mapping: Any, items: dict[Any, Any]) -> Any:
    """A copy keeps what a constructor may lose, such as a default factory."""
    if not isinstance(mapping, MutableMapping):
        return type(mapping)(items)
    mapped = copy.copy(mapping)
    for key, item in items.items():
        mapped[key] = item
    return mapped


def map_tensors(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    """Reaches into containers. Strings, and whatever else is no array of numbers, stay."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        value = to_tensor(value)
    if isinstance(value, torch.Tensor):
        return function(value) if value.is_cpu else value
    if isinstance(value, Ragged) and not value.is_bytes:
        values, offsets = map_tensors(function, (value.values, value.offsets))
        return Ragged(values, offsets)
    if isinstance(value, Mapping):
        return _like(value, {key: map_tensors(function, item) for key, item in value.items()})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        mapped = copy.copy(value)
        for field in dataclasses.fields(value):
            if hasattr(value, field.name):
                # Its own __setattr__ may be frozen.
                item = map_tensors(function, getattr(value, field.name))
                object.__setattr__(mapped, field.name, item)
        return mapped
    if isinstance(value, list | tuple):
        items = [map_tensors(function, item) for item in value]
        return getattr(value, "_make", type(value))(items)
    return value


class Uploader:
    """The pool: each buffer, with the event that ends the last copy from it."""

    def __init__(self, cuda: Cuda) -> None:
        self.cuda = cuda
        self._pool: deque[tuple[Any, Any]] = deque([(None, None)] * _BUFFERS)
        # The thread of a loop that has ended may still be at work.
        self._lock = threading.Lock()

    def _free_buffer(self, size: int) -> Any:
        buffer, event = self._pool[0]
        if event is not None:
            event.synchronize()
        if buffer is None or len(buffer) < size:
            # Padded batches vary in size, and doubling keeps regrowth rare.
            buffer = self.cuda.pin(1 << size.bit_length())
        return buffer

    def upload(self, batch: Any, _seed: int) -> tuple[Any, list[torch.Tensor], Any]:
        tensors: list[torch.Tensor] = []

        def note(tensor: torch.Tensor) -> torch.Tensor:
            tensors.append(tensor)
            return tensor

        batch = map_tensors(note, batch)
        starts = [0]
        for tensor in tensors:
            starts.append(starts[-1] + -(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT)
        with self._lock:
            buffer = self._free_buffer(starts[-1])
            pinned = [
                buffer[start : start + each.nbytes].view(each.dtype).view(each.shape).copy_(each)
                for start, each in zip(starts, tensors, strict=False)
            ]
            copies, event = self.cuda.start_copies(pinned)
            self._pool[0] = buffer, event
            self._pool.rotate(-1)
        in_turn = iter(copies)
        return map_tensors(lambda _: next(in_turn), batch), copies, event


class OnDevice(Ahead):
    def __init__(self, source: Stream, uploader: Uploader) -> None:
        self._cuda = uploader.cuda
        super().__init__(source, uploader.upload, 1, "copy to the device")

    def _run(self) -> None:
        self._cuda.ignore_captures()
        super()._run()

    def take(self) -> tuple[Any, int]:
        uploaded, seed = super().take()
        if uploaded is END:
            return END, seed
        batch, copies, event = uploaded
        self._cuda.hand_over(copies, event)
        return batch, seed
