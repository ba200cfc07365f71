"""What inspect suggests for images, and what verify --images finds."""

import io
import json
import tarfile

import harness
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from harness import example, write_shard
from PIL import Image

import headrace

IDS = np.array([[0, 7], [15, 255]], np.uint8).repeat(8, 0).repeat(8, 1)


def encode(image, kind):
    out = io.BytesIO()
    image.save(out, kind)
    return out.getvalue()


def palette_mask():
    image = Image.fromarray(IDS)
    image.putpalette(bytes(n * 37 % 256 for n in range(768)))
    return encode(image, "PNG")


NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (96, 80, 3), np.uint8))
JPEG, PNG, WEBP = (encode(NOISE, kind) for kind in ("JPEG", "PNG", "WEBP"))
PALETTE, GREY = palette_mask(), encode(Image.fromarray(IDS), "PNG")
DEEP = encode(Image.fromarray(np.full((8, 8), 1000, np.uint16)), "PNG")
PAGE = b"<html>Not found</html>"


def write_tar(path, samples):
    with tarfile.open(path, "w") as archive:
        for number, members in enumerate(samples):
            for name, value in members.items():
                info = tarfile.TarInfo(f"s{number}.{name}")
                info.size = len(value)
                archive.addfile(info, io.BytesIO(value))
    return path


def hinted(path):
    """The hints, and the batch that they read. The command must give the same ones."""
    report = headrace.inspect(path)
    features = json.loads(harness.headrace("inspect", path, "--json").stdout)["features"]
    assert [f["hint"] for f in features] == [key["hint"] for key in report.keys]
    printed = harness.headrace("inspect", path).stdout
    for name, text in report.hints.items():
        assert printed.count(f"'{name}:{text}'") == 1
        assert repr(report).count(f"{name!r}: {text!r}") == 1
    return report.hints, next(iter(headrace.Loader(path, report.hints, batch_size=8)))


def test_masks_keep_their_ids_and_deep_images_their_depth(tmp_path):
    sample = {"jpg": JPEG, "png": PALETTE, "seg.png": GREY, "scan.png": GREY, "depth.png": DEEP}
    hints, batch = hinted(write_tar(tmp_path / "a.tar", [sample] * 8))
    assert {name for name, text in hints.items() if "image=labels" in text} == {"png", "seg.png"}
    assert set(np.unique(batch["png"])) == {0, 7, 15, 255}
    assert np.array_equal(batch["png"], batch["seg.png"])
    assert (batch["depth.png"] == 1000).all()
    assert batch["jpg"].shape == batch["scan.png"].shape == (8, 224, 224, 3)


def test_a_grey_png_is_a_mask_only_beside_a_photo(tmp_path):
    hints, batch = hinted(write_tar(tmp_path / "a.tar", [{"jpg": JPEG, "png": GREY}] * 8))
    assert "image=labels" in hints["png"]
    assert set(np.unique(batch["png"])) == {0, 7, 15, 255}
    hints, _ = hinted(write_tar(tmp_path / "b.tar", [{"png": GREY}] * 8))
    assert "image=labels" not in hints["png"]


def test_a_flat_grey_png_beside_photos_is_a_mask_under_any_name(tmp_path):
    flat = encode(Image.fromarray(IDS).resize((320, 320), Image.Resampling.NEAREST), "PNG")
    sample = {"png": PNG, "gt.png": flat, "infrared.png": encode(NOISE.convert("L"), "PNG")}
    hints, batch = hinted(write_tar(tmp_path / "a.tar", [sample] * 8))
    assert [name for name, text in hints.items() if "image=labels" in text] == ["gt.png"]
    assert set(np.unique(batch["gt.png"])) == {0, 7, 15, 255}
    hints, _ = hinted(write_tar(tmp_path / "b.tar", [{"page.png": flat}] * 8))
    assert "image=labels" not in hints["page.png"]


def test_a_stray_does_not_blend_masks_or_flatten_depth(tmp_path):
    samples = [{"mask.png": GREY, "depth.png": DEEP}] * 8 + [{"mask.png": PNG, "depth.png": GREY}]
    _, batch = hinted(write_tar(tmp_path / "a.tar", samples))
    assert set(np.unique(batch["mask.png"])) == {0, 7, 15, 255}
    assert (batch["depth.png"] == 1000).all()


def test_a_mask_of_colours_is_not_blended(tmp_path):
    colours = encode(Image.fromarray(IDS).convert("RGB"), "PNG")
    _, batch = hinted(write_tar(tmp_path / "a.tar", [{"jpg": JPEG, "seg.png": colours}] * 8))
    assert set(np.unique(batch["seg.png"])) == {0, 7, 15, 255}


