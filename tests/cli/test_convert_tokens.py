"""convert to Megatron and .npy, against Hugging Face's tokenizers and readers written here."""

import gzip
import json
import random
import resource
import signal
import struct

import pytest
from harness import (
    example,
    headrace,
    json_lines,
    limited,
    names_in,
    started,
    wait_until,
    write_shard,
)

np = pytest.importorskip("numpy")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
tokenizers = pytest.importorskip("tokenizers")

BEGIN, END = 0, 1
RNG = random.Random(1)
WORDS = ["".join(RNG.choices('etaoins,"\né中', k=RNG.randint(1, 6))) for _ in range(500)]
WORDS += ["<end>", "<wide>"]
TEXTS = [" ".join(RNG.choices(WORDS, k=RNG.choice([1, 9, 400]))) for _ in range(300)]
TEXTS[7] = TEXTS[8] = ""
MEGATRON, NPY = "--output-format=megatron", "--output-format=npy"


def trained(padding=0, is_framed=False):
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    specials = ["<begin>", "<end>"]
    tokenizer.train_from_iterator(TEXTS, 600, special_tokens=specials, show_progress=False)
    file = json.loads(tokenizer.to_str())
    vocabulary = file["model"]["vocab"]
    vocabulary |= {f"unused{n}": n for n in range(len(vocabulary), padding)}
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(file))
    tokenizer.add_tokens(["<wide>"])
    if is_framed:
        frame = tokenizers.processors.TemplateProcessing("<begin> $A", None, [("<begin>", BEGIN)])
        tokenizer.post_processor = frame
    tokenizer.encode_special_tokens = True
    return tokenizer


def saved(tokenizer, folder):
    tokenizer.save(str(folder / "tokenizer.json"))
    return f"--tokenizer={folder}"


def ids_of(tokenizer, texts=TEXTS, end=(), **options):
    documents = ([*tokenizer.encode(text, **options).ids, *end] for text in texts)
    return [ids for ids in documents if ids]


def read_megatron(folder):
    """Each shard's documents, and their type, as Megatron's IndexedDataset reads them."""
    shards = []
    for path in sorted(folder.glob("*.idx")):
        index, data = path.read_bytes(), path.with_suffix(".bin").read_bytes()
        magic, version, code, count, entries = struct.unpack_from("<9sQBQQ", index)
        assert (magic, version, len(index)) == (b"MMIDIDX\0\0", 1, 34 + 12 * count + 8 * entries)
        kind = np.dtype({4: "int32", 8: "uint16"}[code])
        lengths = np.frombuffer(index, "<i4", count, 34)
        starts = np.frombuffer(index, "<i8", count, 34 + 4 * count)
        assert np.frombuffer(index, "<i8", entries, 34 + 12 * count).tolist() == [*range(count + 1)]
        assert len(data) == lengths.sum() * kind.itemsize
        spans = zip(lengths, starts, strict=True)
        shards.append([np.frombuffer(data, kind, *span).tolist() for span in spans])
    return shards, kind.name


def joined(lists):
    return [item for each in lists for item in each]


def write_texts(folder, kind="parquet", texts=TEXTS):
    """Three shards, whose records also have their numbers."""
    folder.mkdir()
    rows = [{"text": text, "number": number} for number, text in enumerate(texts)]
    for shard, part in enumerate((rows[:10], rows[10:200], rows[200:])):
        path = folder / f"{shard:03}.{kind}"
        if kind == "parquet":
            pq.write_table(pa.Table.from_pylist(part), path, row_group_size=40)
        elif kind == "jsonl.gz":
            path.write_bytes(gzip.compress("".join(f"{json.dumps(r)}\n" for r in part).encode()))
        elif kind == "csv":
            pytest.importorskip("pandas").DataFrame(part).to_csv(path, index=False)
        else:
            records = ({"text": [r["text"].encode()], "number": [r["number"]]} for r in part)
            write_shard(path, *map(example, records))
    return folder


@pytest.fixture(scope="module")
def tokenizer():
    return trained()


@pytest.fixture
def job(tmp_path, tokenizer):
    """The words that convert Parquet text into tmp_path / "out"."""
    text = write_texts(tmp_path / "text")
    return ["convert", text, saved(tokenizer, tmp_path), "--output", tmp_path / "out"]


