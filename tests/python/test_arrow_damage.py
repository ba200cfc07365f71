"""Bad Arrow data is refused with its place, or passed over with no loss of the rows around it."""

import gzip
import re
import struct
from decimal import Decimal

import pytest
from test_arrow import coded, pa, rows_of, write

import headrace

END = b"\xff\xff\xff\xff\0\0\0\0"
WORDS = [f"word number {n:03}" for n in range(30)]


def sound_rows(path, **options):
    """The numbers in the column n, which on_error=skip leaves."""
    features = {"n": "int64"} | options.pop("features", {})
    loader = headrace.Loader(path, features, batch_size=7, on_error="skip", **options)
    return sorted(n for batch in loader for n in batch["n"][batch["__valid__"]].tolist())


def refusal(path, feature="int64,from=n", **options):
    with pytest.raises(headrace.Error) as caught:
        rows_of(path, feature, **options)
    assert str(path) in str(caught.value)
    return str(caught.value)


def numbered(path, x=WORDS, **options):
    """Three batches of ten rows."""
    return write(path, pa.table({"n": range(30), "x": x}), rows=10, **options)


def replace(path, old, new, skipped=0):
    """Of the places that hold old, change the one after so many."""
    parts = path.read_bytes().split(old)
    assert len(parts) > skipped + 1
    path.write_bytes(old.join(parts[: skipped + 1]) + new + old.join(parts[skipped + 1 :]))
    return path


def message_ends(path):
    with pa.OSFile(str(path)) as source:
        return [source.tell() for _ in pa.ipc.MessageReader.open_stream(source)]


def test_a_stream_cut_anywhere_keeps_its_whole_batches(tmp_path):
    whole = numbered(tmp_path / "whole")
    ends = message_ends(whole)
    for size in sorted({end + more for end in ends[1:] for more in (-1, 0, 3, 7)} | {ends[1] + 40}):
        path = tmp_path / f"{size}.arrow"
        path.write_bytes(whole.read_bytes()[:size])
        kept = list(range(10 * sum(end <= size for end in ends[1:])))
        if size in ends:
            assert rows_of(path, "int64,from=n") == kept
            continue
        message = refusal(path)
        assert "cut short" in message
        assert re.search(rf"(record|row) {len(kept)}\b", message)
        assert not kept or sound_rows(path) == kept


@pytest.mark.parametrize("lost", [1, 10, 300])
def test_a_file_without_its_footer(tmp_path, lost):
    path = numbered(tmp_path / "t", form="file")
    path.write_bytes(path.read_bytes()[:-lost])
    assert "has no footer" in refusal(path)


def test_what_follows_a_stream_is_not_lost_in_silence(tmp_path):
    path = numbered(tmp_path / "t")
    data = path.read_bytes()
    path.write_bytes(data + data)
    assert f"{len(data)} bytes follow the end" in refusal(path)
    path.write_bytes(data.removesuffix(END) + data)
    assert "second schema" in refusal(path)
    path.write_bytes(data.removesuffix(END) + bytes(4096))
    assert "no Arrow message starts" in refusal(path)
    assert sound_rows(path) == list(range(30))


@pytest.mark.parametrize("form", ["stream", "file"])
def test_a_table_with_no_rows(tmp_path, form):
    numbered(tmp_path / "a.arrow")
    write(tmp_path / "b.arrow", pa.table({"n": pa.array([], "int64")}), form=form)
    assert rows_of(tmp_path, "int64,from=n") == list(range(30))


