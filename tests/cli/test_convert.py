"""convert, in the inputs' own format. Other programs say what the new shards hold."""

import gzip
import io
import json
import random
import resource
import signal
import struct
import subprocess
import tarfile
from itertools import accumulate, chain, pairwise

import numpy as np
import pytest
from harness import (
    NUMBERED,
    TIMEOUT_S,
    framed,
    headrace,
    json_lines,
    limited,
    names_in,
    payloads,
    started,
    wait_until,
)
from links import hard, linked_tar, soft
from shards import npy_bytes, tar_bytes, write

BOM = b"\xef\xbb\xbf"


def inputs(tmp_path, ending, *contents):
    folder = tmp_path / "in"
    folder.mkdir()
    for number, data in enumerate(contents):
        write(folder / f"{number}{ending}", gzip.compress(data) if ending.endswith("gz") else data)
    return folder


def unzstd(data):
    return subprocess.run(["zstd", "-dc"], input=data, capture_output=True, check=True).stdout


def convert(folder, *flags, **options):
    out = folder.parent / "out"
    return headrace("convert", folder, "--output", out, "--compression=zstd", *flags, **options)


def converted(folder, *flags, shards=None):
    """What the zstd command makes of each new shard."""
    convert(folder, *flags, *(["--shards", shards] if shards else []))
    return [unzstd(path.read_bytes()) for path in sorted(folder.parent.glob("out/*.zst"))]


def refusal(folder, *flags, status=1):
    message = convert(folder, *flags, status=status).stderr
    assert not (folder.parent / "out").exists()
    return message


def assert_same_records(folder, *flags):
    assert payloads(folder.parent / "out", *flags) == payloads(folder, *flags)


def frames(data):
    """Each zstd frame, decoded by itself. RFC 8878 gives the layout."""
    at = 0
    while at < len(data):
        start, descriptor = at, data[at + 4]
        is_single_segment = descriptor >> 5 & 1
        at += 6 - is_single_segment + (is_single_segment, 2, 4, 8)[descriptor >> 6]
        is_last = False
        while not is_last:
            block = int.from_bytes(data[at : at + 3], "little")
            is_last = block & 1
            at += 3 + (1 if block >> 1 & 3 == 1 else block >> 3)
        at += descriptor & 4
        yield unzstd(data[start:at])


def megatron_index(documents, has_documents=True):
    """documents are lists of sequences of uint16 tokens."""
    lengths = [len(sequence) for document in documents for sequence in document]
    starts = list(accumulate((2 * length for length in lengths), initial=0))[:-1]
    firsts = list(accumulate(map(len, documents), initial=0)) if has_documents else []
    counts = [len(lengths), len(firsts)] if has_documents else [len(lengths)]
    tables = (counts, "<u8"), (lengths, "<i4"), (starts, "<i8"), (firsts, "<i8")
    return b"MMIDIDX\0\0\1\0\0\0\0\0\0\0\x08" + b"".join(np.array(*t).tobytes() for t in tables)


def uint16(tokens):
    return np.array(tokens, "<u2").tobytes()


def megatron_tokens(documents):
    return b"".join(uint16(sequence) for document in documents for sequence in document)


def megatron_inputs(tmp_path, *datasets, has_documents=True):
    folder = inputs(tmp_path, ".bin.gz", *map(megatron_tokens, datasets))
    for number, documents in enumerate(datasets):
        write(folder / f"{number}.idx", megatron_index(documents, has_documents))
    return folder


def llm_c(tokens):
    return struct.pack("<3i", 20240520, 1, len(tokens)).ljust(1024, b"\0") + uint16(tokens)


# ---- Seeking ----


