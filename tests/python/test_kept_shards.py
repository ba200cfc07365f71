"""A Loader listed its folder again at each loop, so a new shard changed or broke later epochs."""

import pickle

import pytest
from records import ID, flat, shuffled, write_numbered

import headrace


def add_more(folder):
    (folder / "more").mkdir()
    write_numbered(folder / "more", [1, 1, 50]).joinpath("part-2.tfrecord").rename(
        folder / "part-0-new.tfrecord"
    )


def test_a_loader_keeps_the_shards_that_it_first_found(tmp_path):
    folder = tmp_path / "a,b [1] {2}"
    folder.mkdir()
    loader = shuffled(write_numbered(folder, [60, 40]))
    add_more(folder)
    assert len(loader) == 13
    for epoch in range(2):
        assert loader.epoch == epoch
        assert sorted(flat(loader)) == list(range(100))
        loader = pickle.loads(pickle.dumps(loader))
    assert len(flat(shuffled(folder / "part-*"))) == 150


def test_each_source_keeps_its_own(tmp_path):
    for name, sizes in ("a", [4, 4]), ("b", [2]):
        (tmp_path / name).mkdir()
        write_numbered(tmp_path / name, sizes)
    loader = headrace.Loader([headrace.Source(tmp_path / name) for name in "ab"], ID)
    add_more(tmp_path / "b")
    assert sorted(flat(loader)) == [0, 0, 0, 0, 1, 1, 1, 2, 3, 4]


def test_a_shard_that_goes_or_changes_is_named(tmp_path):
    loader = shuffled(write_numbered(tmp_path, [60, 40]))
    write_numbered(tmp_path, [60, 41])
    with pytest.raises(headrace.StorageError, match=r"part-1.*has changed"):
        iter(loader)
    (tmp_path / "part-1.tfrecord").unlink()
    with pytest.raises(FileNotFoundError, match="part-1"):
        iter(loader)
