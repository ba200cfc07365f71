import gzip
import tarfile

import numpy as np
import pytest
from harness import headrace, json_lines, run_suggested
from shards import column, npy_bytes, rows, tar_bytes, write
from webdataset.tariterators import group_by_keys, tar_file_iterator

FLAVOURS = [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]


def labelled(count):
    return [
        member
        for number in range(count)
        for member in [(f"{number}.jpg", b"x" * 600), (f"{number}.cls", b"%d\n" % number)]
    ]


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_samples_equal_those_of_webdataset(tmp_path, flavour):
    deep = "folder.v2/" * 12
    members = [
        ("folder.v2", {"type": tarfile.DIRTYPE}),
        ("README", b"no extension"),
        ("__meta__/stats.json", b"{}"),
        *(
            member
            for key in ["a", "./b", f"{deep}c", f"{deep}d", "é ü", "a"]
            for member in [
                (f"{key}.JPG", key.encode() * 99),
                (f"{key}.pipe", {"type": tarfile.FIFOTYPE}),
                (f"{key}.seg.png", b""),
            ]
        ),
    ]
    path = write(tmp_path / "shard", tar_bytes(members, flavour))
    with path.open("rb") as stream:
        files = (file | {"__url__": ""} for file in tar_file_iterator(stream))
        expected = [
            {"__key__": sample["__key__"].encode(), "jpg": sample["jpg"], "seg.png": b""}
            for sample in group_by_keys(files)
        ]
    assert len(expected) == 6
    assert rows(path, features=["__key__:bytes", "jpg:bytes", "seg.png:bytes"]) == expected


def test_long_names_and_hidden_files(tmp_path):
    key = "n" * 300
    members = [("._a.jpg", b"fork"), ("d/a.jpg", b"1"), ("d/._a.cls", b"fork"), ("d/a.cls", b"2")]
    members += [(f"{key}.jpg", b"3"), (f"{key}.cls", b"4")]
    for flavour in FLAVOURS[1:]:
        assert json_lines("cat", "--text", write(tmp_path / "a", tar_bytes(members, flavour))) == [
            {"__key__": "d/a", "jpg": "1", "cls": 2},
            {"__key__": key, "jpg": "3", "cls": 4},
        ]


def test_a_sample_ends_with_its_shard_or_archive(tmp_path):
    archive = tar_bytes([("same.txt", b"text")])
    write(tmp_path / "0.tar", archive)
    write(tmp_path / "1.tar", tar_bytes([]))
    write(tmp_path / "2.tgz", gzip.compress(archive + archive))
    assert column("txt:bytes", tmp_path) == [b"text"] * 3


def test_numbers_and_arrays(tmp_path):
    arrays = [np.arange(steps * 3, dtype=np.int16).reshape(steps, 3) for steps in (2, 1)]
    path = write(
        tmp_path / "a.tar",
        tar_bytes(
            [
                ("0.cls", b" -12\r\n"),
                ("0.score", b"2.5e-1"),
                ("0.npy", npy_bytes(arrays[0])),
                ("1.cls", b"+7"),
                ("1.npy", npy_bytes(arrays[1])),
            ]
        ),
    )
    assert column("cls:int8", path) == [-12, 7]
    assert column("score:float32,default=1", path) == [0.25, 1]
    padded = [[[0, 1, 2], [3, 4, 5]], [[0, 1, 2], [0, 0, 0]]]
    assert column("npy:int64[-1,3]", path) == column("npy:int32[-1,-1],list", path) == padded
    (report,) = json_lines("inspect", path, "--json")
    suggestions = [feature["suggestion"] for feature in report["features"]]
    assert "npy:int16[-1,3],mask=npy_mask" in suggestions
    assert run_suggested(path)["records"] == 2
    headrace("convert", path, "--output-format=tfrecord", "--output", tmp_path / "out")
    assert column("npy:int64[-1,3]", tmp_path / "out") == padded
    assert column("cls:int8", tmp_path / "out") == [-12, 7]


