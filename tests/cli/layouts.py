"""Folders as public tools write them. Tests of disks and of buckets share them."""

import gzip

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
    "datasets-cache": (
        ["json-train.arrow"],
        ["0a_builder.lock", "cache-0123456789abcdef_00000_of_00002.arrow", "tmpa_1b2c3d"],
    ),
    "partitions": (
        ["a=1/b=x/0.parquet", "a=1/b=y/0.parquet", "a=2/0.parquet"],
        ["_SUCCESS", "_common_metadata", "_metadata", "a=1/b=x/.0.parquet.crc"],
    ),
    "nemo": (["audio_0.tar"], ["metadata.yaml", "tarred_audio_manifest.json"]),
    "nanogpt": (["train.bin"], ["input.txt", "meta.pkl", "prepare.py", "readme.md"]),
    "fairseq": (["train.bin"], ["dict.txt", "preprocess.log"]),
    "object-detection": (["a.record", "b.tfr"], ["config.json", "label_map.pbtxt"]),
    "no-ending": (["x-00000-of-00001"], ["labels.txt", "run.log"]),
    # Data that only looks like a companion
    "json": (["config.json", "player_stats.json", "state.json", "users.json"], []),
    "only-statistics": (["stats.json"], []),
    "csv": (["0.csv.gz", "1.csv.gz"], []),
    "parquet": (["0.parquet", "1.parquet"], []),
    "unpaired": (["0.npy", "0.tar", "1.parquet"], []),
    "manifests": (["a.jsonl", "manifest.jsonl"], []),
    "source": (["a.py", "b.md"], []),
    "cached": (["cache-0.arrow", "cache-1.arrow"], []),
}

# By name: the pattern, and the files of each kind. REST is what the message calls the others.
REST = "the rest"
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
    "capitals": ("", {"train": ["trainData0", "trainData1"], "test": ["myTest", "testData"]}),
    "conll": ("", {"train": ["eng.train"], "testa": ["eng.testa"], "testb": ["eng.testb"]}),
    "voc": ("", {"trainval": ["trainval"], "test": ["tests"]}),
    "synonyms": ("", {kind: [kind] for kind in ("train", "holdout", "heldout", "evaluation")}),
    "pile": ("", {REST: ["00.rec", "01.rec", "10.rec"], "val": ["val.rec"], "test": ["test.rec"]}),
    "suffix": ("", {REST: ["train_a", "train_t", "train_tea"], "test": ["train_test"]}),
    "deep-rest": ("**", {REST: ["0/a.rec", "0/b/c.rec", "1.rec", "d/e"], "dev": ["dev/0.rec"]}),
    "odd-names": ("", {"train": ["a,[1]-train-0", "a,[1]-train-1"], "test": ["a,[1]-test"]}),
}

UUID = "0a1b2c3d-0a1b-2c3d-4e5f-0a1b2c3d4e5f"

# By what a message calls each: the files of a table whose log says which of them count.
LOGGED_TABLES = {
    "Delta Lake": ["_delta_log/00000000000000000000.json", f"a=1/part-0-{UUID}-c000.parquet"],
    "Delta": ["_delta_log/_last_checkpoint", f"Xy/part-0-{UUID}-c000.parquet"],
    "Iceberg": [f"metadata/00001-{UUID}.metadata.json", f"data/a=1/00000-0-{UUID}.parquet"],
    "Hudi": [".hoodie/hoodie.properties", f"{UUID}-0_1-2-3_2024.parquet"],
    "Spark": ["_spark_metadata/0", f"part-0-{UUID}-c000.parquet"],
}

ROWS = b'{"a": 1}\n{"a": 2}\n'
OBJECT = b'{"rows": 2}'
SPREAD = b'{\n"files": [\n{\n},\n{\n}\n]\n}\n'
LINES = b"some words\nand more of them\n"
NPY_HEADER = b"{'descr': '<u2', 'fortran_order': False, 'shape': (1, 2), }".ljust(117) + b"\n"
TOKENS = b"\x93NUMPY\1\0\x76\0" + NPY_HEADER + bytes(4)

# By name: the shards, then the files that are left out and those that are unclear, with contents.
BY_CONTENT = {
    "rows": (dict.fromkeys(["a_metadata.json", "b.jsonl", "player_stats.json"], ROWS), {}, {}),
    "long-rows": ({"metadata.json": ROWS * 100_000, "reviews.json": ROWS}, {}, {}),
    "only-descriptions": ({"features.json": ROWS}, {"config.json": OBJECT}, {}),
    "short-shard": ({"part-0.json": ROWS, "part-1.json": OBJECT}, {}, {}),
    "empty-binary": ({"manifest.jsonl": ROWS, "x.bin": b""}, {}, {}),
    "spark": ({"part-0.json": ROWS}, {"part-0_stats.json": OBJECT, "stats.json": b""}, {}),
    "ndjson": ({"a.ndjson": ROWS}, {"index.json": SPREAD, "checksums.txt": LINES}, {}),
    "packed": (
        {"a.txt.gz": gzip.compress(LINES)},
        {"a.txt.gz.md5": LINES, "meta.json": OBJECT, "readme.md": LINES, "Readme.txt": LINES},
        {},
    ),
    "described": (
        {"a.jsonl": ROWS},
        dict.fromkeys(["a.jsonl.meta", "a_stats.jsonl", "manifest.json", "summary.json"], OBJECT)
        | {"prepare.py": LINES},
        {},
    ),
    "above": ({"d/a.jsonl": ROWS}, {"metadata.json": OBJECT}, {}),
    "many": ({"a.jsonl": ROWS}, {f"{i}_stats.json": OBJECT for i in range(300)}, {}),
    "only-logs": ({"0.log": LINES, "1.log": LINES}, {"stats.json": OBJECT}, {}),
    "logs": ({"x.jsonl": ROWS}, {}, {"app1.log": LINES, "app2.log": LINES}),
    "notes": (
        {"a.txt": LINES, "b": LINES},
        {"config.json": OBJECT},
        {"a.md": LINES, "c.py": LINES},
    ),
    "settings": ({"a.jsonl": ROWS}, {"stats.json": OBJECT}, {"args.json": OBJECT}),
    "long-value": ({"a.jsonl": ROWS}, {}, {"vocab.json": b'{"a": "%s"}' % (b"x" * 300_000)}),
    "copies": (
        {"a.jsonl": ROWS, "b.jsonl.gz": gzip.compress(ROWS)},
        {},
        {"a.jsonl.gz": gzip.compress(ROWS)},
    ),
    "rows-beside-binary": ({"a.npy": TOKENS}, {}, {"a.jsonl": ROWS}),
    "manifest-beside-little": ({"a.npy": TOKENS}, {}, {"manifest.jsonl": ROWS * 100}),
    "text-beside-little": ({"a.npy": TOKENS}, {}, {"a.txt": LINES * 100}),
    "many-texts": ({"a.npy": TOKENS}, {}, {f"{i}.txt": b"a text\n" for i in range(10)}),
    "text-elsewhere": ({"a/0.npy": TOKENS}, {"dict.log": LINES}, {"b/0.txt": LINES}),
}


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_named(folder, names):
    """Each file is a shard whose one record is its name."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_shard(folder / name, name.encode())
    return folder


def numbered(numbers, total, form="x-{:05}-of-{:05}.rec"):
    return [form.format(number, total) for number in numbers]
