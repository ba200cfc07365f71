"""Links once dropped samples, and unsorted archives gave half samples, with no error."""

import gzip
import io
import random
import subprocess
import tarfile

import pytest
from harness import headrace, json_lines
from links import hard, linked_tar, soft
from shards import column, rows, tar_bytes, write

SHUFFLES = ["none", "stream", "blocks", "full"]
FEATURES = ["__key__:bytes", "a:bytes", "b:bytes"]


def unpacked(path):
    """The samples as Python's tarfile follows their links."""
    samples = {}
    with tarfile.open(path) as archive:
        for member in archive:
            key, dot, extension = member.name.rpartition(".")
            if dot:
                sample = samples.setdefault(key, {"__key__": key.encode()})
                sample[extension] = archive.extractfile(member).read()
    return list(samples.values())


def random_links(rng):
    """Members of 60 samples. Some are links: backwards, forwards, and to a name with no key."""
    names = [f"{'long' * 30 * (i % 2)}d{i % 3}/{i}.{part}" for i in range(60) for part in "ab"]
    links = set(rng.sample(names, 30))
    files = [name for name in names if name not in links]
    members = [("blob", b"blob")]
    for name in names:
        earlier = [other for other, data in members if isinstance(data, bytes)]
        if name not in links:
            members.append((name, rng.randbytes(rng.choice([0, 1, 512, 3000, 200_000]))))
        elif rng.random() < 0.5:
            members.append((name, hard(rng.choice([earlier[-1], rng.choice(earlier)]))))
        else:
            members.append((name, soft(f"../{rng.choice([*files, 'blob'])}")))
    return members


def by_key(samples):
    return sorted(samples, key=lambda sample: sample["__key__"])


@pytest.mark.parametrize("flavour", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("engine", ["auto", "pread"])
def test_links_are_followed_in_every_order(tmp_path, flavour, engine):
    data = linked_tar(random_links(random.Random(f"{flavour}{engine}")), flavour)
    plain = write(tmp_path / "a.tar", data)
    packed = write(tmp_path / "a.tgz", gzip.compress(data, 1))
    expected = unpacked(plain)
    assert len(expected) == 60
    for path, shuffles in (plain, SHUFFLES), (packed, SHUFFLES[:2]):
        flags = [path, "--io-engine", engine, "--batch-size", 1]
        for shuffle in shuffles:
            assert by_key(rows(*flags, "--shuffle", shuffle, features=FEATURES)) == by_key(expected)
        assert rows(*flags, "--start-step", 41, features=FEATURES) == expected[41:]
        assert "OK: 60 records" in headrace("verify", path).stdout


def test_links_that_gnu_tar_makes(tmp_path):
    folder = tmp_path / "d"
    folder.mkdir()
    write(folder / "0.cls", b"7")
    write(folder / "3.cls", b"8")
    (folder / "1.cls").hardlink_to(folder / "0.cls")
    (folder / "2.cls").symlink_to("3.cls")
    subprocess.run(["tar", "--sort=name", "-cf", tmp_path / "a.tar", "-C", folder, "."], check=True)
    assert column("cls:int64", tmp_path / "a.tar") == [7, 7, 8, 8]
    (report,) = json_lines("inspect", tmp_path / "a.tar", "--json")
    assert [feature["present"] for feature in report["features"]] == [4, 4]


def test_the_record_of_a_linked_sample_is_an_archive_of_files(tmp_path):
    path = write(tmp_path / "a.tar", linked_tar([("0.a", b"data"), ("1.a", hard("0.a"))]))
    with tarfile.open(fileobj=io.BytesIO(column(None, path)[1] + bytes(1024))) as archive:
        assert archive.extractfile("1.a").read() == b"data"


def test_a_hard_link_takes_the_last_member_of_that_name(tmp_path):
    parts = [linked_tar([("0.a", data), ("1.a", hard("0.a"))]) for data in (b"x", b"y")]
    path = write(tmp_path / "a.tar", b"".join(parts))
    assert column("a:bytes", path) == [b"x", b"x", b"y", b"y"]


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        (hard("2.a"), "does not come before it"),
        (soft("gone.a"), "is not in the archive"),
        (soft("/0.a"), "is not in the archive"),
        (soft("../0.a"), "is not in the archive"),
        (soft("1.a"), "is not a plain file"),
        (soft("twice"), "several members"),
    ],
)
def test_a_link_that_cannot_be_followed_is_one_bad_sample(tmp_path, link, cause):
    members = [("twice", b""), ("twice", b""), ("0.a", b"x"), ("1.a", link), ("2.a", b"z")]
    path = write(tmp_path / "a.tar", linked_tar(members))
    for command in "run", "verify", "index", "inspect":
        result = headrace(command, path, status=1)
        message = result.stdout + result.stderr
        assert f'"1.a" is a link to "{link[1]}"' in message
        assert cause in message
        assert "--dereference --hard-dereference" in message
    for shuffle in SHUFFLES:
        found = column("a:bytes", path, "--on-error=skip", "--shuffle", shuffle)
        assert sorted(found, key=str) == [None, b"x", b"z"]


