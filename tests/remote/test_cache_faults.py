"""The disk cache's limit and privacy, and what damage, kills and full disks do to it."""

import os
import random
import resource
import shutil
import signal
import stat
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from cached import MIB, Cache, counting_server, size_of
from client import LONG_JOB, SHARDS, digest_of
from harness import HEADRACE, call, limited, started, wait_until
from proxy import proxy

OTHER_USER = 54321
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture
def server(site, tmp_path_factory):
    with counting_server(site, tmp_path_factory.mktemp("counter")) as counter:
        yield counter


@pytest.fixture
def cache(client):
    return Cache(client)


def running(cache, *arguments):
    return started(*arguments, *cache.flags, env=cache.client.environment)


# ---- Damage ----


def flip(path, *offsets):
    with path.open("r+b") as file:
        for offset in offsets:
            byte = os.pread(file.fileno(), 1, offset)[0]
            os.pwrite(file.fileno(), bytes([byte ^ 0x10]), offset)


def test_a_flipped_byte_costs_one_page_once(cache, server, blobs_digest):
    cache.digest(server.shards("blobs"))
    server.fetched()
    flip(cache.files()[0], MIB + 5000)
    for expected in (4096, 0):
        assert cache.digest(server.shards("blobs")) == blobs_digest
        assert server.fetched() == expected


def swap(rng, path, others):
    path.write_bytes(rng.choice(others).read_bytes())


HARMS = {
    "flips": lambda rng, path, _: flip(path, *rng.sample(range(path.stat().st_size), 30)),
    "flipped maps": lambda rng, path, _: flip(path, 8, 16, 24, 1060, *rng.sample(range(4096), 30)),
    "cut": lambda rng, path, _: os.truncate(path, rng.randrange(path.stat().st_size)),
    "emptied": lambda _, path, __: os.truncate(path, 0),
    "noise": lambda rng, path, _: path.write_bytes(rng.randbytes(path.stat().st_size)),
    "another's bytes": swap,
}


@pytest.mark.parametrize("shuffle", ["none", "full"])
@pytest.mark.parametrize("harm", HARMS)
def test_damage_is_a_miss_and_is_mended(cache, server, blobs_digest, harm, shuffle):
    urls, rng = server.shards("blobs"), random.Random(harm + shuffle)
    batches = cache.batches(urls, "--shuffle", shuffle)
    server.fetched()
    files = cache.files()
    for path in files:
        HARMS[harm](rng, path, [other for other in files if other != path])
    (files[0].parent / "ledger").write_bytes(rng.randbytes(16))
    assert cache.batches(urls, "--shuffle", shuffle) == batches
    assert server.fetched() > 0
    assert cache.digest(urls) == blobs_digest
    assert server.fetched() == 0


# ---- The limit ----


@pytest.mark.parametrize("shuffle", ["none", "blocks", "full"])
def test_a_fixed_part_of_larger_data_stays(client, cache, server, site, shuffle):
    urls, limit = server.shards("long"), 24 * MIB
    cache.flags += ["--cache-limit", limit]
    client("index", urls)
    fetched = []
    for seed in range(4):
        job = ["--shuffle", shuffle, "--seed", seed]
        server.fetched()
        assert cache.batches(urls, *job) == client("run", site / "long", *LONG_JOB, *job).stdout
        fetched.append(server.fetched())
        assert 0.9 * limit < cache.disk_bytes() <= limit
    assert max(fetched[1:]) < fetched[0] - 0.8 * limit


def test_the_limit_holds_among_processes_that_are_killed(client, cache, server, site):
    limit, rng = 20 * MIB, random.Random(0)
    cache.flags += ["--cache-limit", limit]
    peak = 0

    def run_and_kill(number):
        nonlocal peak
        # Each is another dataset, so the runs also remove one another's files.
        urls = f"{server.shards('long')}?copy={number}"
        with running(cache, "run", urls, "--epochs", 1000) as process:
            before = set(cache.files())
            for _ in range(rng.randrange(200, 2000)):
                peak = max(peak, cache.disk_bytes())
                if len(set(cache.files()) - before) > number % 2:
                    break
            assert process.poll() is None

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run_and_kill, range(24)))
    assert 0 < peak <= limit
    # Nothing that they left keeps room from the next.
    server.fetched()
    for expected in (size_of(site / "blobs"), 0):
        assert cache.digest(server.shards("blobs")) == client.digest(site / "blobs")
        assert server.fetched() == expected
        assert cache.disk_bytes() <= limit


