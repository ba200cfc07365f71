"""Images at their own size, padded or ragged, and the columns beside them."""

import io
import re
import struct
import zlib

import harness
import numpy as np
import pytest
from PIL import Image

import headrace
from headrace import Loader

RNG = np.random.default_rng(0)
SIDES = [(5, 9), (1, 1), (12, 3), (12, 9), (2, 40), (7, 7), (33, 2)]
PICTURES = [RNG.integers(0, 256, (*sides, 3), dtype=np.uint8) for sides in SIDES]
LAYOUTS = {
    "[-1,-1,3]": lambda picture: picture,
    "[3,-1,-1]": lambda picture: picture.transpose(2, 0, 1),
    "[-1,-1]": lambda picture: np.asarray(Image.fromarray(picture).convert("L")),
}


def encode(picture, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, kind)
    return file.getvalue()


FILES = [encode(picture) for picture in PICTURES]
CUT_SHORT = encode(RNG.integers(0, 256, (50, 60, 3), dtype=np.uint8))[:-500]


def claiming(height, width):
    """A small PNG whose sound header says that it is that large."""
    header = b"IHDR" + struct.pack(">II", width, height) + FILES[0][24:29]
    return FILES[0][:12] + header + struct.pack(">I", zlib.crc32(header)) + FILES[0][33:]


@pytest.fixture
def shard(tmp_path):
    def write(files):
        path = tmp_path / "images.tfrecord"
        with headrace.Writer(path) as writer:
            for number, file in enumerate(files):
                record = {"n": number, "ids": list(range(number + 1))}
                writer.write(record if file is None else record | {"x": file})
        return path

    return write


