"""An index folder that several users share, and a cache that cannot take the index."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import HEADRACE, NUMBERED, call, headrace, names_in, write_shard
from shards import column, write

TEAM, FIRST, SECOND = 61000, 61001, 61002


@pytest.fixture
def place():
    """A folder that every user can enter, with a shard. pytest's own folders are private."""
    if os.geteuid() != 0:
        pytest.skip("acts as other users, which needs root")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        write_shard(folder / "a", *NUMBERED).chmod(0o644)
        for user in FIRST, SECOND:
            os.chown(make_folder(folder / str(user), 0o700), user, user)
        try:
            call(HEADRACE, "--version", **acting_as(FIRST, folder))
        except (OSError, AssertionError):
            pytest.skip("other users cannot run this build")
        yield folder


def make_folder(path, mode):
    path.mkdir()
    if os.geteuid() == 0:
        os.chown(path, 0, TEAM)
    path.chmod(mode)
    return path


def acting_as(user, place):
    home = str(place / str(user))
    ids = {"user": user, "group": user, "extra_groups": [TEAM], "umask": 0o077}
    return ids | {"cwd": place, "env": {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home}}


def read(user, place, folder, name="a"):
    job = [name, "--shuffle=full", "--index-dir", folder]
    return sorted(column(None, *job, **acting_as(user, place)))


def indexes(folder):
    return list(folder.rglob("*.index"))


@pytest.mark.parametrize(
    ("mode", "below"), [(0o770, ""), (0o2770, "new/index"), (0o777, "new"), (0o1777, "")]
)
def test_a_second_user_uses_adds_to_and_locks_the_folder(place, mode, below):
    folder = make_folder(place / "shared", mode) / below
    assert read(FIRST, place, folder) == read(SECOND, place, folder) == NUMBERED
    assert [path.stat().st_uid for path in indexes(place)] == [FIRST]
    write_shard(place / "b", b"one", b"two").chmod(0o644)
    assert read(SECOND, place, folder, "b") == read(FIRST, place, folder, "b") == [b"one", b"two"]
    assert sorted(path.stat().st_uid for path in indexes(folder)) == [FIRST, SECOND]
    assert len(indexes(place)) == 2
    call("test", "-w", folder / ".locks", **acting_as(SECOND, place))


def test_a_users_own_cache_does_not_keep_a_shared_folder_empty(place):
    headrace("index", "a", **acting_as(FIRST, place))
    assert read(FIRST, place, make_folder(place / "closed", 0o755)) == NUMBERED
    assert read(FIRST, place, make_folder(place / "shared", 0o770)) == NUMBERED
    assert (len(indexes(place / "shared")), len(indexes(place / str(FIRST)))) == (1, 2)


def test_nothing_is_opened_up_in_a_folder_that_is_not_shared(place):
    for parent in place / str(FIRST), make_folder(place / "sticky", 0o1777):
        assert read(FIRST, place, parent / "index") == NUMBERED
        made = [parent / "index", *(parent / "index").iterdir()]
        assert {path.stat().st_mode & 0o077 for path in made} == {0}


@pytest.mark.parametrize("mode", [0o1777, 0o755])
@pytest.mark.parametrize("fault", ["unreadable", "damaged", "stale"])
def test_an_entry_that_cannot_be_replaced_is_passed_over(place, fault, mode):
    folder = make_folder(place / "shared", 0o1777)
    assert read(FIRST, place, folder) == NUMBERED
    folder.chmod(mode)
    (entry,) = indexes(folder)
    expected = NUMBERED[:60] if fault == "stale" else NUMBERED
    if fault == "unreadable":
        for path in folder.iterdir():
            path.chmod(0o600)
    elif fault == "damaged":
        entry.write_bytes(bytes(8) + entry.read_bytes()[8:])
    else:
        write_shard(place / "a", *expected)
    assert read(SECOND, place, folder) == expected
    (own,) = indexes(place / str(SECOND))
    made = own.stat()
    assert read(SECOND, place, folder) == expected
    assert (own.stat().st_ino, own.stat().st_mtime_ns) == (made.st_ino, made.st_mtime_ns)


def test_another_users_index_that_disagrees_is_an_error_once(place):
    folder = make_folder(place / "shared", 0o1777)
    assert read(FIRST, place, folder) == NUMBERED
    before = (place / "a").stat()
    changed = [b"a" * 5, b"b" * 15, *NUMBERED[2:]]
    write_shard(place / "a", *changed)
    os.utime(place / "a", ns=(before.st_atime_ns, before.st_mtime_ns))
    job = ["a", "--shuffle=full", "--index-dir", folder]
    assert "disagrees" in headrace("run", *job, status=1, **acting_as(SECOND, place)).stderr
    assert read(SECOND, place, folder) == changed


def test_a_link_in_the_folder_is_replaced_and_not_followed(tmp_path):
    job = [write_shard(tmp_path / "a", *NUMBERED), "--index-dir", tmp_path / "index"]
    headrace("index", *job)
    (entry,) = indexes(tmp_path)
    entry.unlink()
    entry.symlink_to(write(tmp_path / "thesis", b"my work"))
    headrace("index", *job)
    assert (tmp_path / "thesis").read_bytes() == b"my work"
    assert not entry.is_symlink()


def with_cache(tmp_path, mount_options, *arguments, status=0):
    """Run the command with a small file system of its own as the cache."""
    apart = ["unshare", "--map-root-user", "--mount"]
    mount = ["mount", "-t", "tmpfs", "none", tmp_path]
    if not shutil.which("unshare") or subprocess.run([*apart, *mount], check=False).returncode:
        pytest.skip("needs a mount namespace")
    for name in "cache", "tmp":
        (tmp_path / name).mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o {mount_options} none cache && exec "$@"'
    places = {"XDG_CACHE_HOME": f"{tmp_path}/cache", "TMPDIR": f"{tmp_path}/tmp"}
    environment = os.environ | places | {"HEADRACE_INDEX_DIR": ""}
    command = [*apart, "sh", "-c", script, "sh", HEADRACE, *arguments]
    return call(*command, cwd=tmp_path, env=environment, status=status)


@pytest.fixture
def lines(tmp_path):
    """Their index takes several writes, so that a cache can fill up in the middle of it."""
    lines = [b"x" * (number % 29) + b"%d" % number for number in range(100000)]
    write(tmp_path / "a", b"\n".join(lines))
    return lines


@pytest.mark.parametrize("options", ["size=4k", "size=40k", "nr_inodes=2", "ro"])
def test_a_cache_that_cannot_take_the_index_gives_way_to_the_next_place(tmp_path, lines, options):
    with_cache(tmp_path, options, "index", "a")
    (entry,) = indexes(tmp_path / "tmp")
    headrace("index", tmp_path / "a", "--index-dir", tmp_path / "roomy")
    assert entry.read_bytes() == indexes(tmp_path / "roomy")[0].read_bytes()
    entry.unlink()
    last = ["run", "a", "--batch-size=1", f"--start-step={len(lines) - 1}", "--print"]
    expected = headrace(*last, cwd=tmp_path).stdout
    assert with_cache(tmp_path, options, *last).stdout == expected != ""


@pytest.mark.usefixtures("lines")
def test_a_full_folder_that_the_user_chose_and_owns_is_an_error(tmp_path):
    message = with_cache(tmp_path, "size=4k", "index", "a", "--index-dir=cache", status=1).stderr
    assert "No space left on device; set index_dir" in message
    assert names_in(tmp_path / "tmp") == []