def test_only_data_that_no_run_uses_gives_way(cache, server, site):
    old, new = (f"{server.shards('blobs')}?version={name}" for name in ("old", "new"))
    size = size_of(site / "blobs")
    cache.flags += ["--cache-limit", size + 3 * MIB]
    cache.digest(old)
    old_files = set(cache.files())
    # Nobody takes its output, so it stops early in the first shard.
    job = ["--feature=image:bytes", "--batch-size=1", "--print", "--memory-limit=4MiB"]
    with running(cache, "run", old, *job) as process:
        assert process.stdout.read(1)
        cache.digest(new)
        assert old_files <= set(cache.files())
    cache.digest(new)
    server.fetched()
    cache.digest(new)
    assert server.fetched() == 0
    assert not old_files & set(cache.files())


def test_the_longest_unused_goes_first(cache, server, site):
    urls = [f"{server.shards('blobs')}?copy={number}" for number in range(3)]
    cache.flags += ["--cache-limit", int(2.6 * size_of(site / "blobs"))]
    cache.digest(urls[0])
    cache.digest(urls[1])
    for path in cache.files():
        os.utime(path, (1, 1))
    cache.digest(urls[0])
    cache.digest(urls[2])
    server.fetched()
    cache.digest(urls[0])
    assert server.fetched() == 0


def test_a_lower_limit_shrinks_it(cache, server, blobs_digest):
    cache.digest(server.shards("blobs"))
    cache.flags += ["--cache-limit", 8 * MIB]
    assert cache.digest(server.shards("blobs")) == blobs_digest
    assert 4 * MIB < cache.disk_bytes() <= 8 * MIB


# ---- The disk ----


@pytest.mark.parametrize("size", [0, 100, 3 * MIB])
def test_a_limit_on_the_size_of_files(client, cache, server, blobs_digest, size):
    limit = limited(resource.RLIMIT_FSIZE, size)
    for _ in range(2):
        found = client("cat", "--raw", server.shards("blobs"), *cache.flags, **limit)
        assert digest_of(found) == blobs_digest


def on_small_disk(cache, size, script, *urls):
    """Run a script in which `fetch URL` prints what a run fetched, with a tmpfs for the cache."""
    enter = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    cache.folder.mkdir()
    mount = f"mount -t tmpfs -o size={size} tmpfs {cache.folder}; cd {cache.folder}"
    if not shutil.which("unshare") or subprocess.run([*enter, mount], check=False).returncode:
        pytest.skip("needs a mount namespace")
    run = " ".join(str(word) for word in (HEADRACE, "run", "--json", *cache.flags))
    fetch = f"""fetch() {{ {run} "$1" | grep -Po '"fetched_bytes": *\\K[0-9]+'; }}"""
    found = call(*enter, f"{mount}; {fetch}; {script}", "sh", *urls, env=cache.client.environment)
    return [int(word) for word in found.stdout.split()]


def test_a_disk_that_fills_before_the_limit(cache, server, site):
    cache.flags += ["--cache-limit", "1GiB"]
    old, new = (f"{server.shards('blobs')}?version={name}" for name in ("old", "new"))
    script = 'fetch "$1"; fetch "$1"; fetch "$2"; fetch "$2"'
    fetched = on_small_disk(cache, 8 * MIB, script, old, new)
    for again in fetched[1::2]:
        assert 0 < again < size_of(site / "blobs") - 6 * MIB


def test_a_disk_that_is_full_from_the_start(cache, server, site):
    script = 'cat /dev/zero > filler || true; fetch "$1"'
    assert on_small_disk(cache, MIB, script, server.shards("blobs")) == [size_of(site / "blobs")]


def test_by_default_it_leaves_half_of_the_disk(cache, server):
    script = 'fetch "$1"; fetch "$1"; du -sB1 . | cut -f1'
    *_, used = on_small_disk(cache, 16 * MIB, script, server.shards("blobs"))
    assert 6 * MIB < used <= 8 * MIB


