"""What a folder holds besides its training data."""

import pytest

import headrace


def test_inspect_lists_companions_and_gives_the_training_files(tmp_path):
    for name in "train.jsonl", "test.jsonl", "stats.json":
        (tmp_path / name).write_text("{}\n")
    report = headrace.inspect(tmp_path)
    assert (report.records, report.left_out) == (2, [f"{tmp_path}/stats.json"])
    assert "stats.json" in repr(report)
    assert len(headrace.Loader(report.training_files, batch_size=1)) == 1
    assert len(headrace.Loader(tmp_path, batch_size=1, include_held_out=True)) == 2
    with pytest.raises(ValueError, match="held-out"):
        list(headrace.Loader(tmp_path))
