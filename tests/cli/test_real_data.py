"""Other people's files, from the folder in $HEADRACE_REAL_DATA and its manifest.jsonl."""

import hashlib
import json
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from harness import headrace, json_lines, payloads, run_suggested
from shards import column, rows
from webdataset.tariterators import group_by_keys, tar_file_iterator

FOLDER = os.environ.get("HEADRACE_REAL_DATA")


def for_files(*formats):
    if not FOLDER:
        skip = pytest.mark.skip(reason="HEADRACE_REAL_DATA is not set")
        return pytest.mark.parametrize(("path", "entry"), [pytest.param(None, None, marks=skip)])
    entries = map(json.loads, Path(FOLDER, "manifest.jsonl").read_text().splitlines())
    cases = [
        pytest.param(Path(FOLDER, entry["name"]), entry, id=entry["name"])
        for entry in entries
        if entry["format"].startswith(formats)
    ]
    assert cases, f"the manifest has no file of {formats}"
    return pytest.mark.parametrize(("path", "entry"), cases)


@for_files("tfrecord/", "text", "jsonl", "megatron-index")
def test_count_and_digest(path, entry):
    records = payloads(path)
    assert len(records) == len(json_lines("cat", path)) == entry["records"]
    stream = b"".join(struct.pack("<Q", len(record)) + record for record in records)
    assert hashlib.sha256(stream).hexdigest() == entry["digest"]
    assert headrace("verify", path).stdout.startswith("OK")


@for_files("tfrecord/")
def test_the_suggested_flags_read_every_feature(path, entry):
    (report,) = json_lines("inspect", path, "--json")
    assert report["shards"][0]["compression"] == entry["compression"]
    suggested = {feature["name"] for feature in report["features"] if feature["suggestion"]}
    assert suggested == {*entry.get("features", ()), *entry.get("feature_lists", ())}
    assert run_suggested(path)["records"] == entry["records"]


@for_files("tar")
def test_samples(path, entry):
    with path.open("rb") as stream:
        expected = list(group_by_keys(file | {"__url__": ""} for file in tar_file_iterator(stream)))
    names = ["__key__", *entry["extensions"]]
    samples = rows(path, features=[f"{name}:bytes" for name in names])
    keys = [sample.pop("__key__").decode() for sample in samples]
    assert keys == [sample["__key__"] for sample in expected]
    assert samples == [{name: sample[name] for name in names[1:]} for sample in expected]
    assert (len(keys), keys[0], keys[-1]) == (
        entry["samples"],
        entry["first_key"],
        entry["last_key"],
    )
    assert (
        sum(len(data) for sample in samples for data in sample.values()) == entry["payload_bytes"]
    )
    assert sum(len(sample) - 1 for sample in json_lines("cat", path)) == entry["members"]
    (report,) = json_lines("inspect", path, "--json")
    fields = {f"json.{key}" for sample in samples for key in json.loads(sample.get("json", "{}"))}
    assert {feature["name"] for feature in report["features"]} == {*names, *fields}
    assert run_suggested(path)["records"] == entry["samples"]


@for_files("tokens")
def test_tokens(path, entry):
    is_bare = not entry["npy_header"] and not path.with_suffix(".idx").exists()
    flags = [f"--token-type={np.dtype(entry['dtype']).name}"] * is_bare
    if is_bare:
        assert "token_type" in headrace("run", path, status=1).stderr
    whole = [path, *flags, f"--sequence-length={entry['tokens']}"]
    (tokens,) = column("tokens:int64[-1]", *whole)
    assert tokens[:8] == entry["first_tokens"]
    assert (min(tokens), max(tokens)) == (entry["min_token"], entry["max_token"])
    assert sum(tokens) == entry["token_sum"]
    assert hashlib.sha256(*payloads(*whole)).hexdigest() == entry["data_sha256"]
    assert run_suggested(path, *flags)["records"] > 0


@for_files("git-lfs-pointer")
def test_a_pointer_is_explained(path, entry):
    assert "LFS" in headrace("run", path, status=1).stderr
