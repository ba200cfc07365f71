"""Time reading from a server: the rate against parallel curl, and the wait for a first batch.

The server runs on loopback, and the delayed runs have nginx hold each request back. It needs
nginx with its echo module (Debian: nginx-light), curl and, for --server s3, minio on the PATH.
first-batch needs pyarrow.

    python3 perf/remote.py rates DATA/blobs
    python3 perf/remote.py first-batch
"""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from timing import alternate, warm_cache

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "remote"))

import servers  # noqa: E402

ECHO_MODULE = "load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;"
SERVERS = ("http", "https", "s3")
JOB = "--feature image:bytes --feature label:int64 --batch-size 64"
TABLE_JOB = "--feature text:bytes --batch-size 64 --shuffle auto --threads 2 --steps 1"


def parse_arguments() -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--delay-ms", type=int, default=30)
    common.add_argument("--rounds", type=int, default=3)
    common.add_argument("--headrace", type=Path, default=ROOT / "build" / "headrace")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)

    rates = commands.add_parser("rates", parents=[common], help="compare with parallel curl")
    rates.add_argument("data", type=Path, help="a folder of shards")
    rates.add_argument("--server", choices=SERVERS, default="http")
    rates.add_argument("--shuffles", nargs="+", default=["none", "stream", "auto"])
    rates.add_argument("--epochs", type=int, default=3)
    rates.add_argument("--job", default=JOB, help="Headrace's other flags")
    rates.set_defaults(measure=compare_rates)

    first = commands.add_parser("first-batch", parents=[common], help="open many Parquet shards")
    first.add_argument("--server", choices=(*SERVERS, "hf"), default="http")
    first.add_argument("--shards", type=int, default=1000)
    first.set_defaults(measure=time_first_batch)
    return parser.parse_args()


