"""Faults on the way change no batch, or else end the run with their cause."""

import itertools
import random
import signal
import subprocess
import sys
import time
from urllib.parse import parse_qsl, urlsplit

import pytest
from client import LONG_JOB, SHARDS, SHUFFLES
from harness import started, wait_until
from proxy import Exchange, proxy

LAST = "part-00002"


def unreliable(seed):
    """A third of the requests go wrong, each way in turn."""
    chance = random.Random(seed)
    faults = itertools.cycle(
        [
            lambda exchange: exchange.forward(share=chance.random()),
            lambda exchange: exchange.refuse(503, "SlowDown"),
            Exchange.reset,
            lambda exchange: exchange.answer(429),
            lambda exchange: (time.sleep(0.05), exchange.forward()),
            lambda exchange: exchange.forward(share=0),
            lambda exchange: exchange.answer(500, b"x" * 5000),
        ]
    )
    return lambda exchange: next(faults)(exchange) if chance.random() < 0.3 else exchange.forward()


def redirect(exchange, location):
    exchange.answer(302, headers={"Location": location})


def in_last_shard(fault):
    """The shard can be found, but goes wrong once it is well under way."""
    return lambda exchange: (
        fault(exchange) if LAST in exchange.path and exchange.offset > 2**21 else exchange.forward()
    )


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_passing_faults_change_no_batch(client, site, web, shuffle):
    flags = ["--shuffle", shuffle, "--steps", 12]
    with proxy(web, unreliable(1)) as server:
        found = client.batches(f"{server.url}/tokens/{SHARDS}", *flags, "--remote-timeout", 8)
    assert found == client.batches(site / "tokens", *flags)


@pytest.mark.parametrize("folder", ["blobs", "rangeless/blobs"])
def test_passing_faults_change_no_byte(client, blobs_digest, web, folder):
    with proxy(web, unreliable(2)) as server:
        found = client.digest(f"{server.url}/{folder}/{SHARDS}", "--remote-timeout", 8)
    assert found == blobs_digest


def test_passing_faults_on_many_threads(client, site, web):
    flags = [*LONG_JOB, "--shuffle", "blocks", "--threads", 8, "--remote-timeout", 8]
    with proxy(web, unreliable(3)) as server:
        found = client("run", f"{server.url}/long/{SHARDS}", *flags)
    assert found.stdout == client("run", site / "long", *flags).stdout


@pytest.mark.parametrize("threads", [2, 8])
def test_a_server_may_turn_out_late_to_ignore_range(client, site, web, threads):
    """Requests that are already out then run past their reads, and are left paused."""

    def honour_only_looks(exchange):
        exchange.forward(without=() if exchange.headers["Range"] == "bytes=0-0" else ("Range",))

    copies = f"long/{SHARDS}?copy={{1..4}}"
    with proxy(web, honour_only_looks) as server:
        found = client(
            "run", f"{server.url}/{copies}", *LONG_JOB, "--threads", threads, timeout=120
        )
    assert found.stdout == client("run", f"{web}/{copies}", *LONG_JOB).stdout


def test_a_stalled_request_is_made_again(client, blobs_digest, web):
    turns = itertools.count()

    def stall_twice(exchange):
        exchange.stall() if next(turns) < 2 else exchange.forward()

    with proxy(web, in_last_shard(stall_twice)) as server:
        found = client.digest(f"{server.url}/blobs/{SHARDS}", "--remote-timeout", 4)
    assert found == blobs_digest
    assert next(turns) > 2


def test_a_server_may_send_less_than_was_asked_for(client, blobs_digest, web):
    def shorten(exchange):
        first, last = map(int, exchange.headers["Range"].removeprefix("bytes=").split("-"))
        exchange.forward(Range=f"bytes={first}-{min(last, first + 300_000)}")

    with proxy(web, shorten) as server:
        assert client.digest(f"{server.url}/blobs/{SHARDS}") == blobs_digest


def test_retry_after_is_obeyed(client, web):
    times = []

    def refuse_once(exchange):
        times.append(time.monotonic())
        exchange.forward() if times[1:] else exchange.answer(429, headers={"Retry-After": 1})

    with proxy(web, refuse_once) as server:
        client.batches(f"{server.url}/tokens/part-00000-of-00003.tfrecord")
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Exchange.stall, ["Timeout", "gave up after"]),
        (lambda exchange: exchange.refuse(503, "SlowDown"), ["503 SlowDown", "gave up after"]),
        (lambda exchange: exchange.forward(share=0), ["bytes remaining", "gave up after"]),
        (lambda exchange: exchange.answer(403), ["403 Forbidden"]),
        (lambda exchange: exchange.forward(Range="bytes=-9"), ["another range"]),
        (lambda exchange: redirect(exchange, exchange.path), ["redirects more than"]),
        (lambda exchange: redirect(exchange, f"odd://{exchange.headers['Host']}"), ["not https"]),
    ],
)
def test_a_lasting_fault_is_never_a_clean_end(client, web, fault, words):
    with proxy(web, in_last_shard(fault)) as server:
        flags = ["--remote-timeout", 2, "--on-error", "skip"]
        message = client.refusal(f"{server.url}/blobs/{SHARDS}", *flags)
    assert all(word in message for word in [f"{server.url}/blobs/{LAST}", *words])


