import pytest
from client import Client, digest_of
from harness import headrace
from servers import closed_port, find_program, nginx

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
        pytest.skip("needs nginx; run scripts/test")
    rangeless = f"location /rangeless/ {{ alias {site}/; max_ranges 0; }}"
    with nginx(tmp_path_factory.mktemp("nginx"), f"root {site}; {rangeless}") as url:
        yield url


@pytest.fixture
def nowhere():
    with closed_port() as port:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def client(tmp_path, nowhere):
    return Client(tmp_path, nowhere)
