"""Faults that only the command and the Python package can meet or report."""

import ctypes
import fcntl
import os
import platform
import resource
import signal
import struct
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from harness import NUMBERED, headrace, limited, names_in, started, summary, write_shard

# fsync, and the calls that rename() may be.
SYSTEM_CALLS = {"x86_64": ([74], [82, 264, 316]), "aarch64": ([82], [38, 276])}


@pytest.fixture
def data(tmp_path):
    """Opening reads only the first shards, so the last is left to the run."""
    (tmp_path / "data").mkdir()
    for number in range(5):
        write_shard(tmp_path / "data" / f"part-{number}", *NUMBERED)
    return tmp_path / "data"


@contextmanager
def leased(path):
    """Others wait in open() meanwhile, as they do for a file server's client."""
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        with path.open("r+b") as file:
            try:
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            except OSError as error:
                pytest.skip(f"no leases here: {error}")
            yield
    finally:
        signal.signal(signal.SIGIO, handler)


def test_a_stall_is_named_while_it_lasts_and_loses_nothing(data):
    loop = f"import headrace; print(sum(1 for _ in headrace.Loader({str(data)!r}, batch_size=10)))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    words = f"still waiting: {data}/part-4: a read has had no answer for "
    with leased(data / "part-4"):
        python = subprocess.Popen([sys.executable, "-c", loop], **pipes)
        with started("run", data) as command:
            assert words in command.stderr.readline()
            # The first signal only asks, so the command ends by closing its pipeline.
            command.send_signal(signal.SIGINT)
            assert "Interrupted after" in command.communicate(timeout=20)[0]
        assert f"RuntimeWarning: {words}" in python.stderr.readline()
    assert python.communicate(timeout=60)[0] == "50\n"


@pytest.mark.parametrize(
    ("shard", "shuffle"), [("part-0", "none"), ("part-4", "full")], ids=["sampling", "indexing"]
)
def test_a_stall_while_opening_is_named(data, shard, shuffle):
    loader = f"headrace.Loader({str(data)!r}, batch_size=10, shuffle={shuffle!r})"
    loop = f"import headrace; print(sum(1 for _ in {loader}))"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    words = f"still waiting: {data}/{shard}: a read has had no answer for "
    own_index = ["--index-dir", data.parent / "own-index"]
    with ExitStack() as stack:
        with leased(data / shard):
            python = subprocess.Popen([sys.executable, "-c", loop], **pipes)
            command = stack.enter_context(started("run", data, "--shuffle", shuffle, *own_index))
            assert words in command.stderr.readline()
            assert f"RuntimeWarning: {words}" in python.stderr.readline()
        assert "500 records" in command.communicate(timeout=60)[0]
    assert python.communicate(timeout=60)[0] == "50\n"


def killed_at(calls):
    """A seccomp filter ends the child at any of these calls, as suddenly as SIGKILL does."""
    load, jump_if_equal, answer, kill, allow = 0x20, 0x15, 0x06, 0x80000000, 0x7FFF0000
    no_new_privileges, set_seccomp, with_filter = 38, 22, 2
    rows = [(load, 0, 0, 0)]
    for call in calls:
        rows += [(jump_if_equal, 0, 1, call), (answer, 0, 0, kill)]
    rows.append((answer, 0, 0, allow))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in rows))
    prctl = ctypes.CDLL(None).prctl

    def install():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        program = struct.pack("HP", len(rows), ctypes.addressof(code))
        assert prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0
        assert prctl(set_seccomp, ctypes.c_ulong(with_filter), program) == 0

    return {"preexec_fn": install}


@pytest.mark.parametrize("moment", [0, 1], ids=["flushing", "renaming"])
def test_a_death_while_saving_keeps_the_old_position(moment, data, tmp_path):
    if platform.machine() not in SYSTEM_CALLS:
        pytest.skip("this machine's system calls are not listed")
    state = tmp_path / "state"
    headrace("run", data, "--steps=2", "--save-state", state)
    death = killed_at(SYSTEM_CALLS[platform.machine()][moment])
    headrace("run", data, "--steps=5", "--save-state", state, status=-signal.SIGSYS, **death)
    assert summary(data, "--resume", state)["records"] == 500 - 2 * 32


def test_a_full_disk_keeps_the_old_position_and_says_the_new(data, tmp_path):
    state = tmp_path / "state"
    headrace("run", data, "--steps=2", "--save-state", state)
    full = limited(resource.RLIMIT_FSIZE, 10)
    said = headrace("run", data, "--steps=5", "--save-state", state, status=1, **full).stderr
    assert names_in(tmp_path) == ["data", "state"]
    assert summary(data, "--resume", state)["records"] == 500 - 2 * 32
    state.write_text(said.split("It is: ")[1])
    assert summary(data, "--resume", state)["records"] == 500 - 5 * 32


def test_many_shards_are_indexed_and_read_with_few_descriptors(tmp_path):
    """perf/limits.py does this with 100,000."""
    model = write_shard(tmp_path / "model", *NUMBERED[:3])
    (tmp_path / "many").mkdir()
    for number in range(3000):
        (tmp_path / "many" / f"part-{number}").write_bytes(model.read_bytes())
    few = limited(resource.RLIMIT_NOFILE, 32)
    environment = os.environ | {"HEADRACE_INDEX_DIR": str(tmp_path / "index")}
    assert summary(tmp_path / "many", "--shuffle=full", env=environment, **few)["records"] == 9000
