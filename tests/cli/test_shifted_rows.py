"""Rows of tokens always started at a shard's first token, so every epoch lost the same tail."""

import gzip
import struct

import numpy as np
import pytest
from harness import headrace, json_lines, summary
from shards import npy_bytes, write, write_megatron

SHUFFLES = ["stream", "blocks", "full", "auto"]
SHARD_STEP = 1_000_000  # A token is its shard's number times this, plus its place in the shard.
LENGTH = 100
SIZES = [45_037, 199, 100, 64, 101, 30_000]


def numbered(shard, size):
    return np.arange(size, dtype=np.int32) + shard * SHARD_STEP


def llm_c(tokens):
    return struct.pack("<3i", 20240801, 7, len(tokens)).ljust(1024, b"\0") + tokens.tobytes()


def lit_llama(tokens):
    return b"LITPKDS" + struct.pack("<QBQ", 1, 4, len(tokens)) + tokens.tobytes()


def fortran(tokens):
    columns = next(n for n in (29, 4, 1) if len(tokens) % n == 0)
    return npy_bytes(np.asfortranarray(tokens.reshape(-1, columns)))


WRITERS = {
    "bare": lambda stem, tokens: write(stem.with_suffix(".bin"), tokens.tobytes()),
    "npy": lambda stem, tokens: write(stem.with_suffix(".npy"), npy_bytes(tokens)),
    "big-endian": lambda stem, t: write(stem.with_suffix(".npy"), npy_bytes(t.astype(">i4"))),
    "fortran": lambda stem, tokens: write(stem.with_suffix(".npy"), fortran(tokens)),
    "llm.c": lambda stem, tokens: write(stem.with_suffix(".bin"), llm_c(tokens)),
    "lit": lambda stem, tokens: write(stem.with_suffix(".bin"), lit_llama(tokens)),
    "megatron": lambda stem, tokens: write_megatron(stem, np.array_split(tokens, 7), np.int32),
}


def write_job(folder, kind="bare", codec=None, sizes=SIZES, length=LENGTH):
    (folder / "plain").mkdir()
    for shard, size in enumerate(sizes):
        WRITERS[kind](folder / "plain" / f"part-{shard}", numbered(shard, size))
    flags = ["--token-type=int32"] if kind == "bare" else []
    if codec:
        output = ["--output", folder / codec, "--compression", codec]
        headrace("convert", folder / "plain", *flags, *output)
    return [folder / (codec or "plain"), *flags, f"--sequence-length={length}"]


def starts_in(*job, width=LENGTH):
    """The first token of each row, once the rest are seen to follow it."""
    batches = json_lines("run", *job, f"--feature=tokens:int64[{width}]", "--print")
    found = np.array([row for batch in batches for row in batch["tokens"]])
    assert (found == found[:, :1] + np.arange(width)).all()
    return found[:, 0].tolist()


