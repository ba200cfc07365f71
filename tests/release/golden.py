"""The runs and shards that the files under golden/ were recorded from.

Users keep positions and indexes across versions, so those files never change. Run this file to
record the cases that have none yet, with tests/cli in $PYTHONPATH.
"""

import hashlib
import json
import os
import struct
import tarfile
import tempfile
import zlib
from pathlib import Path

from harness import example, framed, headrace, json_lines

GOLDEN = Path(__file__).parent / "golden"

STREAM = "data --shuffle stream --file-parallelism 2 --shuffle-buffer 700"
BLOCKS = "data --shuffle blocks --shuffle-buffer 2100"
IDS = "--feature ids:int32[-1]"
PACK = f"{IDS} --pack-length 16 --batch-size 8 --end-of-document 9 --segment-ids segments"
SECOND_RANK = "--rank 1 --world-size 2 --splits 4"
MIX = "--source data/part-0,weight=3,shuffle=full --source data/part-[12] --shuffle stream"

RUNS = {
    "none": "data",
    "none-splits": "data --splits 4 --remainder pad",
    "stream": STREAM,
    "stream-shifted": f"{STREAM} --file-shift-ratio 0.5 --span-epochs",
    "stream-bytes": f"{STREAM} --shuffle-buffer 16KiB",
    "stream-splits": f"{STREAM} {SECOND_RANK} --remainder drop",
    "blocks": BLOCKS,
    "blocks-splits": f"{BLOCKS} {SECOND_RANK} --remainder pad",
    "blocks-accumulated": f"{BLOCKS} --global-batch-size 128 --remainder drop",
    "full": "data --shuffle full",
    "full-splits": f"data --shuffle full {SECOND_RANK} --span-epochs --remainder drop",
    "auto": "data --shuffle auto",
    "pack-split": f"{STREAM} {PACK} --pack split",
    "pack-best-fit": f"{BLOCKS} {PACK} --pack best_fit {SECOND_RANK} --remainder short",
    "buckets": f"{STREAM} {IDS} --bucket-boundaries 3,6 --bucket-batch-sizes 32,16,8",
    "token-budget": f"{BLOCKS} {IDS} --token-budget 100 --splits 2",
    "mix": MIX,
    "mix-splits": f"{MIX} {SECOND_RANK} --remainder drop",
    "mix-packed": f"{MIX} {PACK} --pack split --splits 2 --remainder short",
    "mix-reweighted": f"{MIX.replace('=3', '=0.5')} --resume {GOLDEN}/mix.position",
}
# New runs of these have a better order. Only a position leads to the one that was recorded.
IMPROVED = ("auto", "pack-split", "buckets", "mix-packed")
SAVED_STEPS = {name: 30 if name == "mix-reweighted" else 25 for name in RUNS}


def record(number):
    return example({"id": [number], "ids": [1] * (1 + number * number % 101 % 9)})


def write_data(folder):
    (folder / "data").mkdir()
    for shard, numbers in enumerate([range(900), range(900, 3000), range(3000, 4301)]):
        (folder / f"data/part-{shard}").write_bytes(framed(*map(record, numbers)))


def run(name, folder, *flags):
    common = ["--feature", "id:int64", "--seed", 7, "--epochs", 2, "--print"]
    return json_lines("run", *common, *RUNS[name].split(), *flags, cwd=folder)


def summarise(batches):
    """The start is for people to read, and the digest covers every batch."""
    digest = hashlib.sha256(json.dumps(batches, sort_keys=True).encode()).hexdigest()
    first = next(iter(batches[0].values()))
    return f"first {json.dumps(first)}\nbatches {len(batches)}\nsha256 {digest}\n"


def save(name, folder, *flags):
    """Returns the batches before the position, and its text."""
    batches = run(name, folder, *flags, "--steps", SAVED_STEPS[name], "--save-state", "position")
    return batches, (folder / "position").read_text()


# The shards below are large enough to have bytes that a stored index is not tied to. They are
# put together by hand, since what a compressor writes depends on its version.

PAYLOADS = [b"%03d" % number * (150 + number % 97) for number in range(200)]


def pieces(data, size=30000):
    return [data[at : at + size] for at in range(0, len(data), size)]


def gzip_member(data):
    block = struct.pack("<BHH", 1, len(data), len(data) ^ 0xFFFF) + data
    return b"\x1f\x8b\x08" + bytes(7) + block + struct.pack("<II", zlib.crc32(data), len(data))


def zstd_frame(data):
    return b"\x28\xb5\x2f\xfd\x00\x28" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def tar_member(data):
    info = tarfile.TarInfo(f"{data[:3].decode()}.txt")
    info.size = len(data)
    return info.tobuf(tarfile.USTAR_FORMAT) + data + bytes(-len(data) % 512)


def indexed_shards():
    """By name: the bytes, and the flags that read them as 200 records."""
    records = framed(*PAYLOADS)
    lines = b"\n".join(PAYLOADS) + b"\n"
    return {
        "tfrecord": (records, []),
        "gzip": (b"".join(map(gzip_member, pieces(records))), []),
        "zstd": (b"".join(map(zstd_frame, pieces(records))), []),
        "tar": (b"".join(map(tar_member, PAYLOADS)) + bytes(1024), []),
        "lines": (lines, []),
        "flat": (lines, ["--token-type", "uint8", "--split-at-token", 10]),
    }


def make_index(folder, content, flags):
    (folder / "shard").write_bytes(content)
    headrace("index", folder / "shard", *flags, "--index-output", folder / "out")
    return (folder / "out/shard.hridx").read_bytes()


def keep(name, content):
    if not (GOLDEN / name).exists():
        (GOLDEN / name).write_bytes(content)


def record_missing(folder):
    os.environ["HEADRACE_INDEX_DIR"] = str(folder / "index")
    write_data(folder)
    for name in RUNS:
        keep(f"{name}.order", summarise(run(name, folder)).encode())
        keep(f"{name}.position", save(name, folder)[1].encode())
    for name, shard in indexed_shards().items():
        (folder / name).mkdir()
        keep(f"{name}.hridx", make_index(folder / name, *shard))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record_missing(Path(scratch))
