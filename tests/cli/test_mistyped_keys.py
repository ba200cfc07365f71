"""A key that a default or a -1 would hide is refused at open, where it cannot just be rare."""

import numpy as np
import pytest
from harness import example, headrace, json_lines, write_shard
from shards import npy_bytes, tar_bytes, write

HIDING = ["int64,default=0", "int64[-1]", "int64[-1],default=[]", "int64[-1],ragged"]


def refusal(*arguments):
    result = headrace("run", "--print", *arguments, status=1)
    assert result.stdout == ""
    return result.stderr


def batch(*arguments):
    (only,) = json_lines("run", "--print", "--batch-size=100", *arguments)
    return only


@pytest.fixture
def tokens(tmp_path):
    return write(tmp_path / "t.npy", npy_bytes(np.array([[1, 2], [3, 4]], np.uint16)))


@pytest.mark.parametrize("kind", HIDING)
@pytest.mark.parametrize("holder", ["example", "context", "tar"])
def test_a_near_spelling_is_refused_unless_marked(tmp_path, holder, kind):
    if holder == "tar":
        shard = write(tmp_path / "a.tar", tar_bytes([("0.LABEL", b"3")]))
    else:
        lists = {"frames": [[1]]} if holder == "context" else None
        shard = write_shard(tmp_path / "a", example({"label": [3]}, lists))
    message = refusal(shard, f"--feature=lable:{kind}")
    assert 'did you mean "label"?' in message.lower()
    assert "present=" in message
    assert batch(shard, f"--feature=lable:{kind},present=has")["has"] == [False]
    assert headrace("run", shard, f"--feature=label:{kind}").stderr == ""


@pytest.mark.parametrize("kind", ["int64[-1],list", "int64[-1,2],list,default=[]"])
def test_a_feature_list(tmp_path, kind):
    shard = write_shard(tmp_path / "a", example({}, {"frames": [[1, 2]]}))
    assert 'did you mean "frames"?' in refusal(shard, f"--feature=frame:{kind}")


@pytest.mark.parametrize("kind", HIDING)
def test_lines_and_tokens_have_no_other_key(tmp_path, tokens, kind):
    lines = write(tmp_path / "a.txt", b"label 1\nlabel 2\n")
    for shard, advice in [(lines, "lines are not parsed"), (tokens, "token_feature=label")]:
        assert advice in refusal(shard, f"--feature=label:{kind}", "--on-error=skip")
    for shard, stored in [(lines, "line:bytes"), (tokens, "tokens:int64[-1]")]:
        found = batch(shard, f"--feature=label:{kind},present=has", f"--feature={stored}")
        assert found["has"] == [False, False]
    renamed = batch(tokens, "--feature=label:int64[-1]", "--token-feature=label")
    assert renamed == {"label": [[1, 2], [3, 4]]}


def test_the_verdict_goes_by_the_start_of_the_data(tmp_path):
    """Rank 1, and a run that resumes, both begin among records that have the key."""
    folder = tmp_path / "data"
    folder.mkdir()
    write_shard(folder / "a", *[example({"id": [0], "label": [1]})] * 300)
    write_shard(folder / "b", *[example({"id": [0], "labels": [1]})] * 300)
    job = [folder, "--batch-size=10", "--feature=id:int64"]
    headrace("run", *job, "--steps=40", "--save-state", tmp_path / "state")
    starts = [
        [],
        ["--shuffle=full"],
        ["--rank=1", "--world-size=2", "--drop-remainder"],
        ["--resume", tmp_path / "state"],
    ]
    assert len({refusal(*job, "--feature=labels:int64,default=0", *more) for more in starts}) == 1
    for more in starts:
        assert "warning" not in headrace("run", *job, "--feature=label:int64[-1]", *more).stderr


def test_a_bad_record_does_not_hide_the_slip(tmp_path):
    shard = write_shard(tmp_path / "a", b"\x0a\x7f", example({"label": [3]}))
    assert "did you mean" in refusal(shard, "--feature=lable:int64,default=0", "--on-error=skip")


def test_one_record_with_the_key_is_enough(tmp_path):
    records = [example({"label": [1]})] * 50 + [example({"labels": [5]})]
    shard = write_shard(tmp_path / "a", *records)
    assert batch(shard, "--feature=labels:int64,default=0") == {"labels": [0] * 50 + [5]}


def test_every_source_of_a_mix_is_checked(tmp_path):
    right = write_shard(tmp_path / "right", example({"label": [1]}))
    wrong = write_shard(tmp_path / "wrong", example({"labels": [2]}))
    job = ["--source", right, "--feature=label:int64,default=0"]
    assert f"{wrong}: none of the first" in refusal(*job, "--source", wrong)
    assert set(batch(*job, "--source", f"{wrong},weight=0")["label"]) == {1}


def test_tokens_in_a_mix_take_a_default_for_a_key_that_another_source_has(tmp_path, tokens):
    records = [example({"ids": [7, 8], "weight": [5]})] * 2
    job = ["--source", write_shard(tmp_path / "a", *records), "--source", tokens]
    job += ["--feature=ids:int64[-1],default=[]", "--feature=weight:int64,default=1"]
    assert "token_feature=ids" in refusal(*job)
    job += ["--token-feature=ids"]
    mixed = batch(*job)
    rows = sorted(zip(mixed["ids"], mixed["weight"], strict=True))
    assert rows == [([1, 2], 1), ([3, 4], 1), ([7, 8], 5), ([7, 8], 5)]
    assert "a token file has one feature" in refusal(*job, "--feature=wieght:int64,default=1")


def test_present_marks_each_token_of_a_packed_row(tmp_path):
    records = [example({"ids": [1, 2], "w": [9]}), example({"ids": [3, 4, 5]})]
    records += [example({"ids": [6], "w": [8]})]
    job = [write_shard(tmp_path / "a", *records), "--pack=split", "--pack-length=4"]
    job += ["--feature=w:int64,default=1,present=has_w", "--segment-ids=segments"]
    job += ["--feature=ids:int64[-1],lengths=n,mask=m,present=has_ids"]
    packed = batch(*job)
    assert packed["ids"] == [[1, 2, 3, 4], [5, 6, 0, 0]]
    assert packed["w"] == [[9, 9, 1, 1], [1, 8, 0, 0]]
    assert packed["has_w"] == [[True, True, False, False], [False, True, False, False]]
    assert packed["has_ids"] == packed["m"] == [[True] * 4, [True, True, False, False]]
    assert (packed["n"], packed["segments"]) == ([4, 2], [[1, 1, 2, 2], [1, 2, 0, 0]])
