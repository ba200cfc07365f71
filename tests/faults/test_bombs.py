"""Small files that ask for huge amounts. Each is refused under a cap on memory and CPU time."""

import bz2
import gzip
import lzma
import resource
import struct
import tarfile
import zlib

import pytest
from harness import NUMBERED, entries, example, field, framed, headrace, masked_crc

MIB = 2**20
TIB = 2**40
LIMIT = "--memory-limit=64MiB"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (256 * MIB, 256 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (3, 3))


def refusal(*arguments, command="run"):
    flags = ["--threads=2"] if command == "run" else []
    return headrace(command, *arguments, *flags, status=1, preexec_fn=cap).stderr


def header(size):
    length = struct.pack("<Q", size)
    return length + masked_crc(length)


def tar_header(size):
    info = tarfile.TarInfo("sample.bin")
    info.size = size
    return info.tobuf(tarfile.GNU_FORMAT)


def gzip_bomb(head, filler=b"\0"):
    """16 GiB behind head."""
    return gzip.compress(head) + gzip.compress(filler * (8 * MIB)) * 2048


def zstd_bomb(head, window_log=17):
    """One frame: head as it is, and then 64 GiB as runs of zeros."""
    start = b"\x28\xb5\x2f\xfd\0" + bytes([(window_log - 10) << 3])
    run = (2**17 << 3 | 2).to_bytes(3, "little") + b"\0"
    return start + (len(head) << 3).to_bytes(3, "little") + head + run * 2**19


def streams_bomb(compress, head, filler=b"\0"):
    """8 GiB behind head."""
    return compress(head) + compress(filler * MIB) * 8192


def xz(data):
    return lzma.compress(data, preset=0)


def xz_with_a_huge_dictionary():
    """The block's header asks for 3 GiB."""
    stored = xz(header(9))
    block = stored[12:16] + bytes([39]) + stored[17:20]
    return stored[:12] + block + struct.pack("<I", zlib.crc32(block)) + stored[24:]


def lz4_bomb(head):
    """One frame: head as it is, and then 1 GiB as blocks that repeat a zero."""
    run = b"\x1f\0\1\0" + b"\xff" * 16000 + b"\0\xc0" + bytes(12)
    start = b"\x04\x22\x4d\x18\x60\x70\x73" + struct.pack("<I", len(head) | 2**31) + head
    return start + (struct.pack("<I", len(run)) + run) * 264


def npy(count):
    text = f"{{'descr': '<u2', 'fortran_order': False, 'shape': ({count},), }}".ljust(117) + "\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + bytes(4096)


FILES = {
    "a declared length": (lambda: header(4 * TIB) + bytes(100), "record 0"),
    "a declared length within the limit": (lambda: header(900 * MIB) + bytes(100), "record 0"),
    "a declared member": (lambda: tar_header(4 * TIB) + bytes(2048), "record 0"),
    "a declared shape": (lambda: npy(4 * TIB), "bomb"),
    "gzip, one record": (lambda: gzip_bomb(header(900 * MIB)), "memory_limit"),
    "gzip, above the limit": (lambda: gzip_bomb(header(8 * 2**30)), "record_size_limit"),
    "gzip, no framing": (lambda: gzip_bomb(framed(*NUMBERED)), "record 100"),
    "gzip, one line": (lambda: gzip_bomb(b"a line\n" * 9, b"x"), "memory_limit"),
    "gzip, one member": (lambda: gzip_bomb(tar_header(900 * MIB)), "memory_limit"),
    "zlib, one record": (lambda: zlib.compress(header(900 * MIB) + bytes(MIB)), "record 0"),
    "zstd, one record": (lambda: zstd_bomb(header(900 * MIB)), "memory_limit"),
    "zstd, above the limit": (lambda: zstd_bomb(header(60 * 2**30)), "record_size_limit"),
    "zstd, no framing": (lambda: zstd_bomb(framed(*NUMBERED)), "record 100"),
    "zstd, a huge window": (lambda: zstd_bomb(header(9), window_log=31), "memory_limit"),
    "xz, one record": (lambda: streams_bomb(xz, header(900 * MIB)), "memory_limit"),
    "xz, a huge dictionary": (xz_with_a_huge_dictionary, "memory_limit"),
    "xz, a huge dictionary later": (
        lambda: xz(framed(*NUMBERED)) + xz_with_a_huge_dictionary(),
        "an xz block needs 3.0 GiB",
    ),
    "bzip2, one line": (lambda: streams_bomb(bz2.compress, b"a line\n" * 9, b"x"), "memory_limit"),
    "bzip2, no framing": (lambda: streams_bomb(bz2.compress, framed(*NUMBERED)), "record 100"),
    "lz4, one record": (lambda: lz4_bomb(header(900 * MIB)), "memory_limit"),
    "lz4, no framing": (lambda: lz4_bomb(framed(*NUMBERED)), "record 100"),
    "UTF-16 in gzip, one line": (
        lambda: gzip_bomb("a line\n".encode("utf-16") * 50, b"x"),
        "memory_limit",
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_huge_claim_is_refused_at_once(name, tmp_path):
    make, words = FILES[name]
    (tmp_path / "bomb").write_bytes(make())
    flags = ["--sequence-length=8"] if "shape" in name else []
    assert words in refusal(tmp_path / "bomb", LIMIT, *flags)


def test_one_long_row_does_not_pad_a_batch_to_terabytes(tmp_path):
    long_row = field(1, entries({"ids": b"\1" * 2**20}, lambda ids: field(3, field(1, ids))))
    path = tmp_path / "shard"
    path.write_bytes(framed(example({"ids": [1]})) * 300_000 + framed(long_row))
    said = refusal(path, "--feature=ids:int64[-1]", "--batch-size=300001")
    assert "TiB" in said
    assert '"ids" would be padded to 300001 x 1048576; truncate=N' in said