def seekable_records(form):
    """A header, the records with their framing, and what follows them."""
    draw = random.Random(1)
    if form == "jsonl":
        return (
            b"",
            [b'{"a": "%s"}\r\n' % (b"%d" % i * draw.randrange(99)) for i in range(4000)],
            b"",
        )
    if form == "tar":
        pairs = [[(f"{i}.jpg", draw.randbytes(900)), (f"{i}.cls", b"1")] for i in range(300)]
        return b"", [tar_bytes(pair)[:2560] for pair in pairs], bytes(1024)
    if form == "tfrecord":
        return b"", [framed(draw.randbytes(draw.randrange(900))) for _ in range(1500)], b""
    array = np.arange(200_000, dtype=np.int32).reshape(-1, 50)
    return npy_bytes(array)[:128], [row.tobytes() for row in array], b""


@pytest.mark.parametrize("form", ["jsonl", "tar", "npy", "tfrecord"])
def test_gzip_becomes_the_same_bytes_in_small_frames_of_whole_records(form, tmp_path):
    header, records, end = seekable_records(form)
    data = header + b"".join(records) + end
    folder = inputs(tmp_path, f".{form}.gz", data, data)
    assert converted(folder) == [data, data]
    out = tmp_path / "out"
    assert names_in(out) == [f"part-0000{i}-of-00002.{form}.zst" for i in range(2)]
    sizes = [len(frame) for frame in frames(min(out.iterdir()).read_bytes())]
    assert len(sizes) > 5
    assert all(64 << 10 <= size <= 128 << 10 for size in sizes[:-1])
    assert set(accumulate(sizes[:-1])) <= set(accumulate(map(len, records), initial=len(header)))
    assert_same_records(folder)
    shuffled = json_lines("run", out, "--shuffle=blocks", "--json")
    assert shuffled[0]["records"] == 2 * len(records)


# ---- Text ----

TEXTS = [
    BOM + b"one\r\n\r\n \t\r\ntwo\r\n",
    b"caf\xe9\na\rb\nno newline",
    BOM + b"three\n" + BOM + b"starts like a BOM\n\n" + b"long" * 100_000 + b"\nends with CR\r",
    b"",
    BOM,
    b"last line\n",
]


def test_text_keeps_every_byte(tmp_path):
    assert converted(inputs(tmp_path, ".txt.gz", *TEXTS)) == TEXTS


@pytest.mark.parametrize("flags", [[], ["--keep-blank-lines"]])
@pytest.mark.parametrize("shards", [1, 2, 3, 10, 15])
def test_resharded_text_has_the_same_lines(shards, flags, tmp_path):
    folder = inputs(tmp_path, ".txt", *TEXTS)
    parts = converted(folder, *flags, shards=shards)
    assert len(parts) == shards
    assert b"".join(parts).count(b"\r") == b"".join(TEXTS).count(b"\r")
    assert_same_records(folder, "--format=lines")
    assert_same_records(folder, "--format=lines", "--keep-blank-lines")


def test_json_lines_are_shared_evenly(tmp_path):
    rows = [{"id": number, "text": "é" * number} for number in range(100)]
    texts = ["\n".join(map(json.dumps, part)).encode() for part in (rows[:7], rows[7:])]
    parts = converted(inputs(tmp_path, ".json.gz", *texts), shards=4)
    assert [list(map(json.loads, part.splitlines())) for part in parts] == [
        rows[start : start + 25] for start in range(0, 100, 25)
    ]
    assert names_in(tmp_path / "out")[0] == "part-00000-of-00004.jsonl.zst"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_wide_text_becomes_utf8_so_that_it_can_seek(encoding, tmp_path):
    text = "\ufeffname,city\r\nZoë,東京 😀\r\nlast"
    folder = inputs(tmp_path, ".csv", text.encode(encoding))
    assert "now UTF-8" in convert(folder).stderr
    assert unzstd((tmp_path / "out/part-00000-of-00001.csv.zst").read_bytes()) == text.encode()
    assert_same_records(folder)
    headrace("run", tmp_path / "out", "--shuffle=blocks")


