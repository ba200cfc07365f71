"""Names that need no listing, on a server that has none."""

import gzip

from links import hard, linked_tar
from shards import write, write_megatron


def test_a_megatron_prefix(client, site, web):
    (site / "prefix").mkdir()
    data = write_megatron(site / "prefix/d", [[1, 2], [3]])
    assert client.digest(f"{web}/prefix/d") == client.digest(data)
    assert "/prefix/e: " in client.refusal(f"{web}/prefix/e")


def test_links_in_archives_joined_by_two_colons(client, site, web):
    (site / "links").mkdir()
    data = linked_tar([("0.a", bytes(range(256)) * 9000), ("1.a", b"x"), ("2.a", hard("0.a"))])
    write(site / "links/a.tar", data)
    write(site / "links/b.tgz", gzip.compress(data))
    assert client.digest(f"{web}/links/a.tar::{web}/links/b.tgz") == client.digest(site / "links")
