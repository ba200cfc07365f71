import io
import os
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from client import Client, digest_of
from google_storage import google_server
from harness import headrace, missing
from hub import hub_server
from servers import closed_port, find_program, nginx, no_services

DATASETS = {
    "tokens": "--records 1500",
    "gzip": "--records 1500 --compression gzip",
    "zstd": "--records 1500 --compression zstd",
    "blobs": "--kind blobs --records 150",
    "long": "--kind blobs --records 540",  # Several threads fetch parts of each shard.
}


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder of datasets. A test may add its own, and changes no other."""
    folder = tmp_path_factory.mktemp("site")
    for name, flags in DATASETS.items():
        headrace("generate", folder / name, "--shards", 3, *flags.split())
    return folder


@pytest.fixture(scope="session")
def blobs_digest(site):
    return digest_of(headrace("cat", "--raw", site / "blobs"))


@pytest.fixture(scope="session")
def web(site, tmp_path_factory):
    """The URL of the site. It will also do as an S3 endpoint that checks and lists nothing."""
    if not find_program("nginx"):
        missing("nginx")
    rangeless = f"location /rangeless/ {{ alias {site}/; max_ranges 0; }}"
    with nginx(tmp_path_factory.mktemp("nginx"), f"root {site}; {rangeless}") as url:
        yield url


@pytest.fixture(autouse=True)
def keep_from_real_services(monkeypatch, tmp_path, nowhere):
    """For the tests that use the package in this process, as Client does for the command."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "HF_TOKEN", "HUGGING_FACE_", "HEADRACE_TOKEN")):
            monkeypatch.delenv(name)
    places = ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG", "HF_TOKEN_PATH"]
    variables = no_services() | dict.fromkeys(places, str(tmp_path / "absent"))
    for name, value in (variables | {"AWS_ENDPOINT_URL": nowhere}).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def nowhere():
    with closed_port() as port:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def client(tmp_path, nowhere):
    return Client(tmp_path, nowhere)


@pytest.fixture
def hub(client):
    with hub_server() as server:
        client.set(**server.variables)
        yield server


@pytest.fixture
def google(client):
    with google_server() as server:
        client.set(**server.variables)
        yield server


@pytest.fixture(scope="session")
def parquet_files():
    """The bytes of four shards by path. Each has ten row groups, and ids that count on."""
    files, rng = {}, random.Random(0)
    for shard in range(4):
        ids = range(2000 * shard, 2000 * (shard + 1))
        table = pa.table({"id": ids, "text": [rng.randbytes(200).hex() for _ in ids]})
        pq.write_table(table, stored := io.BytesIO(), row_group_size=200)
        files[f"data/train-{shard:05}-of-00004.parquet"] = stored.getvalue()
    return files


@pytest.fixture(scope="session")
def parquet_folder(parquet_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parquet") / "data"
    folder.mkdir()
    for path, data in parquet_files.items():
        (folder.parent / path).write_bytes(data)
    return folder