@pytest.mark.parametrize(
    ("text", "misleads"),
    [
        (b'```json\n{"a": 1}\n{"a": 2, "largest": "shard"}\n```\n', True),
        (b'{"a": 1}\n{"a": 2}\nnull\n{"a": 4}\n', True),
        (b'{"a": 1}\nnull\n{"a": 3}\n{"a": 4}\n', False),
    ],
)
def test_a_first_line_that_hides_the_format_is_told_of(text, misleads, tmp_path):
    folder = inputs(tmp_path, ".jsonl", text)
    assert ("with format=lines" in convert(folder, "--shards=2").stderr) == misleads
    headrace("cat", tmp_path / "out", status=1 if misleads else 0)
    assert payloads(tmp_path / "out", "--format=lines") == text.splitlines()


# ---- Tar ----


def rich_tar(keys, flavour):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=flavour) as archive:
        folder = tarfile.TarInfo(f"folder{keys[0]}")
        folder.type = tarfile.DIRTYPE
        archive.addfile(folder)
        for key in keys:
            for name in f"{key}.jpg", f"{key}.seg.png", f"NOTES{key}":
                info = tarfile.TarInfo(f"{'längé/' * 30}{name}")
                info.size, info.mode, info.mtime, info.uname = key, 0o640, 10**9 + key, "ann"
                info.pax_headers = {"SCHILY.xattr.user.key": str(key)}
                archive.addfile(info, io.BytesIO(b"x" * key))
    return out.getvalue()


def members(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return [
            (info.get_info(), info.pax_headers, info.isfile() and archive.extractfile(info).read())
            for info in archive
        ]


@pytest.mark.parametrize("flavour", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("shards", [1, 4, 30])
def test_resharded_tar_keeps_every_member_with_its_sample(shards, flavour, tmp_path):
    archives = [rich_tar(range(start, start + 9), flavour) for start in (0, 510, 1020)]
    folder = inputs(tmp_path, ".tar.gz", archives[0], archives[1] + archives[2])
    parts = converted(folder, shards=shards)
    found = [members(part) for part in parts]
    assert list(chain(*found)) == list(chain(*map(members, archives)))
    assert json_lines("cat", tmp_path / "out") == json_lines("cat", folder)
    for part, listed in zip(parts, found, strict=True):
        names = subprocess.run(["tar", "t"], input=part, capture_output=True, check=True)
        assert (names.stdout.count(b"\n"), names.stderr) == (len(listed), b"")


def test_webdataset_reads_resharded_samples(tmp_path):
    webdataset = pytest.importorskip("webdataset")
    samples = [{"__key__": f"{i}", "txt": b"x" * i, "cls": b"%d" % i} for i in range(20)]
    files = [(f"{s['__key__']}.{name}", s[name]) for s in samples for name in ("txt", "cls")]
    folder = inputs(tmp_path, ".tar.gz", tar_bytes(files[:6]), tar_bytes(files[6:]))
    convert(folder, "--shards=3")
    urls = [f"pipe:zstd -dc {path}" for path in sorted((tmp_path / "out").iterdir())]
    read = webdataset.WebDataset(urls, shardshuffle=False)
    assert [{name: sample[name] for name in samples[0]} for sample in read] == samples


CLASHES = {
    "merge": ([("a.jpg", b"1"), ("b.jpg", b"2")], [("b.cls", b"3"), ("c.cls", b"4")]),
    "halves": ([("b.jpg", b"1"), ("a.jpg", b"2")], [("b.cls", b"3"), ("c.cls", b"4")]),
}


@pytest.mark.parametrize("clash", CLASHES)
def test_samples_with_one_key_stay_apart(clash, tmp_path):
    folder = inputs(tmp_path, ".tar", *map(tar_bytes, CLASHES[clash]))
    message = refusal(folder, "--shards=1")
    assert '/1.tar: the sample "b"' in message
    assert clash in message
    assert "shards of its own" in convert(folder, "--shards=3").stderr
    assert json_lines("cat", tmp_path / "out") == json_lines("cat", folder)


def test_keys_that_start_again_in_each_input_may_share_a_shard(tmp_path):
    archive = tar_bytes([("0.jpg", b"a"), ("1.jpg", b"b")])
    folder = inputs(tmp_path, ".tar", archive, archive)
    assert list(map(members, converted(folder, shards=1))) == [2 * members(archive)]
    assert_same_records(folder)


@pytest.mark.parametrize("shards", [None, 3])
def test_links_become_the_files_that_they_lead_to(shards, tmp_path):
    linked = linked_tar([("a.jpg", b"pixels"), ("b.jpg", hard("a.jpg")), ("c.jpg", soft("a.jpg"))])
    parts = converted(inputs(tmp_path, ".tar.gz", linked), shards=shards)
    found = [(info["name"], data) for part in parts for info, _, data in members(part)]
    assert found == [(f"{key}.jpg", b"pixels") for key in "abc"]


def tar_with_a_global_header():
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", pax_headers={"uname": "ann"}) as archive:
        archive.addfile(tarfile.TarInfo("a.jpg"))
    return out.getvalue()


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (tar_with_a_global_header(), "global PAX header"),
        (linked_tar([("a.jpg", b"1"), ("COPY", hard("a.jpg"))]), '"COPY" is a hard link'),
    ],
    ids=["global", "link"],
)
def test_an_archive_that_must_stay_whole_is_only_recompressed(archive, cause, tmp_path):
    folder = inputs(tmp_path, ".tar", archive)
    assert cause in refusal(folder, "--shards=2")
    assert converted(folder) == [archive]


