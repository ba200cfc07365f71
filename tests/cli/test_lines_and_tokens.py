import gzip
import zlib

import numpy as np
import pytest
from harness import example, headrace, json_lines, payloads, run_suggested, write_shard
from shards import column, npy_bytes, write, write_megatron

TOKENS = "ids:int64[-1],from=tokens,ragged"


def test_lines(tmp_path):
    path = write(tmp_path / "a", b"\xef\xbb\xbfone\r\n\n \t\r\n caf\xe9 \na\rb\nlast")
    assert payloads(path) == [b"one", b" caf\xe9 ", b"a\rb", b"last"]
    assert payloads(path, "--keep-blank-lines")[:3] == [b"one", b"", b" \t"]
    assert column("bytes:uint8[-1],from=line,raw=uint8,ragged", path)[0] == list(b"one")
    assert "lines are not parsed" in headrace("run", path, "--feature=text:bytes", status=1).stderr
    skipping = [path, "--record-size-limit=4", "--on-error=skip"]
    assert column(None, *skipping) == [b"one", None, b"a\rb", b"last"]
    headrace("convert", path, "--output-format=tfrecord", "--output", tmp_path / "out")
    assert payloads(tmp_path / "out") == payloads(path)


def test_many_control_characters_need_the_format_stated(tmp_path):
    path = write(tmp_path / "a", b"one\x01field\x01another\x00\nnext line\n")
    assert "set format=lines" in headrace("run", path, status=1).stderr
    assert payloads(path, "--format=lines") == [b"one\x01field\x01another\x00", b"next line"]


def test_half_a_line_is_no_record(tmp_path):
    lines = [b"line %d" % number for number in range(5000)]
    path = write(tmp_path / "a", gzip.compress(b"\n".join(lines))[:5000])
    *good, last = column(None, path, "--on-error=skip")
    assert (good, last) == (lines[: len(good)], None)
    assert good


@pytest.mark.parametrize("start", [b"x^2 + y^2 = 1\n", b"HK$ 20\n" * 200, b"\n", b"hbar\n"])
def test_text_that_starts_like_zlib(tmp_path, start):
    assert payloads(write(tmp_path / "a", start)) == start.split(b"\n")[:-1] * (start != b"\n")


@pytest.mark.parametrize("first", [0x9C78, 0x0178, 0x8B1F, 0xFEFF])
def test_tokens_that_start_like_something_else(tmp_path, first):
    tokens = [first, *np.random.default_rng(1).integers(50257, size=999).tolist()]
    data = np.array(tokens, np.uint16).tobytes()
    for stored in data, zlib.compress(data), gzip.compress(data):
        path = write(tmp_path / "a", stored)
        assert column(TOKENS, path, "--token-type=uint16", "--sequence-length=1000") == [tokens]


def token_file(folder, form, tokens):
    array = np.array(tokens, np.uint16)
    if form == "megatron":
        return [write_megatron(folder / "a", [tokens[:3], tokens[3:]])]
    if form == "flat":
        return [write(folder / "a.bin", array.tobytes()), "--token-type=uint16"]
    return [write(folder / "a.npy", npy_bytes(array))]


FORMS = ["npy", "flat", "megatron"]


@pytest.mark.parametrize("form", FORMS)
def test_rows_and_documents(tmp_path, form):
    file = token_file(tmp_path, form, [1, 2, 0, 4, 65535, 6, 0, 0, 9])
    thirds = [*file, "--sequence-length=3"]
    assert column("tokens:int32[3]", *thirds) == [[1, 2, 0], [4, 65535, 6], [0, 0, 9]]
    assert column("tokens:int64[4]", *thirds, "--overlap") == [[1, 2, 0, 4], [4, 65535, 6, 0]]
    documents = [[1, 2, 0], [4, 65535, 6, 0], [0], [9]]
    assert column(TOKENS, *file, "--split-at-token=0") == documents
    assert column("tokens:int32[-1],pad=-1", *file, "--split-at-token=0")[2] == [0, -1, -1, -1]
    assert json_lines("cat", *file, "--split-at-token=0") == [{"tokens": row} for row in documents]
    assert "does not fit" in headrace("run", *thirds, "--feature=tokens:int16[3]", status=1).stderr
    assert run_suggested(*file)["records"] > 0
    headrace(
        "convert",
        *file,
        "--split-at-token=0",
        "--output-format=tfrecord",
        "--output",
        tmp_path / "out",
    )
    assert column(TOKENS, tmp_path / "out") == documents


def test_a_matrix_has_a_record_for_each_row(tmp_path):
    matrix = np.arange(-6, 6).reshape(3, 4)
    assert column(TOKENS, write(tmp_path / "a", npy_bytes(matrix))) == matrix.tolist()


