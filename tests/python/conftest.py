import pytest
from records import write_numbered


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """100 numbered records, in uneven shards. No test may change it."""
    return write_numbered(tmp_path_factory.mktemp("numbered"), [50, 3, 0, 47])


@pytest.fixture(scope="session")
def wide(tmp_path_factory):
    """Keywords for 100 batches of 1 MiB, of which only a few fit in memory at once."""
    return {
        "files": write_numbered(tmp_path_factory.mktemp("wide"), [100]),
        "features": {"id": "int64", "ids": "int64[-1],pad_to=131072"},
        "batch_size": 1,
        "threads": 2,
        "memory_limit": "16MiB",
    }