def test_endings_are_joined_only_if_no_sample_has_two(tmp_path):
    pictures = [{"jpg": JPEG}, {"png": PALETTE}, {"webp": WEBP}, {"jpg": JPEG}]
    samples = [picture | {"mask.png": GREY} for picture in pictures]
    hints, batch = hinted(write_tar(tmp_path / "a.tar", samples))
    assert set(hints) == {"image", "mask.png"}
    assert hints["image"].endswith(",from=jpg;png;webp")
    assert batch["image"].shape == (4, 224, 224, 3)

    samples = [{"jpg": JPEG, "mask.png": GREY, "png": PNG}, {"jpg": JPEG}, {"txt": b"none"}]
    hints, batch = hinted(write_tar(tmp_path / "b.tar", samples))
    assert batch["jpg_present"].tolist() == [True, True, False]
    assert batch["png_present"].tolist() == [True, False, False]


def test_tables_and_examples_get_hints_too(tmp_path):
    row = {"image": {"bytes": JPEG, "path": "a"}, "annotation": {"bytes": GREY, "path": "b"}}
    pq.write_table(pa.Table.from_pylist([row] * 8), tmp_path / "a.parquet")
    hints, batch = hinted(tmp_path / "a.parquet")
    assert set(hints) == {"image.bytes", "annotation.bytes"}
    assert set(np.unique(batch["annotation.bytes"])) == {0, 7, 15, 255}

    write_shard(tmp_path / "a.tfrecord", example({"text": [b"word " * 99], "m": [PALETTE]}))
    report = headrace.inspect(tmp_path / "a.tfrecord")
    assert [key["hint_kind"] for key in report.keys] == ["masks", "tokens"]
    assert report.hints["ids"] == "int32[-1],from=text,tokenize"
    assert "tokenizer=PATH" in repr(report)


def damaged_png():
    return PNG[:9000] + bytes([PNG[9000] ^ 1]) + PNG[9001:]


VALUES = [JPEG, JPEG[:-900], PNG, damaged_png(), WEBP, PAGE, DEEP, WEBP[:-99], PALETTE, b""]
BAD = [1, 3, 5, 7, 9]


def as_tar(folder):
    return write_tar(folder / "a.tar", [{"photo": v, "txt": b"x"} for v in VALUES]), "photo"


def as_examples(folder):
    write_shard(folder / "a.tfrecord", *(example({"n": [1], "photo": [v]}) for v in VALUES))
    return folder / "a.tfrecord", "photo"


def as_parquet(folder):
    rows = [{"n": "x", "image": {"bytes": value}} for value in VALUES]
    pq.write_table(pa.Table.from_pylist(rows), folder / "a.parquet")
    return folder / "a.parquet", "image.bytes"


def faults_in(path):
    *faults, total = harness.headrace("verify", path, "--images", status=1).stdout.splitlines()
    assert total.startswith(f"FAILED: {len(faults)} fault")
    return faults


@pytest.mark.parametrize("write", [as_tar, as_examples, as_parquet])
def test_verify_names_each_bad_image(tmp_path, write):
    path, key = write(tmp_path)
    assert harness.headrace("verify", path).stdout.startswith("OK")
    for number, fault in zip(BAD, faults_in(path), strict=True):
        assert fault.startswith(f"{path}: record {number}")
        assert f': key "{key}": ' in fault
        assert fault.endswith(f'(sample "s{number}")') == (write is as_tar)


def test_verify_finds_images_in_rare_keys_and_in_lists(tmp_path):
    samples = [{"txt": b"x"}] * 300 + [{"jpg": PAGE}, {"bin": PNG[:99]}, {"bin": PAGE, "x": JPEG}]
    first, second = faults_in(write_tar(tmp_path / "a.tar", samples))
    assert '"s300"' in first
    assert '"s301"' in second
    pq.write_table(pa.table({"frames": [[PNG, None], [JPEG, PNG[:99]]]}), tmp_path / "a.parquet")
    write_shard(tmp_path / "a.tfrecord", example({"f": [PNG]}), example({"f": [JPEG, PNG[:99]]}))
    for name in "a.parquet", "a.tfrecord":
        (fault,) = faults_in(tmp_path / name)
        assert ": record 1" in fault
        assert "cut short" in fault
    good = write_tar(tmp_path / "b.tar", [{"jpg": JPEG, "png": DEEP, "webp": WEBP}])
    assert harness.headrace("verify", good, "--images").stdout.startswith("OK: 1 record")


def test_verify_counts_the_bad_files_of_a_folder(tmp_path):
    (tmp_path / "cats").mkdir()
    for number, data in enumerate([JPEG, JPEG[:999], JPEG, PAGE, JPEG]):
        (tmp_path / "cats" / f"{number}.jpg").write_bytes(data)
    lines = harness.headrace("verify", tmp_path, "--images", status=1).stdout.splitlines()
    assert lines[-1] == "FAILED: 2 faults in 2 files of 1 shard; 3 good records"