def shifts_by_epoch(starts, sizes=SIZES, length=LENGTH, overlap=0):
    """Each epoch must have every shard's rows once, one after another from that shard's shift."""
    counts = [(size - overlap) // length for size in sizes]
    assert len(starts) % sum(counts) == 0
    epochs = []
    for epoch in np.reshape(starts, (-1, sum(counts))):
        shifts = {}
        for shard, count in enumerate(counts):
            own = np.sort(epoch[epoch // SHARD_STEP == shard]) % SHARD_STEP
            if count:
                shifts[shard] = int(own[0])
                assert own.tolist() == [own[0] + row * length for row in range(count)]
                assert own[-1] + length + overlap <= sizes[shard]
        epochs.append(shifts)
    return epochs


def assert_both_ends_come(epochs, sizes=SIZES, length=LENGTH, overlap=0):
    for shard in epochs[0]:
        shifts = {epoch[shard] for epoch in epochs}
        assert shifts >= {0, (sizes[shard] - overlap) % length}


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_every_token_of_short_files_comes_and_the_loss_is_counted(tmp_path, shuffle):
    sizes = [20_000] * 8
    job = [*write_job(tmp_path, sizes=sizes, length=8192), f"--shuffle={shuffle}"]
    epochs = shifts_by_epoch(starts_in(*job, "--epochs=7", width=8192), sizes, 8192)
    for some in [epochs[:2], *(epochs[first : first + 3] for first in range(5))]:
        assert_both_ends_come(some, sizes, 8192)
    assert all(len({epoch[shard] for epoch in epochs}) == 4 for shard in range(8))
    assert len(set(epochs[2].values())) == 8

    result = summary(*job, "--epochs=2")
    assert (result["tokens"], result["tokens_left_out"]) == (2 * 8 * 16384, 2 * 8 * 3616)
    (warning,) = headrace("run", *job, "--epochs=2").stderr.splitlines()
    assert "about 18% of the tokens" in warning
    assert "fewer and larger shards" in warning


@pytest.mark.parametrize("overlap", [0, 1])
@pytest.mark.parametrize("codec", [None, "zstd", "gzip"])
@pytest.mark.parametrize("kind", WRITERS)
def test_every_format_codec_and_shuffle_has_the_same_shifts(tmp_path, kind, codec, overlap):
    job = [*write_job(tmp_path, kind, codec), "--epochs=3", f"--overlap={bool(overlap)}".lower()]
    can_seek = codec != "gzip" and (kind != "fortran" or codec)
    found = [
        shifts_by_epoch(
            starts_in(*job, f"--shuffle={shuffle}", width=LENGTH + overlap), overlap=overlap
        )
        for shuffle in (["stream", "blocks", "full"] if can_seek else ["stream", "auto"])
    ]
    assert_both_ends_come(found[0], overlap=overlap)
    assert all(other == found[0] for other in found)


@pytest.mark.parametrize("length", [4096, 40_000])
@pytest.mark.parametrize("shuffle", ["stream", "blocks", "full"])
def test_rows_that_frames_start_with_or_that_span_frames(tmp_path, shuffle, length):
    sizes = [239_999, 165_000]
    job = [*write_job(tmp_path, "npy", "zstd", sizes, length), f"--shuffle={shuffle}", "--epochs=3"]
    epochs = shifts_by_epoch(starts_in(*job, width=length), sizes, length)
    assert_both_ends_come(epochs, sizes, length)


def test_the_seed_moves_the_rows_but_not_without_a_shuffle(tmp_path):
    job = [*write_job(tmp_path), "--epochs=3"]
    one, other = (shifts_by_epoch(starts_in(*job, "--shuffle=auto", f"--seed={s}")) for s in (1, 2))
    assert one != other
    for epoch in shifts_by_epoch(starts_in(*job, "--shuffle=none", "--seed=1")):
        assert set(epoch.values()) == {0}


def test_an_arrays_own_rows_stay(tmp_path):
    path = write(tmp_path / "rows.npy", npy_bytes(numbered(0, 700).reshape(7, LENGTH)))
    for flags in [], [f"--sequence-length={LENGTH}"]:
        starts = starts_in(path, *flags, "--shuffle=full", "--epochs=3")
        assert sorted(starts) == sorted([*range(0, 700, LENGTH)] * 3)


@pytest.mark.parametrize("codec", [None, "zstd", "gzip"])
@pytest.mark.parametrize("shuffle", ["stream", "auto"])
def test_ranks_threads_and_resuming_change_no_row(tmp_path, shuffle, codec):
    sizes = [30_037, 25_099, 20_001, 25_050]
    job = [*write_job(tmp_path, codec=codec, sizes=sizes), f"--shuffle={shuffle}", "--epochs=3"]
    job += ["--splits=2", "--global-batch-size=20", "--shuffle-buffer=64", "--remainder=drop"]
    whole = starts_in(*job, "--batch-size=20", "--threads=1")
    assert_both_ends_come(shifts_by_epoch(whole, sizes), sizes)
    job += ["--batch-size=10", "--world-size=2"]
    ranks = [starts_in(*job, f"--rank={rank}", "--threads=5") for rank in (0, 1)]
    assert np.hstack([np.reshape(rank, (-1, 10)) for rank in ranks]).ravel().tolist() == whole

    job += ["--rank=1"]
    state = tmp_path / "state"
    before = starts_in(*job, "--steps=67", "--save-state", state)
    assert before + starts_in(*job, "--resume", state) == ranks[1]


@pytest.mark.parametrize("shuffle", ["stream", "full"])
def test_an_error_has_the_offset_of_the_shifted_row(tmp_path, shuffle):
    tokens = np.ones(1037, np.int32)
    tokens[520] = 300
    path = write(tmp_path / "one.npy", npy_bytes(tokens))
    job = [path, "--sequence-length=100", "--feature=tokens:int8[100]", f"--shuffle={shuffle}"]
    messages = sorted(
        headrace("run", *job, f"--start-epoch={e}", "--epochs=2", status=1).stderr for e in (0, 1)
    )
    assert f"record 4 at offset {128 + 4 * 437}" in messages[0]
    assert f"record 5 at offset {128 + 4 * 500}" in messages[1]


def test_a_damaged_shard_keeps_its_rows(tmp_path):
    path = write(tmp_path / "cut.npy", npy_bytes(numbered(0, 1037))[: 128 + 4 * 750])
    job = [path, "--sequence-length=100", "--feature=tokens:int64[100]", "--on-error=skip"]
    batches = json_lines("run", *job, "--shuffle=full", "--epochs=3", "--print")
    starts = {row[0] for batch in batches for row in batch["tokens"]}
    assert starts == {*range(0, 700, 100)}
    assert summary(*job)["tokens_left_out"] == 0


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("batch_size", [1, 1000])
def test_a_run_with_no_index_counts_and_warns_too(tmp_path, pack, batch_size):
    for shard, size in enumerate([250, 30, 420]):
        write(tmp_path / f"{shard}.bin", pack(numbered(shard, size).tobytes()))
    job = [tmp_path, "--token-type=int32", "--sequence-length=100", "--epochs=2"]
    job += [f"--batch-size={batch_size}"]
    result = summary(*job)
    assert (result["tokens"], result["tokens_left_out"]) == (1200, 200)
    assert result["sources"][0]["epochs"] == 2
    assert headrace("run", *job).stderr.count("leaves the same ones out") == 1


@pytest.mark.parametrize("shuffle", ["none", "auto"])
@pytest.mark.parametrize(("sizes", "warns"), [([190, 9000], False), ([190, 8700], True)])
def test_the_warning_is_for_over_one_percent_of_all_shards(tmp_path, shuffle, sizes, warns):
    stderr = headrace("run", *write_job(tmp_path, sizes=sizes), f"--shuffle={shuffle}").stderr
    assert ("fill no row" in stderr) == warns