def padded(pictures, shape="[-1,-1,3]", value=0, multiple=1):
    height, width = (
        -(-max(p.shape[axis] for p in pictures) // multiple) * multiple for axis in (0, 1)
    )
    rows = [LAYOUTS[shape](picture) for picture in pictures]
    gaps = [[(0, height - p.shape[0]), (0, width - p.shape[1])] for p in pictures]
    before, after = [(0, 0)] * shape.startswith("[3"), [(0, 0)] * shape.endswith("3]")
    return np.stack(
        [
            np.pad(row, before + gap + after, constant_values=value)
            for row, gap in zip(rows, gaps, strict=True)
        ]
    )


@pytest.mark.parametrize("shape", LAYOUTS)
@pytest.mark.parametrize("multiple", [1, 8])
def test_a_batch_is_padded_to_its_largest_sides(shard, shape, multiple):
    feature = f"uint8{shape},image,pad=7,multiple={multiple},lengths=sides,mask=mask"
    batches = list(Loader(shard(FILES), {"x": feature, "ids": "int32[-1]"}, batch_size=4))
    assert len(batches) == 2
    for start, batch in zip((0, 4), batches, strict=True):
        pictures = PICTURES[start : start + 4]
        np.testing.assert_array_equal(batch["x"], padded(pictures, shape, 7, multiple))
        assert batch["sides"].tolist() == [list(sides) for sides in SIDES[start : start + 4]]
        ones = padded([np.ones_like(picture) for picture in pictures], multiple=multiple)
        np.testing.assert_array_equal(batch["mask"], ones[..., 0] > 0)
        assert batch["ids"].max(axis=1).tolist() == list(range(start, start + len(pictures)))


def test_padding_is_not_normalised(shard):
    feature = "float32[3,-1,-1],image,mean=0.5,std=0.5,pad=-3"
    [batch] = Loader(shard(FILES), {"x": feature}, batch_size=7)
    wanted = padded([(picture / 255 - 0.5) / 0.5 for picture in PICTURES], "[3,-1,-1]", -3)
    np.testing.assert_allclose(batch["x"], wanted, atol=1e-6)


@pytest.mark.parametrize("shape", LAYOUTS)
def test_ragged_rows_in_python_and_in_print(shard, shape):
    path, feature = shard(FILES), f"uint8{shape},image,ragged,lengths=sides"
    wanted = [LAYOUTS[shape](picture).tolist() for picture in PICTURES]
    [batch] = Loader(path, {"x": feature}, batch_size=7)
    assert batch["x"].tolist() == wanted
    assert batch["x"].map(np.from_dlpack).tolist() == wanted
    assert batch["sides"].tolist() == [list(sides) for sides in SIDES]
    if shape == "[-1,-1,3]":
        np.testing.assert_array_equal(batch["x"][2].values.reshape(*SIDES[2], 3), PICTURES[2])
    arguments = ("--feature", f"x:{feature}", "--batch-size", "7", "--print")
    assert harness.json_lines("run", path, *arguments)[0]["x"] == wanted


def test_a_default_is_one_pixel(shard):
    path = shard([FILES[0], None])
    feature = "uint8[-1,-1,3],image,default=9,present=has,lengths=sides,original_size=size"
    [batch] = Loader(path, {"x": feature}, batch_size=2)
    np.testing.assert_array_equal(batch["x"], padded([PICTURES[0], np.full((1, 1, 3), 9)]))
    assert batch["has"].tolist() == [True, False]
    assert batch["sides"].tolist() == [[5, 9], [1, 1]]
    assert batch["size"].tolist() == [[5, 9], [0, 0]]
    with pytest.raises(headrace.MismatchError, match="is missing"):
        list(Loader(path, {"x": "uint8[-1,-1,3],image"}, batch_size=2))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("modifier", ["mask=mask", "ragged"])
@pytest.mark.parametrize(
    "bad", [b"no image", CUT_SHORT, claiming(9000, 9000), claiming(10**5, 10**5)], ids=range(4)
)
def test_a_skipped_image_does_not_shape_the_batch(shard, modifier, bad):
    path = shard([bad, FILES[0], bad, FILES[2]])
    features = {"x": f"uint8[-1,-1,3],image,original_size=size,flip,flipped=flipped,{modifier}"}
    options = {"batch_size": 4, "memory_limit": "64MiB"}
    [batch] = Loader(path, features, on_error="skip", **options)
    assert batch["__valid__"].tolist() == [False, True, False, True]
    shown = [PICTURES[0]] * 3 + [PICTURES[2]]
    shown = [p[:, ::-1] if flip else p for p, flip in zip(shown, batch["flipped"], strict=True)]
    wanted = [p.tolist() for p in shown] if modifier == "ragged" else padded(shown).tolist()
    assert batch["x"].tolist() == wanted
    assert batch["size"].tolist() == [list(picture.shape[:2]) for picture in shown]
    with pytest.raises(headrace.MismatchError, match=r'record 0.*feature "x"'):
        list(Loader(path, features, **options))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("shape", LAYOUTS)
def test_a_batch_of_only_bad_images_is_empty(shard, shape):
    features = {"x": f"uint8{shape},image,lengths=sides", "y": f"uint8{shape},from=x,image,ragged"}
    batch, _ = Loader(shard([CUT_SHORT, b"", *FILES[:2]]), features, batch_size=2, on_error="skip")
    assert batch["x"].size == 0
    assert batch["sides"].tolist() == [[0, 0], [0, 0]]
    assert batch["y"].tolist() == [[], []]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_replacement_shapes_the_batch(shard):
    path = shard([CUT_SHORT, FILES[1], FILES[2], b"", *FILES[4:6]])
    features = {"x": "uint8[-1,-1,3],image,original_size=size", "n": "int64"}
    batches = list(Loader(path, features, batch_size=2, on_error="replace"))
    assert len(batches) == 3
    for batch in batches:
        assert not {0, 3} & set(batch["n"].tolist())
        np.testing.assert_array_equal(batch["x"], padded([PICTURES[n] for n in batch["n"]]))
        assert batch["size"].tolist() == [list(SIDES[n]) for n in batch["n"]]


def test_the_last_batch_is_filled(shard):
    features = {"x": "uint8[-1,-1,3],image"}
    _, batch = Loader(shard(FILES), features, batch_size=5, remainder="pad")
    np.testing.assert_array_equal(batch["x"], padded(PICTURES[5:] + PICTURES[5:6] * 3))


def test_buckets_of_another_feature_leave_images_alone(shard):
    features = {"x": "uint8[-1,-1,3],image", "ids": "int32[-1]", "n": "int64"}
    options = {"bucket_boundaries": [4, 9], "pad_to_bucket_boundary": True, "batch_size": 2}
    batches = list(Loader(shard(FILES), features, **options))
    assert {n for batch in batches for n in batch["n"].tolist()} == set(range(7))
    for batch in batches:
        np.testing.assert_array_equal(batch["x"], padded([PICTURES[n] for n in batch["n"]]))


def test_a_batch_past_the_limit_names_its_largest_image_and_a_limit_that_does(shard):
    large = encode(np.zeros((2000, 1500, 3), np.uint8))
    path, features = shard([*FILES, large]), {"x": "uint8[-1,-1,3],image"}
    with pytest.raises(headrace.LimitError) as raised:
        list(Loader(path, features, batch_size=8, memory_limit="32MiB"))
    message = str(raised.value)
    assert re.search("record 7.*8 x 2000 x 1500 x 3.*ragged.*pixel_limit", message)
    advice = re.search(r"a memory_limit of (.*) would do", message)[1].replace(" ", "")
    [batch] = Loader(path, features, batch_size=8, memory_limit=advice)
    assert batch["x"].shape == (8, 2000, 1500, 3)


@pytest.mark.parametrize(
    ("feature", "options", "cause"),
    [
        ("uint8[8,8,3],image,ragged", {}, "ragged needs an image at its own size"),
        ("uint8[8,8,3],image,mask=m", {}, "mask needs an image at its own size"),
        ("uint8[-1,-1,3],image,ragged,pad=1", {}, "a ragged column is not padded"),
        ("uint8[-1,-1,3],image,truncate=4", {}, "truncate does not apply to an image"),
        ("uint8[-1,-1,3],image,pad_side=left", {}, "pad_side does not apply to an image"),
        ("uint8[-1,8,3],image", {}, "-1"),
        ("uint8[-1,-1,3],image,original_size=a,lengths=a", {}, 'two columns are named "a"'),
        ("uint8[-1,-1,3],image", {"pack": "split", "pack_length": 8}, "cannot be packed"),
        ("uint8[-1,-1,3],image,lengths=s", {"token_budget": 99, "length_feature": "s"}, "known"),
    ],
)
def test_what_makes_no_sense_is_refused(shard, feature, options, cause):
    with pytest.raises(headrace.InvalidError, match=cause):
        list(Loader(shard(FILES), {"x": feature, "ids": "int32[-1]"}, **options))
