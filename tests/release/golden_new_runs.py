"""The runs that the files under golden/new-runs were recorded from: the orders added since 0.1.

Run this file to record the cases that have none yet, with tests/cli in $PYTHONPATH.
"""

import io
import json
import os
import shutil
import tempfile
from pathlib import Path

import golden
import numpy as np
from golden import BLOCKS, IDS, MIX, PACK, SECOND_RANK, gzip_member, pieces, record, zstd_frame
from harness import framed, json_lines
from manual import write_byte_tokenizer

GOLDEN = golden.GOLDEN / "new-runs"
SAVED_STEPS = 10

ID = "--feature id:int64"
AUTO = "--shuffle auto"
ROWS = "--token-type uint16 --sequence-length 7"
TEXT = "--feature ids:int32[-1],from=text,tokenize --tokenizer tokenizer.json"
PICTURES = "pictures --batch-size 2 --feature label:int64 --feature p:uint8[8,8,3],from=bytes,image"
RUNS = {
    **{name: f"{ID} {golden.RUNS[name]}" for name in golden.IMPROVED},
    "auto-splits": f"{ID} data {AUTO} {SECOND_RANK} --remainder drop",
    "auto-gzip": f"{ID} gzip {AUTO}",
    "auto-zstd": f"{ID} zstd {AUTO} --splits 2",
    "auto-windows": f"{ID} wide {AUTO} --shuffle-buffer 256KiB",
    "best-fit-splits": f"{ID} data {AUTO} {PACK} --pack best_fit {SECOND_RANK} --remainder drop",
    "token-budget": f"{ID} data {AUTO} {IDS} --token-budget 100 --splits 2",
    "mix-buckets": f"{ID} {MIX} {IDS} --bucket-boundaries 3,6 --weight-unit tokens",
    "shifted-rows": f"tokens {ROWS} --feature tokens:int32[7] {AUTO}",
    "parquet": f"{ID} table.parquet {AUTO} --shuffle-buffer 500",
    "parquet-splits": f"{ID} table.parquet {AUTO} {SECOND_RANK} --remainder pad",
    "where": f"{ID} {BLOCKS} --where id>=700 {SECOND_RANK} --remainder drop",
    "subset": f"{ID} data {AUTO} --subset 0.25:0.75",
    "tokenized": f"text.jsonl {TEXT} {AUTO} --pack split --pack-length 16 --end-of-document 0",
    "replace": f"{ID} text.jsonl {AUTO} --on-error replace",
    "folder": f"{PICTURES} {AUTO}",
    "augmented": f"{PICTURES},random_crop,flip,rand_augment,color_jitter=0.4,random_erase",
    "larger-batch": f"{ID} data {AUTO} --batch-size 64 --allow-changes global_batch_size "
    f"--resume {GOLDEN}/auto.position",
}


def write_stored_files(folder):
    """What their writers make depends on the version, so these are kept with the orders."""
    import pyarrow as pa
    import pyarrow.parquet as pq
    from PIL import Image

    # The footer gives the sizes before compression, so the row groups count as large.
    table = pa.table({"id": range(2400), "text": ["x" * 800] * 2400})
    options = {"use_dictionary": False, "compression": "zstd", "write_statistics": False}
    pq.write_table(table, folder / "table.parquet", row_group_size=120, **options)
    pixels = np.random.default_rng(0).integers(256, size=(12, 16, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(stored := io.BytesIO(), "PNG")
    (folder / "picture.png").write_bytes(stored.getvalue())


def write_data(folder):
    golden.write_data(folder)
    shutil.copy(GOLDEN / "table.parquet", folder)
    write_byte_tokenizer(folder / "tokenizer.json")
    records = framed(*map(record, range(9000)))
    lines = [{"id": n if n % 97 else "bad", "text": str(n**3)} for n in range(900)]
    wide = (json.dumps({"id": n, "text": "x" * 900}) + "\n" for n in range(1500))
    files = {
        "gzip": b"".join(map(gzip_member, pieces(records))),
        "zstd": b"".join(map(zstd_frame, pieces(records))),
        "wide": "".join(wide).encode(),
        "tokens": np.arange(1000, 6004, dtype="<u2").tobytes(),
        "text.jsonl": "".join(json.dumps(line) + "\n" for line in lines).encode(),
    }
    picture = (GOLDEN / "picture.png").read_bytes()
    files |= {f"pictures/class-{n % 13}/{n}.png": picture for n in range(40)}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def run(name, folder, *flags):
    common = ["--seed", 7, "--epochs", 2, "--print"]
    return json_lines("run", *common, *RUNS[name].split(), *flags, cwd=folder)


def saved_step(name):
    return 2 * SAVED_STEPS if "--resume" in RUNS[name] else SAVED_STEPS


def record_missing(folder):
    os.environ["HEADRACE_INDEX_DIR"] = str(folder / "index")
    if not GOLDEN.exists():
        GOLDEN.mkdir()
        write_stored_files(GOLDEN)
    write_data(folder)
    for name in RUNS:
        golden.keep(f"new-runs/{name}.order", golden.summarise(run(name, folder)).encode())
        run(name, folder, "--steps", saved_step(name), "--save-state", "position")
        golden.keep(f"new-runs/{name}.position", (folder / "position").read_bytes())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record_missing(Path(scratch))