def pack(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


VIEW = pack(15) + b"word"
BAD_ROWS = {
    "string": (WORDS, "bytes", pack(45, 60), pack(45, 999), [13, 14], "offset 45 to 999"),
    "negative": (WORDS, "bytes", pack(45, 60), pack(45, -1), [13, 14], "offset 45 to -1"),
    "list": (
        [[1000] * 3] * 30,
        "int64[-1]",
        pack(9, 12),
        pack(9, 31),
        [13, 14],
        "22 elements from offset 9",
    ),
    "index": (
        coded([n % 10 for n in range(30)], WORDS),
        "bytes",
        pack(2, 3, 4),
        pack(2, 30, 4),
        [13],
        "index 30 is outside of a dictionary of 30",
    ),
}


@pytest.mark.parametrize("case", BAD_ROWS)
def test_a_bad_offset_or_index_loses_only_its_rows(tmp_path, case):
    values, feature, old, new, lost, cause = BAD_ROWS[case]
    path = replace(numbered(tmp_path / "t", values), old, new, skipped=1)
    message = refusal(path, feature)
    assert re.search(rf"(record|row) {lost[0]}\b", message)
    assert 'column "x"' in message
    assert cause in message
    assert rows_of(path, "int64,from=n") == list(range(30))
    for shuffle in "none", "full":
        found = sound_rows(path, features={"x": feature}, shuffle=shuffle)
        assert found == [n for n in range(30) if n not in lost]


@pytest.mark.parametrize("place", [pack(1, 45), pack(0, 440), pack(-1, 45), pack(0, -1)])
def test_a_view_that_points_outside(tmp_path, place):
    table = pa.table({"n": range(30), "x": pa.array(WORDS, pa.string_view())})
    path = replace(write(tmp_path / "t", table), VIEW + pack(0, 45), VIEW + place)
    assert "view points outside" in refusal(path, "bytes")
    assert sound_rows(path, features={"x": "bytes"}) == [n for n in range(30) if n != 3]


def test_a_decimal_that_does_not_fit(tmp_path):
    values = pa.array([Decimal(2**63 - 17 + n) for n in range(30)], pa.decimal128(25, 0))
    path = numbered(tmp_path / "t", values)
    assert "does not fit" in refusal(path, "int64")
    assert sound_rows(path, features={"x": "int64"}) == list(range(17))


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
@pytest.mark.parametrize(("size", "cause"), [(149, ""), (151, ""), (2**31, "impossible size")])
def test_a_buffer_that_does_not_decompress_loses_its_batch(tmp_path, compression, size, cause):
    tables = [pa.table({"n": range(n, n + 10), "x": WORDS[n : n + 10]}) for n in (0, 10, 20)]
    path = write(tmp_path / "t", *tables, compression=compression)
    magic = b"\x04\x22\x4d\x18" if compression == "lz4" else b"\x28\xb5\x2f\xfd"
    replace(path, struct.pack("<q", 150) + magic, struct.pack("<q", size) + magic, skipped=1)
    message = refusal(path, "bytes")
    assert 'column "x"' in message
    assert cause in message
    assert sound_rows(path, features={"x": "bytes"}) == [*range(10), *range(20, 30)]


def test_a_buffer_that_is_too_small_or_outside_of_its_batch(tmp_path):
    for size, cause in (72, "too small for 10 values"), (2**40, "outside of its batch"):
        path = numbered(tmp_path / str(size))
        replace(path, struct.pack("<2q", 0, 80), struct.pack("<2q", 0, size))
        assert cause in refusal(path)


def test_big_endian_data_is_not_read_as_little(tmp_path):
    # pyarrow cannot write one, so the schema's endianness is pointed at a 1 that is added.
    path = write(tmp_path / "t", pa.table({"n": [1]}))
    data = bytearray(path.read_bytes())
    size = struct.unpack_from("<i", data, 4)[0]
    root = 8 + struct.unpack_from("<I", data, 8)[0]

    def field(table, number):
        vtable = table - struct.unpack_from("<i", data, table)[0]
        return vtable + 4 + 2 * number

    header = root + struct.unpack_from("<H", data, field(root, 2))[0]
    schema = header + struct.unpack_from("<I", data, header)[0]
    struct.pack_into("<H", data, field(schema, 0), 8 + size - schema)
    data[8 + size : 8 + size] = struct.pack("<q", 1)
    struct.pack_into("<i", data, 4, size + 8)
    path.write_bytes(data)
    assert pa.ipc.open_stream(path).read_all()["n"].to_pylist() == [2**56]
    assert "big-endian" in refusal(path)


# ---- Limits ----


def test_metadata_past_the_limit(tmp_path):
    path = numbered(tmp_path / "t")
    path.write_bytes(path.read_bytes().removesuffix(END) + END[:4] + pack(2**30))
    assert "declares 1 GiB, but the limit is 64 MiB" in refusal(path).replace(".0 ", " ")


def test_nesting_and_names_past_their_limits(tmp_path):
    kind = pa.int8()
    for _ in range(64):
        kind = pa.struct({"a": kind})
    (tmp_path / "deep").write_bytes(pa.schema({"n": kind}).serialize())
    assert "more than 64 deep" in refusal(tmp_path / "deep")
    assert "4096 bytes" in refusal(write(tmp_path / "long", pa.table({"n" * 4097: [1]})))


def test_deltas_past_the_limit(tmp_path):
    values = pa.array(range(1026))
    tables = [pa.table({"n": coded([n], values[: n + 1])}) for n in range(len(values))]
    path = write(tmp_path / "t", *tables, emit_dictionary_deltas=True)
    assert "more deltas than the limit of 1024" in refusal(path)


@pytest.mark.parametrize("on_error", ["fail", "skip"])
def test_parquet_among_arrow_is_no_damage_to_skip(tmp_path, on_error):
    table = pa.table({"id": range(10)})
    pytest.importorskip("pyarrow.feather").write_feather(table, tmp_path / "a.arrow")
    pytest.importorskip("pyarrow.feather").write_feather(table, tmp_path / "b.arrow")
    pytest.importorskip("pyarrow.parquet").write_table(table, tmp_path / "c.parquet")
    with pytest.raises(headrace.MismatchError, match="Parquet, where Arrow is expected"):
        list(headrace.Loader(tmp_path, {"id": "int64"}, on_error=on_error))


@pytest.mark.parametrize(
    ("change", "cause"),
    [(gzip.compress, "compressed with gzip as a whole"), (lambda _: b'{"id": 5}\n', "it is text")],
)
def test_a_file_that_is_not_arrow_is_named_for_what_it_is(tmp_path, change, cause):
    path = tmp_path / "a.arrow"
    with pa.ipc.new_file(path, pa.schema({"id": pa.int64()})) as writer:
        writer.write_table(pa.table({"id": [1, 2, 3]}))
    (tmp_path / "b.arrow").write_bytes(change(path.read_bytes()))
    with pytest.raises(headrace.Error, match=f"b.arrow: .*{cause}"):
        list(headrace.Loader(tmp_path, {"id": "int64"}))