def test_a_cut_archive_is_salvaged_as_a_whole_one(tmp_path):
    archive = tar_bytes([(f"{key}.txt", b"text") for key in range(9)])
    folder = inputs(tmp_path, ".tar", archive[: 5 * 1024 + 600])
    assert "/0.tar" in refusal(folder)
    (part,) = converted(folder, "--on-error=skip")
    assert members(part) == members(archive)[:5]
    headrace("verify", tmp_path / "out")


# ---- Tokens ----

TOKENS = list(range(1000, 1103))
ARRAYS = {
    "rows": np.arange(60, dtype=np.uint16).reshape(20, 3),
    "big-endian": np.arange(60, dtype=">i4").reshape(10, 2, 3),
    "fortran": np.asfortranarray(np.arange(60.0).reshape(5, 4, 3)),
    "bools": np.arange(60).reshape(6, 10) % 3 == 0,
    "halves": np.arange(60, dtype=np.float16).reshape(30, 2),
}


@pytest.mark.parametrize("shards", [None, 1, 3, 70])
@pytest.mark.parametrize("name", ARRAYS)
def test_numpy_loads_the_same_array(name, shards, tmp_path):
    array = ARRAYS[name]
    folder = inputs(tmp_path, ".npy.gz", npy_bytes(array), npy_bytes(array[:2]))
    parts = [np.load(io.BytesIO(part)) for part in converted(folder, shards=shards)]
    assert {part.dtype for part in parts} == {array.dtype}
    assert np.array_equal(np.concatenate(parts), np.concatenate([array, array[:2]]))
    assert_same_records(folder)
    headrace("run", tmp_path / "out", "--shuffle=blocks")


def test_arrays_that_differ_are_never_joined(tmp_path):
    arrays = np.ones((4, 2), np.uint16), np.ones((4, 2), np.int16), np.ones((4, 1, 2), np.int16)
    folder = inputs(tmp_path, ".npy", *map(npy_bytes, arrays))
    assert "types, shapes or headers differ" in refusal(folder, "--shards=2")
    parts = [np.load(io.BytesIO(part)) for part in converted(folder, shards=3)]
    assert [(part.dtype, part.shape) for part in parts] == [(a.dtype, a.shape) for a in arrays]


def llm_c_tokens(data):
    tokens = np.frombuffer(data, "<u2", offset=1024).tolist()
    assert data == llm_c(tokens)
    return tokens


