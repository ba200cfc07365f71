"""The example in docs/guides/text.md runs."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from manual import blocks, write_byte_tokenizer


def test_the_example_packs_every_token(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus").mkdir()
    texts = [f"{number:0127}" for number in range(256)]
    pq.write_table(pa.table({"text": texts}), "corpus/0.parquet")
    write_byte_tokenizer(tmp_path / "tokenizer.json")

    batches = []
    [code] = blocks("text", "python")
    exec(code, {"step": lambda ids: batches.append(ids.copy())})
    assert [batch.shape for batch in batches] == [(8, 2048)] * 2
    documents = np.concatenate(batches).reshape(-1, 128)
    assert set(documents[:, -1]) == {50256}
    assert sorted(bytes(ids[:-1].tolist()).decode() for ids in documents) == texts
