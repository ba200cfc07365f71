"""Write the first inputs of the target arrow. It needs pyarrow and Polars."""

from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa

INPUTS = Path(__file__).parent / "inputs" / "arrow"
WORDS = ["", None, "short", "long enough to lie outside of a view", "another of the longer kind"]
LISTS = [[1, None], None, [], [2, 3, 4], [5]]


def coded(indexes, values, kind="int8"):
    return pa.DictionaryArray.from_arrays(pa.array(indexes, kind), pa.array(values))


def write(name, *batches, new=pa.ipc.new_stream, **options):
    batches = [pa.record_batch(columns) for columns in batches]
    options = pa.ipc.IpcWriteOptions(**options)
    with new(str(INPUTS / name), batches[0].schema, options=options) as writer:
        for batch in batches:
            writer.write_batch(batch)


FLAT = {
    "number": pa.array([1, None, 3, 4, 5], "int16"),
    "flag": [True, False, None, True, True],
    "decimal": pa.array([Decimal(n) for n in range(5)], pa.decimal128(20, 0)),
    "text": WORDS,
    "view": pa.array(WORDS, pa.string_view()),
    "fixed": pa.array([b"ab", None, b"cd", b"ef", b"gh"], pa.binary(2)),
    "nothing": pa.nulls(5),
}
NESTED = {
    "list": LISTS,
    "view": pa.array(LISTS, pa.large_list_view(pa.int8())),
    "deep": [[LISTS], None, [None, [[1], [2]]], [], [[[7]]]],
    "pairs": pa.array([[1, 2], None, [3, None], [4, 5], [6, 7]], pa.list_(pa.uint8(), 2)),
    "struct": [{"a": [word], "b": 1.5} if word else None for word in WORDS],
}
UNREAD = {
    "union": pa.UnionArray.from_sparse(pa.array([0, 0], "int8"), [pa.array([1, 2])]),
    "runs": pa.RunEndEncodedArray.from_arrays([2], ["x"]),
    "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int8())),
}
GROWING = [
    {"word": coded([0, None, n], WORDS[: n + 1]), "n": coded([n, 0, 1], [7, 8, 9, None], "uint32")}
    for n in (2, 3)
]

if __name__ == "__main__":
    INPUTS.mkdir(exist_ok=True)
    write("flat", FLAT, FLAT)
    write("nested", NESTED)
    write("unread", UNREAD, metadata_version=pa.ipc.MetadataVersion.V4, use_legacy_format=True)
    write("deltas", *GROWING, emit_dictionary_deltas=True)
    write("replaced", *GROWING, compression="zstd")
    write("file", FLAT, new=pa.ipc.new_file, compression="lz4")
    frame = pl.DataFrame({"text": WORDS, "kind": pl.Series(WORDS, dtype=pl.Categorical)})
    frame.write_ipc(INPUTS / "polars")