# By name: the ending, how to write and read a run of tokens, and the flags that it needs.
RUNS = {
    "bare": (".bin", uint16, lambda d: np.frombuffer(d, "<u2").tolist(), ["--token-type=uint16"]),
    "llm.c": (".bin.gz", llm_c, llm_c_tokens, []),
    "npy": (
        ".npy",
        lambda t: npy_bytes(np.array(t)),
        lambda d: np.load(io.BytesIO(d)).tolist(),
        [],
    ),
}


@pytest.mark.parametrize("kind", RUNS)
def test_tokens_are_recompressed_without_being_cut_into_records(kind, tmp_path):
    ending, encode, _, flags = RUNS[kind]
    data = encode(TOKENS * 999)
    folder = inputs(tmp_path, ending, data)
    assert "sequence_length" in refusal(folder, *flags, "--shards=2", status=2)
    assert converted(folder, *flags) == [data]
    headrace("run", tmp_path / "out", *flags, "--sequence-length=7", "--shuffle=blocks")


@pytest.mark.parametrize("cut", ["--sequence-length=10", "--split-at-token=1050"])
@pytest.mark.parametrize("kind", RUNS)
def test_tokens_left_over_are_kept_and_join_no_others(kind, cut, tmp_path):
    ending, encode, decode, flags = RUNS[kind]
    folder = inputs(tmp_path, ending, encode(TOKENS * 2), encode(TOKENS))
    assert "cannot share a shard" in refusal(folder, *flags, cut, "--shards=1")
    parts = converted(folder, *flags, cut, shards=5)
    assert list(chain(*map(decode, parts))) == TOKENS * 3
    assert_same_records(folder, *flags, cut)


@pytest.mark.parametrize("cut", ["--sequence-length=103", "--split-at-token=1102"])
@pytest.mark.parametrize("kind", RUNS)
def test_tokens_that_end_with_a_record_are_joined(kind, cut, tmp_path):
    ending, encode, decode, flags = RUNS[kind]
    folder = inputs(tmp_path, ending, encode(TOKENS), encode(TOKENS * 4), encode(TOKENS))
    assert list(map(decode, converted(folder, *flags, cut, shards=2))) == [TOKENS * 3] * 2


@pytest.mark.parametrize("kind", RUNS)
def test_overlapping_rows_share_a_token_across_shards(kind, tmp_path):
    ending, encode, decode, flags = RUNS[kind]
    flags = [*flags, "--sequence-length=10", "--overlap"]
    folder = inputs(tmp_path, ending, encode(TOKENS))
    assert list(map(decode, converted(folder, *flags, shards=2))) == [TOKENS[:51], TOKENS[50:]]
    assert_same_records(folder, *flags)


def random_documents(seed, count, most_sequences):
    draw = random.Random(seed)
    return [
        [TOKENS[: draw.randrange(9)] for _ in range(draw.randint(1, most_sequences))]
        for _ in range(count)
    ]


