"""Codecs and encodings that cannot seek, on a real nginx."""

import random

import pytest
from client import SHARDS
from harness import headrace


@pytest.mark.parametrize(("name", "ending"), [("xz", ".xz"), ("bzip2", ".bz2"), ("lz4", ".lz4")])
def test_compressed_shards_give_the_plain_records(client, site, web, name, ending):
    headrace("convert", site / "tokens", "--output", site / name, "--compression", f"{name}:1")
    assert client.batches(f"{web}/{name}/{SHARDS}{ending}") == client.batches(site / "tokens")


def test_utf16_gives_the_records_of_utf8(client, site, web):
    rng = random.Random(1)
    text = "".join(f"é {rng.random()} 😀\n" for _ in range(60000))
    (site / "narrow.txt").write_text(text, "utf-8")
    (site / "wide.txt").write_text(text, "utf-16")
    assert client.digest(f"{web}/wide.txt") == client.digest(site / "narrow.txt")
