"""Shards on a real nginx give what the files do."""

import resource
import shutil
import struct
import tarfile
import threading

import pytest
from client import JOB, LONG_JOB, SHARDS, SHUFFLES
from harness import limited, wait_until, write_shard
from proxy import proxy
from servers import make_certificate, nginx


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("ranks", ["", "--rank 1 --world-size 3 --remainder pad"])
def test_every_order_is_that_of_the_files(client, site, web, shuffle, ranks):
    flags = ["--shuffle", shuffle, "--shuffle-buffer", 300, "--epochs", 2, *ranks.split()]
    expected = client.batches(site / "tokens", *flags)
    assert client.batches(f"{web}/tokens/{SHARDS}", *flags) == expected


@pytest.mark.parametrize(("name", "ending"), [("gzip", ".gz"), ("zstd", ".zst")])
def test_compressed_shards(client, site, web, name, ending):
    expected = client.batches(site / name, "--shuffle", "auto")
    assert client.batches(f"{web}/{name}/{SHARDS}{ending}", "--shuffle", "auto") == expected


@pytest.mark.parametrize("folder", ["blobs", "rangeless/blobs"])
def test_large_records_cross_requests_whole(client, blobs_digest, web, folder):
    assert client.digest(f"{web}/{folder}/{SHARDS}") == blobs_digest


@pytest.mark.parametrize("shuffle", ["none", "full"])
@pytest.mark.parametrize("engine", ["auto", "pread"])
def test_little_memory_and_few_descriptors(client, site, web, shuffle, engine):
    flags = ["--feature", "label:int64", "--batch-size", 4, "--shuffle", shuffle, "--print"]
    tight = ["--memory-limit", "4MiB", "--threads", 2, "--io-engine", engine]
    few = limited(resource.RLIMIT_NOFILE, 32)
    found = client("run", f"{web}/blobs/{SHARDS}", *flags, *tight, **few)
    assert found.stdout == client("run", site / "blobs", *flags).stdout


@pytest.mark.parametrize("shuffle", ["stream", "blocks"])
@pytest.mark.parametrize("engine", ["auto", "pread"])
def test_files_and_urls_mix(client, site, web, shuffle, engine):
    first = site / "tokens/part-00000-of-00003.tfrecord"
    mixed = f"{web}/tokens/part-0000{{1,2}}-of-00003.tfrecord,{first}"
    expected = client.batches(site / "tokens", "--shuffle", shuffle)
    assert client.batches(mixed, "--shuffle", shuffle, "--io-engine", engine) == expected


def test_a_server_that_ignores_range_sends_each_shard_once(client, site, web):
    with proxy(web) as server:
        assert client.digest(f"{server.url}/rangeless/blobs/{SHARDS}") == client.digest(
            site / "blobs"
        )
    ranges = [headers["Range"] for path, headers, _ in server.requests if "part-00002" in path]
    assert len(ranges) - ranges.count("bytes=0-0") == 1


def test_a_server_that_ignores_range_can_even_be_shuffled(client, site, web):
    expected = client.batches(site / "tokens", "--shuffle", "blocks", "--steps", 2)
    url = f"{web}/rangeless/tokens/{SHARDS}"
    assert client.batches(url, "--shuffle", "blocks", "--steps", 2) == expected


def test_neighbours_share_requests_and_requests_share_connections(client, site, web):
    flags = ["--shuffle", "blocks", "--shuffle-buffer", 2000]
    with proxy(web) as server:
        client.batches(f"{server.url}/tokens/{SHARDS}", *flags, "--epochs", 8)
    connections = {address for _, _, address in server.requests}
    assert len(server.requests) < 8 * 1500 / 2
    assert len(connections) < len(server.requests) / 2


@pytest.mark.parametrize(
    ("folder", "shuffle"), [("long", "none"), ("long", "full"), ("rangeless/long", "stream")]
)
def test_the_number_of_threads_changes_no_batch(client, site, web, folder, shuffle):
    flags = [*LONG_JOB, "--shuffle", shuffle]
    expected = client("run", site / "long", *flags).stdout
    for threads in (1, 3, 8):
        result = client("run", f"{web}/{folder}/{SHARDS}", *flags, "--threads", threads)
        assert result.stdout == expected


def test_small_shards_are_asked_for_side_by_side(client, site, web):
    """The server answers for none of the middle shards until it has been asked for eight."""
    (site / "small").mkdir()
    for number in range(60):
        (site / f"small/{number:02}").write_text(f"{number:0100000}\n" * 3)
    flags = ["--feature", "line:int64,hash=1000003", "--print"]
    asked = set()

    def hold_the_middle(exchange):
        if 40 <= int(exchange.path[-2:]) < 48 and exchange.headers["Range"] != "bytes=0-0":
            asked.add(exchange.path)
            wait_until(lambda: len(asked) == 8)
        exchange.forward()

    with proxy(web, hold_the_middle) as server:
        found = client("run", f"{server.url}/small/{{00..59}}", *flags, timeout=30)
    assert found.stdout == client("run", site / "small", *flags).stdout


def test_odd_names_and_empty_shards(client, site, web):
    (site / "odd").mkdir()
    write_shard(site / "odd/a b+é,1.tfrecord", b"first")
    write_shard(site / "odd/empty.tfrecord")
    expected = client.digest(site / "odd")
    for name in ("a b+é,1", "a%20b%2B%C3%A9%2C1"):
        assert client.digest(f"{web}/odd/{name}.tfrecord", f"{web}/odd/empty.tfrecord") == expected


