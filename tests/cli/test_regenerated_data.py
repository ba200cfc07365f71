"""A position was accepted for new data whose names, sizes and first shard were those of the old."""

import ctypes
import gzip
import os
import re
from contextlib import contextmanager

import pytest
from harness import headrace, json_lines

LINES = 3000


def text_of(shard):
    return b"".join(b"%03d-%020d\n" % (shard, line) for line in range(LINES))


def write_data(folder, shards):
    (folder / "data").mkdir()
    for shard in range(shards):
        (folder / f"data/{shard:02}.txt").write_bytes(text_of(shard))


def run(folder, *flags, status=0):
    flags = ["data", "--batch-size", 100, "--index-dir", "index", *flags]
    return headrace("run", *flags, cwd=folder, status=status)


@pytest.mark.parametrize("shards", [3, 40])
@pytest.mark.parametrize("line", [5, LINES // 2, LINES - 1])
def test_a_change_in_any_shard_is_refused(tmp_path, shards, line):
    write_data(tmp_path, shards)
    run(tmp_path, "--steps", 2, "--save-state", "state")
    last = tmp_path / f"data/{shards - 1:02}.txt"
    original, times = last.read_bytes(), last.stat()
    last.write_bytes(original[: 25 * line + 3] + b"\n" + original[25 * line + 4 :])
    os.utime(last, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "other bytes" in run(tmp_path, "--resume", "state", status=1).stderr
    run(tmp_path, "--resume", "state", "--fingerprint=false", "--steps", 3)

    last.write_bytes(original)
    (tmp_path / "data").rename(tmp_path / "moved")
    (tmp_path / "data").symlink_to("moved")
    run(tmp_path, "--resume", "state", "--steps", 3)


def test_the_time_in_a_gzip_header_is_no_change(tmp_path):
    (tmp_path / "data").mkdir()
    for mtime, flags in (1, ["--steps", 1, "--save-state"]), (2, ["--resume"]):
        (tmp_path / "data/a.txt.gz").write_bytes(gzip.compress(text_of(0), mtime=mtime))
        batches = json_lines("run", "data", *flags, "state", "--print", cwd=tmp_path)
    assert len(batches) == LINES // 32


@contextmanager
def opened_files(folder):
    """Afterwards the set has the names that inotify saw opened."""
    libc, in_open, names = ctypes.CDLL(None), 0x20, set()
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(folder), in_open) >= 0
        yield names
        names.update(re.findall(rb"\d\d\.txt", events.read(1 << 20)))


def test_later_starts_do_not_open_every_shard(tmp_path):
    write_data(tmp_path, 40)
    flags = ["--steps", 1, "--save-state", "state", "--memory-limit", "8MiB"]
    run(tmp_path, *flags)
    first = (tmp_path / "state").read_text()
    assert re.search(r" heads=[1-9]\d+ tails=[1-9]\d+ ", first)
    with opened_files(tmp_path / "data") as opened:
        run(tmp_path, *flags)
    assert (tmp_path / "state").read_text() == first
    assert 0 < len(opened) < 20