def test_a_link_counts_against_the_size_limit(tmp_path):
    members = [("0.a", bytes(3000)), ("0.b", hard("0.a")), ("1.a", b"z")]
    flags = [write(tmp_path / "a.tar", linked_tar(members)), "--record-size-limit", 5000]
    assert "record_size_limit" in headrace("run", *flags, status=1).stderr
    assert column("a:bytes", *flags, "--on-error=skip") == [None, b"z"]


def test_too_many_links_are_refused(tmp_path):
    members = [("0.a", bytes(4 << 20)), *((f"{i}.a", hard("0.a")) for i in range(1, 500))]
    path = write(tmp_path / "a.tar", linked_tar(members))
    for shuffle in "none", "full":
        flags = ["--on-error=skip", "--batch-size", 1, "--shuffle", shuffle]
        assert "too many links" in headrace("run", path, *flags, status=1).stderr


@pytest.mark.parametrize(
    ("first", "codec", "shuffles"),
    [(0, bytes, SHUFFLES), (0, gzip.compress, SHUFFLES[:1]), (1000, bytes, SHUFFLES)],
)
@pytest.mark.parametrize("make_link", [hard, soft])
def test_many_links_may_lead_to_a_few_members(tmp_path, make_link, first, codec, shuffles):
    members = [(f"{i}.a", b"%d" % (i % 10)) for i in range(first + 10)]
    members += [(f"{i}.a", make_link(f"{first + i % 10}.a")) for i in range(first + 10, 3000)]
    path = write(tmp_path / "a.tar", codec(linked_tar(members)))
    expected = [{"__key__": b"%d" % i, "a": b"%d" % (i % 10)} for i in range(3000)]
    for shuffle in shuffles:
        found = rows(path, "--shuffle", shuffle, features=FEATURES[:2])
        assert by_key(found) == by_key(expected)


@pytest.mark.parametrize("seed", range(6))
def test_a_known_target_gives_way_to_a_later_namesake(tmp_path, seed):
    rng = random.Random(seed)
    latest = {f"blob{i}": b"first %d" % i for i in range(4)}
    members, expected = list(latest.items()), []
    for key in range(300):
        name = rng.choice(list(latest))
        if rng.random() < seed / 200:
            latest[name] = b"%d" % key
            members += [(f"{key}.a", b""), (name, latest[name]), (f"x{key}.a", b"")]
            expected += [{"__key__": b"%s%d" % (x, key), "a": b""} for x in (b"", b"x")]
        else:
            members.append((f"{key}.a", hard(name)))
            expected.append({"__key__": b"%d" % key, "a": latest[name]})
    path = write(tmp_path / "a.tar", linked_tar(members))
    for shuffle in SHUFFLES:
        assert by_key(rows(path, "--shuffle", shuffle, features=FEATURES[:2])) == by_key(expected)


def halves(count, part, size=1):
    return [(f"{i}.{part}", b"1" * size) for i in range(count)]


def sorted_members(count):
    return [
        pair for pairs in zip(halves(count, "a"), halves(count, "b"), strict=True) for pair in pairs
    ]


UNSORTED = {
    "by extension": halves(3000, "a") + halves(3000, "b"),
    "by chance": random.Random(1).sample(sorted_members(3000), 6000),
    "one appended": [member for member in sorted_members(3000) if member[0] != "5.b"]
    + [("5.b", b"")],
    "a link apart": [("0.a", b"1"), ("1.a", b"1"), ("0.b", hard("1.a"))],
}


