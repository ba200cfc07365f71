"""The index folder stays within its bound, and loses what was used longest ago."""

import json
import os
import time

import pytest
from harness import headrace, started

DAY_S = 24 * 3600
JOB = ["--feature", "id:int64", "--batch-size", 50, "--shuffle", "auto", "--print"]


class Cache:
    """The default index folder of a user with a home of their own."""

    def __init__(self, home):
        self.home = home
        self.folder = home / "cache" / "headrace"
        self.environment = os.environ | {"XDG_CACHE_HOME": str(home / "cache"), "TMPDIR": str(home)}
        self.environment.pop("HEADRACE_INDEX_DIR", None)

    def dataset(self, name):
        folder = self.home / name
        folder.mkdir()
        for shard in range(4):
            rows = ({"id": shard * 1000 + n, "ids": [1] * (n % 9 + 1)} for n in range(1000))
            (folder / f"{shard}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows))
        return folder

    def run(self, *arguments):
        return headrace("run", *arguments, env=self.environment).stdout

    def files(self):
        return {path for path in self.folder.glob("*") if path.name not in (".locks", ".sized")}

    def made_by(self, *arguments):
        before = self.files()
        self.run(*arguments)
        return self.files() - before

    def pass_days(self, days):
        for path in self.folder.iterdir():
            facts = path.lstat()
            times = facts.st_atime - days * DAY_S, facts.st_mtime - days * DAY_S
            os.utime(path, times, follow_symlinks=False)


def size_of(files):
    return sum(max(path.stat().st_blocks * 512, path.stat().st_size) for path in files)


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path)


def test_what_was_used_longest_ago_goes(cache):
    first, second, third = map(cache.dataset, "abc")
    of_first = cache.made_by(first, *JOB)
    of_second = cache.made_by(second, *JOB)
    batches = cache.run(second, *JOB)
    cache.pass_days(1)
    cache.run(first, *JOB)
    limit = size_of(of_first | of_second)
    of_third = cache.made_by(third, *JOB, "--index-limit", limit)
    assert cache.files() == of_first | of_third
    assert size_of(cache.files()) <= limit
    assert cache.run(second, *JOB) == batches


def test_a_manifest_goes_before_any_of_its_shards(cache):
    first, second = map(cache.dataset, "ab")
    of_first = cache.made_by(first, *JOB)
    cache.pass_days(1)
    cache.run(second, *JOB)
    for room in range(size_of(cache.files()), size_of(of_first), -4096):
        cache.run(second, *JOB, "--index-limit", room)
        endings = [path.suffix for path in of_first & cache.files()]
        assert ".manifest" not in endings or endings.count(".index") == 4
    assert ".index" not in endings


def test_lengths_that_are_no_longer_used_go_while_their_index_stays(cache):
    data = cache.dataset("a")
    job = [data, *JOB, "--remainder", "drop", "--rank", 0, "--world-size", 2, "--where"]
    old = {path for path in cache.made_by(*job, "id > 5") if ".lengths-" in path.name}
    new = cache.made_by(*job, "id > 6", "--index-limit", 1)
    assert old
    assert not old & cache.files()
    assert sum(".lengths-" in path.name for path in new) == len(old)
    assert sum(path.suffix == ".index" for path in cache.files()) == 4


@pytest.mark.parametrize("ending", ["finishes", "is killed"])
def test_a_running_job_keeps_its_files(cache, ending):
    first, second = map(cache.dataset, "ab")
    job = [first, *JOB, "--epochs", 20]
    batches = cache.run(*job)
    kept = {path for path in cache.files() if path.suffix in (".index", ".manifest")}
    # Its output is more than a pipe holds, so it runs for as long as that is not read.
    with started("run", *job, env=cache.environment) as process:
        start = process.stdout.readline()
        cache.run(second, *JOB, "--index-limit", 1)
        assert kept <= cache.files()
        if ending == "finishes":
            assert start + process.stdout.read() == batches
        else:
            process.kill()
        process.wait()
    cache.run(second, *JOB, "--index-limit", 1)
    assert not kept & cache.files()


def test_jobs_that_evict_each_other_give_their_batches(cache):
    datasets = [cache.dataset(name) for name in "abc"]
    batches = cache.run(datasets[0], *JOB)
    for _ in range(3):
        job = [*JOB, "--index-limit", 1]
        with (
            started("run", datasets[0], *job, env=cache.environment) as one,
            started("run", datasets[1], *job, env=cache.environment) as other,
        ):
            outputs = cache.run(datasets[2], *job), one.stdout.read(), other.stdout.read()
        assert outputs == (batches,) * 3


def test_other_files_are_left_alone(cache):
    data = cache.dataset("a")
    headrace("index", data, "--index-output", cache.folder, env=cache.environment)
    key = "0123456789abcdef"
    for name in "notes.index", f"{key}.txt", f"{key}.index.bak", f"{key}.lengths-x", f".{key}":
        (cache.folder / name).write_text("mine")
    (cache.folder / f"{key}.index").symlink_to(data / "0.jsonl")
    (cache.folder / f"{key}.manifest").mkdir()
    others = {p for p in cache.files() if key in p.name or "notes" in p.name or ".hridx" in p.name}
    if os.geteuid() == 0:
        foreign = cache.folder / f"{key[::-1]}.index"
        foreign.write_text("another user's")
        os.chown(foreign, 12345, 12345)
        others.add(foreign)
    before = cache.files()
    cache.run(cache.dataset("b"), *JOB, "--index-limit", 1)
    assert cache.files() & before == others


def plant(folder, name, days):
    """A sparse file that is named like an index, and is above the default limit."""
    path = folder / f"{name * 16}.index"
    with path.open("wb") as file:
        file.truncate(11 << 30)
    os.utime(path, (time.time() - days * DAY_S,) * 2)
    return path


def test_the_default_limit_spares_the_last_week(cache):
    data = cache.dataset("a")
    cache.run(data, *JOB)
    cache.pass_days(1)
    old, recent = plant(cache.folder, "a", 8), plant(cache.folder, "b", 6)
    cache.run(data, *JOB)
    assert not old.exists()
    assert recent.exists()
    recent.unlink()


def test_a_chosen_folder_has_a_limit_only_if_one_is_given(cache, tmp_path):
    data, chosen = cache.dataset("a"), tmp_path / "chosen"
    chosen.mkdir()
    old = plant(chosen, "a", 100)
    cache.run(data, *JOB, "--index-dir", chosen)
    assert old.exists()
    headrace("index", data, "--index-dir", chosen, "--index-limit", "1GiB")
    assert not old.exists()