@pytest.mark.parametrize("kind", ["parquet", "jsonl.gz", "csv", "tfrecord"])
@pytest.mark.parametrize("shards", [1, 7])
def test_megatron_has_the_documents_in_their_stored_order(tmp_path, tokenizer, kind, shards):
    text, out = write_texts(tmp_path / "text", kind), tmp_path / "out"
    flags = [MEGATRON, f"--end-of-document={END}", f"--shards={shards}", "--threads=3"]
    said = headrace("convert", text, saved(tokenizer, tmp_path), "--output", out, *flags).stderr
    found, id_type = read_megatron(out)
    expected = ids_of(tokenizer, end=[END])
    assert (joined(found), id_type, len(found)) == (expected, "uint16", shards)
    assert max(map(len, found)) - min(map(len, found)) <= 1
    assert f'{len(joined(expected)):,} tokens of "text" as uint16' in said
    assert f"{TEXTS.count('')} records had no tokens" in said


@pytest.mark.parametrize(("id_max", "types"), [(65535, ["uint16"] * 2), (65536, ["int32", "<u4"])])
def test_the_type_is_the_narrowest_for_the_tokenizer(job, tmp_path, id_max, types):
    tokenizer, out = trained(padding=id_max), tmp_path / "out"
    saved(tokenizer, tmp_path)
    headrace(*job, MEGATRON)
    assert read_megatron(out) == ([ids_of(tokenizer)], types[0])
    headrace(*job, NPY, "--end-of-document=none", "--overwrite")
    assert names_in(out) == ["part-00000-of-00001.npy"]
    array = np.load(out / "part-00000-of-00001.npy", mmap_mode="r")
    assert (array.tolist(), array.dtype) == (joined(ids_of(tokenizer)), types[1])
    assert array.max() == id_max


def test_the_end_of_a_document_can_widen_the_type(job, tmp_path, tokenizer):
    headrace(*job, MEGATRON, "--end-of-document=70000")
    assert read_megatron(tmp_path / "out") == ([ids_of(tokenizer, end=[70000])], "int32")


@pytest.mark.parametrize("flag", ["", "--add-special-tokens=false", "--special-tokens=match"])
def test_special_tokens(job, tmp_path, flag):
    tokenizer = trained(is_framed=True)
    saved(tokenizer, tmp_path)
    headrace(*job, MEGATRON, *flag.split())
    tokenizer.encode_special_tokens = "match" not in flag
    expected = ids_of(tokenizer, add_special_tokens="false" not in flag)
    assert (END in joined(expected)) == ("match" in flag)
    assert read_megatron(tmp_path / "out")[0] == [expected]


@pytest.mark.parametrize(("to", "cut"), [(MEGATRON, []), (NPY, [f"--split-at-token={END}"])])
@pytest.mark.parametrize("pack", ["split", "best_fit"])
def test_the_tokens_pack_to_the_batches_of_the_text(job, tmp_path, to, cut, pack):
    headrace(*job, to, f"--end-of-document={END}", "--shards=2")
    packing = [f"--pack={pack}", "--pack-length=128", "--segment-ids=segments", "--print"]
    feature = "--feature=ids:int32[-1],from="
    live = [*job[1:3], f"{feature}text,tokenize", f"--end-of-document={END}"]
    stored = [tmp_path / "out", f"{feature}tokens", *cut]
    batches = json_lines("run", *live, *packing)
    assert len(batches) > 10
    assert json_lines("run", *stored, *packing) == batches


def test_where_and_subset_choose_the_documents(job, tmp_path, tokenizer):
    filters = ["--where=number >= 50", "--subset=0:0.5"]
    numbers = [row["number"] for row in json_lines("cat", job[1], *filters)]
    assert min(numbers) >= 50
    assert 115 < len(numbers) < 135
    said = headrace(*job, MEGATRON, *filters, "--shards=4", f"--end-of-document={END}").stderr
    found, _ = read_megatron(tmp_path / "out")
    assert joined(found) == ids_of(tokenizer, [TEXTS[number] for number in numbers], [END])
    assert max(map(len, found)) - min(map(len, found)) <= 1
    assert f"left out {len(TEXTS) - len(numbers)} records" in said


def test_plain_text_and_other_keys(tmp_path, tokenizer):
    lines = ["one two", "three"]
    (tmp_path / "a.txt").write_text("\n".join(lines))
    key = 'the "body", \\ all'
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"a": {key: s}}) for s in lines))
    words = [saved(tokenizer, tmp_path), MEGATRON, "--output", tmp_path / "out", "--overwrite"]
    (tmp_path / "a.csv").write_text("\n".join(["text", *lines]))
    for name, *flags in ["a.txt"], ["a.csv"], ["a.jsonl", f"--key=a.{key}"]:
        headrace("convert", tmp_path / name, *flags, *words)
        assert read_megatron(tmp_path / "out")[0] == [ids_of(tokenizer, lines)]


