"""Shards that change between two epochs were blamed on a resume that nobody had asked for."""

import pytest

import headrace


def test_the_error_speaks_of_the_last_pass(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"{name}\n" * 1000)
    loader = headrace.Loader(tmp_path, batch_size=100)
    assert len(list(loader)) == 20
    (tmp_path / "b.txt").write_text("c\n" * 1000)
    with pytest.raises(ValueError, match="the last pass left it, is for other data") as failure:
        list(loader)
    assert "resume:" not in str(failure.value)
