"""Orientation, masks, depth, letterboxes and boxes, against Pillow."""

import io
import struct
import tarfile
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageOps
from test_images import JPEG, PHOTO, PIXELS, chunk, difference, encode, photo, png, read, shard

import headrace

__all__ = ["shard"]  # A fixture.

BILINEAR, NEAREST = Image.Resampling.BILINEAR, Image.Resampling.NEAREST
IDS = np.random.default_rng(0).choice(np.uint8([0, 7, 15, 255]), (157, 203))


def exif(orientation):
    tags = Image.Exif()
    tags[271], tags[274] = "A maker", orientation
    return tags


def upright(data):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(data)))


def palette_png(ids, **options):
    image = Image.fromarray(ids)
    image.putpalette(np.random.default_rng(1).integers(0, 256, 768, dtype=np.uint8).tobytes())
    return encode(image, "PNG", **options)


def load(path, **features):
    (batch,) = headrace.Loader(path, features, batch_size=999)
    return batch


def labels(path, column, modifiers=""):
    return load(path, x=f"{column},from=jpg,image=labels{modifiers}")["x"]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_with_an_orientation_is_read_as_its_upright_picture(shard, kind, orientation):
    data = encode(PHOTO, kind, exif=exif(orientation))
    path = shard(*[{"jpg": data, "png": encode(upright(data), "PNG")}] * 8)
    for column, most in [
        ("uint8[-1,-1,3]", 0),
        ("uint8[3,-1,-1],random_crop,flip", 0),
        ("uint8[50,70,3],random_crop,flip,full_scale", 2),
        ("float32[3,50,70],center_crop=90,filter=nearest", 0),
        ("uint8[90,77,3],letterbox,flip,filter=bicubic,full_scale", 4),
    ]:
        batch = load(path, jpg=f"{column},image", png=f"{column},image,ignore_exif")
        assert difference(batch["jpg"], batch["png"]).max() <= most, column
    stored = Image.open(io.BytesIO(data))
    assert np.array_equal(read(path, "uint8[157,203,3]", "ignore_exif")[0], stored)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_reduced_scale_shows_the_same_place_in_any_orientation(shard, orientation):
    large = photo(100, 80).resize((1203, 901), BILINEAR)
    path = shard(*[encode(large, quality=95, exif=exif(orientation))] * 8)
    reduced = read(path, "uint8[96,96,3]", "random_crop,flip")
    full = read(path, "uint8[96,96,3]", "random_crop,flip,full_scale")
    assert 0 < difference(reduced, full).mean(axis=(1, 2, 3)).max() < 2.5


def tiff(order="<", offset=8, count=1, kind=3, value=6):
    start = b"II*\0" if order == "<" else b"MM\0*"
    stored = struct.pack(order + ("H2x" if kind == 3 else "I"), value)
    return start + struct.pack(order + "IHHHI", offset, count, 274, kind, 1) + stored


def test_exif_is_read_in_either_byte_order_and_ignored_when_broken(shard):
    turned = [tiff(), tiff(">"), tiff(">", kind=4), tiff(count=900), b"Exif\0\0" + tiff()]
    broken = [tiff()[:size] for size in range(len(tiff()))]
    broken += [tiff(offset=2**32 - 1), tiff(value=9), tiff(kind=2), tiff(count=0), b"?" + tiff()]
    images = [png(PIXELS[:2, :3], 2, extra=chunk(b"eXIf", block)) for block in turned + broken]
    sizes = load(shard(*images), jpg="uint8[4,4,3],image,original_size=size")["size"]
    assert sizes.tolist() == [[3, 2]] * len(turned) + [[2, 3]] * len(broken)


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("colour_type", "samples"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_sixteen_bits_are_kept(shard, colour_type, samples, interlaced):
    stored = np.random.default_rng(2).integers(0, 65536, (21, 34, samples), dtype=np.uint16)
    rgb = stored[..., :3] if samples >= 3 else stored[..., [0, 0, 0]]
    path = shard(png(stored, colour_type, interlaced))
    assert np.array_equal(read(path, "uint16[21,34,3]")[0], rgb)
    assert np.array_equal(read(path, "uint8[21,34,3]")[0], rgb >> 8)
    assert difference(read(path, "uint16[21,34]")[0], rgb @ [0.299, 0.587, 0.114]).max() <= 1
    normal = ((rgb.astype(np.float32) / 65535 - np.float32(0.4)) / np.float32(0.3)).transpose(
        2, 0, 1
    )
    assert np.array_equal(read(path, "float32[3,21,34]", "mean=0.4,std=0.3")[0], normal)
    assert np.array_equal(
        read(path, "float16[3,-1,-1]", "mean=0.4,std=0.3")[0], normal.astype(np.float16)
    )


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "nearest"])
@pytest.mark.parametrize("size", [(50, 37), (300, 224)])
def test_a_depth_map_is_resized_at_its_depth(shard, name, size):
    depth = PIXELS[..., 0].astype(np.uint16) * 37 + 5000
    expected = Image.fromarray(np.float32(depth)).resize(size, Image.Resampling[name.upper()])
    ours = read(shard(png(depth, 0)), f"uint16[{size[1]},{size[0]}]", f"filter={name}")[0]
    assert difference(ours, expected).max() <= 2