@pytest.mark.parametrize("has_documents", [True, False], ids=["megatron", "fairseq"])
@pytest.mark.parametrize(("shards", "sizes"), [(None, [9000, 3]), (1, [9003]), (3, [3001] * 3)])
def test_megatron_keeps_its_documents_whole(shards, sizes, has_documents, tmp_path):
    documents = random_documents(1, 9003, 4 if has_documents else 1)
    datasets = documents[:9000], documents[9000:]
    folder = megatron_inputs(tmp_path, *datasets, has_documents=has_documents)
    shares = [documents[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
    assert converted(folder, shards=shards) == list(map(megatron_tokens, shares))
    indexes = [path.read_bytes() for path in sorted(tmp_path.glob("out/*.idx"))]
    assert indexes == [megatron_index(share, has_documents) for share in shares]
    assert json_lines("cat", tmp_path / "out") == json_lines("cat", folder)


def test_megatron_with_empty_documents_and_more_shards_than_documents(tmp_path):
    documents = [[], [[1, 2], [3]], [], [[]], [[4]], []]
    folder = megatron_inputs(tmp_path, documents)
    shares = [[document] for document in documents] + [[]]
    assert converted(folder, shards=7) == list(map(megatron_tokens, shares))
    indexes = [path.read_bytes() for path in sorted(tmp_path.glob("out/*.idx"))]
    assert indexes == list(map(megatron_index, shares))
    assert json_lines("cat", tmp_path / "out") == json_lines("cat", folder)


def test_what_resharding_would_spoil_in_megatron_is_refused(tmp_path):
    documents = random_documents(2, 20, 3)
    folder = megatron_inputs(tmp_path, documents)
    index = megatron_index(documents)
    assert "inside one of its documents" in refusal(folder, "--shards=2", "--sequence-length=4")
    write(folder / "0.idx", index[:-8] + bytes(8))
    assert "do not cover its sequences" in refusal(folder, "--shards=2")
    write(folder / "0.idx", index + b"modes")
    assert "multimodal" in refusal(folder, "--shards=2")
    assert converted(folder, "--sequence-length=4") == [megatron_tokens(documents)]
    assert (tmp_path / "out/part-00000-of-00001.idx").read_bytes() == index + b"modes"


@pytest.mark.parametrize(
    ("ending", "data", "cause"),
    [
        (".bin", b"LITPKDS" + struct.pack("<QBQ", 1, 8, 103) + uint16(TOKENS), "lit-llama"),
        (".npy", npy_bytes(ARRAYS["rows"]), "inside one of its documents or rows"),
    ],
    ids=["lit-llama", "rows"],
)
def test_other_token_files_that_are_only_recompressed(ending, data, cause, tmp_path):
    folder = inputs(tmp_path, ending, data)
    assert cause in refusal(folder, "--sequence-length=4", "--shards=2")
    assert converted(folder, "--sequence-length=4") == [data]


def test_a_cut_token_file_is_salvaged_only_as_tfrecord(tmp_path):
    folder = inputs(tmp_path, ".npy", npy_bytes(ARRAYS["rows"])[:-3])
    assert "--output-format tfrecord" in refusal(folder, "--on-error=skip")
    convert(folder, "--on-error=skip", "--output-format=tfrecord")
    rows = [row["tokens"] for row in json_lines("cat", tmp_path / "out")]
    assert rows == ARRAYS["rows"][:-1].tolist()


# ---- The whole dataset ----


def test_mixed_formats_need_an_output_format(tmp_path):
    array = npy_bytes(np.array([[0.5]]))
    folder = inputs(tmp_path, "", tar_bytes([("a.cls", b"7")]), array, npy_bytes(np.array([[3]])))
    assert "one format" in refusal(folder)
    assert "same or tfrecord" in refusal(folder, "--output-format=tar", status=2)
    convert(folder, "--output-format=tfrecord")
    assert json_lines("cat", tmp_path / "out", "--text") == [
        {"__key__": ["a"], "cls": [7]},
        {"tokens": [0.5]},
        {"tokens": [3]},
    ]


@pytest.mark.parametrize("form", ["tar", "npy"])
@pytest.mark.parametrize(("last", "warnings"), [(0.25, 0), (np.nan, 0), (0.1, 1)])
def test_arrays_are_not_rounded_in_silence(form, last, warnings, tmp_path):
    data = npy_bytes(np.array([[0.5, 1], [2, last]]))
    if form == "tar":
        data = tar_bytes([("a.cls", b"7"), ("a.depth.npy", data)])
    folder = inputs(tmp_path, f".{form}", data, data)
    flags = ["--output", tmp_path / "out", "--output-format=tfrecord"]
    name = "depth.npy" if form == "tar" else "tokens"
    assert headrace("convert", folder, *flags).stderr.count(f'"{name}" are rounded') == warnings


@pytest.mark.parametrize("flags", [["--threads=1"], ["--threads=4"], ["--output-format=tfrecord"]])
def test_a_late_failure_leaves_the_earlier_dataset_as_it_was(flags, tmp_path):
    text = b"".join(b"line %d\n" % number for number in range(50_000))
    folder = inputs(tmp_path, ".txt.gz", text, text, text)
    convert(folder)
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*")}
    write(folder / "0.txt.gz", gzip.compress(b"other words\n"))
    write(folder / "2.txt.gz", gzip.compress(text)[:-99])
    assert "2.txt.gz" in convert(folder, "--overwrite", *flags, status=1).stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_overwriting_removes_the_shards_of_another_format(tmp_path):
    convert(megatron_inputs(tmp_path, [[[1]]], [[[2]]]))
    text = write(tmp_path / "text", b"some words\n")
    assert "--overwrite" in convert(text, status=1).stderr
    convert(text, "--overwrite")
    assert names_in(tmp_path / "out") == ["part-00000-of-00001.txt.zst"]


def test_the_index_of_an_input_is_never_replaced(tmp_path):
    folder = megatron_inputs(tmp_path, [[[1], [2]]])
    (tmp_path / "out").mkdir()
    (folder / "0.idx").rename(tmp_path / "out/part-00000-of-00001.idx")
    (folder / "0.idx").symlink_to(tmp_path / "out/part-00000-of-00001.idx")
    assert "replace the input" in convert(folder, "--overwrite", status=2).stderr


def test_what_stays_beside_the_inputs_is_told_of(tmp_path):
    folder = inputs(tmp_path, ".tar", tar_bytes([("a.jpg", b"1")]))
    write(folder / "0.parquet", b"PAR1")
    said = convert(folder).stderr
    assert f"did not copy 1 file with no records, such as {folder}/0.parquet" in said
    assert "twice" not in said
    assert "twice" in headrace("convert", folder, "--output", folder).stderr


def test_skipping_has_a_limit(tmp_path):
    folder = inputs(tmp_path, ".txt", b"short\n" + b"a line that is too long\n" * 3 + b"end\n")
    flags = ["--record-size-limit=9", "--on-error=skip"]
    assert "skip_limit=2" in refusal(folder, *flags, "--skip-limit=2")
    assert converted(folder, *flags, "--skip-limit=3") == [b"short\nend\n"]


def test_threads_give_way_to_the_memory_limit(tmp_path):
    array = np.asfortranarray(np.arange(4 << 20, dtype=np.uint16).reshape(-1, 64))
    folder = inputs(tmp_path, ".npy", *[npy_bytes(array)] * 4)
    parts = converted(folder, "--threads=4", "--memory-limit=28MiB")
    assert [np.array_equal(np.load(io.BytesIO(part)), array) for part in parts] == [True] * 4


def test_many_inputs_need_few_descriptors(tmp_path):
    folder = inputs(tmp_path, ".tfrecord", *map(framed, NUMBERED))
    convert(folder, "--threads=16", **limited(resource.RLIMIT_NOFILE, 24))
    assert_same_records(folder)


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupt_leaves_no_shard(signal_number, tmp_path):
    member = gzip.compress(random.Random(1).randbytes(1 << 19).hex("\n", 32).encode() + b"\n")
    folder = inputs(tmp_path, ".txt.gz", b"a short input\n")
    write(folder / "1.txt.gz", member * 100)
    out = tmp_path / "out"
    with started("convert", folder, "--output", out, "--compression=xz") as process:
        wait_until(lambda: list(out.glob(".headrace-*/part-00000-*")))
        process.send_signal(signal_number)
        assert process.wait(TIMEOUT_S) == -signal_number
    assert out.exists() == (signal_number == signal.SIGKILL)
    assert list(out.glob("part-*")) == []
    headrace("convert", folder / "0.txt.gz", "--output", out)
    assert payloads(out) == [b"a short input"]
