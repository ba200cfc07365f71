"""A build for another processor, with no optional library, gives the same bytes as this one."""

import gzip
import os
import shlex

import pytest
from harness import MAIN_JOB, call, headrace
from shards import write
from test_formats import make_shard, zstd_frames

OTHER = shlex.split(os.environ.get("HEADRACE_OTHER_BUILD", ""))

pytestmark = pytest.mark.skipif(not OTHER, reason="needs a cross build; run scripts/check aarch64")

IDS = ["--feature=id:int64", "--batch-size=256", "--drop-remainder", "--shuffle-buffer=500"]


def assert_same_batches(*job):
    ours = headrace("run", *job, "--print").stdout.splitlines()
    assert len(ours) > 1
    assert call(*OTHER, "run", *job, "--print", "--threads=3").stdout.splitlines() == ours


@pytest.mark.parametrize("shuffle", ["none", "stream", "blocks", "full"])
@pytest.mark.parametrize("ranks", [[], ["--world-size=3", "--rank=1"]])
def test_every_order(tokens, shuffle, ranks):
    assert_same_batches(tokens, *IDS, f"--shuffle={shuffle}", "--epochs=2", *ranks)


@pytest.mark.parametrize(
    "flags",
    [
        MAIN_JOB,
        ["--feature=input_ids:int32[-1],pad_side=left,pad=-1,mask=mask,multiple=8"],
        ["--feature=input_ids:int32[-1],ragged", "--feature=id:int16"],
        ["--feature=input_ids:int32[-1]", "--pack=best_fit", "--pack-length=4096"],
    ],
)
def test_ways_to_build_a_batch(tokens, flags):
    assert_same_batches(tokens, *flags, "--batch-size=8", "--shuffle=blocks", "--steps=4")


@pytest.mark.parametrize("codec", [bytes, gzip.compress, zstd_frames])
@pytest.mark.parametrize("form", ["tar", "jsonl", "npy", "megatron"])
def test_every_format(tmp_path, form, codec):
    path, flags, _ = make_shard(form, tmp_path / "part", 0)
    write(path, codec(path.read_bytes()))
    assert_same_batches(tmp_path, *flags, "--batch-size=50", "--shuffle=auto")


def test_what_it_writes_is_the_same(tokens, tmp_path):
    call(*OTHER, "generate", tmp_path, "--records", 3000, "--shards", 4)
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert written == {path.name: path.read_bytes() for path in tokens.iterdir()}


def test_its_index_and_position_serve_here(tokens, tmp_path, monkeypatch):
    job = ["run", tokens, *IDS, "--shuffle=blocks", "--print"]
    unbroken = headrace(*job).stdout.splitlines()
    monkeypatch.setenv("HEADRACE_INDEX_DIR", str(tmp_path / "index"))
    start = call(*OTHER, *job, "--steps=4", "--save-state", tmp_path / "state").stdout
    rest = headrace(*job, "--resume", tmp_path / "state").stdout
    assert (start + rest).splitlines() == unbroken
