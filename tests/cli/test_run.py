import json
import os
import pty
import resource
import select
import signal
import struct

import pytest
from harness import (
    LFS_POINTER,
    MAIN_JOB,
    NUMBERED,
    NUMBERED_FRAME_BYTES,
    TIMEOUT_S,
    example,
    framed,
    headrace,
    json_lines,
    limited,
    started,
    summary,
    write_damaged,
    write_shard,
)


def test_json_summary_of_the_main_job(tokens):
    result = summary(tokens, *MAIN_JOB)
    assert (result["records"], result["batches"], result["records_dropped"]) == (2816, 11, 184)
    assert result["records_per_s"] == pytest.approx(2816 / result["seconds"])
    assert result["seconds"] * 1e9 >= result["first_batch_ns"] > 0
    assert result["io_engine"] in ("io_uring", "pread")
    assert result["shard_bytes"] == sum(path.stat().st_size for path in tokens.iterdir())
    assert result["interrupted"] is False


def test_readable_summary(tokens):
    result = headrace("run", tokens, *MAIN_JOB, "--io-engine", "pread")
    for part in (
        "2,816 records in 11 batches",
        "input_ids: int64[256, -1]",
        "I/O engine   pread (",
        "Dropped      184 records",
        "building batches",
        "bound by ",
    ):
        assert part in result.stdout
    assert result.stderr == ""


def test_a_sleeping_consumer_is_the_bottleneck(tokens):
    # A worker that is held up can sway the verdict on a short run, so a longer one then decides.
    for steps in 6, 200:
        result = summary(tokens, "--epochs", 0, "--steps", steps, "--sleep-ms", 100)
        if result["bottleneck"] == "consumer":
            break
    assert result["seconds"] >= 0.5
    assert result["bottleneck"] == "consumer"


def test_printed_batches_hold_the_stored_records(tokens):
    stored = json_lines("cat", tokens)
    result = headrace("run", tokens, *MAIN_JOB, "--print")
    ids = []
    for batch in map(json.loads, result.stdout.splitlines()):
        rows = [stored[number]["input_ids"] for number in batch["id"]]
        width = max(map(len, rows))
        assert batch["input_ids"] == [row + [0] * (width - len(row)) for row in rows]
        assert batch["label"] == [number % 10 for number in batch["id"]]
        ids += batch["id"]
    assert len(set(ids)) == len(ids) == 2816
    assert ids != sorted(ids)
    assert "dropped 184 records" in result.stderr


@pytest.mark.parametrize(
    ("feature", "expected"),
    [
        ("n:int64[-1]", [[1, -2, 3], [0, 0, 0]]),
        ("n:int8[-1],ragged", [[1, -2, 3], []]),
        ("n:int16[-1],pad=-7", [[1, -2, 3], [-7, -7, -7]]),
        ("big:int64", [-(2**63), 2**63 - 1]),
        ("square:uint8[2,2]", [[[1, 2], [3, 4]], [[5, 6], [7, 255]]]),
        ("square:int32[-1,2],ragged", [[[1, 2], [3, 4]], [[5, 6], [7, 255]]]),
        ("flag:bool", [True, False]),
        ("half:float16[2]", [[-1.5, 2.0**-24], [65504.0, "inf"]]),
        ("word:bytes", ["YQ==", ""]),
        ("word:bytes,ragged", ["YQ==", ""]),
        ("words:bytes[-1],ragged", [["YWI=", "", "/wD+"], ["YWJjZA=="]]),
        ("steps:int64[-1,-1],list,ragged", [[[1], [], [2, 3]], [[4]]]),
    ],
)
def test_print_gives_nested_lists(feature, expected, tmp_path):
    first = {"n": [1, -2, 3], "big": [-(2**63)], "square": [1, 2, 3, 4], "flag": [1]}
    first |= {"half": [-1.5, 2.0**-24], "word": [b"a"], "words": [b"ab", b"", b"\xff\0\xfe"]}
    second = {"n": [], "big": [2**63 - 1], "square": [5, 6, 7, 255], "flag": [0]}
    second |= {"half": [65504.0, float("inf")], "word": [b""], "words": [b"abcd"]}
    shard = write_shard(
        tmp_path / "shard",
        example(first, {"steps": [[1], [], [2, 3]]}),
        example(second, {"steps": [[4]]}),
    )
    batches = json_lines("run", shard, "--feature", feature, "--print")
    assert batches == [{feature.split(":")[0]: expected}]


