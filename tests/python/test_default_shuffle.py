"""What shuffle=True does with nothing else set, on data as people store it."""

import gzip
import itertools
import random
import re
import subprocess

import numpy as np
import pytest
from harness import headrace as command

import headrace

KIB, MIB = 1 << 10, 1 << 20


def lines(sizes):
    """Each starts with its number, and the rest compresses to about a half."""
    noise = random.Random(1).randbytes(11 * MIB).hex().encode()
    starts = (total % (20 * MIB) for total in itertools.accumulate(sizes))
    return [
        b"%09d%s\n" % (number, noise[start : start + size - 10])
        for number, (size, start) in enumerate(zip(sizes, starts, strict=True))
    ]


def zstd_frames(pieces, folder):
    folder.mkdir()
    paths = [folder / f"{number:06d}" for number in range(len(pieces))]
    for path, piece in zip(paths, pieces, strict=True):
        path.write_bytes(piece)
    return subprocess.run(["zstd", "-qc1", *paths], check=True, capture_output=True).stdout


def store(folder, records, how, shards=1):
    """how is plain or gzip, or the size of zstd frames and whether they end with a record."""
    (folder / "data").mkdir(parents=True)
    for shard in range(shards):
        own = records[shard * len(records) // shards : (shard + 1) * len(records) // shards]
        text, path = b"".join(own), folder / f"data/part-{shard}.txt"
        if how == "plain":
            path.write_bytes(text)
        elif how == "gzip":
            path.with_suffix(".txt.gz").write_bytes(gzip.compress(text, 1))
        else:
            size, aligned = how
            edges = [0]
            while edges[-1] < len(text):
                end = min(edges[-1] + size, len(text))
                edges.append(text.index(b"\n", end - 1) + 1 if aligned else end)
            pieces = [text[start:end] for start, end in itertools.pairwise(edges)]
            path.with_suffix(".txt.zst").write_bytes(zstd_frames(pieces, folder / f"f{shard}"))
    return folder / "data"


def numbers(batches):
    return [int(bytes(record[:9])) for batch in batches for record in batch["record"]]


def loader(data, **options):
    return headrace.Loader(data, **{"shuffle": True, "batch_size": 256} | options)


STORES = ["plain", (64 * KIB, True), (64 * KIB, False), (MIB, True), (MIB, False)]
SMALL = 200_000


@pytest.fixture(scope="module", params=STORES, ids=str)
def seekable(request, tmp_path_factory):
    sizes = [20 + number * 7919 % 300 for number in range(SMALL)]
    data = store(tmp_path_factory.mktemp("seekable"), lines(sizes), request.param, shards=2)
    command("index", data)
    return data, sum(sizes)


def test_each_byte_is_read_and_decoded_about_once_in_long_reads(seekable):
    data, decoded = seekable
    reader = loader(data)
    assert sorted(numbers(reader)) == list(range(SMALL))
    stats, stored = reader.stats(), sum(path.stat().st_size for path in data.iterdir())
    assert stats["shuffle"] == "blocks"
    assert stored <= stats["read_bytes"] <= 1.15 * stored
    assert stats["decompressed_bytes"] <= 1.15 * decoded
    assert stats["read_bytes"] / stats["reads"] >= 64 * KIB


def test_ranks_share_the_blocks_anew_in_each_epoch(seekable):
    ranks = [loader(seekable[0], rank=rank, world_size=3, remainder="short") for rank in range(3)]
    first, second = [[numbers(rank) for rank in ranks] for _ in range(2)]
    for epoch in first, second:
        assert sorted(itertools.chain(*epoch)) == list(range(SMALL))
        assert {len(own) for own in epoch} == {SMALL // 3, SMALL // 3 + 1}
    assert len(set(first[0]) & set(second[0])) < 0.8 * len(first[0])


@pytest.mark.parametrize("buffer", [None, 30_000])
def test_threads_and_resuming_change_no_batch(seekable, buffer):
    options = {"splits": 2, "batch_size": 1000, "shuffle_buffer": buffer}
    expected = numbers(loader(seekable[0], threads=1, **options))
    found, state = [], None
    for steps, threads in (1, 2), (59, 16), (1, 3), (138, 2), (1, 5):
        reader = loader(seekable[0], threads=threads, **options)
        if state:
            reader.load_state_dict(state)
        found += numbers(itertools.islice(reader, steps))
        state = reader.state_dict()
    assert found == expected


@pytest.mark.parametrize("fault", ["missing", "cut", "flipped"])
def test_a_bad_list_of_blocks_is_made_again(tmp_path, fault):
    data = store(tmp_path, lines([100] * 20_000), "plain", shards=3)
    options = {"index_dir": tmp_path / "index", "rank": 1, "world_size": 2, "remainder": "drop"}
    expected = numbers(loader(data, **options))
    (path,) = (tmp_path / "index").glob("*.blocks-*")
    whole = path.read_bytes()
    path.unlink()
    if fault != "missing":
        path.write_bytes(whole[:-8] if fault == "cut" else whole[:24] + b"\1" + whole[25:])
    assert numbers(loader(data, **options)) == expected
    assert path.read_bytes() == whole


def test_a_rank_gets_other_records_each_epoch_when_the_data_is_one_block(tmp_path):
    data = store(tmp_path, lines([20] * 2000), "plain")
    reader = loader(data, rank=0, world_size=4, remainder="short")
    first, second = set(numbers(reader)), set(numbers(reader))
    assert len(first & second) < 250
    assert max(first) - min(first) > 1500


def test_a_million_sorted_records_are_mixed_and_the_first_batch_needs_few(tmp_path):
    """The records are so large that each block has one class, which is the hardest case."""
    (tmp_path / "data").mkdir()
    rows = np.lib.format.open_memmap(tmp_path / "data/rows.npy", "w+", np.uint16, (10**6, 400))
    rows[:, 0] = np.arange(10**6) // 1000
    rows.flush()
    reader = loader(tmp_path / "data", features={"tokens": "uint16[400]"}, drop_remainder=True)
    classes = np.mean([len(set(batch["tokens"][:, 0].tolist())) for batch in reader])
    assert classes >= 0.9 * 1000 * (1 - 0.999**256)
    assert not reader.stats()["shuffle_warning"]
    window, first = re.search(r" sizes=(\d+):(\d+):", reader.state_dict()["position"]).groups()
    assert 0 < int(first) <= int(window) // 8


def correlation(order, other):
    return abs(np.corrcoef(np.argsort(order), np.argsort(other))[0, 1])


@pytest.mark.parametrize("shards", [1, 3])
def test_gzip_that_fits_in_the_window_is_shuffled_uniformly(tmp_path, shards):
    data = store(tmp_path, lines([100] * SMALL), "gzip", shards)
    reader = loader(data)
    first, second, other = numbers(reader), numbers(reader), numbers(loader(data, seed=1))
    assert sorted(first) == list(range(SMALL))
    for order in range(SMALL), second, other:
        assert correlation(first, order) < 0.02
    assert not reader.stats()["shuffle_warning"]


def test_the_advice_for_gzip_can_be_followed(tmp_path):
    data = store(tmp_path, lines([100] * 50_000), "gzip")
    flags = ["--shuffle", "auto", "--shuffle-buffer", "2MiB"]
    advice = re.search(r"`headrace ([^`]+)`", " ".join(command("run", data, *flags).stdout.split()))
    words = {"FILES": data, "FOLDER": tmp_path / "seekable"}
    command(*(words.get(word, word) for word in advice[1].split()))
    assert [path.name for path in (tmp_path / "seekable").iterdir()] == [
        "part-00000-of-00001.txt.zst"
    ]
    reader = loader(tmp_path / "seekable")
    assert sorted(numbers(reader)) == list(range(50_000))
    assert reader.stats()["shuffle"] == "blocks"


# Sorted by size, so that the first records say nothing of the rest.
MIXES = {
    "small then huge": [20] * 300_000 + [20 * MIB] * 110,
    "huge then small": [20 * MIB] * 30 + [20] * 300_000,
    "all large": [2 * MIB] * 1100,
}


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["", ".gz", ".zst"])
@pytest.mark.parametrize("mix", MIXES)
def test_any_mix_of_sizes_runs_in_2_gib_and_resumes(tmp_path, mix, ending):
    sizes, path = MIXES[mix], tmp_path / f"lines.tfrecord{ending}"
    with headrace.Writer(path) as writer:
        for number, size in enumerate(sizes):
            writer.write((b"%09d" % number).ljust(size))
    command("index", path)
    options = {"memory_limit": "2GiB", "batch_size": 8}
    reader = loader(path, **options)
    found, state = [], None
    steps = len(sizes) // 8
    for step, batch in enumerate(reader, 1):
        found += numbers([batch])
        state = reader.state_dict() if step == steps - 3 else state
    assert sorted(found) == list(range(len(sizes)))
    assert reader.stats()["decompressed_bytes"] <= 1.15 * (sum(sizes) + 16 * len(sizes))
    resumed = loader(path, threads=3, **options)
    resumed.load_state_dict(state)
    assert numbers(resumed) == found[8 * (steps - 3) :]
    path.unlink()
