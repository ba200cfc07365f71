"""Writes tar and token shards without the library's help, and reads columns through the command."""

import base64
import io
import struct
import tarfile

import numpy as np
from harness import json_lines


def tar_bytes(members, flavour=tarfile.USTAR_FORMAT):
    """members are pairs of a name and bytes, or of a name and a type with no data."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=flavour) as archive:
        for name, data in members:
            info = tarfile.TarInfo(name)
            if isinstance(data, dict):
                info.type = data["type"]
                data = b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def write(path, data):
    path.write_bytes(data)
    return path


def npy_bytes(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def write_megatron(stem, documents, dtype=np.uint16):
    code = {np.uint16: 8, np.int32: 4}[dtype]
    lengths = np.array([len(document) for document in documents], np.int32)
    starts = (np.cumsum(lengths, dtype=np.int64) - lengths) * np.dtype(dtype).itemsize
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(lengths), len(lengths) + 1)
    firsts = np.arange(len(lengths) + 1, dtype=np.int64)
    write(
        stem.with_suffix(".idx"), header + lengths.tobytes() + starts.tobytes() + firsts.tobytes()
    )
    tokens = np.array([token for document in documents for token in document], dtype)
    return write(stem.with_suffix(".bin"), tokens.tobytes())


def decoded(value):
    return base64.b64decode(value) if isinstance(value, str) else value


def rows(*arguments, features=(), **options):
    """Each row as a dictionary, or None for a filler row."""
    flags = [f"--feature={feature}" for feature in features]
    found = []
    for batch in json_lines("run", *arguments, *flags, "--print", **options):
        for values in zip(*batch.values(), strict=True):
            row = dict(zip(batch, map(decoded, values), strict=True))
            found.append(row if row.pop("__valid__", True) else None)
    return found


def column(feature, *arguments, **options):
    found = rows(*arguments, features=[feature] if feature else [], **options)
    return [row and next(iter(row.values())) for row in found]