@pytest.mark.parametrize("value", [np.uint64(2**63), np.float64(1e300)])
def test_convert_names_the_sample_that_no_example_can_hold(tmp_path, value):
    members = [("fine.npy", npy_bytes(np.ones(2))), ("huge.npy", npy_bytes(np.array([value])))]
    path = write(tmp_path / "a.tar", tar_bytes(members))
    message = headrace(
        "convert", path, "--output-format=tfrecord", "--output", tmp_path / "out", status=1
    ).stderr
    assert 'a.tar: sample "huge": feature "npy" has a value that does not fit' in message


@pytest.mark.parametrize(
    ("member", "feature", "cause"),
    [
        (("b.txt", b"3"), "cls:int64", 'the record has "__key__", "txt"'),
        (("b.cls", b"cat"), "cls:int64", 'holds "cat"'),
        (("b.cls", b""), "cls:int64", "a whole number"),
        (("b.cls", b"9" * 20), "cls:int64", "a whole number"),
        (("b.cls", b"300"), "cls:uint8", "300, which does not fit"),
        (("b.cls", npy_bytes(np.int64(1))[:-1]), "cls:int64", "size is not"),
        (("b.cls", npy_bytes(np.array(300, ">i4"))), "cls:int8", "holds 300,"),
        (("b.cls", npy_bytes(np.array("text"))), "cls:int64", "a type that no column has"),
        (("b.cls", npy_bytes(np.ones((2, 3), int))), "cls:int64[-1,1]", "shape [2,3]"),
    ],
)
def test_a_member_that_does_not_fit(tmp_path, member, feature, cause):
    path = write(tmp_path / "a.tar", tar_bytes([("a.cls", b"1"), member, ("c.cls", b"2")]))
    message = headrace("run", path, "--feature", feature, status=1).stderr
    assert "a.tar: record 1 at offset 1024" in message
    assert cause in message
    assert 'sample "b"' in message
    assert [row is None for row in column(feature, path, "--on-error=skip")] == [False, True, False]


def overwritten(data, offset, patch):
    return data[:offset] + patch + data[offset + len(patch) :]


SAMPLE_BYTES = 2560
WHOLE = tar_bytes(labelled(6))
REPEATING = tar_bytes([*labelled(3), ("2.JPG", b""), *labelled(6)[6:]])
DAMAGED = {
    "repeated": (REPEATING, 'repeated: "JPG" (sample "2")', [0, 1, None, 3, 4, 5]),
    "cut in a member": (WHOLE[: 2 * SAMPLE_BYTES + 700], '(sample "2")', [0, 1, None]),
    "cut between members": (WHOLE[: 2 * SAMPLE_BYTES + 1536], '(sample "2")', [0, 1, None]),
    "cut between samples": (WHOLE[: 3 * SAMPLE_BYTES], "before the end", [0, 1, None]),
    "broken header": (
        overwritten(WHOLE, 2 * SAMPLE_BYTES, b"?"),
        "header is broken at offset 5120",
        [0, None, 3, 4, 5],
    ),
    "zeroed header": (
        overwritten(WHOLE, 2 * SAMPLE_BYTES, bytes(1024)),
        "header is broken",
        [0, None, 3, 4, 5],
    ),
    "unfinished download": (WHOLE[:6000] + bytes(2 << 20), "zeros", [0, 1, None]),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damage_is_named_and_can_be_skipped(tmp_path, damage):
    data, cause, labels = DAMAGED[damage]
    path = write(tmp_path / "a.tar", data)
    assert cause in headrace("run", path, status=1).stderr
    assert cause in headrace("verify", path, status=1).stdout
    assert column("cls:int64", path, "--on-error=skip") == labels
    shuffled = column("cls:int64", path, "--on-error=skip", "--shuffle=full")
    assert sorted(shuffled, key=str) == sorted(labels, key=str)