def test_megatron_lists_documents_by_either_name(tmp_path):
    documents = [[], [70000, 2], [], [3], []]
    data = write_megatron(tmp_path / "a", documents, np.int32)
    index = data.with_suffix(".idx")
    for names in [data], [index], [data, index], [tmp_path]:
        assert column(TOKENS, *names) == documents
    assert sorted(column(TOKENS, data, "--shuffle=full")) == sorted(documents)
    assert "are int32" in headrace("run", data, "--token-type=uint16", status=1).stderr

    # The same tokens under another index are other records.
    stored = data.stat()
    write_megatron(tmp_path / "b", [[70000], [2, 3]], np.int32).with_suffix(".idx").rename(index)
    assert data.stat().st_mtime_ns == stored.st_mtime_ns
    assert sorted(column(TOKENS, data, "--shuffle=full")) == [[2, 3], [70000]]
    write(index, index.read_bytes()[:-1])
    assert ".idx file is cut short" in headrace("run", data, status=1).stderr


@pytest.mark.parametrize(
    ("form", "change", "cause", "good_rows"),
    [
        ("flat", -1, "bytes are left over", 3),
        ("npy", -2, "cut short", 3),
        ("npy", -8, "cut short", 3),
        ("megatron", -8, "cut short", 3),
        ("npy", 2, "more bytes", 4),
        ("megatron", 2, "more bytes", 4),
    ],
)
def test_a_wrong_size(tmp_path, form, change, cause, good_rows):
    path, *flags = token_file(tmp_path, form, list(range(16)))
    data = path.read_bytes()
    write(path, (data + bytes(8))[: len(data) + change])
    flags.append("--sequence-length=4")
    assert cause in headrace("run", path, *flags, status=1).stderr
    expected = [*np.arange(16).reshape(4, 4).tolist()[:good_rows], None]
    for shuffle in "none", "full":
        found = column(TOKENS, path, *flags, "--on-error=skip", f"--shuffle={shuffle}")
        assert sorted(found, key=str) == sorted(expected, key=str)


@pytest.mark.parametrize(
    ("flags", "status", "advice"),
    [
        ([], 1, "set token_type"),
        (["--format=flat"], 2, "set token_type"),
        (["--format=npy"], 1, "no NumPy header"),
        (["--token-type=uint16"], 2, "set sequence_length"),
        (["--token-type=uint16", "--overlap"], 2, "needs a sequence_length"),
        (["--token-type=uint16", "--split-at-token=65536"], 2, "its tokens are uint16"),
        (["--sequence-length=2", "--split-at-token=0"], 2, "only one"),
    ],
)
def test_bare_tokens_need_telling(tmp_path, flags, status, advice):
    path = write(tmp_path / "a.npy", np.arange(100, dtype=np.uint16).tobytes())
    assert advice in headrace("run", path, *flags, status=status).stderr


def test_inspect_calls_tokens_what_the_run_will(tmp_path):
    path = write(tmp_path / "a.npy", npy_bytes(np.arange(12, dtype=np.uint16)))
    job = [path, "--token-feature=ids", "--sequence-length=4"]
    (report,) = json_lines("inspect", *job, "--json")
    assert [feature["suggestion"] for feature in report["features"]] == ["ids:int32[4]"]
    assert run_suggested(*job)["records"] == 3


def test_a_report_has_the_same_fields_whatever_the_data(tmp_path):
    tokens = write(tmp_path / "a.npy", npy_bytes(np.arange(5000, dtype=np.uint16)))
    steps = write_shard(tmp_path / "b", example({}, {"n": [[2], [3]]}))
    first, second = (json_lines("inspect", path, "--json")[0] for path in (tokens, steps))
    assert (first["format"], second["format"]) == ("npy", "tfrecord")
    assert first.keys() == second.keys()
    assert first["features"][0].keys() == second["features"][0].keys()


@pytest.mark.parametrize("stated", [[], ["--format=flat"]])
def test_a_stray_file_does_not_pass_for_bare_tokens(tmp_path, stated):
    flags, data = ["--token-type=uint16", "--sequence-length=4", *stated], tmp_path / "data"
    data.mkdir()
    rows = np.arange(12, dtype=np.uint16).reshape(3, 4)
    write(data / "part-0.bin", rows[0].tobytes())
    write(data / "part-1.bin.gz", gzip.compress(rows[1].tobytes()))
    assert column(TOKENS, data, *flags) == rows[:2].tolist()
    write(data / "sizes.dat", rows[2].tobytes())
    convert = ["convert", "--output", tmp_path / "out"]
    for command in ["run"], ["run", "--on-error=skip"], ["cat"], convert:
        message = headrace(*command, data, *flags, status=2).stderr
        assert "sizes.dat have different endings" in message
    assert column(TOKENS, data / "*.bin*", *flags) == rows[:2].tolist()
    for both in data / "*.{bin*,dat}", f"{data},{data}/sizes.dat":
        assert column(TOKENS, both, *flags) == rows.tolist()
