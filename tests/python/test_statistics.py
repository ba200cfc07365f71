"""Each source's records, tokens and epochs, against what the batches themselves hold."""

import threading
import time
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from harness import example, headrace, summary, wait_until, write_shard
from records import write_documents
from shards import npy_bytes, write

from headrace import Loader, SkippedRecordWarning, Source

NUMBERS = [range(1, 62), range(101, 131)]
END = 999
WAYS = {
    "padded": {"batch_size": 6},
    "split": {"pack": "split", "pack_length": 7, "batch_size": 6},
    "best_fit": {"pack": "best_fit", "pack_length": 24, "batch_size": 5},
    "buckets": {"bucket_boundaries": [4, 8], "bucket_batch_sizes": (6, 4, 3)},
    "budget": {"token_budget": 40},
}
ORDER = {"shuffle": True, "shuffle_buffer": 16, "seed": 5}
COUNTS = ["records", "tokens", "tokens_truncated", "tokens_left_out"]


def length_of(number):
    return 1 + number % 11


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return [write_documents(tmp_path_factory.mktemp("documents"), own) for own in NUMBERS]


def wait_until_prefetched():
    """The workers sleep only once the queue is full."""

    def is_asleep(thread):
        try:
            return (thread / "stat").read_text().rpartition(")")[2].split()[0] == "S"
        except OSError:  # It has ended.
            return True

    threads = Path("/proc/self/task")
    others = [each for each in threads.iterdir() if each.name != str(threading.get_native_id())]
    wait_until(lambda: all(map(is_asleep, others)))


def real_tokens(batches):
    return Counter(
        int(token)
        for batch in batches
        for token in batch["ids"][batch.get("__valid__", ...)].ravel()
        if token
    )


def counts(stats):
    return [stats[name] for name in COUNTS]


@pytest.mark.filterwarnings("ignore:the bucket for lengths")
@pytest.mark.parametrize("remainder", ["short", "drop", "pad"])
@pytest.mark.parametrize("way", WAYS)
def test_an_epoch_accounts_for_every_token(folders, way, remainder):
    keywords = ORDER | WAYS[way] | {"remainder": remainder}
    loader = Loader(folders[0], {"ids": "int32[-1],truncate=9"}, **keywords)
    seen = real_tokens(list(loader))
    stats = loader.stats()
    assert stats["tokens"] == seen.total()
    assert stats["tokens_truncated"] == sum(max(length_of(n) - 9, 0) for n in seen)
    assert sum(counts(stats)[1:]) == sum(map(length_of, NUMBERS[0]))
    if remainder != "drop" or way in ("padded", "split"):
        assert (stats["tokens_left_out"] > 0) == (remainder == "drop")
    (source,) = stats["sources"]
    assert counts(source) == counts(stats)
    assert source["records"] == len(seen)
    assert source["epochs"] == len(seen) / len(NUMBERS[0])


