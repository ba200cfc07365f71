"""Shards on a real S3 server, which checks every signature."""

import json
import re
import shutil

import pytest
from client import SHARDS, SHUFFLES
from harness import missing, write_shard
from proxy import proxy
from servers import KEY_ID, SECRET, find_program, minio

pytestmark = pytest.mark.s3

TREE = [
    *("a b.rec", "a+b.rec", "a%20b.rec", "é漢.rec", "x=1&y#?.rec", "_SUCCESS", ".hidden"),
    *("a b.rec.hridx", "train/0", "train/1", "train/_temporary/2", "test/0", "test/deep/er/3"),
]


@pytest.fixture(scope="session")
def store(site, tmp_path_factory):
    if not find_program("minio"):
        missing("minio on the PATH, or micromamba to install it")
    for name in TREE:
        (site / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        write_shard(site / "tree" / name, name.encode())
    write_shard(site / "tree/empty")
    with minio(tmp_path_factory.mktemp("minio")) as running:
        running.make_bucket("data")
        paths = [path for name in ("tokens", "blobs", "tree") for path in (site / name).rglob("*")]
        running.upload({f"data/{path.relative_to(site)}": path for path in paths if path.is_file()})
        yield running


@pytest.fixture(autouse=True)
def sign_in(client, store):
    client.set(**store.variables)


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_rank_resumes_in_the_bucket_from_the_files(client, site, shuffle, tmp_path):
    flags = [
        "--shuffle",
        shuffle,
        "--rank",
        1,
        "--world-size",
        2,
        "--drop-remainder",
        "--epochs",
        2,
    ]
    expected = client.batches(site / "tokens", *flags)
    assert client.batches("s3://data/tokens/part-*", *flags) == expected
    client.batches(site / "tokens", *flags, "--steps", 7, "--save-state", tmp_path / "state")
    assert (
        client.batches("s3://data/tokens", *flags, "--resume", tmp_path / "state") == expected[7:]
    )


def test_large_records(client, blobs_digest):
    assert client.digest(f"s3://data/blobs/{SHARDS}") == blobs_digest


@pytest.mark.parametrize(
    "pattern",
    [
        *("*.rec", "a *", "a+*", "é*", "a%20b.rec", "{a b,a+b,é漢,empt}*", "{empty,é漢.rec}"),
        *("train", "train/", "tr*", "t*/0", "**", "**/[03]", "test/**", "{train,tr*,train/0}"),
    ],
)
def test_patterns_mean_what_they_do_on_a_disk(client, site, pattern):
    remote, local = (
        client.digest(f"{root}/tree/{pattern}", "--include-held-out")
        for root in ("s3://data", site)
    )
    assert remote == local


def test_a_listing_of_several_pages(client, store, tmp_path):
    (tmp_path / "many").mkdir()
    paths = [write_shard(tmp_path / f"many/{i} +é", b"%d" % i) for i in range(1050)]
    store.upload({f"data/many/{path.name}": path for path in paths})
    assert client.digest("s3://data/many/*é") == client.digest(tmp_path / "many")


def test_a_listing_that_is_cut_is_asked_for_again(client, site, store):
    def cut_first(exchange):
        exchange.forward(share=0.6 if len(exchange.server.requests) == 1 else 1)

    with proxy(store.url, cut_first) as server:
        client.set(AWS_ENDPOINT_URL=server.url)
        assert client.digest("s3://data/tokens/") == client.digest(site / "tokens")


def test_a_session_token_from_a_process(client, site, store):
    form = "Action=AssumeRole&Version=2011-06-15&DurationSeconds=900"
    answer = store.curl("--data", form, f"{store.url}/", service="sts")
    names = ("AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration")
    keys = {name: re.search(f"<{name}>(.*?)<", answer)[1] for name in names}
    (client.home / "keys").write_text(json.dumps({"Version": 1} | keys, indent=2))
    (client.home / "config").write_text("[profile job]\ncredential_process = cat ~/keys\n")
    client.set(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="", AWS_PROFILE="job")
    assert client.digest("s3://data/tokens/") == client.digest(site / "tokens")


def test_anonymous_access(client, site, store):
    statement = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": ["arn:aws:s3:::open", "arn:aws:s3:::open/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    store.make_bucket("open")
    store.curl("-X", "PUT", "--data", policy, f"{store.url}/open?policy=")
    store.upload({"open/shard": site / "tree/train/0"})
    client.set(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    assert client.digest("s3://open") == client.digest(site / "tree/train/0")
    assert "the request was anonymous" in client.refusal("s3://data/tokens/")


def test_an_object_that_is_replaced_is_an_error(client, site, store):
    shards = sorted((site / "blobs").iterdir())
    whole = shards[0].read_bytes()
    (client.home / "other").write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    store.upload({"data/replaced/shard": shards[0]})

    def replace_after_listing(exchange):
        if len(exchange.server.requests) == 2:
            store.upload({"data/replaced/shard": client.home / "other"})
        exchange.forward()

    with proxy(store.url, replace_after_listing) as server:
        client.set(AWS_ENDPOINT_URL=server.url)
        assert "s3://data/replaced/shard: the object has changed" in client.refusal(
            "s3://data/replaced/"
        )


def test_indexes_are_found_in_the_bucket(client, site, store, tmp_path):
    client("index", "s3://data/blobs/", "--index-output", tmp_path / "out")
    store.upload({f"data/blobs/{path.name}": path for path in (tmp_path / "out").iterdir()})
    shutil.rmtree(tmp_path / "index")
    with proxy(store.url) as server:
        client.set(AWS_ENDPOINT_URL=server.url)
        assert "150 records" in client("index", "s3://data/blobs/").stdout
    ranges = [headers["Range"] for path, headers, _ in server.requests if "part-00002" in path]
    assert sum(int(last) - int(first) for first, last in (r[6:].split("-") for r in ranges)) < 2**17


@pytest.mark.parametrize(
    ("variables", "url", "status", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": SECRET + "x"}, "data/tokens/", 1, "SignatureDoesNotMatch"),
        ({"AWS_ACCESS_KEY_ID": KEY_ID + "x"}, "data/tree/empty", 1, "InvalidAccessKeyId"),
        ({}, "absent/train-*", 1, "NoSuchBucket"),
        ({}, "absent/shard", 1, "NoSuchBucket"),
        ({}, "data/absent", 1, "NoSuchKey"),
        ({}, "data/absent-*", 1, "no file matches"),
        ({}, "data/tree/_*", 1, "apart from hidden"),
        ({}, "data/tree/test/", 2, "sub-folder"),
    ],
)
def test_bad_input(client, variables, url, status, words):
    client.set(**variables)
    message = client.refusal(f"s3://{url}", status=status)
    assert f"s3://{url}" in message
    assert words in message
    assert SECRET not in message
    assert KEY_ID not in message


def test_every_storage_gives_the_same_batches_through_faults(
    client, store, hub, google, parquet_files, parquet_folder
):
    store.upload({f"data/tables/{path.name}": path for path in parquet_folder.iterdir()})
    hub.create("owner/name").commit(parquet_files)
    hub.quota, hub.uses_max = (3, 1), 5
    for path, data in parquet_files.items():
        google.put(f"bucket/{path}", data)
    flags = ["--shuffle=auto", "--epochs=2", "--rank=1", "--world-size=2", "--remainder=pad"]
    local = client.rows(parquet_folder, *flags)
    for files in ("s3://data/tables", "gs://bucket/data", "hf://datasets/owner/name/data"):
        assert client.rows(files, *flags) == local
    assert hub.calls["refused"]
