"""Sends objects to another process. Arrays and tensors go from their own memory, unpickled."""

import io
import pickle
import socket
import struct
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def _make_tensor(items: NDArray[np.uint8], dtype: Any, shape: tuple[int, ...]) -> Any:
    return sys.modules["torch"].from_numpy(items).view(dtype).view(shape)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """torch's own way copies a tensor's whole storage, twice."""
        torch = sys.modules.get("torch")
        if not torch or type(value) is not torch.Tensor or value.requires_grad:
            return NotImplemented
        is_dense = value.layout == torch.strided and not value.is_nested
        if not (value.is_cpu and is_dense and value.numel()):
            return NotImplemented
        flat = value.resolve_conj().resolve_neg().contiguous().as_strided([value.numel()], [1])
        return _make_tensor, (flat.view(torch.uint8).numpy(), value.dtype, tuple(value.shape))


def pack(value: Any) -> list[memoryview]:
    buffers: list[pickle.PickleBuffer] = []
    head = io.BytesIO()
    _Pickler(head, protocol=5, buffer_callback=buffers.append).dump(value)
    return [head.getbuffer(), *(buffer.raw() for buffer in buffers)]


def send(connection: socket.socket, parts: list[memoryview]) -> None:
    sizes = struct.pack(f"{len(parts) + 1}Q", len(parts), *map(len, parts))
    for part in (memoryview(sizes), *parts):
        connection.sendall(part, socket.MSG_NOSIGNAL)


def _receive_bytes(connection: socket.socket, size: int) -> memoryview:
    whole = rest = np.empty(size, np.uint8).data
    while rest:
        if not (count := connection.recv_into(rest, flags=socket.MSG_WAITALL)):
            raise EOFError
        rest = rest[count:]
    return whole


def receive(connection: socket.socket) -> list[memoryview]:
    (count,) = struct.unpack("Q", _receive_bytes(connection, 8))
    sizes = struct.unpack(f"{count}Q", _receive_bytes(connection, 8 * count))
    return [_receive_bytes(connection, size) for size in sizes]


def unpack(parts: list[memoryview]) -> Any:
    return pickle.loads(parts[0], buffers=parts[1:])
