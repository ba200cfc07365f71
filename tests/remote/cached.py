"""What the tests of the disk cache share: a server that counts, and a client with a cache."""

import json
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from client import LONG_JOB, SHARDS
from harness import missing
from servers import find_program, nginx

MIB = 1 << 20


@dataclass(frozen=True)
class Counter:
    url: str
    log: Path

    def shards(self, name):
        return f"{self.url}/{name}/{SHARDS}"

    def fetched(self):
        """Bytes of data since the last call, without the one byte of each lookup."""
        # nginx logs an answer after sending it, but before it takes the next request.
        with closing(HTTPConnection(urlsplit(self.url).netloc)) as connection:
            connection.request("HEAD", "/")
            connection.getresponse()
        answers = [line.split() for line in self.log.read_text().splitlines()]
        self.log.write_text("")
        return sum(int(size) for status, size in answers if status[0] == "2" and size != "1")


@contextmanager
def counting_server(site, folder):
    if not find_program("nginx"):
        missing("nginx")
    directives = f"root {site}; access_log {folder}/sizes.log sizes;"
    with nginx(folder, directives, formats="log_format sizes '$status $body_bytes_sent';") as url:
        yield Counter(url, folder / "sizes.log")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("part-*"))


class Cache:
    def __init__(self, client):
        self.client = client
        self.folder = client.home / "cache"
        self.flags = ["--cache-dir", self.folder]

    def digest(self, *arguments):
        return self.client.digest(*arguments, *self.flags)

    def batches(self, *arguments, **options):
        return self.client("run", *arguments, *LONG_JOB, *self.flags, **options).stdout

    def stats(self, *arguments):
        return json.loads(self.client("run", *arguments, "--json", *self.flags).stdout)

    def files(self):
        return sorted(self.folder.glob("*/*-*"))

    def disk_bytes(self):
        """As du counts."""
        total = 0
        for path in self.folder.rglob("*"):
            try:
                total += path.lstat().st_blocks * 512
            except FileNotFoundError:
                continue
        return total
