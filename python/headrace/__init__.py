"""Shuffled, parsed, padded batches from the shards you already have.

    loader = headrace.Loader("train-*.tfrecord", features={"ids": "int64[-1]"}, batch_size=256)
    for batch in loader:
        step(batch["ids"])

`inspect` suggests the features, `Source` mixes datasets, and `Writer` makes shards.
"""

from ._chat import Chat
from ._columns import Bytes, Ragged
from ._errors import (
    ClosedError,
    DamagedError,
    Error,
    InvalidError,
    LimitError,
    MismatchError,
    NoMemoryError,
    NotFoundError,
    SkippedRecordWarning,
    StorageError,
    UnsupportedError,
)
from ._inspect import Report, inspect
from ._loader import Loader
from ._native import VERSION
from ._source import Source
from ._writer import Writer

__version__: str = VERSION

__all__ = [
    "Bytes",
    "Chat",
    "ClosedError",
    "DamagedError",
    "Error",
    "InvalidError",
    "LimitError",
    "Loader",
    "MismatchError",
    "NoMemoryError",
    "NotFoundError",
    "Ragged",
    "Report",
    "SkippedRecordWarning",
    "Source",
    "StorageError",
    "UnsupportedError",
    "Writer",
    "inspect",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
del VERSION, _name