def test_urls_that_differ_only_in_their_queries_are_different_shards(client, site, web):
    def by_number(exchange):
        exchange.path = f"/tokens/part-0000{exchange.path[-1]}-of-00003.tfrecord"
        exchange.forward()

    with proxy(web, by_number) as server:
        found = client.batches(f"{server.url}/get?shard={{0,1,2,1}}", "--shuffle", "full")
    assert found == client.batches(site / "tokens", "--shuffle", "full")


def test_certificates_are_verified(client, site, blobs_digest, tmp_path, web):
    authority = make_certificate(tmp_path)
    with nginx(tmp_path, f"root {site}; location /down {{ return 302 {web}/; }}", tls=True) as url:
        message = client.refusal(f"{url}/tokens/{SHARDS}")
        assert "certificate" in message
        assert "SSL_CERT_FILE" in message
        client.set(AWS_ENDPOINT_URL=url, AWS_CA_BUNDLE=authority)
        assert client.digest(f"s3://blobs/{SHARDS}") == blobs_digest
        client.set(SSL_CERT_FILE=authority)
        assert client.batches(f"{url}/tokens/{SHARDS}") == client.batches(site / "tokens")
        assert "not https://" in client.refusal(f"{url}/down")


def test_a_position_moves_from_files_to_urls(client, site, web, tmp_path):
    shutil.copytree(site / "tokens", site / "moved")
    for path in list((site / "moved").iterdir()):
        path.rename(path.with_name(f"é {path.name}"))
    flags = ["--shuffle", "blocks", "--shuffle-buffer", 300]
    state = tmp_path / "state"
    first = client.batches(site / "moved", *flags, "--steps", 7, "--save-state", state)
    rest = client.batches(f"{web}/moved/%C3%A9%20{SHARDS}?key=1", *flags, "--resume", state)
    assert first + rest == client.batches(site / "tokens", *flags)


def test_inspect_and_verify(client, web):
    assert "1,500" in client("inspect", f"{web}/tokens/{SHARDS}").stdout
    assert "1,500" in client("verify", f"{web}/tokens/{SHARDS}").stdout


def test_what_cannot_be_found(client, web, nowhere):
    assert f"{web}/tokens/absent: the server answered 404" in client.refusal(f"{web}/tokens/absent")
    for name in ("", "part-*"):
        assert "cannot be listed" in client.refusal(f"{web}/tokens/{name}", status=2)
    message = client.refusal(f"{nowhere}/shard")
    assert f"{nowhere}/shard: " in message
    assert "connect" in message
    assert "5 tries" in message
    message = client.refusal("s3://bucket/train-*")
    assert "s3://bucket/train-*: " in message
    assert nowhere.split(":")[-1] in message


def test_other_formats_and_their_sidecars(client, site, web):
    folder = site / "formats"
    folder.mkdir()
    with tarfile.open(folder / "samples.tar", "w") as archive:
        for shard in (site / "tokens").iterdir():
            archive.add(shard, f"{shard.stem}.bin")
    (folder / "rows.jsonl").write_text("".join(f'{{"id": {i}}}\n' for i in range(300)))
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, 3, 0)
    (folder / "text.idx").write_bytes(header + struct.pack("<3i3q", 2, 1, 3, 0, 4, 6))
    (folder / "text.bin").write_bytes(struct.pack("<6H", *range(6)))
    for name in ("samples.tar", "rows.jsonl", "text.bin", "text.idx"):
        assert client("cat", f"{web}/formats/{name}").stdout == client("cat", folder / name).stdout
    client("index", folder / "text.bin", "--index-output", folder)
    flags = ["--feature", "tokens:int64[-1]", "--shuffle", "full", "--print"]
    expected = client("run", folder / "text.bin", *flags).stdout
    assert client("run", f"{web}/formats/text.bin", *flags).stdout == expected


def test_sources_mix_as_they_do_from_files(client, site, web):
    def mix(*places):
        sources = [word for place in places for word in ("--source", place)]
        return client("run", *sources, *JOB, "--shuffle", "auto", "--steps", 20, "--print").stdout

    expected = mix(site / "tokens", site / "gzip", site / "zstd")
    assert len(expected.splitlines()) == 20
    assert mix(f"{web}/tokens/{SHARDS}", site / "gzip", f"{web}/zstd/{SHARDS}.zst") == expected


def test_the_next_shard_is_asked_for_before_the_last_has_arrived(client, blobs_digest, web):
    asked, in_time = threading.Event(), []

    def hold_second(exchange):
        if exchange.headers["Range"] != "bytes=0-0" and "part-00002" in exchange.path:
            asked.set()
        if exchange.offset > 2**21 and "part-00001" in exchange.path:
            in_time.append(asked.wait(20))
        exchange.forward()

    with proxy(web, hold_second) as server:
        assert client.digest(f"{server.url}/blobs/{SHARDS}") == blobs_digest
    assert set(in_time) == {True}


def test_a_url_is_never_taken_for_a_folder(client, web, tmp_path):
    assert "cannot write to a URL" in client("generate", f"{web}/x", status=2, cwd=tmp_path).stderr
    (tmp_path / "http:").mkdir()
    assert "1,500" in client("verify", f"{web}/tokens/{SHARDS}", cwd=tmp_path).stdout
