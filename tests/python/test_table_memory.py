"""What reading tables holds in memory, and the advice when memory_limit is too small for it."""

import random
import re

import pytest
from tables import pa

import headrace

pq = pytest.importorskip("pyarrow.parquet")


def rows_under_advice(files, features, limit, **options):
    """The rows that come under the limit that is advised in place of this one."""

    def count(memory_limit):
        loader = headrace.Loader(
            files, features, shuffle=True, memory_limit=memory_limit, **options
        )
        return sum(len(next(iter(batch.values()))) for batch in loader)

    with pytest.raises(headrace.LimitError) as raised:
        count(limit)
    return count(
        re.search("a memory_limit of (.*) would do", str(raised.value))[1].replace(" ", "")
    )


@pytest.mark.parametrize("limit", ["1MiB", "16MiB"])
@pytest.mark.parametrize("small_rows", [0, 300])
def test_the_advised_limit_holds_a_page_for_every_strand(tmp_path, small_rows, limit):
    rng = random.Random(0)
    pq.write_table(pa.table({"blob": [b"x"] * small_rows}), tmp_path / "a.parquet")
    table = pa.table({"blob": [rng.randbytes(20) * 500 for _ in range(4000)]})
    pq.write_table(table, tmp_path / "b.parquet", row_group_size=200)
    rows = rows_under_advice(tmp_path, {"blob": "bytes"}, limit, shuffle_buffer=50)
    assert rows == small_rows + 4000


def test_the_advised_limit_holds_rows_that_are_larger_than_their_text(tmp_path):
    names = [f"c{number}" for number in range(200)]
    (tmp_path / "a.csv").write_text(",".join(names) + "\n" + ("1," * 199 + "1\n") * 20_000)
    assert rows_under_advice(tmp_path, dict.fromkeys(names, "int8"), "1MiB") == 20_000


def test_a_window_allows_for_long_strings_that_duckdb_stores_once(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    rng = random.Random(0)
    prompts = [rng.randbytes(10_000).hex() for _ in range(3)]
    query = f"select {prompts}[1 + range % 3] as prompt from range(200000)"
    duckdb.sql(f"copy ({query}) to '{tmp_path}/a.parquet'")
    job = {"shuffle": True, "steps": 1, "memory_limit": "1GiB"}
    (batch,) = headrace.Loader(tmp_path, {"prompt": "bytes"}, **job)
    assert {prompt.decode() for prompt in batch["prompt"].tolist()} <= set(prompts)
