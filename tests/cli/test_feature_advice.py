"""An error's advice, followed to the letter, reads the data."""

import numpy as np
import pytest
from harness import example, headrace, json_lines, write_shard
from shards import npy_bytes, write

PACK = "--pack=best_fit --pack-length=4"
BOUNDARY = "--bucket-boundaries=4 --pad-to-bucket-boundary"
WIDE = "ids:int64[-1] none:int64[5000000],default=0,present=has --memory-limit=70MiB"

# A job, words of its error, and the job that those words advise. A bare word is a feature.
ADVICE = [
    ("ids:int64", "use the shape [-1]", "ids:int64[-1]"),
    ("ids:int64,stack=m", "drop stack and use the shape [-1]", "ids:int64[-1]"),
    ("grid:int64[-1],list", "use the shape [-1,-1]", "grid:int64[-1,-1],list"),
    ("grid:int64[3,-1],list", "make the first dimension -1", "grid:int64[-1,-1],list"),
    ("grid:int64[-1]", "add 'list'", "grid:int64[-1,-1],list"),
    ("ids:int64[-1],list", "drop 'list'", "ids:int64[-1]"),
    ("ids:int64[-1,-1],list", "and the -1 of its steps", "ids:int64[-1]"),
    ("ids:int64[-1],pad_to=3", "add truncate=3", "ids:int64[-1],pad_to=3,truncate=3"),
    ("rare:int64", "add empty_is_missing and a default", "rare:int64,empty_is_missing,default=0"),
    ("name:int64", "hash=N", "name:int64,hash=9"),
    ("name:float32", "hash=N to an integer type", "name:int32,hash=9"),
    ("name:int64[-1]", "add raw=TYPE", "name:int64[-1],raw=uint8"),
    ("labels:uint16[-1]", "a type that holds it", "labels:int16[-1]"),
    ("ids:int64[-1] ids:int32[-1]", "from=KEY", "ids:int64[-1] more:int32[-1],from=ids"),
    ("__valid__:int64", "from=__valid__", "valid:int64,from=__valid__"),
    (
        f"ids:int64[-1],truncate=3 labels:int64[-1] {PACK}",
        "give both the same truncate",
        f"ids:int64[-1],truncate=3 labels:int64[-1],truncate=3 {PACK}",
    ),
    (f"none:int64[-1] {PACK}", "add present=COLUMN", f"none:int64[-1],present=has {PACK}"),
    (
        "ids:int64[-1],multiple=4 --token-budget=7",
        "add truncate=4",
        "ids:int64[-1],multiple=4,truncate=4 --token-budget=7",
    ),
    (
        "ids:int64[-1],pad_to=8 --token-budget=7",
        "or lower pad_to",
        "ids:int64[-1],pad_to=7 --token-budget=7",
    ),
    (f"ids:int64[-1] {BOUNDARY}", "add truncate=3", f"ids:int64[-1],truncate=3 {BOUNDARY}"),
    (
        f"rare:int64[-1] ids:int64[-1] {BOUNDARY}",
        "a pad_to of its own",
        f"rare:int64[-1] ids:int64[-1],pad_to=5 {BOUNDARY}",
    ),
    (f"grid:int64[-1,-1],list {BOUNDARY}", "ragged", f"grid:int64[-1,-1],list,ragged {BOUNDARY}"),
    (
        f"name:bytes[-1] {BOUNDARY}",
        "lengths=COLUMN, and set length_feature=COLUMN",
        f"name:bytes[-1],lengths=n --length-feature=n {BOUNDARY}",
    ),
    (
        "name:bytes --token-budget=9",
        "set length_feature to a bytes feature",
        "name:bytes --token-budget=9 --length-feature=name",
    ),
    (
        "ids:int64[-1],pad_to=9000000 --memory-limit=64MiB",
        "a lower pad_to",
        "ids:int64[-1],pad_to=9 --memory-limit=64MiB",
    ),
    (f"{WIDE} --token-budget=99", "token_budget", f"{WIDE} --token-budget=5"),
]


def flags(job):
    return [word if word.startswith("--") else f"--feature={word}" for word in job.split()]


@pytest.fixture(scope="module")
def shard(tmp_path_factory):
    common = {"name": [b"ab"], "__valid__": [1]}
    records = [
        example(common | {"ids": [1], "labels": [-100], "rare": []}, {"grid": [[1]]}),
        example(common | {"ids": [1] * 5, "labels": [2] * 5, "rare": [3]}, {"grid": [[1] * 6] * 2}),
    ]
    return write_shard(tmp_path_factory.mktemp("advice") / "a", *records)


@pytest.mark.parametrize(("job", "words", "advised"), ADVICE, ids=[each[0] for each in ADVICE])
def test_examples(shard, job, words, advised):
    is_usage = any(part in words for part in ("from=", "length_feature", "same", "or lower"))
    assert words in headrace("run", shard, *flags(job), status=2 if is_usage else 1).stderr
    (summary,) = json_lines("run", shard, "--json", *flags(advised))
    assert summary["records"] == 2


def test_a_scalar_that_token_files_lack(tmp_path):
    tokens = write(tmp_path / "a.npy", npy_bytes(np.array([[1, 2]])))
    message = headrace("run", tokens, *flags("tokens:int64[2] w:int64"), status=1).stderr
    assert "a default and present=COLUMN" in message
    advised = flags("tokens:int64[2] w:int64,default=1,present=has")
    assert json_lines("run", tokens, "--print", *advised) == [
        {"tokens": [[1, 2]], "w": [1], "has": [False]}
    ]
