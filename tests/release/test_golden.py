"""What earlier versions made still means the same. A failure here breaks users' checkpoints."""

import pickle
import re

import pytest
from golden import (
    GOLDEN,
    IMPROVED,
    RUNS,
    indexed_shards,
    make_index,
    run,
    save,
    summarise,
    write_data,
)
from harness import headrace

SHARDS = indexed_shards()
SUMMARY_AND_SEAL_BYTES = 120
# What version 2 of the position adds to version 1, or changes.
ADDED_SINCE = (
    r" (version|heads|tails|(group_)?sizes|roster|"
    r"group_rules|mix_epochs|era_points|at|checksum)=\S+"
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    write_data(folder)
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_the_order_stays_and_a_stored_position_goes_on_in_it(folder, name):
    order, stored = (GOLDEN / f"{name}.order").read_text(), GOLDEN / f"{name}.position"
    former = ["--resume", stored, "--start-epoch", 0] if name in IMPROVED else []
    assert summarise(run(name, folder, *former)) == order
    before, position = save(name, folder, *former)
    assert summarise(before + run(name, folder, "--resume", stored)) == order
    assert re.sub(ADDED_SINCE, "", position) == re.sub(ADDED_SINCE, "", stored.read_text())


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_position_keeps_its_order_when_it_is_saved_again(folder, name):
    resume = ["--resume", GOLDEN / f"{name}.position"]
    before = run(name, folder, *resume, "--steps", 33, "--save-state", "again")
    assert before + run(name, folder, "--resume", "again") == run(name, folder, *resume)


@pytest.mark.parametrize("name", [name for name in RUNS if re.search("pack|bu", name)])
def test_a_stored_position_goes_on_without_its_cursors(folder, name):
    stored = GOLDEN / f"{name}.position"
    (folder / "head").write_text(stored.read_text().splitlines()[0])
    assert run(name, folder, "--resume", "head") == run(name, folder, "--resume", stored)


def test_a_pickled_loader_goes_on(folder, monkeypatch):
    monkeypatch.chdir(folder)
    loader = pickle.loads((GOLDEN / "blocks.pickle").read_bytes())
    rest = [{"id": batch["id"].tolist()} for _ in range(2) for batch in loader]
    assert rest == run("blocks", folder)[25:]


@pytest.mark.parametrize("name", SHARDS)
def test_the_index_is_written_as_it_was(tmp_path, name):
    made, stored = make_index(tmp_path, *SHARDS[name]), (GOLDEN / f"{name}.hridx").read_bytes()
    # The memory that a decoder needs is in the summary, and depends on its library.
    end = -SUMMARY_AND_SEAL_BYTES if name in ("gzip", "zstd") else None
    assert (len(made), made[:end]) == (len(stored), stored[:end])


@pytest.mark.parametrize("name", SHARDS)
def test_a_stored_index_is_used(tmp_path, name):
    content, flags = SHARDS[name]
    shard = tmp_path / "shard"
    (tmp_path / "shard.hridx").write_bytes((GOLDEN / f"{name}.hridx").read_bytes())
    # A scan would stumble over this hole, so only the stored index can give the count.
    shard.write_bytes(content[:17000] + bytes(3000) + content[20000:])
    assert "200 records" in headrace("index", shard, *flags, "--index-dir", tmp_path / "a").stdout

    shard.write_bytes(content)
    flags = [shard, *flags, "--index-dir", tmp_path / "b", "--batch-size", 1, "--print"]
    batches = headrace("run", *flags).stdout.splitlines()
    assert headrace("run", *flags, "--start-step", 150).stdout.splitlines() == batches[150:]
