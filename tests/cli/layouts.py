"""Folders as public tools write them. Tests of disks and of buckets share them."""

from harness import write_shard

MEGATRON_CACHE = "d/cache/GPTDataset_indices"

# By name: the shards, and what stands beside them.
COMPANIONS = {
    "tfds": (
        ["x-train.tfrecord-00000-of-00001"],
        ["dataset_info.json", "image.image.json", "x-train.tfrecord-00000-of-00001_index.json"],
    ),
    "img2dataset": (
        ["00000.tar", "00001.tar"],
        ["00000.parquet", "00000_stats.json", "00001.parquet", "00001_stats.json"],
    ),
    "img2dataset-tfrecord": (["00000.tfrecord"], ["00000.parquet", "00000_stats.json"]),
    "megatron": (
        ["d.bin"],
        [
            *(f"{MEGATRON_CACHE}/0a-GPTDataset-train-sample_index.npy", "index-cache/0a.dsc"),
            *("0a-BlendedDataset-valid-description.txt", "d_test_indexmap_1ns_doc_idx.npy"),
        ],
    ),
    "dolma": (["part-0-00000.npy"], ["part-0-00000.csv.gz"]),
    "datatrove": (["000.ds"], ["000.ds.index", "000.ds.loss", "000.ds.metadata"]),
    "save_to_disk": (
        ["data-00000-of-00001.arrow"],
        ["cache-0a1b.arrow", "dataset_info.json", "state.json"],
    ),
    "nemo": (["audio_0.tar"], ["metadata.yaml", "tarred_audio_manifest.json"]),
    "nanogpt": (["train.bin"], ["meta.pkl", "prepare.py", "readme.md"]),
    "statistics": (["a.json", "b.json"], ["stats.json"]),
    "c4": (["c4-0.json.gz"], ["c4-0.json.gz.md5", "c4_stats.json"]),
    # Data that only looks like a companion
    "json": (["config.json", "player_stats.json", "state.json", "users.json"], []),
    "only-statistics": (["stats.json"], []),
    "csv": (["0.csv.gz", "1.csv.gz"], []),
    "parquet": (["0.parquet", "1.parquet"], []),
    "unpaired": (["0.npy", "0.tar", "1.csv.gz", "1.parquet"], []),
    "manifests": (["a.jsonl", "manifest.jsonl"], []),
    "source": (["a.py", "b.md", "c.txt"], []),
    "cached": (["cache-0.arrow", "cache-1.arrow"], []),
}

# By name: the pattern, and the files of each kind.
HELD_OUT = {
    "tfds": (
        "",
        {
            kind: [f"x-{kind}.tfrecord-0000{i}-of-00002" for i in range(2)]
            for kind in ("train", "test", "validation")
        },
    ),
    "numbers-first": (
        "*.rec",
        {"train": ["0_train.rec", "1_train.rec", "latest_train.rec"], "val": ["0_val.rec"]},
    ),
    "near-words": (
        "",
        {"train": ["Train1", "train2"], "val": ["a.val", "b.val"], "valid": ["a.valid", "b.valid"]}
        | {"eval": ["a.eval", "b.eval"]},
    ),
    "folders": (
        "**",
        {"train": ["train/0", "train/deep/1"], "dev": ["dev/train-0", "dev/train-1"]},
    ),
    "languages": (
        "**/*.rec",
        {kind: [f"{tongue}/{kind}/0.rec" for tongue in ("de", "en")] for kind in ("train", "test")},
    ),
    "named-eval": (
        "",
        {"train": ["my_eval-train-0", "my_eval-train-1"], "test": ["my_eval-testset"]},
    ),
    "odd-names": ("", {"train": ["a,[1]-train-0", "a,[1]-train-1"], "test": ["a,[1]-test"]}),
}


def write_named(folder, names):
    """Each file is a shard whose one record is its name."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_shard(folder / name, name.encode())
    return folder


def numbered(numbers, total, form="x-{:05}-of-{:05}.rec"):
    return [form.format(number, total) for number in numbers]
