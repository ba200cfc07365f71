"""The index, ranks and positions, as the command's users meet them."""

import fcntl
import os
import pty
import select
import signal

import pytest
from harness import (
    TIMEOUT_S,
    headrace,
    json_lines,
    names_in,
    started,
    summary,
    write_damaged,
    write_shard,
)

JOB = ["--feature", "id:int64", "--shuffle", "auto", "--remainder", "drop", "--epochs", 2]


def global_batches(data, world_size, *flags):
    """The ids of each step, from ranks that a launcher's variables tell apart."""
    ranks = [
        json_lines(
            *("run", data, *JOB, "--print", "--rank", "auto"),
            *("--batch-size", 48 // world_size, *flags),
            env=os.environ | {"RANK": str(rank), "WORLD_SIZE": str(world_size)},
        )
        for rank in range(world_size)
    ]
    return [[id for batch in step for id in batch["id"]] for step in zip(*ranks, strict=True)]


def test_index_counts_the_records_and_leaves_the_data_alone(tokens, tmp_path):
    before = names_in(tokens)
    environment = {"HOME": str(tmp_path)}
    result = headrace("index", tokens, env=environment)
    assert result.stdout.startswith("Indexed 3,000 records in ")
    assert result.stderr == ""
    assert len(list(tmp_path.glob(".cache/headrace/*.index"))) == 4
    assert names_in(tokens) == before


def test_ranks_share_out_the_index(tokens, tmp_path):
    for rank in range(2):
        flags = ["--rank", rank, "--world-size", 2, "--index-dir", tmp_path]
        assert "share" in headrace("index", tokens, *flags).stdout
        assert len(list(tmp_path.glob("*.index"))) == 2 * (rank + 1)


def test_index_names_damage_unless_it_is_to_be_skipped(tmp_path):
    shard = write_damaged(tmp_path / "shard", 41)
    assert "record 41" in headrace("index", shard, status=1).stderr
    assert "100 records" in headrace("index", shard, "--on-error", "skip").stdout
    result = summary(shard, "--shuffle", "full", "--on-error", "skip")
    assert (result["records"], result["records_skipped"]) == (99, 1)


@pytest.mark.parametrize("command", [["index"], ["run", "--shuffle", "blocks"]])
def test_indexing_shows_a_bar_and_ctrl_c_ends_it(command, tokens, tmp_path):
    terminal, process_end = pty.openpty()
    words = [*command, tokens, "--index-dir", tmp_path]
    with open(tmp_path / ".locks", "w") as locks:
        fcntl.lockf(locks, fcntl.LOCK_EX)  # As if another process were at every shard.
        with started(*words, stderr=process_end, env=os.environ | {"TERM": "xterm"}) as process:
            os.close(process_end)
            shown = b""
            while b"indexing [" not in shown:
                assert select.select([terminal], [], [], TIMEOUT_S)[0]
                shown += os.read(terminal, 4096)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=TIMEOUT_S)[0] == ""
    os.close(terminal)
    assert process.returncode == -signal.SIGINT


def test_a_job_resumes_on_other_ranks(tokens, tmp_path):
    state = tmp_path / "state"
    unbroken = global_batches(tokens, 4)
    assert len(unbroken) == 2 * (3000 // 48)
    first = global_batches(tokens, 4, "--steps", 70, "--save-state", state)
    assert first + global_batches(tokens, 3, "--resume", state) == unbroken


def test_convert_makes_gzip_seekable_and_keeps_the_order(tokens, tmp_path):
    gzip, zstd = tmp_path / "gzip", tmp_path / "zstd"
    headrace("convert", tokens, "--output", gzip, "--compression", "gzip")
    assert "headrace convert" in headrace("run", gzip, "--shuffle", "blocks", status=2).stderr
    assert summary(gzip, "--shuffle", "auto")["shuffle"] == "stream"
    headrace("convert", gzip, "--output", zstd, "--compression", "zstd")
    assert summary(zstd, "--shuffle", "auto")["shuffle"] == "blocks"
    flags = ["--shuffle", "full", "--steps", 9]
    assert global_batches(zstd, 1, *flags) == global_batches(tokens, 1, *flags)


def test_what_does_not_fit_is_refused_by_name(tokens, tmp_path):
    state = tmp_path / "state"
    headrace("run", tokens, *JOB, "--steps", 3, "--save-state", state)

    def refusal(*flags, data=tokens, status=1):
        return headrace("run", data, *JOB, "--resume", state, *flags, status=status).stderr

    assert "seed=0, but this run has 5" in refusal("--seed", 5)
    assert "batch_size=16 keeps it" in refusal("--rank", 0, "--world-size", 2)
    assert "other data" in refusal(data=min(tokens.iterdir()))
    assert "world_size" in refusal("--rank", 2, "--world-size", 2, status=2)
    text = state.read_text()
    state.write_text(text.replace("version=2", "version=3"))
    assert "newer" in refusal()
    state.write_text(text[:100])
    assert "truncated" in refusal()
    state.unlink()
    assert str(state) in refusal()


@pytest.mark.parametrize("inside", [".", "index"])
def test_the_index_may_be_kept_among_the_shards(inside, tmp_path):
    for name in "ab":
        write_shard(tmp_path / name, b"one", b"two")
    for _ in range(2):
        result = summary(tmp_path, "--shuffle", "full", "--index-dir", tmp_path / inside)
        assert (result["shards"], result["records"]) == (2, 4)


def test_saving_never_replaces_a_shard(tmp_path):
    shards = [write_shard(tmp_path / name, b"record") for name in "ab"]
    assert "not a position" in headrace("run", "--save-state", *shards, status=2).stderr
    assert summary(*shards)["records"] == 2


def test_a_position_on_standard_output_follows_the_batches(tmp_path):
    shard = write_shard(tmp_path / "a", b"abc")
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as output:
        headrace("run", shard, "--print", "--save-state", "/dev/stdout", stdout=output)
    earlier, batch, position = log.read_text().splitlines()
    assert (earlier, batch) == ("earlier", '{"record":["YWJj"]}')
    assert position.startswith("headrace-position ")


def test_a_position_behind_a_link_is_replaced_whole(tmp_path):
    shard = write_shard(tmp_path / "a", b"one", b"two")
    link = tmp_path / "latest"
    link.symlink_to("state")
    headrace("run", shard, "--batch-size", 1, "--steps", 1, "--save-state", link)
    with link.open() as reader:
        headrace("run", shard, "--batch-size", 1, "--resume", link, "--save-state", link)
        assert " step=1 " in reader.read()
    assert link.is_symlink()
    assert " step=2 " in (tmp_path / "state").read_text()
