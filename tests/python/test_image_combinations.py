"""Formats, orientations, layouts, masks and bad records together, against Pillow."""

import random
from itertools import chain

import numpy as np
import pytest
from PIL import Image
from test_image_geometry import exif, palette_png, upright
from test_image_survey import PAGE, write_tar
from test_images import difference, encode, photo

import headrace

pytestmark = pytest.mark.filterwarnings("ignore::headrace.SkippedRecordWarning")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """A tar, and the upright photo and mask of each good sample."""
    rng = random.Random(0)
    samples, good = [], {}
    for number in range(48):
        width, height = rng.randint(2, 90), rng.randint(2, 90)
        tags = exif(rng.randint(1, 8))
        key, kind = rng.choice([("jpg", "JPEG"), ("png", "PNG"), ("webp", "WEBP")])
        ids = np.random.default_rng(number).choice(np.uint8([0, 7, 15, 255]), (height, width))
        sample = {key: encode(photo(width, height, number), kind, exif=tags)}
        sample |= {"seg.png": palette_png(ids), "cls": b"%d" % number}
        if number % 7 == 3:
            broken = rng.choice([key, "seg.png"])
            sample[broken] = rng.choice([sample[broken][:-20], PAGE])
        else:
            good[number] = upright(sample[key]), upright(palette_png(ids, exif=tags))
        samples.append(sample)
    return write_tar(tmp_path_factory.mktemp("combinations") / "a.tar", samples), good


def steps_of(loader, keeps_size):
    """Each row as its number, crop, flip, photo and mask, without the batch's padding."""
    for batch in loader:
        assert batch["__valid__"].all()
        rows = []
        for row, box in enumerate(batch["box"].astype(int).tolist()):
            kept = np.s_[: box[3], : box[2]] if keeps_size else np.s_[:]
            pixels, mask = (np.asarray(batch[name][row])[kept].tolist() for name in ("x", "mask"))
            rows.append((int(batch["cls"][row]), box, bool(batch["flipped"][row]), pixels, mask))
        yield rows


@pytest.mark.parametrize("name", ["bilinear", "bicubic", "nearest"])
@pytest.mark.parametrize(
    ("sides", "layout"), [("21,34", ""), ("-1,-1", ",multiple=8"), ("-1,-1", ",ragged")]
)
def test_replaced_rows_are_whole_on_any_ranks_and_after_a_resume(dataset, sides, layout, name):
    path, good = dataset
    keeps_size = sides == "-1,-1"
    view = f"random_crop,flip{layout}"
    features = {
        "mask": f"int64[{sides}],from=seg.png,image=labels,{view}",
        "x": f"uint8[{sides},3],from=jpg;png;webp,image,{view},filter={name},full_scale,"
        "crop_box=box,flipped=flipped",
        "cls": "int64",
    }
    options = {"on_error": "replace", "shuffle": True, "remainder": "drop", "splits": 2}

    def loader(**share):
        return headrace.Loader(path, features, global_batch_size=8, **options, **share)

    whole = list(steps_of(loader(batch_size=8), keeps_size))
    assert len(whole) == 6
    for number, (left, top, width, height), flipped, pixels, mask in chain(*whole):
        picture, ids = (each.crop((left, top, left + width, top + height)) for each in good[number])
        size = picture.size if keeps_size else (34, 21)
        unflipped = np.s_[:, :: -1 if flipped else 1]
        expected = picture.resize(size, Image.Resampling[name.upper()])
        assert difference(np.array(pixels)[unflipped], expected).mean() < 1
        assert np.array_equal(np.array(mask)[unflipped], ids.resize(size, Image.Resampling.NEAREST))

    with loader(batch_size=8) as first:
        next(iter(first))
        state = first.state_dict()
    ranks = [loader(batch_size=4, rank=rank, world_size=2) for rank in range(2)]
    for rank in ranks:
        rank.load_state_dict(state)
    halves = zip(*(steps_of(rank, keeps_size) for rank in ranks), strict=True)
    assert [a + b for a, b in halves] == whole[1:]