@pytest.mark.parametrize("victims", [".", "*/*"])
def test_a_folder_that_is_deleted_during_a_run(client, cache, server, site, victims):
    job = [*LONG_JOB, "--shuffle=full", "--epochs", 3, "--memory-limit", "32MiB"]
    with running(cache, "run", server.shards("long"), *job) as process:
        wait_until(cache.files)
        if victims == ".":
            wait_until(lambda: shutil.rmtree(cache.folder, True) or not cache.folder.exists())
        else:
            for path in cache.folder.glob(victims):
                path.unlink()
        assert process.communicate()[0] == client("run", site / "long", *job).stdout
        assert process.returncode == 0


# ---- Another process that holds a claim ----


@contextmanager
def claimant(cache, web):
    """Give the URLs, and a process whose requests for data get no answer. Later ones do."""
    is_holding, has_claimed = threading.Event(), threading.Event()
    is_holding.set()

    def behave(exchange):
        if is_holding.is_set() and exchange.headers["Range"] != "bytes=0-0":
            has_claimed.set()
            exchange.stall()
        else:
            exchange.forward()

    with proxy(web, behave) as server:
        urls = f"{server.url}/blobs/{SHARDS}"
        with running(cache, "cat", urls) as process:
            assert has_claimed.wait(60)
            process.send_signal(signal.SIGSTOP)
            is_holding.clear()
            server.requests.clear()
            yield urls, process, server.requests


@contextmanager
def waiter(cache, urls, requests, *arguments):
    with running(cache, *arguments, urls, "--remote-timeout", 100000) as process:
        wait_until(lambda: len(requests) >= 3)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        yield process


def test_a_claim_ends_with_its_process(client, cache, web, site):
    with (
        claimant(cache, web) as (urls, holder, requests),
        waiter(cache, urls, requests, "run", *LONG_JOB) as process,
    ):
        holder.kill()
        found = process.communicate(timeout=60)[0]
    assert found == client("run", site / "blobs", *LONG_JOB).stdout


def test_a_stopped_process_is_passed_over(cache, web, blobs_digest):
    with claimant(cache, web) as (urls, _, _):
        assert cache.digest(urls, "--remote-timeout", 4) == blobs_digest
        assert cache.stats(urls)["fetched_bytes"] == 0


def test_ctrl_c_ends_the_wait_for_a_claim(cache, web):
    with (
        claimant(cache, web) as (urls, _, requests),
        waiter(cache, urls, requests, "run") as process,
    ):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) in (130, -signal.SIGINT)


# ---- Privacy ----


def test_only_its_user_may_enter(client, cache, server):
    client("cat", server.shards("tokens"), *cache.flags, umask=0)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in cache.folder.glob("*/*")}
    assert modes == {0o600}
    for folder in (cache.folder, *cache.folder.iterdir()):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("plant", [os.symlink, os.link, lambda _, path: os.mkfifo(path)])
def test_what_is_planted_under_a_name_is_not_used(cache, server, blobs_digest, tmp_path, plant):
    cache.digest(server.shards("blobs"))
    victim = tmp_path / "victim"
    victim.write_text("untouched")
    for path in list(cache.folder.glob("*/*")):
        path.unlink()
        plant(victim, path)
    assert cache.digest(server.shards("blobs")) == blobs_digest
    assert victim.read_text() == "untouched"
    assert cache.stats(server.shards("blobs"))["fetched_bytes"] == 0


def test_a_link_in_place_of_its_folder_is_refused(client, cache, server, tmp_path):
    cache.folder.mkdir()
    (cache.folder / f"headrace-cache-{os.geteuid()}").symlink_to(tmp_path)
    assert "is a link" in client.refusal(server.shards("blobs"), *cache.flags)


@needs_root
@pytest.mark.parametrize("what", ["chosen", "inner", "link"])
def test_what_another_user_owns_is_refused(client, cache, server, tmp_path, what):
    path = cache.folder / "headrace-cache-0" if what == "inner" else cache.folder
    if what == "link":
        path.symlink_to(tmp_path)
    else:
        path.mkdir(parents=True)
    os.lchown(path, OTHER_USER, OTHER_USER)
    message = client.refusal(server.shards("blobs"), *cache.flags)
    assert "another user" in message
    assert "set cache_dir" in message


def test_wrong_options(client, server, site):
    urls, file = server.shards("blobs"), next((site / "blobs").iterdir())
    assert "Not a directory; set cache_dir" in client.refusal(urls, "--cache-dir", file / "cache")
    assert "at a URL" in client.refusal(urls, "--cache-dir", "s3://bucket/cache", status=2)
    assert "needs cache_dir" in client.refusal(urls, "--cache-limit", "1GiB", status=2)