@pytest.mark.parametrize(("last", "id_type"), [(65535, "uint16"), (2**31 - 1, "int32")])
def test_stored_ids_need_no_tokenizer(tmp_path, last, id_type):
    documents = [[number % 50 + 2] * (number % 4 + 1) for number in range(9000)] + [[last]]
    pq.write_table(pa.table({"input_ids": documents}), tmp_path / "ids.parquet")
    headrace("convert", tmp_path / "ids.parquet", MEGATRON, "--output", tmp_path / "a")
    assert read_megatron(tmp_path / "a") == ([documents], id_type)
    headrace("convert", tmp_path / "a", NPY, "--end-of-document=1", "--output", tmp_path / "b")
    array = np.load(tmp_path / "b/part-00000-of-00001.npy")
    assert array.tolist() == joined([*ids, 1] for ids in documents)


@pytest.mark.parametrize(("bad", "words"), [(-100, "record 1"), (2**31, "2147483648")])
def test_what_is_no_id_is_refused(tmp_path, bad, words):
    shard = write_shard(tmp_path / "a", *(example({"input_ids": [n]}) for n in (5, bad)))
    said = headrace("convert", shard, MEGATRON, "--output", tmp_path / "out", status=1).stderr
    assert words in said
    assert names_in(tmp_path) == ["a"]


def test_text_that_is_not_utf8_is_named_or_skipped(tmp_path, tokenizer):
    shard = write_shard(tmp_path / "a", *(example({"text": [s]}) for s in (b"a", b"\xff", b"b")))
    words = ["convert", shard, saved(tokenizer, tmp_path), MEGATRON, "--output", tmp_path / "out"]
    assert "record 1" in headrace(*words, status=1).stderr
    assert not (tmp_path / "out").exists()
    assert "record 1" in headrace(*words, "--on-error=skip", "--end-of-document=1").stderr
    assert read_megatron(tmp_path / "out")[0] == [ids_of(tokenizer, "ab", [END])]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ([], 2, "--tokenizer needs --output-format megatron"),
        (["--output-format=jsonl"], 2, "--tokenizer needs --output-format megatron"),
        ([NPY], 2, "give --end-of-document"),
        ([MEGATRON, "--end-of-document=<end>"], 2, "a token's id"),
        ([MEGATRON, "--compression=zstd"], 2, "uncompressed"),
        ([MEGATRON, "--special-tokens=all"], 2, "text"),
        ([MEGATRON, "--tokenizer=absent.json"], 1, "absent.json"),
        ([MEGATRON, "--key=body", "--end-of-document=1"], 1, "body"),
        ([MEGATRON, "--shards=301"], 1, "choose fewer"),
        ([MEGATRON, "--where=number < 0"], 1, "no records"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(job, tmp_path, flags, status, words):
    assert words in headrace(*job, *flags, status=status).stderr
    assert not (tmp_path / "out").exists()


def test_text_with_no_tokenizer_is_a_mistake(job, tmp_path):
    del job[2]
    assert "--tokenizer" in headrace(*job, MEGATRON, status=1).stderr
    assert "--tokenizer" in headrace(*job, MEGATRON, "--special-tokens=match", status=2).stderr
    assert not (tmp_path / "out").exists()


def test_a_failed_write_keeps_the_earlier_shards(job, tmp_path, tokenizer):
    headrace(*job, MEGATRON)
    assert "--overwrite" in headrace(*job, MEGATRON, status=1).stderr
    small = limited(resource.RLIMIT_FSIZE, 20_000)
    again = [*job, MEGATRON, "--overwrite", "--end-of-document=1"]
    assert "cannot write" in headrace(*again, status=1, **small).stderr
    assert len(names_in(tmp_path / "out")) == 2
    assert read_megatron(tmp_path / "out")[0] == [ids_of(tokenizer)]


def test_an_interrupt_leaves_nothing(tmp_path, tokenizer):
    member = gzip.compress(f"{json.dumps({'text': max(TEXTS, key=len)})}\n".encode() * 1000)
    (tmp_path / "a.jsonl.gz").write_bytes(member * 500)
    out = tmp_path / "out"
    words = [tmp_path / "a.jsonl.gz", saved(tokenizer, tmp_path), MEGATRON, "--output", out]
    with started("convert", *words) as process:
        wait_until(lambda: any(out.glob(".headrace-*/*.idx")))
        process.send_signal(signal.SIGINT)
        assert process.wait() == -signal.SIGINT
    assert not out.exists()
