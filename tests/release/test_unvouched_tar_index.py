"""The first release's index of a large archive says nothing of links or order past its start."""

import shutil

import pytest
from golden import GOLDEN
from harness import headrace, json_lines
from test_tar_of_first_release import link, member

SHUFFLES = ["none", "stream", "blocks", "full"]


def archive(changes=None):
    """300 samples. Sample 200 is the shortest and 210 the longest, so those tell nothing."""
    samples = {key: member(f"{key}.a") + member(f"{key}.b") for key in range(300)}
    samples[200] = member("200.a", 1) + member("200.b", 1)
    samples[210] = member("210.a", 20000) + member("210.b")
    return b"".join((samples | (changes or {})).values()) + bytes(1024)


def halves(part):
    return b"".join(member(f"{key}.{part}") for key in range(300))


# Vetting finds the first three. Only reading finds the rest.
ARCHIVES = {
    "by-extension": halves("a") + halves("b") + bytes(1024),
    "shortest-linked": archive({140: link("140.a", "0.a") + member("140.b", 1)}),
    "longest-linked": archive(
        {140: member("140.a", 20000) + member("140.b") + link("x.a", "0.a") + link("x.b", "0.b")}
    ),
    "one-apart": archive({140: member("140.a"), 160: member("140.b")}),
    "one-linked": archive({140: link("140.a", "0.a") + link("140.b", "0.b")}),
    "member-linked": archive({140: member("140.a") + link("140.b", "0.b")}),
    "one-optional": archive({140: member("140.a")}),
}


def place(folder, name):
    (folder / "shard").write_bytes(ARCHIVES[name])
    shutil.copy(GOLDEN / f"unvouched-{name}.hridx", folder / "shard.hridx")
    return folder / "shard"


def keys(shard, *flags):
    batches = json_lines("run", shard, "--feature=__key__:bytes", "--print", *flags)
    return [key for batch in batches for key in batch["__key__"]]


def test_an_archive_in_order_of_extension_gives_no_batch(tmp_path):
    result = headrace("run", place(tmp_path, "by-extension"), "--shuffle=auto", "--print", status=1)
    assert "--sort=name" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(("name", "count"), [("shortest-linked", 300), ("longest-linked", 301)])
def test_extents_lead_to_links(tmp_path, name, count):
    assert len(set(keys(place(tmp_path, name), "--shuffle=full"))) == count


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_no_half_sample_is_given(tmp_path, shuffle):
    shard = place(tmp_path, "one-apart")
    assert "300 records" in headrace("index", shard).stdout
    flags = [f"--shuffle={shuffle}", "--splits=2", "--batch-size=2", "--on-error=skip", "--print"]
    result = headrace("run", shard, "--feature=__key__:bytes", *flags, status=1)
    assert "--sort=name" in result.stderr
    assert '"140"' not in result.stdout
    assert "--sort=name" in headrace("index", shard, status=1).stderr


@pytest.mark.parametrize("shuffle", SHUFFLES)
@pytest.mark.parametrize("name", ["one-linked", "member-linked"])
def test_a_link_that_slips_through_stops_the_run_once(tmp_path, name, shuffle):
    flags = [place(tmp_path, name), f"--shuffle={shuffle}", "--splits=2", "--batch-size=2"]
    assert "version 0.1, where links were left out" in headrace("run", *flags, status=1).stderr
    assert len(set(keys(*flags))) == 300


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_sample_that_only_lacks_a_member_is_read(tmp_path, shuffle):
    flags = [place(tmp_path, "one-optional"), f"--shuffle={shuffle}", "--splits=2"]
    found = keys(*flags, "--batch-size=2")
    (tmp_path / "shard.hridx").unlink()
    assert found == keys(*flags, "--batch-size=2", "--index-dir", tmp_path / "fresh")
    assert len(set(found)) == 300


@pytest.mark.parametrize("is_cached", [False, True])
def test_an_old_position_waits_for_a_scan(tmp_path, is_cached):
    shard = place(tmp_path, "one-linked")
    if is_cached:
        assert "299 records" in headrace("index", shard).stdout
    flags = ["--shuffle=full", "--resume", GOLDEN / "unvouched-one-linked.position"]
    assert "which left out the links in" in headrace("run", shard, *flags, status=1).stderr


def test_it_is_not_passed_on_as_vouched_for(tmp_path):
    shard = place(tmp_path, "one-linked")
    assert "299 records" in headrace("index", shard).stdout
    assert "300 records" in headrace("index", shard, "--index-output", tmp_path / "out").stdout
