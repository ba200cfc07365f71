"""Augmented images, against torchvision."""

import io
import math
import tarfile
from collections import Counter
from itertools import islice

import numpy as np
import pytest
from test_images import MEAN, STD, encode, photo

import headrace

WIDTH, HEIGHT, RECORDS = 75, 58, 50
SHAPE = f"uint8[{HEIGHT},{WIDTH},3]"
NORMAL = f"[3,{HEIGHT},{WIDTH}],mean={MEAN},std={STD}"
# It leaves out the darkest and lightest levels, so that autocontrast has something to do.
PHOTO = photo(WIDTH, HEIGHT).point(lambda level: 20 + level * 5 // 6)


@pytest.fixture(scope="module")
def shard(tmp_path_factory):
    path = tmp_path_factory.mktemp("augmentation") / "photo.tar"
    data = encode(PHOTO, "PNG")
    with tarfile.open(path, "w") as archive:
        for number in range(RECORDS):
            for ending in ("png", "copy.png"):
                member = tarfile.TarInfo(f"{number}.{ending}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
    return str(path)


@pytest.fixture
def transforms():
    return pytest.importorskip("torchvision.transforms")


def columns(shard, features, count, **options):
    with headrace.Loader(shard, features, batch_size=RECORDS, epochs=0, **options) as loader:
        batches = [
            {name: np.array(batch[name]) for name in features}
            for batch in islice(loader, math.ceil(count / RECORDS))
        ]
    return {name: np.concatenate([each[name] for each in batches])[:count] for name in features}


def rows(shard, feature, count, **options):
    return columns(shard, {"p": f"{feature},from=png,image"}, count, **options)["p"]


def nearest(pictures, candidates):
    """For each picture, the number of the most similar candidate, and their mean difference."""
    candidates = np.stack([np.asarray(each, np.int16).ravel() for each in candidates])
    distinct, places = np.unique(pictures.reshape(len(pictures), -1), axis=0, return_inverse=True)
    differences = np.stack([np.abs(candidates - each).mean(axis=1) for each in distinct])
    return differences.argmin(axis=1)[places.ravel()], differences.min(axis=1)[places.ravel()]


def outcomes(transforms, space, magnitudes, image, filter_name="nearest", fill=None):
    """Everything that one of torchvision's draws can give. All are equally likely."""
    mode = transforms.InterpolationMode(filter_name)
    for name, (amounts, signed) in space.items():
        for magnitude in magnitudes:
            amount = float(amounts[magnitude]) if amounts.ndim else 0.0
            for signed_amount in (amount, -amount if signed else amount):
                yield name, transforms.autoaugment._apply_op(image, name, signed_amount, mode, fill)


def assert_counts(counts, expected):
    for key, count in expected.items():
        assert abs(counts[key] - count) < 4.5 * count**0.5, key


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test, at a level of 1 in 10,000."""
    values = np.concatenate([ours, theirs])
    shares = [np.searchsorted(np.sort(each), values) / len(each) for each in (ours, theirs)]
    assert np.abs(shares[0] - shares[1]).max() < 2.23 * (1 / len(ours) + 1 / len(theirs)) ** 0.5


@pytest.mark.frameworks
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("filter_name", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("magnitude", [0, 9, 17, 30])
def test_rand_augment_has_torchvisions_operations_equally_often(
    shard, transforms, magnitude, filter_name, mode
):
    fill = [124, 116, 104][: len(mode)]
    space = transforms.RandAugment()._augmentation_space(31, (HEIGHT, WIDTH))
    image = PHOTO.convert(mode)
    _, expected = zip(
        *outcomes(transforms, space, [magnitude], image, filter_name, fill), strict=True
    )
    feature = f"uint8[{HEIGHT},{WIDTH},{len(mode)}],rand_augment=[1,{magnitude}]"
    pictures = rows(shard, f"{feature},augment_filter={filter_name},augment_fill={fill}", 1400)
    found, differences = nearest(pictures, expected)
    assert differences.max() < 0.1
    # Some outcomes are the same picture, and are counted as the first of them.
    firsts, _ = nearest(np.stack(expected), expected)
    assert_counts(Counter(found), Counter(list(firsts) * (len(pictures) // len(expected))))


@pytest.mark.frameworks
def test_the_defaults_are_torchvisions(shard, transforms):
    default = transforms.RandAugment()
    space = default._augmentation_space(default.num_magnitude_bins, (HEIGHT, WIDTH))
    expected = [PHOTO]
    for _ in range(default.num_ops):
        expected = [
            picture
            for image in expected
            for _, picture in outcomes(
                transforms, space, [default.magnitude], image, default.interpolation.value
            )
        ]
    found, differences = nearest(rows(shard, f"{SHAPE},rand_augment", 150), expected)
    assert differences.max() < 1
    assert len(set(found)) > 90


@pytest.mark.frameworks
def test_trivial_augment_has_torchvisions_operations(shard, transforms):
    space = transforms.TrivialAugmentWide()._augmentation_space(31)
    # In float32, half of 32 pixels comes out as 15.999999, which would be cut to 15.
    for name in ("TranslateX", "TranslateY"):
        space[name][0][15] = 16
    names, expected = zip(*outcomes(transforms, space, range(31), PHOTO), strict=True)
    found, differences = nearest(rows(shard, f"{SHAPE},trivial_augment", 280), expected)
    assert differences.max() < 0.1
    assert {names[number] for number in found} == set(space)


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "setting", "amounts"),
    [
        ("brightness", [0.8, 0, 0, 0], np.linspace(0.2, 1.8, 401)),
        ("contrast", [0, 1.5, 0, 0], np.linspace(0, 2.5, 401)),
        ("saturation", [0, 0, 0.8, 0], np.linspace(0.2, 1.8, 401)),
        ("hue", [0, 0, 0, 0.5], np.linspace(-0.5, 0.5, 401)),
    ],
)
def test_each_part_of_jitter_is_torchvisions(shard, transforms, name, setting, amounts):
    adjust = getattr(transforms.functional, f"adjust_{name}")
    expected = [adjust(PHOTO, float(amount)) for amount in amounts]
    found, differences = nearest(rows(shard, f"{SHAPE},color_jitter={setting}", 150), expected)
    assert differences.max() < 0.3
    assert_same_distribution(amounts[found], amounts)


@pytest.mark.frameworks
def test_whole_jitter_has_torchvisions_distribution(shard, transforms):
    pytest.importorskip("torch").manual_seed(0)
    jitter = transforms.ColorJitter(0.4, 0.3, 0.6, 0.1)
    theirs = np.stack([jitter(PHOTO) for _ in range(1000)])
    ours = rows(shard, f"{SHAPE},color_jitter=[0.4,0.3,0.6,0.1]", 1000)
    for measure in (np.mean, np.std, lambda picture: np.ptp(picture, axis=-1).mean()):
        assert_same_distribution([*map(measure, ours)], [*map(measure, theirs)])


def box_of(erased):
    """Top, left, height and width of the marked pixels, which must fill a box."""
    down, across = np.nonzero(erased)
    box = down.min(), across.min(), np.ptp(down) + 1, np.ptp(across) + 1
    assert len(down) == box[2] * box[3]
    return box


@pytest.mark.frameworks
def test_erased_boxes_have_torchvisions_distribution(shard, transforms):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    erase = transforms.RandomErasing()
    theirs = [erase(torch.ones(HEIGHT, WIDTH)[None])[0].numpy() == 0 for _ in range(4000)]
    ours = rows(shard, f"uint8[{HEIGHT},{WIDTH}],random_erase", 4000) == 0
    boxes = [np.array([box_of(each) for each in side if each.any()]) for side in (ours, theirs)]
    assert_counts({"erased": len(boxes[0])}, {"erased": erase.p * len(ours)})
    for part in range(4):
        assert_same_distribution(boxes[0][:, part], boxes[1][:, part])


@pytest.mark.parametrize("kind", ["float32", "float16"])
@pytest.mark.parametrize("fill", ["zero", "noise"])
def test_erasing_follows_normalising_and_changes_only_its_box(shard, kind, fill):
    plain = rows(shard, f"{kind}{NORMAL},rand_augment", 200)
    erased = rows(shard, f"{kind}{NORMAL},rand_augment,random_erase=0.25,erase_fill={fill}", 200)
    changed = (plain != erased).any(axis=1)
    assert 30 < len([box_of(each) for each in changed if each.any()]) < 70
    values = erased.transpose(0, 2, 3, 1)[changed].astype(np.float64)
    if fill == "zero":
        assert not values.any()
    else:
        assert_same_distribution(values.ravel(), np.random.default_rng(0).normal(size=50_000))
        assert np.abs(np.corrcoef(values.T) - np.eye(3)).max() < 0.03


def test_layouts_and_types_show_one_picture(shard):
    recipe = "random_crop,flip,rand_augment,color_jitter=0.4,random_erase"
    last = rows(shard, f"{SHAPE},{recipe}", 50)
    first = rows(shard, f"float32[3,{HEIGHT},{WIDTH}],{recipe}", 50)
    assert np.array_equal(first, last.transpose(0, 3, 1, 2) / np.float32(255))


def test_augmenting_keeps_the_crop_and_the_flip(shard):
    feature = "uint8[24,24,3],random_crop,flip"
    plain = rows(shard, feature, 280)
    augmented = rows(shard, f"{feature},rand_augment=[1,0]", 280)
    # At magnitude 0, only autocontrast and equalising change this photo.
    assert 220 < (plain == augmented).all(axis=(1, 2, 3)).sum() < 270


def test_one_number_jitters_all_but_the_hue(shard):
    settings = ["0.4", "[0.4,0.4,0.4]", "[0.4,0.4,0.4,0]", "[0.4,0.4,0.4,0.4]"]
    first, *others = (rows(shard, f"{SHAPE},color_jitter={each}", 20) for each in settings)
    assert [np.array_equal(first, each) for each in others] == [True, True, False]


@pytest.mark.parametrize(
    "modifier", ["rand_augment", "trivial_augment", "color_jitter=0.4", "random_erase"]
)
def test_the_seed_and_the_position_fix_the_pictures(shard, modifier, monkeypatch):
    feature = f"{SHAPE},{modifier}"
    features = {"p": f"{feature},from=png,image"}
    with headrace.Loader(shard, features, batch_size=20, epochs=0, seed=1) as loader:
        batches = iter(loader)
        first = np.array(next(batches)["p"])
        state = loader.state_dict()
        second = np.array(next(batches)["p"])
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, rows(shard, feature, 20, seed=2))
    monkeypatch.setenv("HEADRACE_CPU", "portable")
    with headrace.Loader(shard, features, batch_size=20, epochs=0, seed=1, threads=1) as loader:
        loader.load_state_dict(state)
        assert np.array_equal(next(iter(loader))["p"], second)


def test_views_of_one_key_draw_apart_and_other_keys_draw_alike(shard):
    keys = {"photo": "png", "view": "png", "copy": "copy.png"}
    features = {name: f"{SHAPE},from={key},image,rand_augment" for name, key in keys.items()}
    batch = columns(shard, features, 20)
    assert np.array_equal(batch["photo"], batch["copy"])
    assert not np.array_equal(batch["photo"], batch["view"])


@pytest.mark.parametrize(
    ("modifiers", "message"),
    [
        ("rand_augment=9", r"as in rand_augment=\[2,9\]"),
        ("rand_augment=[0,9]", "operations from 1 to 16"),
        ("rand_augment=[17,9]", "operations from 1 to 16"),
        ("rand_augment=[2,31]", "magnitude from 0 to 30"),
        ("rand_augment=[2,0.5]", "a whole magnitude"),
        ("rand_augment,trivial_augment", "drop one"),
        ("rand_augment,augment_filter=bilnear", "bilinear"),
        ("rand_augment,augment_fill=0.5", "whole samples from 0 to 255"),
        ("rand_augment,augment_fill=[1,2]", "one for each channel"),
        ("augment_fill=128", "augment_fill needs rand_augment or trivial_augment"),
        ("color_jitter=[0.6,1.4]", "BRIGHTNESS,CONTRAST,SATURATION,HUE"),
        ("color_jitter=-0.1", "from 0 to 100"),
        ("color_jitter=nan", "from 0 to 100|not a value"),
        ("color_jitter=[0,0,0,0.6]", "from 0 to 0.5"),
        ("random_erase=25", "a probability from 0 to 1"),
        ("erase_fill=zero", "erase_fill needs random_erase"),
        ("random_erase,erase_fill=noise", "float32 or float16"),
    ],
)
def test_wrong_settings_are_refused(shard, modifiers, message):
    with pytest.raises(ValueError, match=message):
        rows(shard, f"{SHAPE},{modifiers}", 1)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["uint8[8,8],image=labels,rand_augment"], "labels are never augmented"),
        (["uint8[8,8],image=labels,random_erase"], "labels are never augmented"),
        (["uint8[8,8],image=labels", "uint8[8,8,3],image,rand_augment"], "mask would not follow"),
        (["uint8[8,8,3],image,trivial_augment,crop_box=box"], "cannot describe"),
        (["uint16[8,8],image,color_jitter=0.4"], "work on 8 bits"),
    ],
)
def test_what_could_not_follow_is_refused(shard, features, message):
    with pytest.raises(ValueError, match=message):
        columns(shard, {f"f{i}": f"{each},from=png" for i, each in enumerate(features)}, 1)


def test_an_image_at_its_own_size_is_augmented_alike(shard):
    recipe = "flip,rand_augment,color_jitter=0.4,random_erase"
    own_size = rows(shard, f"uint8[-1,-1,3],{recipe}", 50)
    assert np.array_equal(own_size, rows(shard, f"{SHAPE},{recipe}", 50))


def test_a_letterbox_keeps_its_bars(shard):
    boxed = rows(shard, f"uint8[{HEIGHT + 10},{WIDTH},3],letterbox,pad=114,rand_augment", 50)
    assert np.array_equal(boxed[:, 5:-5], rows(shard, f"{SHAPE},rand_augment", 50))
    assert (boxed[:, :5] == 114).all()
    assert (boxed[:, -5:] == 114).all()
