"""The first release dropped links and took unsorted archives. Its indexes of sound ones hold."""

import random
import tarfile

from golden import GOLDEN, tar_member
from harness import headrace


def member(name, size=5000):
    info = tarfile.TarInfo(name)
    info.size = size
    return info.tobuf(tarfile.USTAR_FORMAT) + bytes(size + -size % 512)


def link(name, target):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = tarfile.LNKTYPE, target
    return info.tobuf(tarfile.USTAR_FORMAT)


NAMES = [f"{key}.{extension}" for key in range(200) for extension in "ab"]
SOUND = b"".join(map(member, NAMES)) + bytes(1024)
UNSORTED = b"".join(map(member, random.Random(1).sample(NAMES, 400))) + bytes(1024)
LINKED = b"".join(tar_member(b"%03d" % key) for key in range(300))
LINKED += link("300.txt", "000.txt") + bytes(1024)


def index(folder, content, golden, **options):
    (folder / "shard").write_bytes(content)
    (folder / "shard.hridx").write_bytes((GOLDEN / golden).read_bytes())
    return headrace("index", folder / "shard", **options)


def test_its_index_of_a_large_archive_is_used(tmp_path):
    # A scan would stumble over this hole, which is over a header past the first MiB.
    at = 220 * 5632
    holed = SOUND[:at] + b"x" * 512 + SOUND[at + 512 :]
    assert "200 records" in index(tmp_path, holed, "tar-large.hridx").stdout


def test_its_index_of_an_unsorted_archive_is_not(tmp_path):
    assert "--sort=name" in index(tmp_path, UNSORTED, "misread-unsorted.hridx", status=1).stderr


def test_its_position_in_an_archive_with_links_is_refused(tmp_path):
    (tmp_path / "shard").write_bytes(LINKED)
    flags = ["--shuffle", "full", "--resume", GOLDEN / "misread-links.position"]
    assert "left out the links" in headrace("run", tmp_path / "shard", *flags, status=1).stderr
