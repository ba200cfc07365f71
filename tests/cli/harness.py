"""Runs the built command, and writes and reads TFRecords without the library's help."""

import base64
import json
import os
import re
import resource
import signal
import struct
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEADRACE_BUILD", ROOT / "build")).resolve()
HEADRACE = BUILD / "headrace"
TIMEOUT_S = 300

MAIN_JOB = [
    *("--feature", "id:int64", "--feature", "label:int64[1],squeeze"),
    *("--feature", "input_ids:int64[-1]", "--batch-size", "256", "--drop-remainder"),
    *("--shuffle", "stream", "--shuffle-buffer", "10000", "--seed", "1"),
]


def call(*command, status=0, timeout=TIMEOUT_S, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    words = [str(word) for word in command]
    result = subprocess.run(words, encoding="utf-8", timeout=timeout, check=False, **options)
    assert result.returncode == status, f"{result.stdout}\n{result.stderr}"
    return result


def headrace(*arguments, **options):
    return call(HEADRACE, *arguments, **options)


def missing(what):
    """Skip a test that needs something which scripts/test installs. Under --all it then fails."""
    pytest.skip(f"missing {what}; run scripts/test --all")


def figures(name, result):
    """Each number that a program printed after that name."""
    return [float(figure) for figure in re.findall(rf"{name} ([\d.]+)", result.stdout)]


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def json_lines(*arguments, **options):
    lines = headrace(*arguments, **options).stdout.split("\n")[:-1]
    return [json.loads(line, parse_constant=refuse_constant) for line in lines]


def summary(*arguments, **options):
    (result,) = json_lines("run", *arguments, "--json", **options)
    return result


def payloads(*arguments, **options):
    lines = headrace("cat", "--raw", *arguments, **options).stdout.splitlines()
    return [base64.b64decode(line, validate=True) for line in lines]


def run_suggested(*arguments, **options):
    """Paste the line that inspect prints into a shell, and return the run's summary."""
    line = headrace("inspect", *arguments, **options).stdout.split("To read it:\n")[1]
    path = {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    result = call("bash", "-c", f"{line.strip()} --json", env=os.environ | path, **options)
    return json.loads(result.stdout)


@contextmanager
def started(*arguments, **options):
    """A running command. SIGINT is restored, because a background job inherits it ignored."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(
        [HEADRACE, *map(str, arguments)],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        text=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def limited(kind, amount):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (amount, amount))}


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def framed(*records):
    lengths = [struct.pack("<Q", len(record)) for record in records]
    return b"".join(
        length + masked_crc(length) + record + masked_crc(record)
        for length, record in zip(lengths, records, strict=True)
    )


def write_shard(path, *records):
    path.write_bytes(framed(*records))
    return path


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, data):
    return varint(number << 3 | 2) + varint(len(data)) + data


def feature(values):
    """None has no kind; an empty list is of integers."""
    if values is None:
        return b""
    if values and isinstance(values[0], bytes):
        return field(1, b"".join(field(1, value) for value in values))
    if values and isinstance(values[0], float):
        return field(2, field(1, struct.pack(f"<{len(values)}f", *values)))
    return field(3, field(1, b"".join(map(varint, values))))


def entries(values, encode):
    return b"".join(
        field(1, field(1, os.fsencode(name)) + field(2, encode(value)))
        for name, value in values.items()
    )


def example(features, lists=None):
    message = field(1, entries(features, feature))
    if lists:
        message += field(
            2, entries(lists, lambda steps: b"".join(field(1, feature(step)) for step in steps))
        )
    return message


NUMBERED = [b"record %03d" % number for number in range(100)]
NUMBERED_FRAME_BYTES = len(framed(NUMBERED[0]))


def write_damaged(path, *bad_records):
    """The NUMBERED records, with a bit flipped in the payload of those named."""
    data = bytearray(framed(*NUMBERED))
    for number in bad_records:
        data[number * NUMBERED_FRAME_BYTES + 14] ^= 1
    path.write_bytes(data)
    return path


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"
