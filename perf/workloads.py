"""The reference workloads: what each holds, and the job that is timed on it."""

from dataclasses import dataclass
from pathlib import Path

SHARDS = 16
BLOB_BYTES = 114_660  # The record size of MLPerf Storage's ResNet-50 workload.
CLICK_IDS = tuple(f"c{k}" for k in range(26))
CLICK_FLOATS = tuple(f"f{k}" for k in range(13))

# Each kind of record, and the features that Headrace reads from it.
FEATURES: dict[str, tuple[str, ...]] = {
    "raw": (),
    "tokens": ("id:int64", "label:int64[1],squeeze", "input_ids:int64[-1]"),
    "clicks": (
        *(f"{name}:int64" for name in ("label", *CLICK_IDS)),
        *(f"{name}:float32" for name in CLICK_FLOATS),
    ),
    "blobs": ("image:bytes", "label:int64"),
    "tar": ("jpg:bytes", "cls:int64"),
    "jpeg": ("image:uint8[224,224,3],image,random_crop,flip", "label:int64"),
}


@dataclass(frozen=True)
class Workload:
    """Every job is one shuffled epoch, with checksums checked and the remainder dropped."""

    name: str
    kind: str
    records_per_shard: int
    batch_size: int
    shuffle_buffer: int
    compression: str = ""  # As TensorFlow spells it.

    def shards(self, root: Path) -> list[str]:
        paths = sorted(str(path) for path in (root / self.name).glob("part-*"))
        if not paths:
            raise SystemExit(f"{root / self.name} has no shards; perf/make_data.py writes them")
        return paths

    def run_arguments(self, root: Path, shuffle: str = "stream") -> list[str]:
        """The job, as the arguments of `headrace run`. Only stream is given a buffer."""
        return [
            *self.shards(root),
            *(f"--feature={feature}" for feature in FEATURES[self.kind]),
            f"--batch-size={self.batch_size}",
            "--drop-remainder",
            f"--shuffle={shuffle}",
            *([f"--shuffle-buffer={self.shuffle_buffer}"] if shuffle == "stream" else []),
            "--seed=1",
        ]


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("raw", "raw", 250_000, 1024, 10_000),
        Workload("tokens", "tokens", 50_000, 256, 10_000),
        Workload("tokens-gzip", "tokens", 25_000, 256, 10_000, "GZIP"),
        Workload("clicks", "clicks", 40_000, 4096, 10_000),
        Workload("blobs", "blobs", 1251, 400, 2_000),
        Workload("tar", "tar", 1251, 400, 2_000),
        Workload("jpeg", "jpeg", 256, 128, 1_000),
    )
}
