"""Runs the README's example against an imitation of the Hub, and checks every token."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import call
from hub import hub_server
from manual import blocks, write_byte_tokenizer
from servers import private_environment

PROGRAM = """
import json
def step(ids):
    print(json.dumps(ids.tolist()))
"""


def check_the_readmes_example(python, folder):
    texts = [f"{number:0127}" for number in range(512)]
    table = pa.table({"text": texts, "score": [2.9, 3.0] * 256})
    pq.write_table(table, stored := io.BytesIO())
    write_byte_tokenizer(folder / "tokenizer.json")
    [code] = blocks("README", "python")
    with hub_server() as hub:
        dataset = hub.create("HuggingFaceFW/fineweb-edu")
        dataset.commit({"sample/10BT/000_00000.parquet": stored.getvalue()})
        variables = private_environment(folder) | hub.variables
        printed = call(python, "-c", PROGRAM + code, cwd=folder, env=variables).stdout
    batches = np.array([json.loads(line) for line in printed.splitlines()])
    assert batches.shape == (2, 8, 2048)
    documents = batches.reshape(-1, 128)
    assert set(documents[:, -1]) == {50256}
    assert sorted(bytes(ids[:-1].tolist()).decode() for ids in documents) == texts[1::2]
