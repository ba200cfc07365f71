"""format=folder: a tree of files, one record each."""

import io
import os
import random
import resource
import shutil
import tarfile

import pytest
from harness import headrace as command
from harness import json_lines, limited, run_suggested, summary
from manual import blocks
from PIL import Image

import headrace

FEATURES = {"bytes": "bytes", "path": "bytes", "label": "int64"}
PIXELS = {"image": "uint8[2,2,3],from=bytes,image", "path": "bytes"}
ENGINES = ["auto", "pread"]

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def png(shade):
    out = io.BytesIO()
    Image.new("RGB", (2, 2), (shade % 256, 0, 0)).save(out, "PNG")
    return out.getvalue()


def write(root, names, content=lambda name: os.fsencode(name) * (1 + sum(os.fsencode(name)) % 9)):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content(name))
    return root


def numbered(count, classes=("ant", "bee", "cow")):
    """The names are long, so that the list of a hundred is worth storing."""
    return sorted(f"{classes[n % len(classes)]}/{n:050}.jpg" for n in range(count))


def expected(root, names, classes=("ant", "bee", "cow")):
    return [(name, classes.index(name.split("/")[0]), (root / name).read_bytes()) for name in names]


def rows_of(batch):
    count = len(batch["path"])
    return [
        (os.fsdecode(bytes(batch["path"][i])), int(batch["label"][i]), bytes(batch["bytes"][i]))
        for i in range(count)
        if "__valid__" not in batch or batch["__valid__"][i]
    ]


def open_loader(root, **options):
    return headrace.Loader(root, FEATURES, **{"batch_size": 8} | options)


def drain(loader):
    return [row for batch in loader for row in rows_of(batch)]


def read(root, **options):
    with open_loader(root, **options) as loader:
        return drain(loader)


def read_with_classes(root, **options):
    with open_loader(root, **options) as loader:
        return drain(loader), loader.classes


def paths(root, **options):
    with headrace.Loader(root, {"path": "bytes"}, batch_size=8, **options) as loader:
        return [os.fsdecode(bytes(path)) for batch in loader for path in batch["path"]]


@pytest.fixture
def tree(tmp_path):
    return write(tmp_path / "tree", numbered(120))


# ---- Records, order and classes ----

AWKWARD = [
    *("B/1.JPG", "B/10.jpeg", "B/2.Png", "a/z.webp", "a/b/1.bmp", "a/b/c/1.tif", "a/b-c/1.ppm"),
    *("a/b.c/1.tiff", "a-b/1.pgm", "a b/é.jpg", "a b/z.jpg", "10/1.jpg", "9/1.jpg", "é/1.jpg"),
    *("license/1.jpg", "README/1.jpg", "train/1.jpg", "x[1]/*.jpg", "a/dir.jpg/1.jpg"),
]


@pytest.mark.frameworks
@pytest.mark.parametrize("engine", ENGINES)
def test_paths_labels_and_classes_are_torchvisions(tmp_path, engine):
    from torchvision.datasets import ImageFolder

    root = write(tmp_path / "tree", [*AWKWARD, "a/notes.txt", "a/1.gif", "cover.jpg"])
    write(tmp_path / "elsewhere", ["1.jpg", "deep/2.jpg"])
    (root / "linked").symlink_to(tmp_path / "elsewhere")
    (root / "B/linked.jpg").symlink_to("../a/z.webp")
    theirs = ImageFolder(root)
    with pytest.warns(UserWarning, match="3 files are left out"):
        rows, classes = read_with_classes(root, io_engine=engine)
    assert classes == theirs.classes
    assert [(str(root / path), label) for path, label, _ in rows] == theirs.samples
    assert all(data == (root / path).read_bytes() for path, _, data in rows)


