"""Write the first inputs of the target parquet: small files with every encoding and codec."""

import datetime
import decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

INPUTS = Path(__file__).parent / "inputs" / "parquet"
ROWS = range(24)
COLUMNS = {
    "n": pa.array([None if i % 5 == 0 else i * i - 40 for i in ROWS], pa.int32()),
    "x": pa.array([i / 3 for i in ROWS]),
    "b": pa.array([None if i % 7 == 0 else i % 3 == 0 for i in ROWS]),
    "s": pa.array([None if i == 3 else "ab" * (i % 4) + str(i % 6) for i in ROWS]),
    "f": pa.array([b"xy%d" % (i % 9) for i in ROWS], pa.binary(3)),
    "d": pa.array([decimal.Decimal(i - 9) / 4 for i in ROWS], pa.decimal128(30, 2)),
    "t": pa.array([datetime.datetime(2000, 1, i + 1) for i in ROWS]),
    "l": pa.array([list(range(i % 5 + 1)) for i in ROWS]),
    "w": pa.array([None if i == 2 else [["a", None], [], ["bc"]][: i % 4] for i in ROWS]),
    "c": pa.array([[[[i, 1], [2, 3]], [[4, None]]][: i % 3] for i in ROWS]),
    "m": pa.array(
        [[("k", {"v": i})] * (i % 3) for i in ROWS],
        pa.map_(pa.string(), pa.struct([("v", pa.int8())])),
    ),
}
SMALL_PAGES = {"data_page_size": 1, "write_batch_size": 8}
DELTAS = {"n": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY", "f": "DELTA_BYTE_ARRAY"}
STREAMS = {"x": "BYTE_STREAM_SPLIT", "s": "DELTA_LENGTH_BYTE_ARRAY", "b": "RLE"}
CASES = {
    "plain": ("nbs", {"use_dictionary": False, **SMALL_PAGES}),
    "dictionary": ("nsf", {"row_group_size": 16}),
    "version-2": ("nbl", {"data_page_version": "2.0", **SMALL_PAGES}),
    "deltas": ("nsf", {"use_dictionary": False, "column_encoding": DELTAS}),
    "streams": ("xsb", {"use_dictionary": False, "column_encoding": STREAMS}),
    "converted": ("dt", {"use_deprecated_int96_timestamps": True}),
    "lists": ("lw", {"use_dictionary": False, **SMALL_PAGES}),
    "deep": ("cm", {}),
    "checksums": ("n", {"write_page_checksum": True}),
    **{
        codec: ("s", {"compression": codec})
        for codec in ("snappy", "gzip", "brotli", "zstd", "lz4")
    },
}

if __name__ == "__main__":
    INPUTS.mkdir(exist_ok=True)
    usual = {"compression": "none", "store_schema": False, "data_page_version": "1.0"}
    for name, (columns, options) in CASES.items():
        table = pa.table({column: COLUMNS[column] for column in columns})
        pq.write_table(table, INPUTS / name, **usual | options)
