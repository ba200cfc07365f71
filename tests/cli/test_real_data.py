"""Other people's files, from the folder in $HEADRACE_REAL_DATA and its manifest.jsonl."""

import hashlib
import json
import os
import struct
from pathlib import Path

import pytest
from harness import headrace, json_lines, payloads, run_suggested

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


@for_files("tfrecord/")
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


@for_files("git-lfs-pointer")
def test_a_pointer_is_explained(path, entry):
    assert "LFS" in headrace("run", path, status=1).stderr