@pytest.mark.parametrize("hidden", [(), ("ETag",)])
def test_an_object_that_changes_is_an_error(client, site, web, hidden):
    """The new one has the same size and sound records, so only its version tells."""
    folder = site / f"changing{len(hidden)}"
    folder.mkdir()
    (folder / "shard").write_bytes((site / "blobs/part-00000-of-00003.tfrecord").read_bytes())

    def touch_midway(exchange):
        if exchange.offset > 2**21:
            subprocess.run(["touch", "-d", "2001-02-03", folder / "shard"], check=True)
        exchange.forward(without=hidden)

    with proxy(web, touch_midway) as server:
        message = client.refusal(f"{server.url}/{folder.name}/shard", "--on-error", "skip")
    assert f"{folder.name}/shard: the object has changed" in message


@pytest.mark.parametrize(
    "fault", [Exchange.stall, lambda exchange: exchange.answer(503, headers={"Retry-After": 9999})]
)
@pytest.mark.parametrize(
    ("command", "path", "offset"),
    [("index", "", 0), ("index", "", 1), ("index", LAST, 1), ("run", LAST, 1)],
    ids=["finding", "sampling", "indexing", "reading"],
)
def test_an_interrupt_ends_any_wait(client, web, fault, command, path, offset):
    """Without it, the wait would outlast the test's patience."""
    reached = []

    def fail_there(exchange):
        if path not in exchange.path or exchange.offset < offset:
            return exchange.forward()
        reached.append(True)
        return fault(exchange)

    with proxy(web, fail_there) as server:
        flags = [f"{server.url}/blobs/{SHARDS}", "--remote-timeout", 100000]
        with started(command, *flags, env=client.environment) as process:
            wait_until(lambda: reached)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) != 0


def test_python_reads_urls_on_both_sides_of_a_fork(client, web):
    pytest.importorskip("headrace")
    program = f"""
import os, headrace
def loader():
    return headrace.Loader("{web}/blobs/{SHARDS}", features={{"label": "int64"}}, batch_size=1)
batches = iter(loader())
next(batches)
if os.fork() == 0:
    raise SystemExit(sum(1 for _ in loader()) != 150)
assert os.wait()[1] == 0 and sum(1 for _ in batches) == 149
"""
    subprocess.run([sys.executable, "-c", program], env=client.environment, check=True, timeout=60)


def listing(keys, size, tail=""):
    entries = "".join(f"<Contents><Key>{key}</Key><Size>{size}</Size></Contents>" for key in keys)
    return f"<ListBucketResult>{entries}{tail}</ListBucketResult>".encode()


def test_a_listed_size_never_cuts_a_longer_answer_short(client, web):
    def decompress(exchange):
        if "list-type" in exchange.path:
            return exchange.answer(200, listing(["rows.txt"], 8))
        exchange.close_connection = True
        return exchange.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n" + b"row\n" * 100)

    with proxy(web, decompress) as server:
        client.set(AWS_ENDPOINT_URL=server.url)
        assert "does not say how long" in client.refusal("s3://bucket/*")


def test_a_folder_is_found_with_the_right_to_list_only_that(client, web):
    def allow_folder(exchange):
        if exchange.path.endswith("prefix=mine%2F"):
            return exchange.answer(200, listing(["mine/rows.txt"], 4))
        if exchange.path.endswith("mine/rows.txt"):
            return exchange.answer(200, b"row\n")
        return exchange.refuse(403, "AccessDenied")

    with proxy(web, allow_folder) as server:
        client.set(AWS_ENDPOINT_URL=server.url)
        assert len(client("cat", "--raw", "s3://bucket/mine").stdout.split()) == 1
        assert "a missing key gets this answer too" in client.refusal("s3://bucket/other")


def test_a_listing_whose_tokens_hold_a_plus(client, web):
    """Some versions of libcurl go on by the token, and others by the last key."""
    keys = ["a.txt", "b/1.txt", "b/2.txt", "c+.txt", "d.txt", "e.txt", "f.txt"]

    def serve(exchange):
        query = dict(parse_qsl(urlsplit(exchange.path).query))
        if not query:
            return exchange.answer(200, b"row\n")
        after = query.get("start-after") or query.get("continuation-token", "+")[1:]
        rest = [key for key in keys if key > after]
        more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>+{rest[:2][-1]}"
        tail = f"{more}</NextContinuationToken>" * (len(rest) > 2)
        return exchange.answer(200, listing(rest[:2], 4, tail))

    with proxy(web, serve) as server:
        client.set(AWS_ENDPOINT_URL=server.url)
        assert len(client("cat", "--raw", "s3://bucket/**").stdout.split()) == len(keys)
