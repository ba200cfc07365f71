"""Likely mistakes are named, and what resembles them but is sound is not."""

import tarfile

import numpy as np
import pytest
from harness import example, headrace, write_shard
from shards import npy_bytes, tar_bytes, write

IDS = "--feature=ids:int64[-1]"


def warnings(*arguments):
    lines = headrace("run", "--batch-size=2", *arguments).stderr.splitlines()
    assert all("warning: " in line for line in lines)
    return lines


@pytest.mark.parametrize("shape", ["[-1]", "[-1],ragged", "[-1],default=[]", ",default=0"])
def test_an_absent_key_that_may_be_rare(tmp_path, shape):
    records = [example({"input_ids": [7], "spare": None})] * 3
    shard = write_shard(tmp_path / "a", *records)
    (close,) = warnings(shard, f"--feature=ids:int64{shape}")
    assert 'none of the first 3 records has "ids"' in close
    assert 'did you mean "input_ids"?' in close
    (far,) = warnings(shard, f"--feature=tokens:int64{shape}")
    assert "headrace inspect" in far
    for meant in ("ids:int64{},from=input_ids", "spare:int64{}", "ids:int64{},present=has"):
        assert warnings(shard, "--feature", meant.format(shape)) == []


def test_many_rare_keys_share_a_warning(tmp_path):
    shard = write_shard(tmp_path / "a", example({"f0": [1]}))
    lines = warnings(shard, *(f"--feature=f{n}:int64,default=0" for n in range(100)))
    assert len(lines) == 9
    assert all(f'"f{n}"' in "".join(lines) for n in range(1, 100))


def test_buckets_by_a_feature_that_has_one_value(tmp_path):
    shard = write_shard(tmp_path / "a", *(example({"seconds": [n / 2]}) for n in range(20)))
    job = [shard, "--bucket-boundaries=5", "--length-feature=seconds"]
    (line,) = warnings(*job, "--feature=seconds:float32[-1]")
    assert "every length is 1" in line
    assert warnings(*job, "--feature=seconds:float32") == []


def test_a_key_that_one_source_lacks(tmp_path):
    right = write_shard(tmp_path / "right", example({"ids": [1]}))
    wrong = write_shard(tmp_path / "wrong", example({"text": [2]}))
    (line,) = warnings("--source", right, "--source", wrong, IDS)
    assert str(wrong) in line
    assert warnings("--source", right, "--source", wrong, f"{IDS},default=[]") == []
    assert warnings("--source", right, "--source", f"{wrong},weight=0", IDS) == []
    assert len(warnings("--source", right, "--source", wrong, "--feature=x:int64,default=0")) == 2


def test_a_bucket_that_never_fills(tmp_path):
    records = [example({"ids": [1] * (9 if n % 50 == 7 else 1)}) for n in range(400)]
    job = [write_shard(tmp_path / "a", *records), IDS, "--bucket-boundaries=5"]
    job += ["--shuffle=stream", "--shuffle-buffer=50"]
    (line,) = warnings(*job, "--drop-remainder", "--batch-size=9")
    assert "lengths from 5" in line
    assert warnings(*job, "--drop-remainder", "--batch-size=5") == []
    assert warnings(*job, "--remainder=pad", "--batch-size=9") == []


@pytest.mark.parametrize("shuffle", ["none", "full"])
def test_a_tar_shard_with_no_sample(tmp_path, shuffle):
    sound = write(tmp_path / "a.tar", tar_bytes([("0.cls", b"1"), ("1.cls", b"2")]))
    assert warnings(sound, "--shuffle", shuffle) == []
    write(tmp_path / "b.tar", tar_bytes([("README", b"x"), ("d", {"type": tarfile.DIRTYPE})]))
    (line,) = warnings(tmp_path, "--shuffle", shuffle)
    assert "b.tar: it gives no record" in line


@pytest.mark.parametrize("shuffle", ["none", "full"])
def test_a_token_shard_shorter_than_a_row(tmp_path, shuffle):
    write(tmp_path / "a.npy", npy_bytes(np.arange(6400, dtype=np.uint16)))
    write(tmp_path / "b.npy", npy_bytes(np.arange(8, dtype=np.uint16)))
    assert warnings(tmp_path, "--sequence-length=8", "--shuffle", shuffle) == []
    (line,) = warnings(tmp_path, "--sequence-length=9", "--shuffle", shuffle)
    assert "b.npy: it gives no record" in line


def test_token_options_with_no_token_file(tmp_path):
    examples = write_shard(tmp_path / "a", example({"ids": [1, 2, 3]}))
    tokens = write(tmp_path / "b.npy", npy_bytes(np.arange(8)))
    (line,) = warnings(examples, IDS, "--sequence-length=2")
    assert "sequence_length has no effect" in line
    both = ["--source", examples, "--source", tokens, "--token-feature=ids"]
    assert warnings(*both, IDS, "--sequence-length=2") == []