def test_eight_bits_fill_the_range_of_uint16(shard):
    ours = read(shard(encode(PHOTO, "PNG")), "uint16[3,157,203]")[0]
    assert np.array_equal(ours, PIXELS.transpose(2, 0, 1).astype(np.uint16) * 257)


def packed_png(ids, bits, colour_type, interlaced):
    """Pillow writes neither grey of 2 or 4 bits nor interlacing."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    passes = [*passes, (1, 0, 2, 1)] if interlaced else [(0, 0, 1, 1)]
    rows = [row for y, x, dy, dx in passes for row in ids[y::dy, x::dx]]
    packed = [np.packbits(np.unpackbits(row[:, None], axis=1)[:, 8 - bits :]) for row in rows]
    header = struct.pack(">IIBB2xB", *ids.shape[::-1], bits, colour_type, interlaced)
    palette = chunk(b"PLTE", bytes(3 << bits)) if colour_type == 3 else b""
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in packed)))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + palette + data + chunk(b"IEND", b"")


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("colour_type", [0, 3])
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_labels_are_the_stored_numbers(shard, bits, colour_type, interlaced):
    ids = np.random.default_rng(bits).integers(0, 1 << bits, (37, 45), dtype=np.uint8)
    path = shard(packed_png(ids, bits, colour_type, interlaced))
    assert np.array_equal(labels(path, "uint8[37,45]")[0], ids)
    for size in (20, 11), (64, 100):
        expected = Image.fromarray(ids).resize(size, NEAREST)
        assert np.array_equal(labels(path, f"int64[1,{size[1]},{size[0]}]")[0, 0], expected)


@pytest.mark.parametrize("dtype", ["uint16", "int32", "uint32", "int64", "uint64"])
def test_labels_may_have_sixteen_bits(shard, dtype):
    ids = IDS.astype(np.uint16) * 257
    ours = labels(shard(png(ids, 0), png(np.dstack([ids, ~ids]), 4)), f"{dtype}[-1,-1]")
    assert ours.dtype == dtype
    assert np.array_equal(ours, [ids, ids])


@pytest.mark.parametrize(
    ("data", "dtype", "cause"),
    [
        (encode(PHOTO, "PNG"), "uint8", "PNG of RGB colours, but image=labels needs a grey or"),
        (encode(PHOTO.convert("L")), "uint8", "JPEG's losses invent classes"),
        (palette_png(IDS), "int8", "holds the label 255, which does not fit int8"),
        (png(np.full((4, 4), 256, np.uint16), 0), "uint8", "label 256, which does not fit uint8"),
    ],
    ids=["RGB", "JPEG", "int8", "uint8"],
)
def test_what_cannot_be_labels_is_refused(shard, data, dtype, cause):
    with pytest.raises(headrace.MismatchError, match=f"record 0 .*{cause}"):
        labels(shard(data), f"{dtype}[8,8]")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("shape", ["64,64", "-1,-1"])
def test_a_mask_follows_its_photo(shard, orientation, shape):
    coarse = np.random.default_rng(3).integers(0, 4, (5, 6), dtype=np.uint8)
    ids = np.asarray(Image.fromarray(coarse).resize((603, 501), NEAREST))
    jpg = encode(Image.fromarray(ids * 80), quality=95, exif=exif(orientation))
    tagged = palette_png(ids, exif=exif(orientation))
    masks = [palette_png(ids), tagged] + [encode(upright(tagged), "PNG")] * (orientation >= 5)
    depth = png(ids.astype(np.uint16), 0)
    path = shard(*[{"jpg": jpg, "png": mask, "depth": depth} for mask in masks] * 4)
    view = "random_crop=[0.3,1],flip"
    batch = load(
        path,
        png=f"int64[{shape}],image=labels,{view}",
        jpg=f"uint8[{shape},3],image,{view}",
        depth=f"uint16[{shape}],image,filter=nearest,{view}",
    )
    assert np.array_equal(batch["png"], batch["depth"])
    agreement = (np.round(batch["jpg"][..., 0] / 80) == batch["png"]).mean(axis=(1, 2))
    assert agreement.min() >= (1 if shape == "-1,-1" else 0.9)  # Resizing blends the photo's edges.


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_any_untagged_image_follows_a_photo_of_its_very_size(shard, mode, kind):
    picture = PHOTO.convert(mode)
    record = {
        "jpg": encode(PHOTO, exif=exif(6)),
        "same": encode(picture, kind),
        "other": encode(picture.crop((0, 0, 200, 157)), kind),
        "tagged": encode(picture, kind, exif=exif(1)),
    }
    batch = load(shard(record), **dict.fromkeys(record, "uint8[-1,-1,3],image"))
    for name, turns in {"same": -1, "other": 0, "tagged": 0}.items():
        stored = upright(record[name]).convert("RGB")
        assert difference(batch[name][0], np.rot90(stored, turns)).max() <= 1


@pytest.mark.parametrize("column", ["uint16[32,32]", "float32[1,32,32]", "uint16[-1,-1]"])
@pytest.mark.parametrize("policy", ["rand_augment", "trivial_augment"])
def test_a_photo_is_not_rotated_away_from_its_depth_map(shard, column, policy):
    features = {"jpg": f"uint8[32,32,3],image,{policy}", "depth": f"{column},image"}
    record = {"jpg": encode(PHOTO), "depth": png(IDS.astype(np.uint16), 0)}
    with pytest.raises(headrace.Error, match='"depth" is a depth map, which would not follow'):
        load(shard(record), **features)
    scan = png(np.full((32, 32), 999, np.uint16), 0)
    assert load(shard(record | {"depth": scan}), **features)["depth"].size == 32 * 32


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_small_depth_map_and_mask_take_their_photos_random_crop(shard, orientation):
    columns = png(np.tile(np.arange(101, dtype=np.uint16) * 100, (78, 1)), 0)
    record = {"jpg": encode(PHOTO, exif=exif(orientation)), "depth": columns, "mask": columns}
    batch = load(
        shard(*[record] * 300),
        mask="int32[32,32],image=labels,random_crop,crop_box=mask_box",
        depth="uint16[32,32],image,random_crop,crop_box=depth_box",
        jpg="uint8[32,32,3],image,random_crop,crop_box=box",
    )
    assert np.array_equal(batch["mask_box"], batch["depth_box"])
    assert np.abs(batch["depth_box"] - batch["box"] / 2).max() < 2
    assert difference(batch["depth"], batch["mask"]).max() <= 100


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("size", [(50, 38), (64, 64), (400, 310)])
@pytest.mark.parametrize(
    "view", ["random_crop,flip", "center_crop=40", "letterbox,flip", "letterbox,random_crop"]
)
def test_a_mask_of_another_size_shows_its_photos_part(shard, view, size, orientation):
    places = np.arange(size[0] * size[1]).reshape(size[::-1]) % size[0]
    jpg = encode(PHOTO, exif=exif(orientation))
    path = shard(*[{"jpg": jpg, "png": png(places.astype(np.uint16), 0)}] * 300)
    pad = ",pad=-1" if "letterbox" in view else ""
    batch = load(
        path,
        jpg=f"uint8[32,32,3],image,{view},crop_box=box,flipped=flipped,original_size=size",
        png=f"int32[32,32],image=labels,{view}{pad}",
    )
    # Each label is its own stored column, which orientation 6 makes the upright row.
    axis = int(orientation == 6)
    start, length = batch["box"][:, [axis]], batch["box"][:, [axis + 2]]
    shares = (start + (np.arange(32) + 0.5) * length / 32) / batch["size"][:, [1 - axis]]
    masks = np.where(batch["flipped"][:, None, None], batch["png"][..., ::-1], batch["png"])
    columns = masks.max(axis=1 + axis)
    assert np.abs(columns + 0.5 - shares * size[0])[columns >= 0].max() <= 1.01


@pytest.mark.parametrize(
    ("for_photo", "for_mask"),
    [
        ("[8,8,3],random_crop,flip", "[8,8]"),
        ("[8,8,3],random_crop,flip", "[-1,-1]"),
        ("[8,8,3],random_crop,flip", "[8,8],random_crop"),
        ("[8,8,3]", "[8,8],flip"),
        ("[8,8,3],random_crop=[0.5,1]", "[8,8],random_crop"),
        ("[8,8,3],random_crop,aspect=[1,1]", "[8,8],random_crop"),
        ("[8,8,3],letterbox", "[8,8]"),
        ("[8,8,3],letterbox", "[8,9],letterbox"),
        ("[8,8,3],center_crop=10", "[8,8],center_crop"),
    ],
)
def test_a_mask_that_would_not_line_up_is_refused(shard, for_photo, for_mask):
    path = shard({"jpg": JPEG, "png": palette_png(IDS)})
    with pytest.raises(ValueError, match="would not line up with its photo; give both the same"):
        load(path, jpg=f"uint8{for_photo},image", png=f"uint8{for_mask},image=labels")


def test_a_mask_needs_only_one_photo_that_it_lines_up_with(shard):
    path = shard(*[{"jpg": encode(Image.fromarray(IDS), "PNG"), "png": palette_png(IDS)}] * 8)
    view = "uint8[40,40],from=jpg,image,filter=nearest,random_crop"
    mask = "uint8[40,40],image=labels,random_crop"
    jittered = "uint8[8,8],from=jpg,image,color_jitter=0.4"
    batch = load(path, view=view, jittered=jittered, png=mask)
    assert np.array_equal(batch["view"], batch["png"])
    with pytest.raises(ValueError, match="list both at the same place"):
        load(path, jittered=jittered, view=view, png=mask)


@pytest.mark.parametrize("view", ["letterbox", "center_crop", "random_crop,crop_box=box"])
def test_a_mask_may_stay_untouched_for_evaluation(shard, view):
    path = shard({"jpg": encode(photo(90, 70)), "png": palette_png(IDS)})
    batch = load(path, jpg=f"uint8[8,8,3],image,{view}", png="uint8[-1,-1],image=labels")
    assert np.array_equal(batch["png"][0], IDS)


def test_a_mask_stays_as_stored_if_it_or_its_photo_ignores_exif(shard):
    path = shard({"jpg": encode(PHOTO, exif=exif(3)), "png": palette_png(IDS)})
    for for_photo, for_mask in (",ignore_exif", ""), ("", ",ignore_exif"):
        jpg, mask = f"uint8[8,8,3],image{for_photo}", f"uint8[-1,-1],image=labels{for_mask}"
        assert np.array_equal(load(path, jpg=jpg, png=mask)["png"][0], IDS)


@pytest.mark.parametrize(
    ("size", "fitted"), [((203, 157), (64, 49)), ((30, 90), (20, 60)), ((900, 2), (64, 1))]
)
def test_a_letterbox_keeps_the_proportions(shard, size, fitted):
    picture = photo(*size)
    path = shard({"jpg": encode(picture, "PNG"), "png": encode(picture.convert("L"), "PNG")})
    batch = load(
        path,
        jpg="uint8[60,64,3],image,letterbox,pad=114",
        planes="float32[3,60,64],from=jpg,image,letterbox",
        png="int64[60,64],image=labels,letterbox,pad=-100",
    )
    left, top = (64 - fitted[0]) // 2, (60 - fitted[1]) // 2
    frame = np.s_[top : top + fitted[1], left : left + fitted[0]]
    pixels, unit, ids = np.full((60, 64, 3), 114), np.zeros((60, 64, 3)), np.full((60, 64), -100)
    pixels[frame] = picture.resize(fitted, BILINEAR)
    unit[frame] = batch["jpg"][0][frame] / 255
    ids[frame] = picture.convert("L").resize(fitted, NEAREST)
    assert difference(batch["jpg"][0], pixels).max() <= 2
    assert np.allclose(batch["planes"][0], unit.transpose(2, 0, 1))
    assert np.array_equal(batch["png"][0], ids)


def test_images_at_their_own_size_are_padded(shard):
    pictures = [photo(31, 20), photo(8, 45), photo(1, 1)]
    path = shard(
        *[encode(each, kind, lossless=True) for each in pictures for kind in ("PNG", "WEBP")]
    )
    batch = load(path, jpg="uint8[-1,-1,3],image,pad=9,original_size=size")
    assert batch["size"][::2].tolist() == [[20, 31], [45, 8], [1, 1]]
    expected = np.full((6, 45, 31, 3), 9)
    for row, (height, width) in enumerate(batch["size"]):
        expected[row, :height, :width] = pictures[row // 2]
    assert np.array_equal(batch["jpg"], expected)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (encode(PHOTO)[:100], "JPEG that is cut short"),
        (encode(PHOTO, "PNG")[:20], "PNG that is cut short"),
        (encode(PHOTO, "WEBP")[:99], "WebP that is cut short"),
        (png(np.zeros((1, 16385), np.uint8), 0), "16385 x 1 pixels, .* sides of at most 16384"),
    ],
    ids=["JPEG", "PNG", "WebP", "wide"],
)
def test_an_image_that_cannot_be_measured_is_named(shard, data, cause):
    with pytest.raises(headrace.MismatchError, match=f"record 0 .*{cause}"):
        read(shard(data), "uint8[-1,-1,3]")


def follow(boxes, crop_box, flipped, width, height):
    """The manual's formula."""
    left, top, crop_width, crop_height = crop_box
    x = (boxes[:, 0::2] - left) * width / crop_width
    y = (boxes[:, 1::2] - top) * height / crop_height
    if flipped:
        x = width - x[:, ::-1]
    return np.stack([x[:, 0], y[:, 0], x[:, 1], y[:, 1]], axis=1)


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize(
    "view",
    [
        "flip",
        "random_crop=[0.6,1],flip",
        "center_crop=140",
        "letterbox,flip",
        "letterbox,random_crop=[0.6,1],flip",
    ],
)
def test_boxes_follow_the_picture(shard, view, orientation):
    stored = np.zeros((400, 611), np.uint8)
    stored[150:230, 260:370] = 255
    data = encode(Image.fromarray(stored), "PNG", exif=exif(orientation))
    columns = "original_size=size,crop_box=box,flipped=flipped"
    batch = load(shard(*[data] * 20), jpg=f"uint8[121,128],image=labels,{view},{columns}")
    assert batch["size"].tolist() == [list(upright(data).size[::-1])] * 20
    assert set(batch["flipped"]) == {False, "flip" in view}
    boxes = np.array([upright(data).getbbox()])
    for shown, box, flipped in zip(batch["jpg"], batch["box"], batch["flipped"], strict=True):
        moved = follow(boxes, box, flipped, 128, 121)[0].clip(0, [128, 121, 128, 121])
        assert difference(moved, Image.fromarray(shown).getbbox()).max() <= 0.501