@pytest.mark.frameworks
@pytest.mark.parametrize("seed", range(10))
def test_random_trees_are_in_torchvisions_order(tmp_path, seed):
    """The letters sort on both sides of "/", where the order of paths and of names differ."""
    from torchvision.datasets import ImageFolder

    dice = random.Random(seed)

    def name():
        return dice.choice("aA0") + "".join(dice.choices(" -.0_aé", k=dice.randrange(3)))

    names = ["/".join(name() for _ in range(dice.randint(2, 5))) + ".jpg" for _ in range(200)]
    theirs = ImageFolder(write(tmp_path, names))
    assert [(str(tmp_path / path), label) for path, label, _ in read(tmp_path)] == theirs.samples


def test_a_folder_that_is_named_like_a_notice_is_a_class(tmp_path):
    names = ["invoice/1.jpg", "license/1.jpg", "passport/1.jpg", "readme/1.jpg"]
    write(tmp_path, [*names, "LICENSE", "invoice/README.md"])
    classes = ["invoice", "license", "passport", "readme"]
    assert read(tmp_path) == expected(tmp_path, names, classes)


def test_names_need_not_be_utf8(tmp_path):
    names = [os.fsdecode(name) for name in (b"a/\xff.jpg", b"caf\xe9/1.jpg")]
    write(tmp_path, names)
    classes = ["a", os.fsdecode(b"caf\xe9")]
    assert read_with_classes(tmp_path) == (expected(tmp_path, names, classes), classes)


def test_a_flat_folder_has_no_labels(tmp_path):
    write(tmp_path, ["b.png", "a.png"], lambda name: png(ord(name[0])))
    with headrace.Loader(tmp_path, PIXELS, batch_size=2) as loader:
        assert next(iter(loader))["image"][:, 0, 0, 0].tolist() == [ord("a"), ord("b")]
        assert loader.classes == []
    with pytest.raises(headrace.Error, match="label"):
        read(tmp_path)


def test_the_features_that_inspect_suggests_read_the_tree(tmp_path):
    write(tmp_path, ["cat/1.png", "cat/2.png", "dog/1.png"], lambda name: png(7))
    report = headrace.inspect(tmp_path)
    assert (report.records, report.classes) == (3, ["cat", "dog"])
    with headrace.Loader(tmp_path, report.features, batch_size=3) as loader:
        assert next(iter(loader))["label"].tolist() == [0, 0, 1]


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    write(tmp_path / "imagenet/train", ["cat/1.JPEG", "dog/1.JPEG"], lambda name: png(7))
    monkeypatch.chdir(tmp_path)
    names = {"headrace": headrace}
    exec(blocks("folders", "python")[0], names)
    (batch,) = names["loader"]
    assert batch["pixels"].shape == (2, 224, 224, 3)
    assert sorted(batch["label"]) == [0, 1]


def test_other_files_are_records_once_the_format_is_stated(tmp_path):
    names = ["neg/1.txt", "neg/2.txt", "pos/1.txt"]
    write(tmp_path, names)
    with pytest.raises(headrace.InvalidError, match="set format=folder"):
        read(tmp_path)
    assert read(tmp_path, format="folder") == expected(tmp_path, names, ["neg", "pos"])


@pytest.mark.parametrize("name", ["ant/*.jpg", numbered(1)[0]])
def test_the_format_takes_no_glob_and_no_file(tree, name):
    with pytest.raises(headrace.InvalidError, match="the folder at the root"):
        read(tree / name, format="folder")


# ---- What is no tree ----


def write_tar(path, key):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w") as archive:
        archive.addfile(tarfile.TarInfo(f"{key}.txt"))


@pytest.mark.parametrize("below", ["", "part=1/"])
def test_pictures_beside_shards_make_no_tree(tmp_path, below):
    write_tar(tmp_path / f"{below}0.tar", "key")
    write(tmp_path, [f"{below}.previews/{n}.png" for n in range(30)], lambda name: png(0))
    assert headrace.inspect(tmp_path).shards[0]["format"] == "tar"
    write(tmp_path, [f"{below}plot{n}.png" for n in range(30)], lambda name: png(0))
    assert headrace.inspect(tmp_path / f"{below}*.tar").records == 1
    # As for any file of another kind among shards.
    with pytest.raises(headrace.Error, match=r"plot\d+\.png.*PNG"):
        headrace.inspect(tmp_path)