def test_floats_round_trip(tmp_path):
    finite = [0.1, -0.0, 1e-45, 3.4e38, 16777216.0, 1 / 3]
    values = [*finite, float("nan"), float("-inf")]
    shard = write_shard(tmp_path / "shard", example({"x": values}))
    ((row,),) = (
        batch["x"] for batch in json_lines("run", shard, "--feature=x:float32[8]", "--print")
    )
    exact = struct.unpack("6f", struct.pack("6f", *finite))
    assert list(map(repr, row)) == list(map(repr, [*exact, "nan", "-inf"]))


def test_skipped_records_are_named_and_counted(tmp_path):
    shard = write_damaged(tmp_path / "shard", 7, 99)
    result = headrace("run", shard, "--on-error", "skip", "--json")
    assert (json.loads(result.stdout)["records"], json.loads(result.stdout)["records_skipped"]) == (
        98,
        2,
    )
    first, second = result.stderr.splitlines()
    assert "record 7" in first
    assert "record 99" in second
    assert "Skipped      2 bad records" in headrace("run", shard, "--on-error", "skip").stdout
    headrace("run", shard, "--on-error", "skip", "--skip-limit", 1, status=1)


def test_damage_names_its_place(tmp_path):
    shard = write_damaged(tmp_path / "shard", 40)
    result = headrace("run", shard, "--json", status=1)
    for part in str(shard), "record 40", str(40 * NUMBERED_FRAME_BYTES):
        assert part in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("command", ["run", "cat", "inspect", "verify", "convert --output out"])
@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "shard"), (LFS_POINTER, "LFS"), (framed(*NUMBERED)[:-3], "record 99")],
    ids=["missing", "pointer", "cut"],
)
def test_bad_input_fails_every_command(command, content, message, tmp_path):
    if content:
        (tmp_path / "shard").write_bytes(content)
    result = headrace(*command.split(), "shard", status=1, cwd=tmp_path)
    assert message in result.stderr + result.stdout


def test_a_mistyped_feature_gets_a_suggestion(tokens):
    message = headrace("run", tokens, "--feature", "lable:int64", status=1).stderr
    assert "did you mean" in message.lower()
    assert "label" in message


def test_an_endless_run_without_batches_fails(tmp_path):
    assert headrace("run", write_shard(tmp_path / "empty"), "--epochs", 0, status=1).stderr


@pytest.mark.parametrize("shuffle", ["none", "stream", "blocks", "full"])
def test_more_shards_than_descriptors(shuffle, tmp_path):
    for number in range(300):
        write_shard(tmp_path / f"shard-{number:03}", b"a", b"b")
    limit = limited(resource.RLIMIT_NOFILE, 64)
    assert summary(tmp_path, "--shuffle", shuffle, "--threads", 2, **limit)["records"] == 600
    assert "600" in headrace("inspect", tmp_path, **limit).stdout


def test_a_terminal_gets_a_bar_and_ctrl_c_a_summary(tokens):
    terminal, process_end = pty.openpty()
    flags = ["--epochs", 0, "--steps", 10**6, "--sleep-ms", 5, "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with started("run", tokens, *flags, stderr=process_end, env=environment) as process:
        os.close(process_end)
        shown = b""
        while b"0%" not in shown or b" 0 records" in shown.split(b"\r")[-1]:
            assert select.select([terminal], [], [], TIMEOUT_S)[0]
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=TIMEOUT_S)[0])
    os.close(terminal)
    assert process.returncode == -signal.SIGINT
    assert result["interrupted"] is True
    assert result["records"] > 0


def test_a_pipe_gets_no_bar(tokens):
    assert headrace("run", tokens, "--steps", 4, "--sleep-ms", 100).stderr == ""


@pytest.mark.parametrize("pack", ["split", "best_fit"])
def test_each_packed_record_is_counted_once(tmp_path, pack):
    records = [example({"ids": [n] * (1 + n % 13)}) for n in range(1, 201)]
    job = [write_shard(tmp_path / "a", *records), "--feature=ids:int64[-1]", "--pack", pack]
    result = summary(*job, "--pack-length=16", "--batch-size=32", "--drop-remainder")
    assert result["records_dropped"] > 0
    assert result["records"] + result["records_dropped"] == 200
