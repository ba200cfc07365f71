"""Token files that say what they are: llm.c's, lit-llama's, and those with fairseq's index."""

import gzip
import struct

import numpy as np
import pytest
from harness import headrace, run_suggested
from shards import column, write, write_megatron

TOKENS = np.arange(100, 1124)
ROWS = TOKENS.reshape(-1, 8).tolist()
ROW = "tokens:int64[8]"
DOCUMENT = "tokens:int64[-1],ragged"


def llm_c(dtype="uint16", magic=20240520, version=1):
    header = struct.pack("<3i", magic, version, len(TOKENS)).ljust(1024, b"\0")
    return header + TOKENS.astype(dtype).tobytes()


def lit_llama(dtype="uint16", code=8, version=1):
    header = b"LITPKDS" + struct.pack("<QBQ", version, code, len(TOKENS))
    return header + TOKENS.astype(dtype).tobytes()


HEADED = {
    "llm.c": (llm_c(), "uint16"),
    "llm.c-llama": (llm_c("uint32", 20240801, 7), "uint32"),
    "lit": (lit_llama(), "uint16"),
    "lit-wide": (lit_llama("int32", 4), "int32"),
}


@pytest.mark.parametrize("codec", [bytes, gzip.compress])
@pytest.mark.parametrize("name", HEADED)
def test_a_header_is_no_tokens(tmp_path, name, codec):
    data, dtype = HEADED[name]
    job = [write(tmp_path / "train.bin", codec(data)), "--sequence-length=8"]
    for flags in [], [f"--token-type={dtype}"], ["--format=flat", f"--token-type={dtype}"]:
        assert column(ROW, *job, *flags) == ROWS
    assert sorted(column(ROW, *job, "--shuffle=auto")) == ROWS
    assert column(ROW, *job, "--batch-size=10", "--start-step=3") == ROWS[30:]
    assert run_suggested(*job)["records"] == len(ROWS)
    assert f"tokens are {dtype}" in headrace("run", *job, "--token-type=int8", status=1).stderr


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (llm_c()[:-16], "cut short"),
        (llm_c()[:700], "cut short"),
        (llm_c()[:100], "cut short"),
        (llm_c("uint32"), "it is an llm.c file with more bytes than the 1024 uint16 tokens"),
        (llm_c(version=2), "it is an llm.c file of an unknown version"),
        (llm_c(magic=20240522), "it is an llm.c file that is no run of tokens"),
        (lit_llama()[:-16], "cut short"),
        (lit_llama()[:20], "it is a lit-llama file whose header is cut"),
        (lit_llama(version=2), "it is a lit-llama file of an unknown version"),
        (lit_llama("float32", 6), "it is a lit-llama file whose type is no integer"),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_header_that_does_not_fit(tmp_path, data, cause):
    job = [write(tmp_path / "a.bin", data), "--sequence-length=8", "--token-type=uint16"]
    assert cause in headrace("run", *job, status=1).stderr


@pytest.mark.parametrize("form", ["tfrecord", "lines", "npy"])
def test_another_format_is_corrected(tmp_path, form):
    path = write(tmp_path / "a.bin", llm_c())
    message = headrace("run", path, f"--format={form}", status=1).stderr
    assert "offset 0: it is an llm.c file" in message
    assert "token_type" not in message


def write_fairseq(stem, documents, dtype, code):
    lengths = np.array([len(document) for document in documents], np.int32)
    starts = (np.cumsum(lengths, dtype=np.int64) - lengths) * np.dtype(dtype).itemsize
    header = b"MMIDIDX\0\0" + struct.pack("<QBQ", 1, code, len(lengths))
    write(stem.with_suffix(".idx"), header + lengths.tobytes() + starts.tobytes())
    tokens = [token for document in documents for token in document]
    return write(stem.with_suffix(".bin"), np.array(tokens, dtype).tobytes())


@pytest.mark.parametrize(
    ("dtype", "code"), [("uint16", 8), ("int32", 4), ("int64", 5), ("uint32", 9), ("uint64", 10)]
)
@pytest.mark.parametrize("count", [0, 1, 3, 20000])
def test_fairseq(tmp_path, dtype, code, count):
    documents = [[number] * (1 + number % 5) for number in range(count)]
    path = write_fairseq(tmp_path / "d", documents, dtype, code)
    assert column(DOCUMENT, path) == documents
    if count > 1:
        assert sorted(column(DOCUMENT, path, "--shuffle=full")) == documents
        later = column(DOCUMENT, path, f"--batch-size={count // 2}", "--start-step=1")
        assert later == documents[count // 2 :]


def test_an_index_that_is_cut_anywhere_gives_no_document(tmp_path):
    documents = [[1, 2, 3], [4, 5, 6, 7, 8], [9, 10, 11, 12]]
    for path in (
        write_megatron(tmp_path / "a", documents),
        write_fairseq(tmp_path / "b", documents, "uint16", 8),
    ):
        index = path.with_suffix(".idx").read_bytes()
        for size in range(9, len(index)):
            write(path.with_suffix(".idx"), index[:size])
            assert "offset 0: its .idx file is cut" in headrace("run", path, status=1).stderr


def test_the_tokens_under_an_old_fairseq_index_are_not_bare(tmp_path):
    write(tmp_path / "d.idx", b"TNTIDX\0\0" + struct.pack("<5Q", 1, 4, 4, 1, 1) + bytes(40))
    path = write(tmp_path / "d.bin", (TOKENS + 1).astype(np.int32).tobytes())
    message = headrace("run", path, "--token-type=int32", "--sequence-length=8", status=1).stderr
    assert "--dataset-impl mmap" in message