def test_sub_folders_of_shards_with_previews_are_not_read_as_the_previews(tmp_path):
    for name in "ab":
        write_tar(tmp_path / name / "0.tar", name)
        write(tmp_path, [f"{name}/preview.png"])
    with pytest.raises(headrace.InvalidError, match="holds the sub-folder"):
        paths(tmp_path)


# ---- Strays, links and bad files ----


def test_strays_are_left_out_and_counted(tree):
    litter = ["Thumbs.db", "ant/.DS_Store", "ant/._1.jpg", "bee/Thumbs.db", "README.md"]
    strays = ["notes.txt", "ant/notes.txt", "bee/backup.tar"]
    write(tree, [*litter, *strays, ".ipynb_checkpoints/1.jpg", "__MACOSX/ant/1.jpg"])
    os.mkfifo(tree / "cow/pipe.jpg")
    with pytest.warns(UserWarning, match="4 files are left out, such as .*notes.txt"):
        assert read(tree) == expected(tree, numbered(120))
    left_out = [*litter, *strays, "cow/pipe.jpg", ".ipynb_checkpoints", "__MACOSX"]
    assert sorted(headrace.inspect(tree).left_out) == sorted(str(tree / n) for n in left_out)


def test_links_that_loop_are_left_out(tree):
    write(tree.parent, ["beside/1.jpg"])
    links = {"ant/self": ".", "ant/up": "..", "bee/above": "../..", "cow/a.jpg": "a.jpg", "a": "."}
    for name, target in links.items():
        (tree / name).symlink_to(target)
    with pytest.warns(UserWarning, match="5 files are left out"):
        assert read(tree) == expected(tree, numbered(120))


def test_links_that_multiply_paths_are_refused(tmp_path):
    write(tmp_path, ["steps/40/1.jpg"])
    for step in range(40):
        (tmp_path / f"steps/{step}").mkdir()
        for name in "ab":
            (tmp_path / f"steps/{step}/{name}").symlink_to(f"../{step + 1}")
    with pytest.raises(headrace.LimitError, match="links lead to this folder"):
        paths(tmp_path / "steps/0")


def test_a_broken_link_that_may_be_a_class_is_refused_until_it_is_mended(tree):
    (tree / "asp").symlink_to(tree.parent / "disk")
    with pytest.raises(headrace.NotFoundError, match=r"asp.*may stand for a class"):
        read(tree)
    write(tree.parent, ["disk/1.jpg"])
    assert open_loader(tree).classes == ["ant", "asp", "bee", "cow"]