def seconds_of(command: Sequence[object], environment: Mapping[str, str]) -> float:
    """From the start of the process to its end, so listing and connecting count."""
    words = [str(word) for word in command]
    start = time.perf_counter()
    subprocess.run(words, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def imitate_hub(folder: Path, shards: list[Path], storage: str) -> str:
    """nginx's directives for one dataset, whose resolver redirects each shard to the storage."""
    tree = [
        {"type": "file", "oid": f"{number:040x}", "size": shard.stat().st_size, "path": shard.name}
        for number, shard in enumerate(shards, 1)
    ]
    (folder / "tree").write_text(json.dumps(tree))
    (folder / "revision").write_text(json.dumps({"id": "owner/name", "sha": "c" * 40}))
    # A return would come before the delay, so it lies behind try_files.
    return f"""
        root {folder};
        location /api/datasets/owner/name/revision {{ try_files /revision =404; }}
        location /api/datasets/owner/name/tree {{ try_files /tree =404; }}
        location ~ /resolve/[^/]+/(?<shard>.*) {{ try_files /absent @resolve; }}
        location @resolve {{ return 302 {storage}/data/$shard?Signature=made-up; }}"""


class Site:
    """The shards behind a URL that answers at once, and one that delays."""

    def __init__(self, stack: ExitStack, options: argparse.Namespace, shards: list[Path]) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.environment = servers.private_environment(folder)
        self.curl_flags: list[str] = []
        self.is_bucket = options.server == "s3"
        self.is_hub = options.server == "hf"
        self.names = [shard.name for shard in shards]
        tls = options.server == "https"
        if tls:
            self.environment["SSL_CERT_FILE"] = str(servers.make_certificate(folder))
        content = f"location /data/ {{ alias {shards[0].parent.resolve()}/; }}"
        if self.is_bucket:
            store = stack.enter_context(servers.minio(folder))
            store.make_bucket("data")
            store.upload({f"data/{shard.name}": shard for shard in shards})
            self.environment |= store.variables
            self.curl_flags = store.signing()
            content = (
                f"location / {{ proxy_pass {store.url}; proxy_set_header Host $http_host; "
                "proxy_buffering off; proxy_buffer_size 256k; proxy_buffers 4 256k; }"
            )
        delay = (
            "auth_request /wait; "
            f"location = /wait {{ echo_sleep {options.delay_ms / 1000}; echo; }}"
        )

        def serve(directives: str) -> str:
            server = servers.nginx(folder, directives, tls=tls, preamble=ECHO_MODULE)
            return stack.enter_context(server)

        self.prompt, self.delayed = serve(content), serve(content + delay)
        if self.is_hub:
            self.prompt = serve(imitate_hub(folder, shards, self.prompt))
            self.delayed = serve(imitate_hub(folder, shards, self.delayed) + delay)

    def download(self, server: str, epochs: int) -> float:
        urls = [f"{server}/data/{name}" for name in self.names]
        command = [
            "curl",
            "--no-progress-meter",
            "--fail",
            "-Z",
            "--parallel-immediate",
            *self.curl_flags,
        ]
        command += ["--parallel-max", "16"]
        command += [word for url in urls * epochs for word in ("-o", "/dev/null", url)]
        return seconds_of(command, self.environment)

    def read(self, url: str, command: Sequence[object]) -> float:
        names = ",".join(self.names)
        files = "s3://data/" if self.is_bucket else f"{url}/data/{{{names}}}"
        if self.is_hub:
            files = "hf://datasets/owner/name/*.parquet"
        endpoints = {"AWS_ENDPOINT_URL": url, "HF_ENDPOINT": url}
        return seconds_of([*command, files], self.environment | endpoints)


def compare_rates(options: argparse.Namespace) -> None:
    shards = sorted(path for path in options.data.glob("[!.]*") if path.suffix != ".hridx")
    total_bytes = options.epochs * sum(shard.stat().st_size for shard in shards)
    warm_cache([str(shard) for shard in shards])
    with ExitStack() as stack:
        site = Site(stack, options, shards)
        urls = {"": site.prompt, " delayed": site.delayed}
        trials = {
            f"curl{kind}": partial(site.download, url, options.epochs) for kind, url in urls.items()
        }
        for shuffle in options.shuffles:
            run = [options.headrace, "run", "--json", *options.job.split(), "--shuffle", shuffle]
            run += ["--shuffle-buffer", 2000] if shuffle == "stream" else []
            for kind, url in urls.items():
                trials[shuffle + kind] = partial(site.read, url, [*run, "--epochs", options.epochs])
        if {"auto", "blocks", "full"} & set(options.shuffles):
            for url in urls.values():
                site.read(url, [options.headrace, "index"])
        seconds = dict(zip(trials, alternate(options.rounds, *trials.values()), strict=True))

    def ratio(name: str, base: str) -> float:
        pairs = zip(seconds[base], seconds[name], strict=True)
        return round(statistics.median(theirs / ours for theirs, ours in pairs), 2)

    for name in ("curl", *options.shuffles):
        row = {
            "reader": name,
            "megabytes_per_s": round(total_bytes / statistics.median(seconds[name]) / 1e6),
            "of_curl": ratio(name, "curl"),
            "of_curl_both_delayed": ratio(f"{name} delayed", "curl delayed"),
            "kept_with_delay": ratio(f"{name} delayed", name),
        }
        print(json.dumps(row))


def write_tables(folder: Path, count: int) -> list[Path]:
    """Shards of 1,000 documents in 4 row groups, 1 MB each. All are links to one file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    draw = random.Random(0)
    words = [draw.randbytes(draw.randrange(1, 6)).hex() for _ in range(20_000)]
    texts = [" ".join(draw.choices(words, k=draw.randrange(20, 300))) for _ in range(1000)]
    table = pa.table({"text": texts, "score": [draw.random() for _ in texts]})
    shards = [folder / f"part-{number:05}.parquet" for number in range(count)]
    pq.write_table(table, shards[0], row_group_size=250)
    for shard in shards[1:]:
        shard.hardlink_to(shards[0])
    return shards


def time_first_batch(options: argparse.Namespace) -> None:
    """The time is of a whole process that takes one batch, so starting and closing count."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = Site(stack, options, write_tables(folder, options.shards))
        run = [options.headrace, "run", "--json", *TABLE_JOB.split()]
        # With a position to save, every shard is sampled for the fingerprint, as in Python.
        run += ["--save-state", folder / "position"]

        def read(url: str, *, has_index: bool) -> float:
            if not has_index:
                shutil.rmtree(site.environment["HEADRACE_INDEX_DIR"], ignore_errors=True)
            return site.read(url, run)

        # The run with an index follows the one that builds it.
        trials = {
            "no index, no delay": partial(read, site.prompt, has_index=False),
            "no index, delayed": partial(read, site.delayed, has_index=False),
            "stored index, delayed": partial(read, site.delayed, has_index=True),
        }
        for name, seconds in zip(trials, alternate(options.rounds, *trials.values()), strict=True):
            median, worst = round(statistics.median(seconds), 2), round(max(seconds), 2)
            print(json.dumps({"case": name, "median_s": median, "worst_s": worst}))


if __name__ == "__main__":
    arguments = parse_arguments()
    arguments.measure(arguments)
