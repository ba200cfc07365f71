import pytest
from harness import headrace


@pytest.fixture(scope="session")
def tokens(tmp_path_factory):
    """3,000 records in 4 shards, with ids from 0. No test may change it."""
    folder = tmp_path_factory.mktemp("tokens")
    headrace("generate", folder, "--records", 3000, "--shards", 4)
    return folder
