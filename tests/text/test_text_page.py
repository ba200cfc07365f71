"""The example in docs/guides/text.md runs."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import ROOT
from oracle import BYTE_TOKENS, made_up, numbered, step


def test_the_example_packs_every_token(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "corpus").mkdir()
    texts = [f"{number:0127}" for number in range(256)]
    pq.write_table(pa.table({"text": texts}), "corpus/0.parquet")
    model = step("BPE", vocab=numbered(BYTE_TOKENS), merges=[], byte_fallback=True)
    (tmp_path / "tokenizer.json").write_text(json.dumps(made_up(model)))

    batches = []
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/text.md").read_text(), re.S)
    exec(code, {"step": lambda ids: batches.append(ids.copy())})
    assert [batch.shape for batch in batches] == [(8, 2048)] * 2
    documents = np.concatenate(batches).reshape(-1, 128)
    assert set(documents[:, -1]) == {50256}
    assert sorted(bytes(ids[:-1].tolist()).decode() for ids in documents) == texts
