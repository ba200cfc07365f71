"""Signed addresses are kept and renewed, and a server's rate limit is waited out."""

import itertools
import signal

import pytest
from client import SHARDS, TABLE_JOB
from harness import started, wait_until
from proxy import proxy

DATA = "hf://datasets/owner/name/data/*.parquet"


@pytest.fixture(autouse=True)
def dataset(hub, parquet_files):
    hub.create("owner/name").commit(parquet_files)


@pytest.mark.parametrize("shuffle", ["none", "auto", "stream"])
def test_a_shard_is_resolved_once(client, hub, parquet_files, parquet_folder, shuffle):
    flags = ["--shuffle", shuffle, "--epochs=2", "--threads=4"]
    assert client.rows(DATA, *flags) == client.rows(parquet_folder, *flags)
    assert {path: hub.calls[path] for path in parquet_files} == dict.fromkeys(parquet_files, 1)
    assert hub.calls["resolvers"] == len(parquet_files) < hub.calls["storage"] / 2
    assert hub.calls["api"] <= 4


TRAINING = """
import json, sys, headrace
loader = headrace.Loader(sys.argv[1], {"id": "int64"}, batch_size=100, shuffle=True)
length, state = len(loader), loader.state_dict()
print(json.dumps([length, sum(1 for batch in loader)]))
"""


def test_a_loaders_pipelines_share_what_the_hub_said(client, hub, parquet_files):
    assert client.python(TRAINING, DATA) == [80, 80]
    assert hub.calls["resolvers"] == len(parquet_files)
    assert hub.calls["api"] <= 4


def test_addresses_that_expire_are_renewed(client, hub, parquet_files, parquet_folder):
    count = itertools.count(1)
    hub.before = lambda kind: kind == "storage" and next(count) in (9, 20) and hub.addresses.clear()
    flags = ["--shuffle=auto", "--epochs=3"]
    assert client.rows(DATA, *flags) == client.rows(parquet_folder, *flags)
    assert len(parquet_files) < hub.calls["resolvers"]


def test_addresses_for_one_use(client, hub, parquet_folder):
    hub.uses_max = 1
    assert client.rows(DATA, "--shuffle=auto") == client.rows(parquet_folder, "--shuffle=auto")


def test_an_address_that_never_works_is_not_shown(client, hub):
    hub.before = lambda kind: hub.addresses.clear()
    message = client.refusal(DATA, *TABLE_JOB)
    assert "hf://datasets/owner/name/data/train-" in message
    assert "403" in message
    assert "Signature" not in message
    assert hub.storage.url not in message


def test_a_web_servers_redirect_is_kept_too(client, web, site):
    def redirect(exchange):
        exchange.answer(302, headers={"Location": web + exchange.path})

    with proxy(web, redirect) as server:
        flags = ["--shuffle=blocks", "--epochs=2"]
        remote = client.batches(f"{server.url}/tokens/{SHARDS}", *flags)
    assert remote == client.batches(site / "tokens", *flags)
    paths = [path for path, _, _ in server.requests if path.endswith(".tfrecord")]
    assert len(paths) == len(set(paths)) == 3


def test_a_limit_is_waited_out_past_the_timeout(client, hub, parquet_folder):
    hub.quota = 2, 2
    flags = ["--shuffle=auto", "--remote-timeout=1"]
    assert client.rows(DATA, *flags) == client.rows(parquet_folder, *flags)
    assert 0 < hub.calls["refused"] <= 8


@pytest.mark.parametrize("kind", ["api", "resolvers"])
@pytest.mark.parametrize("command", ["run", "inspect"])
def test_the_user_is_told_why_and_can_stop_the_wait(client, hub, command, kind):
    def use_up_quota(asked):
        hub.quota = (0, 300) if asked == kind else None

    hub.before = use_up_quota
    with started(command, DATA, env=client.environment) as process:
        told = process.stderr.readline()
        process.send_signal(signal.SIGINT)
        wait_until(lambda: process.poll() is not None)
    assert "hf://datasets/owner/name/" in told
    assert "rate limit is used up, and reading goes on in" in told
    assert "HF_TOKEN" in told


@pytest.mark.parametrize(("seconds", "words"), [(86400, "try again then"), (0, "after 4 waits")])
def test_a_limit_that_never_lifts_ends_the_run(client, hub, seconds, words):
    hub.quota = 0, seconds
    assert words in client.refusal(DATA, *TABLE_JOB)


def test_a_429_with_requests_left_is_not_the_limit(client, hub, parquet_folder):
    count = itertools.count()

    def refuse_some(exchange):
        if next(count) % 3 == 0:
            exchange.answer(429, headers={"RateLimit": '"api";r=5;t=86400'})
        else:
            hub.answer_as_hub(exchange)

    hub.server.behave = refuse_some
    assert client.rows(DATA) == client.rows(parquet_folder)


def test_a_mirror_that_refuses_every_range_ends_the_run(client, hub):
    def refuse_ranges(exchange):
        if "Range" in exchange.headers:
            exchange.answer(403)
        else:
            hub.answer_as_hub(exchange)

    hub.serves_files_itself = True
    hub.server.behave = refuse_ranges
    assert "403" in client.refusal(DATA, *TABLE_JOB)
