"""JPEG with the build's libjpeg-turbo, and with a later one loaded in its place."""

import io
import os
import struct
from pathlib import Path

import numpy as np
import PIL
import pytest
from harness import HEADRACE, call, example, headrace, write_shard
from PIL import Image, features
from shards import column

FEATURE = "x:uint8[8,8,3],from=jpg,image,center_crop=20"


@pytest.fixture(params=["as built", "upgraded"])
def options(request):
    """Pillow's wheel carries release 3 with the binary interface of Debian's release 2."""
    if request.param == "as built":
        return {}
    found = list(Path(PIL.__file__).parents[1].glob("pillow.libs/libjpeg-*.so.62*"))
    if not found or not features.version("libjpeg_turbo").startswith("3."):
        pytest.skip("needs Pillow from a wheel that has libjpeg-turbo 3")
    environment = os.environ | {"LD_PRELOAD": str(found[0])}
    loaded = call(HEADRACE, "--version", env=os.environ | {"LD_DEBUG": "libs"}).stderr
    if "libjpeg.so.62" not in loaded:
        pytest.skip("this build has another binary interface of libjpeg")
    return {"env": environment}


def segment(marker, *body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + bytes(body)


def flat_jpeg(frame_marker, bits, scans):
    """32 x 32 pixels of mid grey. The only Huffman code is one zero bit, and means "no change"."""
    is_lossless = frame_marker == 0xC3
    tables = [segment(0xC4, kind, 1, *bytes(16)) for kind in (0x00, 0x10)]
    components = [byte for name in b"RGB" for byte in (name, 0x11, 0)]
    parts = [b"\xff\xd8", segment(0xDB, 0, *[1] * 64), *tables]
    parts.append(segment(frame_marker, bits, 0, 32, 0, 32, 3, *components))
    for names in scans:
        listed = [byte for name in names for byte in (name, 0)]
        parts.append(segment(0xDA, len(names), *listed, *((1, 0) if is_lossless else (0, 63)), 0))
        parts.append(bytes(len(names) * (128 if is_lossless else 4)))
    return b"".join(parts) + b"\xff\xd9"


@pytest.mark.parametrize("scans", [[b"RGB"], [b"R", b"G", b"B"]])
@pytest.mark.parametrize(
    ("marker", "bits", "cause"),
    [
        *((0xC3, bits, "lossless") for bits in (4, 8, 12, 16)),
        (0xC1, 12, "do not have 8 bits"),
        (0xC1, 16, "do not have 8 bits"),
    ],
)
def test_other_kinds_are_bad_images_and_harm_no_other(
    tmp_path, options, marker, bits, cause, scans
):
    images = flat_jpeg(marker, bits, scans), flat_jpeg(0xC1, 8, scans)
    path = write_shard(tmp_path / "a", *(example({"jpg": [image]}) for image in images))
    assert cause in headrace("run", path, "--feature", FEATURE, status=1, **options).stderr
    assert column(FEATURE, path, "--on-error=skip", **options) == [None, [[[128] * 3] * 8] * 8]


def test_a_baseline_image_has_pillows_pixels(tmp_path, options):
    noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(noise).save(file, "JPEG", quality=90)
    path = write_shard(tmp_path / "a", example({"jpg": [file.getvalue()]}))
    (pixels,) = column("x:uint8[32,32,3],from=jpg,image,center_crop=96", path, **options)
    assert np.array_equal(pixels, np.asarray(Image.open(file))[32:64, 32:64])
