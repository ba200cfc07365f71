"""What happens to a batch between the engine and the loop: tensors, a transform, a device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native, _torch
from ._options import whole_number
from ._streams import Batches, Stream

if TYPE_CHECKING:
    from ._device import Uploader
    from ._map import Mapper
    from ._transform import Habits

_ENGINE_STAGES = ("read", "storage_wait", "decompress", "check", "prepare", "serial", "build")


class Stages:
    """Their modules are imported only if they are used, to keep `import headrace` quick."""

    _processes: int | None = None
    _habits: Habits | None = None

    def __init__(self, keywords: dict[str, Any]) -> None:
        """Removes the keywords that are its own."""
        framework, device = keywords.pop("framework"), keywords.pop("device")
        transform, threads = keywords.pop("transform"), keywords.pop("transform_threads")
        processes = keywords.pop("transform_processes")
        if framework not in (None, "numpy", "torch"):
            raise ValueError(
                f'framework must be "numpy" or "torch", not {framework!r}; '
                "JAX and TensorFlow take the NumPy arrays"
            )
        if device is not None and framework == "numpy":
            raise ValueError('device is for torch tensors, but framework is "numpy"')
        if transform is not None and not callable(transform):
            raise TypeError(f"transform must be a function, not {type(transform).__name__}")
        self._tensors = framework == "torch" or device is not None
        if self._tensors:
            _torch.require()
        self._gpu = None if device is None else _torch.gpu_named(device)
        self._transform = transform
        self._threads = None if threads is None else whole_number("transform_threads", threads, 1)
        if processes is not None:
            self._processes = whole_number("transform_processes", processes, 0)
        if threads and processes:
            raise TypeError("give transform_threads or transform_processes, but not both")
        self._uploader: Uploader | None = None

    def stream(self, pipeline: _native.Pipeline, mapper: Mapper | None = None) -> Stream:
        stream: Stream = Batches(pipeline, _torch.to_tensors if self._tensors else None, mapper)
        if self._transform is not None:
            from ._transform import Habits, Transformed

            self._habits = self._habits or Habits(self._processes)
            count = self._processes or self._threads or (pipeline.stats() or {})["threads"]
            stream = Transformed(stream, self._transform, self._habits, count)
        if self._gpu is not None:
            from ._device import Cuda, OnDevice, Uploader

            self._uploader = self._uploader or Uploader(Cuda(self._gpu))
            stream = OnDevice(stream, self._uploader)
        return stream

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_uploader": None, "_habits": None}


def with_transform_time(stats: dict[str, Any], stream: Any) -> dict[str, Any]:
    """To the engine, the threads of a transform are the consumers. Here the loop is."""
    spent_ns = getattr(stream, "work_ns", {}).get("transform", 0)
    stats["transform_ns"] = spent_ns
    if spent_ns and stats["batches"] > 1:
        engine_ns = sum(stats[f"{stage}_ns"] for stage in _ENGINE_STAGES)
        if stream.waited_ns < stream.running_ns / 10:
            stats["bottleneck"] = "consumer"
        elif stats["bottleneck"] == "consumer" or spent_ns > engine_ns:
            stats["bottleneck"] = "transform"
    return stats
