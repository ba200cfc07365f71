"""Writes tar archives that have links."""

import io
import tarfile


def hard(target):
    return tarfile.LNKTYPE, target


def soft(target):
    return tarfile.SYMTYPE, target


def linked_tar(members, flavour=tarfile.GNU_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=flavour) as archive:
        for name, data in members:
            info = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                info.type, info.linkname = data
                data = b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()
