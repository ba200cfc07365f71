"""What happens to a batch between the engine and the loop: tensors, a transform, a device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native, _torch
from ._options import whole_number
from ._streams import Batches, Stream

if TYPE_CHECKING:
    from ._device import Uploader


class Stages:
    """Their modules are imported only if they are used, to keep `import headrace` quick."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        """Removes the keywords that are its own."""
        framework, device = keywords.pop("framework"), keywords.pop("device")
        transform, threads = keywords.pop("transform"), keywords.pop("transform_threads")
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
        self._uploader: Uploader | None = None

    def stream(self, pipeline: _native.Pipeline) -> Stream:
        stream: Stream = Batches(pipeline, _torch.to_tensors if self._tensors else None)
        if self._transform is not None:
            from ._ahead import transformed

            threads = self._threads or (pipeline.stats() or {})["threads"]
            stream = transformed(stream, self._transform, threads)
        if self._gpu is not None:
            from ._device import Cuda, OnDevice, Uploader

            self._uploader = self._uploader or Uploader(Cuda(self._gpu))
            stream = OnDevice(stream, self._uploader)
        return stream

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_uploader": None}
