"""An epoch of the default shuffle fetches each byte about once, as a real nginx counts them."""

import random
import shutil
import subprocess
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import headrace, missing
from servers import find_program, nginx

KIB = 1 << 10
MIB = 1 << 20
ORDER = ["--feature", "line:int64,hash=1000000007", "--batch-size", 4096, "--print"]


@dataclass(frozen=True)
class Server:
    url: str
    folder: Path

    def await_log(self):
        """nginx logs an answer after sending it, but before it takes the next request."""
        with closing(HTTPConnection(urlsplit(self.url).netloc)) as connection:
            connection.request("HEAD", "/")
            connection.getresponse()

    def sizes_sent(self, run):
        """Of the answers during the call."""
        log = self.folder / "sizes.log"
        self.await_log()
        log.write_text("")
        run()
        self.await_log()
        return [int(size) for size in log.read_text().split() if size != "0"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not find_program("nginx"):
        missing("nginx")
    folder = tmp_path_factory.mktemp("counted")
    directives = f"root {folder}; access_log {folder}/sizes.log sizes;"
    with nginx(folder, directives, formats="log_format sizes $body_bytes_sent;") as url:
        yield Server(url, folder)


@pytest.fixture(scope="module")
def text():
    """About 32 MB of JSON Lines, which compress to half."""
    draw = random.Random(0)
    lines = (f'{{"text": "{draw.randbytes(draw.randrange(1000)).hex()}"}}\n' for _ in range(32000))
    return "".join(lines).encode()


def write_plain(folder, text):
    (folder / "part.jsonl").write_bytes(text)


def write_converted(folder, text):
    source = folder.with_suffix(".jsonl")
    source.write_bytes(text)
    headrace("convert", source, "--compression", "zstd", "--shards", 16, "--output", folder)


def write_frames(folder, text, *, end_with_lines):
    if not shutil.which("zstd"):
        missing("zstd")
    with (folder / "part.jsonl.zst").open("wb") as file:
        start = 0
        while start < len(text):
            end = text.rindex(b"\n", start, start + MIB) + 1 if end_with_lines else start + MIB
            file.write(subprocess.check_output(["zstd", "-c"], input=text[start:end]))
            start = end


def write_uneven(folder, text):
    """Most of the shard compresses far better than the part that takes its stored bytes."""
    repeats = (b'{"text": "%d %s"}\n' % (number, b"a" * 1000) for number in range(48000))
    write_frames(folder, text + b"".join(repeats), end_with_lines=False)


WRITERS = {
    "plain": write_plain,
    "converted": write_converted,
    "whole_lines": lambda folder, text: write_frames(folder, text, end_with_lines=True),
    "cut_lines": lambda folder, text: write_frames(folder, text, end_with_lines=False),
    "uneven": write_uneven,
}


@pytest.mark.parametrize("layout", WRITERS)
def test_an_epoch_fetches_little_more_than_the_data(client, server, text, layout):
    folder = server.folder / layout
    folder.mkdir()
    WRITERS[layout](folder, text)
    shards = sorted(folder.iterdir())
    urls = [f"{server.url}/{layout}/{shard.name}" for shard in shards]
    local = client("run", *shards, *ORDER, "--shuffle", "auto").stdout
    assert local != client("run", *shards, *ORDER, "--shuffle", "none").stdout
    # This run also builds the index, which is not part of an epoch.
    assert client("run", *urls, *ORDER, "--shuffle", "auto").stdout == local

    sizes = server.sizes_sent(lambda: client("run", *urls, "--shuffle", "auto"))
    stored = sum(shard.stat().st_size for shard in shards)
    assert stored <= sum(sizes) <= 1.15 * stored
    assert sum(sizes) / len(sizes) >= 64 * KIB
