"""Time the start of a shuffled run over a folder of 1.3 million tiny images in 1,000 classes.

The tree is written once, with names as long as ImageNet's, and takes a disk block for each file.
Every run is a new process, and is timed from making the Loader to its first decoded batch. A first
run has an empty index folder, so it walks the tree; a later one finds the list there. With --cold,
which needs root, the kernel's caches are dropped before each run.

    PYTHONPATH=build/python python3 perf/folder.py TREE
"""

import argparse
import json
import os
import statistics
import struct
import sys
import tempfile
import time
import zlib
from pathlib import Path

from timing import Result, print_heading, print_row, run

FEATURES = {"image": "uint8[8,8,3],from=bytes,image", "label": "int64"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tree", type=Path, help="where the files are, or are to be written")
    parser.add_argument("--classes", type=int, default=1000)
    parser.add_argument("--files-per-class", type=int, default=1300)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--child", metavar="INDEX_DIR", help=argparse.SUPPRESS)
    return parser.parse_args()


def one_pixel_png(grey: int) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        body = kind + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes([0, grey])))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def write_tree(root: Path, classes: int, files_per_class: int) -> None:
    """A class whose last file is there is passed over, so an interrupted call can be repeated."""
    for label in range(classes):
        name = f"n{label:08}"
        paths = [f"{root}/{name}/{name}_{number:05}.png" for number in range(files_per_class)]
        if os.path.exists(paths[-1]):
            continue
        (root / name).mkdir(parents=True, exist_ok=True)
        image = one_pixel_png(label % 256)
        for path in paths:
            with open(path, "wb", buffering=0) as file:
                file.write(image)


def start_once(root: Path, index_dir: str) -> None:
    import headrace

    start = time.perf_counter()
    with headrace.Loader(
        root, features=FEATURES, batch_size=256, shuffle=True, index_dir=index_dir
    ) as loader:
        next(iter(loader))
        print(json.dumps({"first_batch_s": time.perf_counter() - start}))


def measure(options: argparse.Namespace, index_dir: str) -> Result:
    if options.cold:
        os.sync()
        Path("/proc/sys/vm/drop_caches").write_text("3")
    return run([sys.executable, __file__, str(options.tree), "--child", index_dir])


def main() -> None:
    options = parse_arguments()
    if options.child:
        start_once(options.tree, options.child)
        return
    write_tree(options.tree, options.classes, options.files_per_class)
    # Writing the new files back to the disk would compete with the runs.
    os.sync()
    results: dict[str, list[Result]] = {"first": [], "later": []}
    for _ in range(options.rounds):
        with tempfile.TemporaryDirectory() as index_dir:
            for runs in results.values():
                runs.append(measure(options, index_dir))
    bare = run([sys.executable, "-c", "import headrace, numpy; print('{}')"])

    print(f"The tree has {sum(len(names) for _, _, names in os.walk(options.tree)):,} files.")
    print(f"Importing Headrace and NumPy alone takes {bare.peak_rss_mib:.0f} MiB.")
    print_heading("Run", "First batch, median s", "Range", "Peak memory, MiB")
    for name, runs in results.items():
        seconds = [result.summary["first_batch_s"] for result in runs]
        print_row(
            name,
            f"{statistics.median(seconds):.2f}",
            f"{min(seconds):.2f} to {max(seconds):.2f}",
            f"{max(result.peak_rss_mib for result in runs):.0f}",
        )


if __name__ == "__main__":
    main()
