"""Buckets and token budgets by the size of bytes, or by a stored number."""

import base64
import random

import pytest
from harness import example, headrace, json_lines, write_shard
from shards import tar_bytes, write

SIZES = [random.Random(n).randrange(40) for n in range(120)]


def batches(*arguments):
    return json_lines("run", "--print", *arguments)


def by_bucket(lengths, boundaries, size):
    """The numbers of the records in each batch, as bucket_by_sequence_length makes them."""
    done, filling = [], [[] for _ in range(len(boundaries) + 1)]
    for number, length in enumerate(lengths):
        bucket = sum(length >= boundary for boundary in boundaries)
        filling[bucket].append(number)
        if len(filling[bucket]) == size:
            done.append(filling[bucket])
            filling[bucket] = []
    return done + [left for left in filling if left]


def record(number, size):
    words = [b"ab"] * (size // 2) + [b"c"] * (size % 2) or [b""]
    values = {"wav": [b"x" * size], "words": words, "frames": [size], "seconds": [size / 8]}
    return example({"id": [number]} | values, {"steps": [[word] for word in words]})


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "clips.tfrecord"
    return [write_shard(path, *map(record, range(len(SIZES)), SIZES)), "--feature=id:int64"]


COUNTS = [max(1, (size + 1) // 2) for size in SIZES]
MEASURES = {
    "wav:bytes[-1]": (None, SIZES),
    "wav:bytes[-1],multiple=8": (None, SIZES),
    "wav:bytes": ("wav", SIZES),
    "wav:bytes,ragged": ("wav", SIZES),
    "words:bytes[-1]": (None, SIZES),
    "words:bytes[-1],truncate=4": (None, [min(size, 8) for size in SIZES]),
    "words:bytes[-1],lengths=n": ("n", COUNTS),
    "words:int32[-1],hash=9": (None, COUNTS),
    "steps:bytes[-1],list": (None, COUNTS),
    "frames:int16": ("frames", SIZES),
    "frames:int64[1]": ("frames", SIZES),
    "seconds:float32": ("seconds", [size / 8 for size in SIZES]),
    "seconds:float16": ("seconds", [size / 8 for size in SIZES]),
}


def measuring(feature):
    name, lengths = MEASURES[feature]
    return [f"--feature={feature}", *([f"--length-feature={name}"] if name else [])], lengths


@pytest.mark.parametrize("feature", MEASURES)
def test_buckets(clips, feature):
    flags, lengths = measuring(feature)
    got = batches(*clips, *flags, "--bucket-boundaries=2,4,15", "--batch-size=4")
    assert [batch["id"] for batch in got] == by_bucket(lengths, [2, 4, 15], 4)


@pytest.mark.parametrize("feature", MEASURES)
def test_a_budget_is_kept_and_used(clips, feature):
    flags, lengths = measuring(feature)
    expected = [[]]
    for number in sorted(range(len(lengths)), key=lengths.__getitem__):
        if (len(expected[-1]) + 1) * lengths[number] > 45:
            expected.append([])
        expected[-1].append(number)
    got = batches(*clips, *flags, "--token-budget=45")
    assert sorted(batch["id"] for batch in got) == sorted(map(sorted, expected))


def test_tar_members_and_lines(tmp_path):
    members = [
        member
        for n, size in enumerate(SIZES)
        for member in [
            (f"{n}.id", b"%d" % n),
            (f"{n}.wav", b"x" * size),
            (f"{n}.s", b"%d.5" % size),
        ]
    ]
    tar = [write(tmp_path / "a.tar", tar_bytes(members)), "--feature=id:int64"]
    job = ["--bucket-boundaries=10,20", "--batch-size=4"]
    for flags in (["--feature=wav:bytes[-1]"], ["--feature=s:float64", "--length-feature=s"]):
        assert [b["id"] for b in batches(*tar, *job, *flags)] == by_bucket(SIZES, [10, 20], 4)
    sizes = [size for size in SIZES if size]
    text = write(tmp_path / "a.txt", b"".join(b"x" * size + b"\n" for size in sizes))
    got = batches(text, *job, "--feature=line:bytes", "--length-feature=line")
    assert [[len(base64.b64decode(line)) for line in batch["line"]] for batch in got] == [
        [sizes[number] for number in numbers] for numbers in by_bucket(sizes, [10, 20], 4)
    ]


@pytest.mark.parametrize("grouping", ["--bucket-boundaries=5", "--token-budget=8"])
@pytest.mark.parametrize("bad", [-0.5, float("nan"), float("inf"), 1e12])
def test_a_number_that_is_no_length_is_a_bad_record(tmp_path, grouping, bad):
    records = [example({"id": [n], "s": [s]}) for n, s in enumerate([1.5, bad, 0.0])]
    job = [write_shard(tmp_path / "a", *records), "--feature=id:int64", "--feature=s:float32"]
    job += ["--length-feature=s", grouping]
    message = headrace("run", *job, status=1).stderr
    assert "record 1" in message
    assert "holds no number from 0 to" in message
    kept = [
        number
        for batch in batches(*job, "--on-error=skip")
        for number, valid in zip(batch["id"], batch["__valid__"], strict=True)
        if valid
    ]
    assert sorted(kept) == [0, 2]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--feature=wav:bytes --token-budget=9", "set length_feature to a bytes feature"),
        ("--feature=wav:bytes --token-budget=9 --length-feature=wave", 'did you mean "wav"?'),
        ("--feature=x:int64[2] --token-budget=9 --length-feature=x", "has no length"),
        ("--feature=x:int64,hash=5 --token-budget=9 --length-feature=x", "has no length"),
        ("--feature=x:int64,stack=m --token-budget=9 --length-feature=m", "has no length"),
        ("--feature=wav:bytes[-1] --bucket-boundaries=50 --pad-to-bucket-boundary", "lengths="),
    ],
)
def test_what_cannot_be_measured_is_named(clips, flags, words):
    assert words in headrace("run", *clips, *flags.split(), status=2).stderr


@pytest.mark.parametrize(
    ("feature", "words"),
    [("wav:bytes", "has length 36 in bytes"), ("seconds:float32", "length 4.5")],
)
def test_a_record_above_the_budget_is_named(tmp_path, feature, words):
    shard = write_shard(tmp_path / "a", record(0, 36))
    message = headrace("run", shard, *measuring(feature)[0], "--token-budget=4", status=1).stderr
    assert f"{words}, but token_budget is 4" in message


def test_a_position_keeps_its_measure(clips, tmp_path):
    job = [*clips, "--bucket-boundaries=10,20", "--batch-size=4"]
    by_size = ["--feature=frames:int64,default=3", "--length-feature=frames"]
    state = tmp_path / "state"
    first = batches(*job, *by_size, "--steps=7", "--save-state", state)
    assert first + batches(*job, *by_size, "--resume", state) == batches(*job, *by_size)
    for other in ("frames:int64[-1],default=3", "frames:int64,default=30"):
        flags = [f"--feature={other}", "--length-feature=frames", "--resume", state]
        assert "length_feature=" in headrace("run", *job, *flags, status=1).stderr


# As the first release saved it, after 7 batches of the job below.
COUNTED_POSITION = (
    "headrace-position version=1 step=7 epoch=0 epoch_step=7 rank_rows=0 ranks=0 sources=1 "
    "shards=1 shard_bytes=29705 data=6956125810414710100 global_batch_size=1 splits=1 "
    "span_epochs=false remainder=short shuffle=none grouping=buckets shuffle_buffer=10000 "
    "length_feature=3e2393ff bucket_boundaries=4f2e91e0 bucket_batch_sizes=cc14e287 "
    "pad_to_bucket_boundary=false checksum=c7e7f25d\n"
    "headrace-cursor split=0 order=3002636882 step=7 epoch=0 record=0 group=7 "
    "checksum=dcb45a2a\n"
)


def test_a_position_of_the_first_release_goes_on_counting_strings(clips, tmp_path):
    saved = write(tmp_path / "saved", COUNTED_POSITION.encode())
    job = [*clips, "--feature=words:bytes[-1]", "--bucket-boundaries=5,12", "--batch-size=4"]
    state = tmp_path / "state"
    got = batches(*job, "--resume", saved, "--steps=12", "--save-state", state)
    got += batches(*job, "--resume", state)
    assert [batch["id"] for batch in got] == by_bucket(COUNTS, [5, 12], 4)[7:]