@pytest.mark.parametrize("way", WAYS)
def test_a_mix_counts_only_what_was_taken_of_each_source(folders, way):
    sources = [Source(folders[0], weight=2), Source(folders[1])]
    loader = Loader(sources, {"ids": "int32[-1]"}, epochs=0, **ORDER | WAYS[way])
    batches = iter(loader)
    seen = real_tokens(islice(batches, 3))
    wait_until_prefetched()
    stats = loader.stats()
    for source, numbers, folder in zip(stats["sources"], NUMBERS, folders, strict=True):
        assert source["first_shard"] == str(folder / "part.tfrecord")
        assert source["tokens"] == sum(seen[n] for n in numbers)
        if way != "split":
            assert source["records"] == sum(seen[n] // length_of(n) for n in numbers)
        assert source["epochs"] == source["records"] / len(numbers)
    assert counts(stats) == np.sum([counts(source) for source in stats["sources"]], 0).tolist()


def test_a_dropped_remainder_counts_in_its_turn_and_for_its_source(folders):
    sources = [Source(folders[0], weight=0), Source(folders[1])]
    job = {"batch_size": 40, "shuffle": False}
    kept = list(Loader(sources, {"ids": "int32[-1]"}, **job))
    loader = Loader(sources, {"ids": "int32[-1]"}, remainder="drop", **job)
    batches = iter(loader)
    next(batches)
    wait_until_prefetched()
    assert loader.stats()["tokens_left_out"] == 0
    list(batches)
    left_out = [source["tokens_left_out"] for source in loader.stats()["sources"]]
    assert left_out == [0, real_tokens(kept[2:]).total()]


def test_many_sources_and_many_consumers(tmp_path):
    paths = [
        write_shard(tmp_path / f"{n}.tfrecord", *[example({"ids": [n] * length_of(n)})] * 5)
        for n in range(1, 201)
    ]
    sources = [Source(path, weight=n) for n, path in enumerate(paths, 1)]
    job = {"batch_size": 32, "transform_threads": 4, "remainder": "pad"}
    loader = Loader(sources, {"ids": "int32[-1]"}, transform=lambda batch, _: batch, **job)
    seen = real_tokens(list(loader))
    found = [(source["tokens"], source["records"]) for source in loader.stats()["sources"]]
    assert found == [(seen[n], seen[n] // length_of(n)) for n in range(1, 201)]


def test_the_end_of_a_document_is_a_token(folders):
    loader = Loader(folders[0], {"ids": "int32[-1]"}, end_of_document=END, **WAYS["split"])
    assert real_tokens(list(loader))[END] == len(NUMBERS[0])
    assert loader.stats()["tokens"] == sum(length_of(n) + 1 for n in NUMBERS[0])


def test_which_feature_has_the_tokens(tmp_path):
    record = example({"n": [7], "a": [1] * 3, "b": [1] * 10}, {"steps": [[1, 2]] * 6})
    path = write_shard(tmp_path / "a.tfrecord", *[record] * 4)

    def tokens(features, **keywords):
        loader = Loader(path, features, **keywords)
        list(loader)
        return counts(loader.stats())[1:3]

    both = {"n": "int64", "a": "int64[-1]", "b": "int64[-1],truncate=8"}
    assert tokens(both) == [12, 0]
    assert tokens(both, token_budget=100, length_feature="b") == [32, 8]
    assert tokens(both, token_budget=100, length_feature="n") == [12, 0]
    assert tokens({"b": "int64[-1,2],ragged,truncate=4"}) == [16, 4]
    assert tokens({"steps": "int64[-1,2],list,truncate=5"}) == [20, 4]
    assert tokens({"a": "int64[3]"}) == [0, 0]


def test_skipped_records_have_no_tokens(tmp_path):
    records = [example({"ids": ids}) for ids in ([1, 2], [3, 300, 4], [5])]
    loader = Loader(
        write_shard(tmp_path / "a.tfrecord", *records), {"ids": "int8[-1]"}, on_error="skip"
    )
    with pytest.warns(SkippedRecordWarning):
        list(loader)
    assert counts(loader.stats()) == [2, 3, 0, 0]


def test_token_files_in_a_mix(tmp_path):
    paths = [write(tmp_path / f"{n}.npy", npy_bytes(np.arange(n))) for n in (1000, 1007)]
    loader = Loader([Source(path) for path in paths], {"tokens": "int64[10]"}, sequence_length=10)
    list(loader)
    found = [counts(source) for source in loader.stats()["sources"]]
    assert found == [[100, 1000, 0, 0], [100, 1000, 0, 7]]


def test_epochs_are_unknown_until_every_shard_is_counted(tmp_path):
    headrace("generate", tmp_path, "--records", 40_000, "--shards", 2)
    job = [tmp_path, "--threads=1", "--memory-limit=4M"]
    assert summary(*job, "--steps=1")["sources"][0]["epochs"] is None
    assert summary(*job)["sources"][0]["epochs"] == 1


def test_the_command_says_the_same(folders):
    job = [f"--source={folders[0]}", f"--source={folders[1]}", "--feature=ids:int32[-1],truncate=9"]
    loader = Loader([Source(folder) for folder in folders], {"ids": "int32[-1],truncate=9"})
    list(loader)
    sources = loader.stats()["sources"]
    assert summary(*job)["sources"] == sources
    text = headrace("run", *job).stdout
    for source in sources:
        line = "{first_shard}: {epochs:.3f} epochs, {records} records, {tokens} tokens; "
        assert (line + "{tokens_truncated} tokens truncated\n").format(**source) in text


@pytest.mark.parametrize("shuffle", ["stream", "blocks"])
def test_rows_that_are_read_again_after_an_eviction_keep_their_shift_and_count_once(
    tmp_path, shuffle
):
    """One batch needs most of the limit, which read-ahead has taken by then."""
    for shard in range(4):
        write(tmp_path / f"{shard}.npy", npy_bytes(np.arange(1_500_007, dtype=np.int32) + shard))
    job = {"sequence_length": 500, "shuffle": shuffle, "shuffle_buffer": 100, "threads": 8}
    job |= {"batch_size": 100, "steps": 30}

    def run(**limit):
        loader = Loader(tmp_path, {"tokens": "int64[-1],pad_to=22000"}, **job, **limit)
        starts = list(map(lambda batch: batch["tokens"][:, 0].tolist(), loader))  # noqa: C417
        return starts, counts(loader.stats())

    starts, tight = run(memory_limit="21MiB")
    assert starts == run()[0]
    assert {start % 500 for batch in starts for start in batch} & {7, 8, 9, 10}
    assert tight == [3000, 1_500_000, 0, 7]


def test_the_time_of_a_map_is_counted(folders):
    def stats(**options):
        loader = Loader(folders[1], {"ids": "int32[-1]"}, batch_size=100, **options)
        list(iter(loader))
        return loader.stats()

    assert stats()["prepare_ns"] == 0
    slow = stats(map=lambda record, _: time.sleep(0.02) or record)
    assert slow["prepare_ns"] >= len(NUMBERS[1]) * 0.02e9
    assert slow["bottleneck"] == "preparing records"


def test_a_job_that_is_ready_by_its_first_batch_is_not_blamed_on_the_loop(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 1}\n' * 8)

    def verdict():
        slow = {"map": lambda record, _: time.sleep(0.05) or record, "shuffle": True}
        loader = Loader(tmp_path, {"id": "int64"}, batch_size=2, **slow)
        for number, _ in enumerate(loader):
            time.sleep(0.005 * (number == 0))
        return loader.stats()["bottleneck"]

    # A loop that is held up by a busy machine really is the bottleneck.
    assert any(verdict() == "preparing records" for _ in range(10))
