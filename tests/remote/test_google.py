"""Buckets on an imitation of Google Cloud Storage."""

import gzip

import pytest
from client import TABLE_JOB

NAMES = ["gs://bucket/data", "gs://bucket/*/train-*", "gs://bucket/data/train@4.parquet"]


@pytest.fixture(autouse=True)
def bucket(google, parquet_files):
    google.page_size = 3
    for path, data in parquet_files.items():
        google.put(f"bucket/{path}", data)


def replace_once_read(google, parquet_files):
    def replace(exchange):
        if "generation=" in exchange.path:
            google.before = lambda exchange: None
            for path, data in parquet_files.items():
                google.put(f"bucket/{path}", bytes(len(data)))

    google.before = replace


@pytest.mark.parametrize("files", NAMES)
def test_objects_are_read_as_they_were_listed(client, google, parquet_files, parquet_folder, files):
    replace_once_read(google, parquet_files)
    assert client.rows(files, "--shuffle=auto") == client.rows(parquet_folder, "--shuffle=auto")
    assert all(len(generations) == 2 for generations in google.objects.values())


def test_a_generation_that_is_gone(client, google, parquet_files):
    google.keeps_generations = False
    replace_once_read(google, parquet_files)
    message = client.refusal(NAMES[0], *TABLE_JOB)
    assert "gs://bucket/data/train-" in message
    assert "replaced or deleted since it was listed" in message


def test_an_object_that_google_would_inflate(client, google):
    text = "".join(f'{{"id": {number}}}\n' for number in range(1000))
    google.put("bucket/rows.jsonl", gzip.compress(text.encode()))
    google.gzip_encoded.add("bucket/rows.jsonl")
    assert client("verify", "gs://bucket/rows.jsonl").stdout == "OK: 1,000 records in 1 shard\n"


def test_refusals(client, google):
    assert "gs://bucket/missing: the server answered 404" in client.refusal("gs://bucket/missing")
    google.tokens = set()
    assert "anonymous" in client.refusal(NAMES[0])
    client.set(STORAGE_EMULATOR_HOST="127.0.0.1:1")
    assert "STORAGE_EMULATOR_HOST must start with" in client.refusal(NAMES[0], status=2)


EPOCHS = """
import json, sys, urllib.request, headrace
loader = headrace.Loader(sys.argv[1], {"id": "int64"})
first = [batch["id"].tolist() for batch in loader]
urllib.request.urlopen(sys.argv[2]).close()
print(json.dumps([first, [batch["id"].tolist() for batch in loader]]))
"""


def test_a_loader_keeps_its_generations_from_epoch_to_epoch(client, google):
    google.put("bucket/rows.jsonl", b'{"id": 1}\n')
    google.put("bucket/trigger", b"")

    def replace_when_triggered(exchange):
        if "trigger" in exchange.path:
            google.put("bucket/rows.jsonl", b'{"id": 22}\n')

    google.before = replace_when_triggered
    epochs = client.python(EPOCHS, "gs://bucket/rows.jsonl", f"{google.url}/bucket/trigger")
    assert epochs == [[[1]], [[1]]]
    assert len(google.objects["bucket/rows.jsonl"]) == 2
