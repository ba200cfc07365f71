"""Write the files that the jobs of jobs.c read and that C cannot write: tables and images."""

import random
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

SAMPLES = Path(__file__).parent / "samples"
SHARDS = 3
ROWS = 60
GROUP_ROWS = 25
IMAGE_SIZE = (56, 40)


def table(shard, text_bytes):
    ids = range(shard * ROWS, (shard + 1) * ROWS)
    return pa.table(
        {
            "id": ids,
            "values": pa.array([range(n, n + n % 17) for n in ids], pa.list_(pa.int32())),
            "text": [f"line {n:{text_bytes + n % 20}}" for n in ids],
        }
    )


def write_parquet(path, shard, codecs):
    pq.write_table(
        table(shard, 1000),
        path,
        compression=dict(zip(("id", "values.list.element", "text"), codecs, strict=True)),
        use_dictionary=["id", "text"] if shard == 1 else False,
        data_page_version="2.0" if shard == 2 else "1.0",
        row_group_size=GROUP_ROWS,
        data_page_size=1,
        write_batch_size=16,
        write_statistics=False,
        write_page_checksum=True,
        store_schema=False,
    )


def write_arrow(path, shard, codec):
    rows = table(shard, 1000 if codec else 10)
    if shard == 1:
        rows = rows.set_column(2, "text", rows["text"].dictionary_encode())
    new_writer = pa.ipc.new_stream if shard == 2 else pa.ipc.new_file
    with new_writer(path, rows.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as file:
        file.write_table(rows, GROUP_ROWS)


def write_images():
    chance = random.Random(1)
    photo = Image.frombytes("RGB", (4, 3), chance.randbytes(36)).resize(IMAGE_SIZE)
    photo.save(SAMPLES / "jpeg-0", "JPEG")
    photo.save(SAMPLES / "jpeg-1", "JPEG", progressive=True)
    photo.save(SAMPLES / "png-0", "PNG")
    photo.quantize(16).save(SAMPLES / "png-1", "PNG")
    photo.save(SAMPLES / "webp-0", "WEBP")
    photo.quantize(16).save(SAMPLES / "webp-1", "WEBP", lossless=True)
    photo.quantize(5).save(SAMPLES / "mask-0", "PNG")


def main():
    SAMPLES.mkdir(exist_ok=True)
    for shard in range(SHARDS):
        write_parquet(SAMPLES / f"parquet-{shard}", shard, ("none", "gzip", "zstd"))
        write_parquet(SAMPLES / f"snappy-{shard}", shard, ("lz4", "brotli", "snappy"))
        write_arrow(SAMPLES / f"arrow-{shard}", shard, None)
        write_arrow(SAMPLES / f"feather-{shard}", shard, "zstd" if shard == 1 else "lz4")
    write_images()


if __name__ == "__main__":
    main()
