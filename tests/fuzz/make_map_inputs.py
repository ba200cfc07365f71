"""Writes the fuzz target map's first inputs, into inputs/map. It needs pyarrow."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

folder = Path(__file__).parent / "inputs" / "map"
folder.mkdir(exist_ok=True)
call = {"name": "é", "terms": [[1.5], []]}
rows = [
    {"a": {"b": 1, "c": "x"}, "messages": [{"role": "user", "calls": [call, None]}, None]},
    {"a": None, "messages": []},
    {"a": {"b": None}, "messages": None},
]
counts = pa.array([[("k", 1)], [], None], pa.map_(pa.string(), pa.timestamp("ms", "UTC")))
table = pa.Table.from_pylist(rows).append_column("counts", counts)
pq.write_table(
    table, folder / "parquet", compression="none", store_schema=False, write_statistics=False
)
with pa.ipc.new_stream(folder / "arrow", table.schema) as writer:
    writer.write_table(table)
(folder / "json").write_text(json.dumps(rows[0] | {"ids": [-1, 2**70, 1e300, True]}))
(folder / "example").write_bytes(
    b"\n\x1c\n\x0c\n\x03ids\x12\x05\x1a\x03\n\x01\x07\n\x0c\n\x03a.b\x12\x05\n\x03\n\x01x"
)