SPOILERS = {
    "leads nowhere": lambda path: path.symlink_to("nothing"),
    "record_size_limit": lambda path: path.write_bytes(png(0) + bytes(5000)),
    "empty|0 bytes": lambda path: path.touch(),
    "PNG": lambda path: path.write_bytes(png(0)[:40]),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_file_is_named_and_can_be_skipped(tmp_path, cause, engine):
    good = ["a/1.png", "a/3.png", "b/1.png"]
    write(tmp_path, good, lambda name: png(0))
    SPOILERS[cause](tmp_path / "a/2.png")
    options = {"batch_size": 4, "io_engine": engine, "record_size_limit": 4096}
    with pytest.raises(headrace.Error, match=cause) as caught:
        list(headrace.Loader(tmp_path, PIXELS, **options))
    assert caught.value.shard == str(tmp_path / "a/2.png")
    with pytest.warns(headrace.SkippedRecordWarning, match="a/2.png"):
        (batch,) = headrace.Loader(tmp_path, PIXELS, on_error="skip", **options)
    valid = batch.get("__valid__", [True] * 3)
    assert [bytes(p).decode() for p, ok in zip(batch["path"], valid, strict=True) if ok] == good


def test_a_good_file_can_take_a_bad_ones_place(tmp_path):
    names = numbered(24)
    write(tmp_path, names, lambda name: png(0))
    (tmp_path / names[2]).write_bytes(b"<html>")
    with pytest.warns(headrace.SkippedRecordWarning, match=names[2]):
        batches = list(headrace.Loader(tmp_path, PIXELS, batch_size=8, on_error="replace"))
    given = [bytes(path).decode() for batch in batches for path in batch["path"]]
    assert given.pop(2) in names[8:]
    assert given == names[:2] + names[3:]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_empty_file_has_no_bytes(tmp_path, engine):
    write(tmp_path, ["a/1.jpg", "a/2.jpg"], lambda name: b"")
    assert read(tmp_path, io_engine=engine) == [("a/1.jpg", 0, b""), ("a/2.jpg", 0, b"")]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("heir", [None, os.mkfifo, os.mkdir])
def test_a_file_that_goes_during_a_run_is_named(tmp_path, engine, heir):
    """The memory holds only a part of the tree, so the last file cannot have been read yet."""
    names = numbered(300)
    write(tmp_path, names, lambda name: bytes(50_000))
    with open_loader(tmp_path, io_engine=engine, memory_limit="6MiB", threads=2) as loader:
        batches = iter(loader)
        next(batches)
        (tmp_path / names[-1]).unlink()
        if heir:
            heir(tmp_path / names[-1])
        with pytest.raises(headrace.Error, match="no regular" if heir else "has gone") as caught:
            for _ in batches:
                pass
    assert caught.value.shard == str(tmp_path / names[-1])


def test_a_file_that_is_renamed_between_epochs_is_noticed(tree):
    with open_loader(tree) as loader:
        last = numbered(120)[-1]
        (tree / last).rename(tree / "cow/z.jpg")
        with pytest.raises(headrace.Error, match="have come, gone or changed"):
            drain(loader)


# ---- Orders, ranks and positions ----


@pytest.mark.parametrize("shuffle", [True, "stream", "blocks", "full"])
def test_every_shuffle_mixes_the_classes_and_gives_each_file_once(tree, shuffle):
    with open_loader(tree, shuffle=shuffle, shuffle_buffer=4) as loader:
        first, second = drain(loader), drain(loader)
    assert sorted(first) == sorted(second) == expected(tree, numbered(120))
    assert first != second
    assert {label for _, label, _ in first[:24]} == {0, 1, 2}
    assert first == read(tree, shuffle=shuffle, shuffle_buffer=4, io_engine="pread", threads=1)


@pytest.mark.parametrize("shuffle", [False, True])
def test_ranks_share_the_files(tree, shuffle):
    options = {"world_size": 7, "remainder": "pad", "shuffle": shuffle}
    shares = [read(tree, rank=rank, **options) for rank in range(7)]
    assert sorted(row for share in shares for row in share) == expected(tree, numbered(120))
    assert min(map(len, shares)) > 0


def stop_after(root, count, **options):
    with open_loader(root, **options) as loader:
        batches = iter(loader)
        rows = [row for _ in range(count) for row in rows_of(next(batches))]
        return rows, loader.state_dict()


def go_on(root, state, **options):
    with open_loader(root, **options) as loader:
        loader.load_state_dict(state)
        return drain(loader)


@pytest.mark.parametrize(
    "options",
    [{}, {"shuffle": True}, {"shuffle": True, "where": "label != 1"}, {"subset": "0:0.7"}],
    ids=str,
)
def test_resuming_is_exact_also_in_a_copy_with_another_name(tree, options):
    whole = read(tree, **options)
    before, state = stop_after(tree, 3, **options)
    assert before + go_on(tree, state, **options) == whole
    copy = shutil.copytree(tree, tree.parent / "copy", copy_function=shutil.copyfile)
    write(copy, ["ant/Thumbs.db"])
    assert before + go_on(copy, state, **options) == whole


def test_another_number_of_ranks_goes_on_from_a_position(tree):
    options = {"shuffle": True, "splits": 2, "remainder": "drop"}
    rest = read(tree, **options)[24:]
    _, state = stop_after(tree, 3, **options)
    options |= {"world_size": 2, "batch_size": 4}
    shares = [go_on(tree, state, rank=rank, **options) for rank in range(2)]
    assert [row for at in range(0, 48, 4) for share in shares for row in share[at : at + 4]] == rest


CHANGES = {
    "added": lambda tree, path: write(tree, ["bee/new.jpg"]),
    "removed": lambda tree, path: path.unlink(),
    "renamed": lambda tree, path: path.rename(path.with_name("z.jpg")),
    "relabelled": lambda tree, path: (tree / "ant").rename(tree / "dog"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("allowed", [{}, {"fingerprint": False}], ids=str)
def test_a_position_is_refused_once_the_files_differ(tree, change, allowed):
    _, state = stop_after(tree, 3, shuffle=True, **allowed)
    CHANGES[change](tree, tree / numbered(120)[50])
    with pytest.raises(headrace.MismatchError, match="shards"):
        go_on(tree, state, shuffle=True, **allowed)


# ---- Mixes, filters, maps and buckets ----


def test_a_tree_mixes_with_shards(tree, tmp_path):
    with headrace.Writer(tmp_path / "more.tfrecord") as writer:
        for _ in range(40):
            writer.write({"bytes": b"x", "path": b"stored", "label": 7})
    rows = read([headrace.Source(tree), headrace.Source(tmp_path / "more.tfrecord")], steps=10)
    assert [row for row in rows if row[1] == 7] == [("stored", 7, b"x")] * 40
    assert [row for row in rows if row[1] != 7] == expected(tree, numbered(120))[:40]


def test_where_chooses_by_label_and_by_path(tree):
    rows = expected(tree, numbered(120))
    assert read(tree, where="label == 1") == rows[40:80]
    assert read(tree, where=f"path == '{rows[7][0]}'") == [rows[7]]


def test_a_map_sees_the_three_fields_and_its_errors_name_the_file(tree):
    def measure(record, rng):
        return {"bytes": record["bytes"][:3], "path": record["path"], "label": record["label"] + 5}

    rows = expected(tree, numbered(120))
    assert read(tree, map=measure) == [(path, label + 5, data[:3]) for path, label, data in rows]
    with pytest.raises(headrace.MismatchError, match="label") as caught:
        read(tree, map=lambda record, rng: {"bytes": b"", "path": "", "label": "text"})
    assert caught.value.shard == str(tree / rows[0][0])
    with pytest.raises(KeyError) as caught:
        read(tree, map=lambda record, rng: record["caption"])
    assert caught.value.__notes__ == [f"The map was given {tree / rows[0][0]}"]


def test_stored_lengths_follow_a_file_that_is_written_over(tmp_path):
    """Too many for all to be sampled, and writing over a file changes no folder."""
    names = numbered(2100)
    write(tmp_path, names, lambda name: b"12")

    def lengths():
        features = {"data": "uint8[-1],from=bytes,raw=uint8"}
        options = {"bucket_boundaries": [5], "batch_size": 100, "shuffle": True}
        with headrace.Loader(tmp_path, features, **options) as loader:
            count = len(loader)
            shapes = sorted(batch["data"].shape for batch in loader)
        assert len(shapes) == count
        return shapes

    assert lengths() == [(100, 2)] * 21
    (tmp_path / names[1]).write_bytes(b"123456789")
    assert lengths() == [(1, 9), (99, 2)] + [(100, 2)] * 20


# ---- The stored list ----


def test_the_list_is_used_again_until_a_folder_changes(tree, tmp_path):
    index = tmp_path / "index"
    assert paths(tree, index_dir=index) == numbered(120)
    (stored,) = index.glob("*.tree")
    # While the link holds it, no new file can get its number.
    os.link(stored, tmp_path / "first")
    assert paths(tree, index_dir=index) == numbered(120)
    assert stored.samefile(tmp_path / "first")

    write(tree, ["cow/deep/er/1.jpg"])
    assert paths(tree, index_dir=index) == [*numbered(120), "cow/deep/er/1.jpg"]
    assert not stored.samefile(tmp_path / "first")
    # As rsync and tar do, put the folder's time back.
    deepest = tree / "cow/deep/er"
    before = deepest.stat()
    (deepest / "1.jpg").rename(deepest / "2.jpg")
    os.utime(deepest, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert paths(tree, index_dir=index) == [*numbered(120), "cow/deep/er/2.jpg"]


def test_a_damaged_list_is_made_again(tree, tmp_path):
    index = tmp_path / "index"
    paths(tree, index_dir=index)
    (stored,) = index.glob("*.tree")
    whole = stored.read_bytes()
    for damaged in b"", whole[:3000], whole.replace(b"7.jpg", b"8.jpg"):
        stored.write_bytes(damaged)
        assert paths(tree, index_dir=index) == numbered(120)
        assert stored.read_bytes() == whole


# ---- Splits ----


def write_splits(root, held_out):
    write(root / "train", numbered(6))
    write(root / "val", [f"{name}/1.jpg" for name in held_out])
    return root


def test_a_root_of_splits_is_not_taken_for_two_classes(tmp_path):
    write_splits(tmp_path, ["ant", "bee", "cow"])
    with pytest.raises(headrace.InvalidError, match="training data beside held-out"):
        read(tmp_path)
    assert headrace.inspect(tmp_path).training_files == str(tmp_path / "train")
    both = read(tmp_path / "train") + read(tmp_path / "val")
    assert read(tmp_path, include_held_out=True) == both == read(tmp_path / "{train,val}")


def test_classes_that_are_named_as_splits_can_be_read(tmp_path):
    classes = ["car", "test", "train"]
    write(tmp_path, names := numbered(9, classes))
    with pytest.raises(headrace.InvalidError, match="include_held_out"):
        read(tmp_path)
    rows = expected(tmp_path, names, classes)
    assert read_with_classes(tmp_path, include_held_out=True) == (rows, classes)


def test_images_beside_a_lone_split_are_not_lost(tmp_path):
    write(tmp_path, ["val/1.jpg", "notes.txt"])
    assert paths(tmp_path) == ["1.jpg"]
    write(tmp_path, ["2.jpg", "3.jpg"])
    with pytest.raises(headrace.InvalidError, match="files of its own beside the split val"):
        paths(tmp_path)


def test_held_out_data_that_lacks_a_class_has_the_training_labels(tmp_path, monkeypatch):
    write_splits(tmp_path, ["ant", "cow"])
    monkeypatch.chdir(tmp_path)
    for name in tmp_path / "val", "val/":
        with pytest.warns(UserWarning, match='lacks 1 of the classes .* such as "bee"'):
            rows, classes = read_with_classes(name)
        assert [label for _, label, _ in rows] == [0, 2]
        assert classes == ["ant", "bee", "cow"]


def test_a_class_that_only_held_out_data_has_moves_no_label(tmp_path):
    write_splits(tmp_path, ["ant", "asp", "cow"])
    with pytest.warns(UserWarning, match='has the class "asp"'):
        rows, classes = read_with_classes(tmp_path / "val")
    assert [label for _, label, _ in rows] == [0, 3, 2]
    assert classes == ["ant", "bee", "cow", "asp"]


def test_trees_whose_labels_disagree_are_not_read_together(tmp_path):
    write(tmp_path / "a", numbered(6))
    write(tmp_path / "b", numbered(8, ["ant", "asp", "bee", "cow"]))
    with pytest.raises(headrace.MismatchError, match=r'b has the class "asp" and .*a has not'):
        read([tmp_path / "a", tmp_path / "b"])
    mix = [headrace.Source(tmp_path / name) for name in "ab"]
    with pytest.raises(headrace.MismatchError, match='its label 1 is "asp"'):
        read(mix)
    assert len(paths(mix)) == 14


def test_an_empty_class_keeps_its_label(tree):
    (tree / "asp").mkdir()
    with pytest.warns(UserWarning, match='"asp" holds no records'):
        assert read(tree) == expected(tree, numbered(120), ["ant", "asp", "bee", "cow"])


# ---- Memory ----


@pytest.mark.parametrize("engine", ENGINES)
def test_a_small_memory_limit_changes_no_batch(tmp_path, engine):
    dice = random.Random(1)
    write(tmp_path, numbered(90), lambda name: dice.randbytes(dice.choice([9, 9000, 400_000])))
    options = {"shuffle": True, "batch_size": 2, "io_engine": engine, "threads": 3}
    with open_loader(tmp_path, memory_limit="6MiB", **options) as loader:
        assert drain(loader) == read(tmp_path, **options)
    with pytest.raises(headrace.LimitError, match="memory_limit"):
        read(tmp_path, memory_limit="300KiB", **options)


def test_the_list_of_files_counts_against_the_memory_limit(tmp_path):
    write(tmp_path, [f"a/{n:0240}.jpg" for n in range(9000)], lambda name: b"")
    with pytest.raises(headrace.LimitError, match=r"the list of its files takes 2\.1 MiB"):
        paths(tmp_path, memory_limit="2MiB", threads=1)


# ---- The command ----


@pytest.fixture
def pictures(tmp_path):
    return write(tmp_path / "tree", numbered(30), lambda name: png(int(name[-6:-4])))


def test_inspect_shows_the_classes_and_the_strays_and_its_line_runs(pictures):
    write(pictures, ["bee/Thumbs.db"])
    text = command("inspect", pictures).stdout
    assert "Classes   3: 0 ant, 1 bee, 2 cow" in text
    assert "bee/Thumbs.db" in text
    assert "For images, give --feature 'bytes:uint8[224,224,3],image" in text
    (report,) = json_lines("inspect", pictures, "--json")
    assert (report["format"], report["records"]) == ("folder", 30)
    assert report["classes"] == ["ant", "bee", "cow"]
    assert run_suggested(pictures)["records"] == 30


def test_run_decodes_the_images_and_warns_of_strays(pictures):
    write(pictures, ["ant/notes.txt"])
    features = ["--feature", "label:int64", "--feature", f"image:{PIXELS['image']}"]
    (batch,) = json_lines("run", pictures, *features, "--batch-size", 30, "--print")
    assert batch["label"] == [0] * 10 + [1] * 10 + [2] * 10
    assert [image[0][0][0] for image in batch["image"]] == [int(n[-6:-4]) for n in numbered(30)]
    assert "1 file is left out, namely" in command("run", pictures, *features).stderr


@pytest.mark.parametrize("engine", ENGINES)
def test_a_few_descriptors_are_enough(tree, engine):
    flags = ["--feature", "bytes:bytes", "--io-engine", engine, "--threads", 2, "--epochs", 3]
    assert summary(tree, *flags, **limited(resource.RLIMIT_NOFILE, 24))["records"] == 360


def test_index_counts_the_files_and_stores_their_list(tree, tmp_path):
    result = command("index", tree, "--index-dir", tmp_path / "index")
    assert "120 records" in result.stdout
    assert len(list((tmp_path / "index").glob("*.tree"))) == 1
    assert len(open_loader(tree)) == 15


def test_verify_names_each_bad_file(pictures):
    assert command("verify", pictures, "--images").stdout.startswith("OK")
    cut, link = pictures / numbered(30)[4], pictures / "cow/link.jpg"
    cut.write_bytes(png(0)[:40])
    link.symlink_to("nothing")
    found = command("verify", pictures, status=1).stdout
    assert f"{link}: this link leads nowhere" in found
    assert str(cut) not in found
    found = command("verify", pictures, "--images", status=1).stdout
    assert str(link) in found
    assert str(cut) in found


def test_cat_prints_the_rows_and_convert_makes_shards_of_them(tree, tmp_path):
    rows = expected(tree, numbered(120))
    assert [(row["path"], row["label"]) for row in json_lines("cat", tree)] == [r[:2] for r in rows]
    shards = tmp_path / "shards"
    command("convert", tree, "--output", shards, "--output-format", "tfrecord")
    assert read(shards) == rows
