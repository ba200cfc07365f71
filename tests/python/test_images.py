"""Image features, against Pillow."""

import io
import os
import struct
import tarfile
import zlib
from pathlib import Path

import harness
import numpy as np
import pytest
from PIL import Image

import headrace

BILINEAR = Image.Resampling.BILINEAR
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def photo(width, height, seed=0):
    """Smooth colour with grain, which shows any shift or aliasing."""
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 256, (height // 12 + 2, width // 12 + 2, 3), dtype=np.uint8)
    smooth = np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))
    grain = rng.normal(0, 20, (height, width, 1))
    return Image.fromarray(np.clip(smooth + grain, 0, 255).astype(np.uint8))


def encode(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def decode(data, mode="RGB"):
    return Image.open(io.BytesIO(data)).convert(mode)


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(samples, colour_type, interlaced=False, extra=b""):
    """What Pillow cannot write: interlacing, and 16 bits of colour."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [*passes, (1, 0, 2, 1)] if interlaced else [(0, 0, 1, 1)]
    stored = samples.astype(samples.dtype.newbyteorder(">"))
    rows = [row for y, x, dy, dx in passes for row in stored[y::dy, x::dx] if row.size]
    height, width = samples.shape[:2]
    header = struct.pack(">IIBB2xB", width, height, 8 * samples.itemsize, colour_type, interlaced)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    body = b"".join(chunk(b"IDAT", data[at : at + 999]) for at in range(0, len(data), 999))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + extra + body + chunk(b"IEND", b"")


def as_ycck(cmyk):
    """The Adobe marker's last byte says how the four components are to be read."""
    at = cmyk.index(b"Adobe") + 11
    return cmyk[:at] + b"\x02" + cmyk[at + 1 :]


def with_black(image):
    return Image.merge(
        "CMYK", [*image.split(), image.convert("L").rotate(180).point(lambda v: v // 2)]
    )


def widened(samples):
    return samples.astype(np.uint16) * 256 + 99


PHOTO = photo(203, 157)
PIXELS = np.asarray(PHOTO)
JPEG = encode(PHOTO, quality=90)
PNG = encode(PHOTO, "PNG")
WEBP = encode(PHOTO, "WEBP")
KINDS = {
    "4:2:0": JPEG,
    "4:2:2": encode(PHOTO, subsampling=1),
    "4:4:4": encode(PHOTO, subsampling=0, optimize=True),
    "progressive": encode(PHOTO, progressive=True),
    "restart markers": encode(PHOTO, restart_marker_blocks=3),
    "grey": encode(PHOTO.convert("L")),
    "grey progressive": encode(PHOTO.convert("L"), progressive=True),
    "stored as RGB": encode(PHOTO, keep_rgb=True),
    "CMYK": encode(with_black(PHOTO)),
    "YCCK": as_ycck(encode(with_black(PHOTO), progressive=True)),
    "bytes after the end": JPEG + b"\0\0 and a note",
    "bytes between markers": JPEG.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "PNG": PNG,
    "PNG grey": encode(PHOTO.convert("L"), "PNG"),
    "PNG 1 bit": encode(PHOTO.convert("1"), "PNG"),
    "PNG grey and alpha": encode(Image.merge("LA", PHOTO.split()[:2]), "PNG"),
    "PNG alpha": encode(Image.merge("RGBA", [*PHOTO.split(), PHOTO.convert("L")]), "PNG"),
    "PNG palette": encode(PHOTO.quantize(200), "PNG", transparency=3),
    "PNG palette of 4 bits": encode(PHOTO.quantize(13), "PNG", bits=4),
    "PNG 16 bits": png(widened(PIXELS), 2),
    "PNG interlaced": png(PIXELS, 2, interlaced=True),
    "PNG interlaced grey": png(PIXELS[..., 0], 0, interlaced=True),
    "PNG interlaced 16 bits, alpha": png(widened(PIXELS[..., [0, 1, 2, 0]]), 6, interlaced=True),
    "WebP": WEBP,
    "WebP lossless": encode(PHOTO, "WEBP", lossless=True),
    "WebP alpha": encode(Image.merge("RGBA", [*PHOTO.split(), PHOTO.convert("L")]), "WEBP"),
    "WebP animated": encode(PHOTO, "WEBP", save_all=True, append_images=[PHOTO.rotate(180)]),
    "WebP animated lossless": encode(
        PHOTO, "WEBP", save_all=True, append_images=[PHOTO.rotate(180)], lossless=True
    ),
    "WebP with bytes after the end": WEBP + b"a note",
    "PNG with notes": png(PIXELS, 2, extra=chunk(b"tEXt", b"a\0b") * 2000 + chunk(b"abCd", b"")),
}


@pytest.fixture
def shard(tmp_path):
    def write(*images):
        path = tmp_path / "images.tfrecord"
        with headrace.Writer(path) as writer:
            for image in images:
                writer.write(image if isinstance(image, dict) else {"jpg": image})
        return path

    return write


def read(path, column, modifiers="", **options):
    feature = f"{column},from=jpg,image{modifiers and ','}{modifiers}"
    return np.concatenate(
        [batch["x"] for batch in headrace.Loader(path, {"x": feature}, **options)]
    )


def difference(ours, theirs):
    return np.abs(ours.astype(float) - np.asarray(theirs))


def center_crop(image, side, width, height, resample=BILINEAR):
    """torchvision's Resize(side) and CenterCrop."""
    size = [int(side * each / min(image.size)) for each in image.size]
    left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
    return image.resize(size, resample).crop((left, top, left + width, top + height))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_decodes_and_resizes_as_in_pillow(shard, kind):
    path = shard(KINDS[kind])
    rgb, grey = decode(KINDS[kind]), decode(KINDS[kind]).convert("L")
    assert difference(read(path, "uint8[157,203,3]")[0], rgb).max() <= 1
    for column, modifiers, expected in [
        ("uint8[224,224,3]", "", rgb.resize((224, 224), BILINEAR)),
        ("uint8[37,50,3]", "full_scale", rgb.resize((50, 37), BILINEAR)),
        ("uint8[64,61,3]", "full_scale,center_crop=120", center_crop(rgb, 120, 61, 64)),
    ]:
        assert difference(read(path, column, modifiers)[0], expected).max() <= 2
    ours = read(path, "uint8[90,70]", "full_scale")[0]
    assert difference(ours, grey.resize((70, 90), BILINEAR)).mean() < 0.5


def test_sixteen_bits_of_grey_keep_their_high_byte(shard):
    ours = read(shard(png(widened(PIXELS[..., 0]), 0)), "uint8[157,203,1]")
    assert np.array_equal(ours[0], PIXELS[..., :1])


@pytest.mark.parametrize("size", [(224, 224), (1, 1), (33, 7), (5, 300)])
def test_images_of_any_size_resize_as_in_pillow(shard, size):
    sizes = [(1, 1), (2, 3), (500, 375), (333, 500), (17, 1200), (1601, 9), (224, 224), (225, 447)]
    images = [encode(photo(*each), kind) for each in sizes for kind in ("JPEG", "PNG")]
    images += [png(np.asarray(photo(*each)), 2, interlaced=True) for each in sizes[:2]]
    path = shard(*images)
    column, side = f"uint8[{size[1]},{size[0]},3]", max(size) + 32
    whole = read(path, column, "full_scale")
    middle = read(path, column, f"full_scale,center_crop={side}")
    for data, ours, our_middle in zip(images, whole, middle, strict=True):
        assert difference(ours, decode(data).resize(size, BILINEAR)).max() <= 2
        assert difference(our_middle, center_crop(decode(data), side, *size)).max() <= 2


@pytest.mark.parametrize("size", [(224, 224), (1, 1), (33, 7), (5, 300)])
@pytest.mark.parametrize(("name", "most"), [("bicubic", 4), ("nearest", 0)])
def test_the_other_filters_are_pillows(shard, size, name, most):
    sizes = [(1, 1), (2, 3), (500, 375), (640, 480), (17, 1200), (1601, 9), (224, 224), (100, 160)]
    images = [encode(photo(*each), kind) for each in sizes for kind in ("JPEG", "PNG")]
    path, resample = shard(*images), Image.Resampling[name.upper()]
    column, side = f"uint8[{size[1]},{size[0]},3]", max(size) + 32
    whole = read(path, column, f"full_scale,filter={name}")
    middle = read(path, column, f"full_scale,filter={name},center_crop={side}")
    for data, ours, our_middle in zip(images, whole, middle, strict=True):
        assert difference(ours, decode(data).resize(size, resample)).max() <= most
        expected = center_crop(decode(data), side, *size, resample)
        assert difference(our_middle, expected).max() <= most


@pytest.mark.parametrize("name", ["bicubic", "nearest"])
def test_the_other_filters_stay_close_to_pillows_on_large_jpegs(shard, name):
    images = [encode(photo(side * 4 // 3, side), quality=90) for side in (230, 900, 1350, 2701)]
    rows = read(shard(*images), "uint8[224,224,3]", f"filter={name}")
    for data, ours in zip(images, rows, strict=True):
        expected = decode(data).resize((224, 224), Image.Resampling[name.upper()])
        assert difference(ours, expected).mean() < 1


def test_every_level_is_normalised_exactly(shard):
    levels = np.arange(256, dtype=np.uint8).repeat(60).reshape(256, 20, 3)
    path = shard(encode(Image.fromarray(levels), "PNG"))
    unit = levels.transpose(2, 0, 1).astype(np.float32) / 255
    assert np.array_equal(read(path, "float32[3,256,20]")[0], unit)
    normal = (unit - np.float32(0.4)) / np.float32(0.3)
    assert np.array_equal(read(path, "float32[3,256,20]", "mean=0.4,std=0.3")[0], normal)


def test_center_crop_with_no_size_just_covers_the_shape(shard):
    ours = read(shard(PNG), "uint8[100,100,3]", "center_crop")[0]
    assert difference(ours, center_crop(PHOTO, 100, 100, 100)).max() <= 2
    ours = read(shard(PNG), "uint8[21,203,3]", "center_crop")[0]
    assert np.array_equal(ours, PIXELS[68:89])


@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"progressive": True}])
@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_a_reduced_scale_is_pillows_draft(shard, reduction, options):
    data = encode(photo(803, 605), **options)
    width, height = 700 // reduction, 600 // reduction
    draft = Image.open(io.BytesIO(data))
    draft.draft("RGB", (width, height))
    expected = draft.resize((width, height), BILINEAR, (0, 0, 803 / reduction, 605 / reduction))
    path, column = shard(data), f"uint8[{height},{width},3]"
    assert difference(read(path, column)[0], expected).max() <= 2
    assert difference(read(path, column, "full_scale")[0], expected).max() > 2


def ruler(width, height):
    """Each pixel holds its own place, so that an enlarged crop's corners tell its box."""
    y, x = np.mgrid[:height, :width].astype(np.uint8)
    return encode(Image.fromarray(np.dstack([x, y, x])), "PNG")


def crop_of(shown):
    """The box that a view of a ruler shows, and whether it is flipped."""
    (first, top, _), (last, bottom, _) = shown[0, 0].tolist(), shown[-1, -1].tolist()
    return (min(first, last), top, max(first, last) + 1, bottom + 1), first > last


@pytest.mark.parametrize(
    "kind",
    ["4:2:0", "4:2:2", "progressive", "YCCK", "PNG", "PNG interlaced", "WebP", "WebP lossless"],
)
def test_a_random_crop_is_pillows_crop_and_is_shared_with_another_key(shard, kind):
    path = shard(*[{"jpg": KINDS[kind], "ruler": ruler(*PHOTO.size)}] * 60)
    modifiers = "image,random_crop,flip,full_scale"
    features = {"jpg": f"uint8[64,48,3],{modifiers}", "ruler": f"uint8[157,203,3],{modifiers}"}
    (batch,) = headrace.Loader(path, features, batch_size=60)
    for ours, shown in zip(batch["jpg"], batch["ruler"], strict=True):
        box, flipped = crop_of(shown)
        expected = decode(KINDS[kind]).crop(box).resize((48, 64), BILINEAR)
        assert difference(ours[:, ::-1] if flipped else ours, expected).max() <= 2


def test_a_random_crop_at_a_reduced_scale_shows_the_same_place(shard):
    path = shard(*[encode(photo(100, 80).resize((1203, 901), BILINEAR), quality=95)] * 30)
    reduced = read(path, "uint8[96,96,3]", "random_crop,flip")
    full = read(path, "uint8[96,96,3]", "random_crop,flip,full_scale")
    assert 0 < difference(reduced, full).mean(axis=(1, 2, 3)).max() < 2.5


def crops(path, modifiers):
    boxes, flips = zip(*map(crop_of, read(path, "uint8[96,128,3]", modifiers)), strict=True)
    left, top, right, bottom = np.array(boxes).T
    return left, top, right - left, bottom - top, np.array(flips)


def test_random_crops_have_torchvisions_distribution(shard):
    rng = np.random.default_rng(1)
    area = 128 * 96 * rng.uniform(0.08, 1, 200_000)
    aspect = np.exp(rng.uniform(np.log(3 / 4), np.log(4 / 3), area.size))
    sides = np.round(np.sqrt([area * aspect, area / aspect]))
    expected = sides[:, (sides[0] <= 128) & (sides[1] <= 96)]
    left, top, width, height, flips = crops(shard(*[ruler(128, 96)] * 3000), "random_crop,flip")
    cuts = [0.1, 0.3, 0.5, 0.7, 0.9]
    for measure in (np.multiply, np.divide):
        theirs = np.quantile(measure(*expected), cuts)
        shares = [np.mean(measure(width, height) < cut) for cut in theirs]
        assert shares == pytest.approx(cuts, abs=0.03)
    assert np.mean(left + width / 2) == pytest.approx(64, abs=1)
    assert np.mean(top + height / 2) == pytest.approx(48, abs=1)
    assert flips.mean() == pytest.approx(0.5, abs=0.03)


def test_the_ranges_of_a_random_crop_can_be_set(shard):
    path = shard(*[ruler(128, 96)] * 50)
    _, _, width, height, flips = crops(path, "random_crop=[0.25,0.25],aspect=[3,3]")
    assert (set(width), set(height), set(flips)) == ({96}, {32}, {False})
    fallback = crops(path, "random_crop=[1,1],aspect=[0.25,0.5]")
    assert [set(each) for each in fallback[:4]] == [{40}, {0}, {48}, {96}]


def test_views_of_one_key_differ(shard):
    view = "uint8[32,32,3],from=jpg,image,random_crop"
    features = {"plain": "uint8[8,8,3],from=jpg,image", "a": view, "b": view}
    (batch,) = headrace.Loader(shard(*[JPEG] * 16), features)
    assert all(not np.array_equal(a, b) for a, b in zip(batch["a"], batch["b"], strict=True))
    assert np.array_equal(batch["a"], read(shard(*[JPEG] * 16), "uint8[32,32,3]", "random_crop"))


def test_layouts_and_types_hold_the_same_pixels(shard):
    path = shard(JPEG, PNG, KINDS["grey"])
    pixels = read(path, "uint8[45,70,3]", "random_crop,flip")
    planes = pixels.transpose(0, 3, 1, 2)
    assert np.array_equal(read(path, "uint8[3,45,70]", "random_crop,flip"), planes)
    unit = pixels.astype(np.float32) / 255
    assert np.array_equal(read(path, "float32[45,70,3]", "random_crop,flip"), unit)
    normal = ((unit - np.float32(MEAN)) / np.float32(STD)).transpose(0, 3, 1, 2)
    modifiers = f"random_crop,flip,mean={MEAN},std={STD}"
    assert np.array_equal(read(path, "float32[3,45,70]", modifiers), normal)
    assert np.array_equal(read(path, "float16[3,45,70]", modifiers), normal.astype(np.float16))
    grey = read(path, "uint8[1,45,70]").astype(np.float32)
    assert np.array_equal(read(path, "float32[1,45,70]", "mean=0.5,std=0.5"), grey / 255 * 2 - 1)


def test_seed_and_position_alone_fix_the_pixels(shard):
    path = shard(*KINDS.values())
    job = path, "uint8[40,40,3]", "random_crop,flip"
    options = {"epochs": 2, "splits": 2, "drop_remainder": True, "seed": 5}
    expected = read(*job, batch_size=6, threads=1, **options)
    assert not np.array_equal(expected[:30], expected[30:])
    assert not np.array_equal(expected, read(*job, batch_size=6, **options | {"seed": 6}))
    assert np.array_equal(expected[18:], read(*job, batch_size=6, start_step=3, **options))
    ranks = [read(*job, batch_size=2, rank=rank, world_size=3, **options) for rank in range(3)]
    steps = np.concatenate([rank.reshape(10, 2, -1) for rank in ranks], axis=1)
    assert np.array_equal(steps.ravel(), expected.ravel())
    assert np.array_equal(expected, read(*job, batch_size=6, threads=4, **options))


def test_the_processors_features_change_no_byte(shard):
    job = ["run", shard(*KINDS.values()), "--print", "--epochs=3"]
    for name, column in {"a": "[12,12,3]", "b": "[3,41,50]", "c": "[30,9]"}.items():
        job.append(f"--feature={name}:uint8{column},from=jpg,image,random_crop,flip")
    portable = os.environ | {"HEADRACE_CPU": "portable", "JSIMD_FORCENONE": "1"}
    assert len(batches := harness.json_lines(*job)) == 3
    assert (batches == harness.json_lines(*job, env=portable)) is True  # No diff of megabytes.


def with_size(jpeg, width, height):
    at = jpeg.index(b"\xff\xc0") + 5
    return jpeg[:at] + struct.pack(">HH", height, width) + jpeg[at + 4 :]


def with_more_scans(jpeg):
    last = jpeg[jpeg.rindex(b"\xff\xda") : -2]
    return jpeg[:-2] + last * 600 + jpeg[-2:]


SOLID = encode(Image.new("L", (64, 64)), progressive=True)
BROKEN = {
    "is empty": b"",
    'not a JPEG, a PNG or a WebP: it starts with "GIF8': encode(PHOTO, "GIF"),
    "JPEG that is cut short, after 100 bytes": JPEG[:100],
    "JPEG that is cut short": JPEG[:-20],
    "PNG that is cut short": PNG[:-20],
    "WebP that is cut short": WEBP[:-20],
    "WebP that cannot be decoded: its compressed data is damaged": WEBP[:23] + b"???" + WEBP[26:],
    "its first frame does not have the size of its canvas": KINDS["WebP animated"][:24]
    + b"\xff"
    + KINDS["WebP animated"][25:],
    "premature end of data segment": JPEG[:2000] + JPEG[-2:],
    "Quantization table 0x00 was not defined": JPEG.replace(b"\xff\xdb", b"\xff\xfe"),
    "far more scans": with_more_scans(SOLID),
    "does not match its checksum": PNG[:-99] + b"?" + PNG[-98:],
    "PNG that cannot be decoded: invalid color type": png(PIXELS, 5),
    "PNG that cannot be decoded: IDAT stream": png(PIXELS[..., 0] * 0, 2),
    "JPEG of 60000 x 50000 pixels, but pixel_limit is 200000000": with_size(JPEG, 60000, 50000),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_image_is_named_or_skipped_and_nothing_is_printed(shard, capfd, cause):
    path = shard(JPEG, BROKEN[cause], PNG)
    with pytest.raises(headrace.MismatchError) as caught:
        read(path, "uint8[32,32,3]", "center_crop=64")
    assert str(caught.value).startswith(f"{path}: record 1 at offset ")
    assert 'feature "jpg" ' in str(caught.value)
    assert cause in str(caught.value)
    with pytest.warns(headrace.SkippedRecordWarning, match="record 1"):
        (batch,) = headrace.Loader(path, {"jpg": "uint8[157,203,3],image"}, on_error="skip")
    assert batch["__valid__"].tolist() == [True, False, True]
    assert np.array_equal(batch["jpg"][1], batch["jpg"][0])
    assert np.array_equal(batch["jpg"][2], PIXELS)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("data", [JPEG, PNG, WEBP], ids=["JPEG", "PNG", "WebP"])
def test_the_pixel_limit_is_exact(shard, data):
    assert len(read(shard(data), "uint8[8,8,3]", f"pixel_limit={203 * 157}")) == 1
    with pytest.raises(headrace.MismatchError, match="203 x 157 pixels, but pixel_limit is 31870"):
        read(shard(data), "uint8[8,8,3]", f"pixel_limit={203 * 157 - 1}")


def test_an_image_beyond_the_memory_limit_is_named_and_never_skipped(shard):
    large = Image.new("RGB", (4000, 4000), "red")
    options = {"memory_limit": "24MiB", "on_error": "skip"}
    assert read(shard(encode(large)), "uint8[8,8,3]", "full_scale", **options)[0, 4, 4, 0] > 250
    with pytest.raises(headrace.LimitError, match=r"record 1 .*decoding the image .* is 24.0 MiB"):
        read(shard(JPEG, encode(large, progressive=True)), "uint8[8,8,3]", **options)


def test_what_libwebp_allocates_is_counted(shard):
    large = Image.new("RGB", (2500, 2500), "red")
    job = "uint8[8,8,3]", "random_crop=[0.01,0.01]"
    assert (
        read(shard(encode(large, "WEBP", method=0)), *job, memory_limit="24MiB")[0, 4, 4, 0] > 250
    )
    with pytest.raises(headrace.LimitError, match="decoding the image"):
        read(shard(encode(large, "WEBP", lossless=True, method=0)), *job, memory_limit="24MiB")


@pytest.fixture
def tar(tmp_path):
    def write(*images):
        with tarfile.open(tmp_path / "images.tar", "w") as archive:
            for number, image in enumerate(images):
                member = tarfile.TarInfo(f"n{number}.jpg")
                member.size = len(image)
                archive.addfile(member, io.BytesIO(image))
        return tmp_path / "images.tar"

    return write


def test_a_tar_member_is_decoded_by_its_content_and_named_when_broken(tar):
    assert np.array_equal(read(tar(JPEG, PNG), "uint8[157,203,3]")[1], PIXELS)
    with pytest.raises(headrace.MismatchError, match=r'images\.tar: .* cut short.*sample "n1"'):
        read(tar(JPEG, PNG[:999]), "uint8[8,8,3]")


@pytest.mark.parametrize("writer", ["shard", "tar"])
def test_inspect_says_how_to_decode_images(request, writer):
    write = request.getfixturevalue(writer)
    assert "For images" not in harness.headrace("inspect", write(b"a", b"b", PNG)).stdout
    assert [key["images"] for key in headrace.inspect(write(JPEG, b"a", PNG)).keys][-1] == 2
    lines = harness.headrace("inspect", write(JPEG, b"a", PNG)).stdout.splitlines()
    (advice,) = [line.split()[-1].strip("'") for line in lines if "For images" in line]
    (batch,) = headrace.Loader(write(JPEG, PNG), dict([advice.split(":", 1)]))
    assert batch["jpg"].shape == (2, 224, 224, 3)


def test_a_missing_image_takes_its_default(shard):
    path = shard({"jpg": PNG}, {"other": 1})
    (batch,) = headrace.Loader(path, {"jpg": "float32[3,8,8],image,default=-1,present=has"})
    assert batch["has"].tolist() == [True, False]
    assert (batch["jpg"][0] >= 0).all()
    assert (batch["jpg"][1] == -1).all()
    with pytest.raises(headrace.MismatchError, match=r'"jpg" is missing.*the record has "other"'):
        read(path, "uint8[8,8,3]")


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("t2r-pose-jpeg.tfrecord", "state/image"),
        ("caltech256-dotdirs.tar", "jpg"),
        ("nemo-pax-00000.tar", "jpg"),
        ("wds-sample.tgz", "png"),
    ],
)
def test_other_peoples_images(name, key):
    if "HEADRACE_REAL_DATA" not in os.environ:
        pytest.skip("set HEADRACE_REAL_DATA to a folder of other people's files")
    features = {"data": f"bytes,from={key}", "x": f"uint8[50,60,3],from={key},image,full_scale"}
    (batch,) = headrace.Loader(
        Path(os.environ["HEADRACE_REAL_DATA"], name), features, batch_size=999
    )
    for data, ours in zip(batch["data"], batch["x"], strict=True):
        assert difference(ours, decode(bytes(data)).resize((60, 50), BILINEAR)).max() <= 2


def test_the_time_for_images_is_told_apart(tmp_path):
    picture = encode(photo(900, 900))
    (tmp_path / "a.tfrecord").write_bytes(
        harness.framed(harness.example({"image": [picture]})) * 64
    )

    def stats(feature):
        loader = headrace.Loader(tmp_path, {"image": feature}, batch_size=4, threads=1)
        assert sum(1 for _ in loader) == 16
        return loader.stats()

    decoded = stats("uint8[64,64,3],image")
    assert decoded["build_ns"] / 2 < decoded["image_ns"] <= decoded["build_ns"]
    assert decoded["bottleneck"] == "decoding images"
    assert stats("bytes")["image_ns"] == 0
