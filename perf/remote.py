"""Compare reading a folder of shards over HTTP or S3 with downloading it by parallel curl.

The server runs on loopback, and the delayed runs have nginx hold each request back. It needs
nginx with its echo module (Debian: nginx-light), curl and, for --server s3, minio on the PATH.

    python3 perf/remote.py DATA/blobs
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests" / "remote"))

import servers  # noqa: E402

ECHO_MODULE = "load_module /usr/lib/nginx/modules/ngx_http_echo_module.so;"
JOB = "--feature image:bytes --feature label:int64 --batch-size 64"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="a folder of shards")
    parser.add_argument("--server", choices=("http", "https", "s3"), default="http")
    parser.add_argument("--shuffles", nargs="+", default=["none", "stream", "blocks", "full"])
    parser.add_argument("--delay-ms", type=int, default=30)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--job", default=JOB, help="Headrace's other flags")
    parser.add_argument("--headrace", type=Path, default=ROOT / "build" / "headrace")
    return parser.parse_args()


def seconds_of(command: Sequence[object], environment: Mapping[str, str]) -> float:
    """From the start of the process to its end, so listing and connecting count."""
    words = [str(word) for word in command]
    start = time.perf_counter()
    subprocess.run(words, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


class Site:
    """The shards behind a URL that answers at once, and one that delays."""

    def __init__(self, stack: ExitStack, options: argparse.Namespace, shards: list[Path]) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.environment = servers.private_environment(folder)
        self.curl_flags: list[str] = []
        self.is_bucket = options.server == "s3"
        self.names = [shard.name for shard in shards]
        tls = options.server == "https"
        if tls:
            self.environment["SSL_CERT_FILE"] = str(servers.make_certificate(folder))
        content = f"location /data/ {{ alias {options.data.resolve()}/; }}"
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
        self.prompt, self.delayed = (
            stack.enter_context(servers.nginx(folder, text, tls=tls, preamble=ECHO_MODULE))
            for text in (content, content + delay)
        )

    def download(self, epochs: int) -> float:
        urls = [f"{self.prompt}/data/{name}" for name in self.names]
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
        return seconds_of([*command, files], self.environment | {"AWS_ENDPOINT_URL": url})


def main() -> None:
    options = parse_arguments()
    shards = sorted(path for path in options.data.glob("[!.]*") if path.suffix != ".hridx")
    total_bytes = options.epochs * sum(shard.stat().st_size for shard in shards)
    with ExitStack() as stack:
        site = Site(stack, options, shards)
        trials: dict[str, Callable[[], float]] = {"curl": partial(site.download, options.epochs)}
        for shuffle in options.shuffles:
            run = [options.headrace, "run", "--json", *options.job.split(), "--shuffle", shuffle]
            run += ["--shuffle-buffer", 2000] if shuffle == "stream" else []
            for name, url in ((shuffle, site.prompt), (f"{shuffle} delayed", site.delayed)):
                trials[name] = partial(site.read, url, [*run, "--epochs", options.epochs])
        if {"blocks", "full"} & set(options.shuffles):
            for url in (site.prompt, site.delayed):
                site.read(url, [options.headrace, "index"])
        rounds = [{name: trial() for name, trial in trials.items()} for _ in range(options.rounds)]

    def ratio(name: str, base: str) -> float:
        return round(statistics.median(seconds[base] / seconds[name] for seconds in rounds), 2)

    for name in ("curl", *options.shuffles):
        seconds = statistics.median(one[name] for one in rounds)
        row = {"reader": name, "megabytes_per_s": round(total_bytes / seconds / 1e6)}
        if name != "curl":
            row |= {
                "of_curl": ratio(name, "curl"),
                "kept_with_delay": ratio(f"{name} delayed", name),
            }
        print(json.dumps(row))


if __name__ == "__main__":
    main()