@pytest.mark.parametrize("name", ["a.tar", "a.parquet"])
@pytest.mark.parametrize("shape", ["203,157", "-1,-1"])
def test_a_mask_finds_its_photo_in_samples_and_tables(tmp_path, name, shape):
    sample = {"jpg": encode(PHOTO, exif=exif(6)), "png": palette_png(IDS)}
    path, field = tmp_path / name, ""
    if name == "a.tar":
        with tarfile.open(path, "w") as archive:
            for ending, content in sample.items():
                member = tarfile.TarInfo(f"0.{ending}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    else:
        pq.write_table(pa.table({key: [{"bytes": data}] for key, data in sample.items()}), path)
        field = ".bytes"
    batch = load(
        path,
        classes=f"uint8[{shape}],from=png{field},image=labels",
        pixels=f"uint8[8,8,3],from=jpg{field},image",
    )
    assert np.array_equal(batch["classes"][0], np.rot90(IDS, -1))


@pytest.mark.parametrize("size", [(60, 30), (30, 60)])
def test_augmenting_sees_the_upright_picture_without_its_bars(shard, size):
    path = shard(*[encode(photo(*size), "PNG", exif=exif(6))] * 4)
    own = read(path, "float32[3,-1,-1]", "color_jitter=0.4")
    top, left = (60 - size[0]) // 2, (60 - size[1]) // 2
    expected = np.full((4, 3, 60, 60), -1, np.float32)
    expected[:, :, top : top + size[0], left : left + size[1]] = own
    boxed = read(path, "float32[3,60,60]", "color_jitter=0.4,letterbox,pad=-1")
    assert np.array_equal(boxed, expected)
    assert not np.array_equal(own, read(path, "float32[3,-1,-1]"))