@pytest.mark.parametrize("order", UNSORTED)
def test_an_unsorted_archive_gives_no_batch(tmp_path, order):
    path = write(tmp_path / "a.tar", linked_tar(UNSORTED[order]))
    flags = ["--feature=b:int64,default=0", "--steps=1", "--batch-size=1", "--on-error=skip"]
    for shuffle in SHUFFLES:
        result = headrace("run", path, *flags, "--print", "--shuffle", shuffle, status=1)
        assert "--sort=name" in result.stderr
        assert not result.stdout
    for command in "run", "verify", "index", "inspect":
        result = headrace(command, path, status=1)
        assert "--sort=name" in result.stdout + result.stderr


def test_a_later_shard_that_is_unsorted_stops_the_run(tmp_path):
    write(tmp_path / "0.tar", tar_bytes(sorted_members(300)))
    write(tmp_path / "1.tgz", gzip.compress(tar_bytes(halves(2, "a") + halves(2, "b"))))
    for shuffle in "none", "stream":
        message = headrace(
            "run", tmp_path, "--on-error=skip", "--shuffle", shuffle, status=1
        ).stderr
        assert '1.tgz: record 2 at offset 2048: the archive is not sorted: "0.b"' in message


def test_inspect_sees_past_its_sample(tmp_path):
    path = write(tmp_path / "a.tar", tar_bytes(halves(700, "a", 100_000) + halves(700, "b")))
    assert "--sort=name" in headrace("inspect", path, status=1).stderr


def test_more_keys_than_are_remembered(tmp_path):
    count = 140_000
    header = tarfile.TarInfo("000000.a").tobuf(tarfile.USTAR_FORMAT)
    base = int(header[148:154], 8) - sum(b"000000")
    with gzip.open(tmp_path / "a.tgz", "wb", 1) as out:
        for key in (b"%06d" % i for i in range(count)):
            out.write(key + header[6:148] + b"%06o" % (base + sum(key)) + header[154:])
        out.write(tar_bytes([("000009.b", b"")]))
    message = headrace("run", tmp_path / "a.tgz", "--memory-limit=32MiB", status=1).stderr
    assert f"record {count} " in message
    assert "--sort=name" in message


def test_an_index_beside_a_small_archive_does_not_hide_its_order(tmp_path):
    """Version 0.1 wrote such an index. Here the archive changes where the stamp does not look."""
    members = halves(300, "a")
    path = write(tmp_path / "a.tar", tar_bytes(members))
    headrace("index", path, "--index-output", tmp_path)
    members[18] = ("0.b", b"1")
    write(path, tar_bytes(members))
    assert (
        "--sort=name" in headrace("index", path, "--index-dir", tmp_path / ".new", status=1).stderr
    )


def test_an_index_beside_a_large_archive_is_used(tmp_path):
    data = tar_bytes(halves(2000, "a"))
    path = write(tmp_path / "a.tar", data)
    headrace("index", path, "--index-output", tmp_path)
    # A scan would stumble over this hole.
    write(path, data[:17000] + bytes(3000) + data[20000:])
    assert "2,000 records" in headrace("index", path, "--index-dir", tmp_path / ".new").stdout


SOUND = {
    "joined": (tar_bytes(halves(3, "a")) + tar_bytes(halves(3, "b")), 6),
    "repeated keys": (tar_bytes(sorted_members(3) + halves(3, "a") + sorted_members(3)), 9),
    "shuffled keys": (tar_bytes(random.Random(1).sample(halves(500, "a"), 500)), 500),
    "optional members": (tar_bytes([("0.a", b""), ("1.b", b""), ("2.a", b""), ("2.b", b"")]), 3),
}


@pytest.mark.parametrize("archive", SOUND)
def test_sound_archives_are_not_taken_for_unsorted(tmp_path, archive):
    data, count = SOUND[archive]
    path = write(tmp_path / "a.tar", data)
    for shuffle in SHUFFLES:
        assert len(column("b:bytes,default=x", path, "--shuffle", shuffle)) == count
