"""What a batch holds, how long it lives, and what bad data does."""

import gc
import pickle
import re

import numpy as np
import pytest
from harness import NUMBERED, NUMBERED_FRAME_BYTES, ROOT, example, write_damaged, write_shard
from records import ID, flat, name_of, tokens_of

import headrace


def first(files, features, rows=7):
    """Its loader is gone by the time that the batch is used."""
    batch = next(iter(headrace.Loader(files, features, batch_size=rows)))
    gc.collect()
    return batch


def test_columns_are_arrays_over_the_engines_memory(data):
    batch = first(data, {"ids": "int16[-1],pad=-1,mask=real", "half": "float16"}, rows=3)
    assert batch["ids"].tolist() == [[-1, -1], [1, -1], [2, 3]]
    assert batch["real"].tolist() == [[False, False], [True, False], [True, True]]
    assert batch["half"].tolist() == [0, 0.5, 1]
    assert [column.dtype for column in batch.values()] == [np.int16, np.bool_, np.float16]
    for column in batch.values():
        assert type(column) is np.ndarray
        assert column.flags.writeable
        assert not column.flags.owndata
        assert np.shares_memory(np.from_dlpack(column), column)


def test_a_column_may_be_empty(data):
    assert first(data, {"ids": "int64[-1]"}, rows=1)["ids"].shape == (1, 0)


def test_bytes_are_indexed_like_an_array(data):
    names, expected = first(data, {"name": "bytes"})["name"], [name_of(n) for n in range(7)]
    assert isinstance(names, headrace.Bytes)
    assert list(names) == names.tolist() == np.asarray(names).tolist() == expected
    assert names.lengths.tolist() == list(map(len, expected))
    assert names[-1] == expected[-1]
    assert names[5:0:-2].tolist() == expected[5:0:-2]
    assert names[[4, 1]].tolist() == [expected[4], expected[1]]
    assert names[np.arange(7) > 4].tolist() == expected[5:]
    assert pickle.loads(pickle.dumps(names[::2])).tolist() == expected[::2]
    assert repr(names).startswith("Bytes([b'0', ")
    with pytest.raises(IndexError):
        names[7]
    view = names.view(2)
    del names
    assert view.readonly
    assert view == expected[2]


def test_bytes_may_have_more_dimensions(tmp_path):
    shard = write_shard(tmp_path / "s", example({"w": [b"a", b"bc"]}), example({"w": [b"d"]}))
    words = first(shard, {"w": "bytes[-1]"})["w"]
    assert words.tolist() == [[b"a", b"bc"], [b"d", b""]]
    assert (words.shape, words[0, 1], words[:, 0].tolist()) == ((2, 2), b"bc", [b"a", b"d"])
    assert first(shard, {"w": "bytes[-1],ragged"})["w"].tolist() == [[b"a", b"bc"], [b"d"]]


def test_ragged_rows_are_views(data):
    rows, expected = first(data, {"ids": "int32[-1],ragged"})["ids"], [*map(tokens_of, range(7))]
    assert isinstance(rows, headrace.Ragged)
    assert rows.tolist() == pickle.loads(pickle.dumps(rows)).tolist() == expected
    assert rows.lengths.tolist() == list(map(len, expected))
    assert np.shares_memory(rows[-3], rows.values)
    for chosen in (slice(2, 5), slice(None, None, -2), slice(5, 2), slice(9, None)):
        assert rows[chosen].tolist() == expected[chosen]
    assert rows[[4, 0, 4]].tolist() == [expected[4], [], expected[4]]
    assert rows[rows.lengths > 2].tolist() == expected[3:5]
    assert rows[[]].tolist() == []
    with pytest.raises(IndexError, match="no row 7"):
        rows[7]


def test_ragged_columns_nest(tmp_path):
    steps = [[[1], [2, 3]], [[4]]]
    shard = write_shard(tmp_path / "s", *(example({}, {"a": row}) for row in steps))
    rows = first(shard, {"a": "int64[-1,-1],list,ragged"})["a"]
    assert rows.tolist() == steps
    assert rows[::-1].tolist() == steps[::-1]
    assert rows[0][1].tolist() == [2, 3]


def test_held_batches_stay_valid_while_others_reuse_memory(data):
    with headrace.Loader(data, ID | {"name": "bytes"}, batch_size=2) as loader:
        kept = [(b["id"][1:], b["name"][1:]) for n, b in enumerate(loader) if n % 10 == 0]
        assert flat(list(loader)) == list(range(100))
    assert [(id[0], name[0]) for id, name in kept] == [(n, name_of(n)) for n in range(1, 100, 20)]


def test_holding_too_much_is_an_error_that_loses_nothing(wide):
    batches, held = iter(headrace.Loader(**wide)), []
    with pytest.raises(headrace.LimitError, match=r"memory_limit .* batches that you hold"):
        held.extend(batches)
    seen = flat(held)
    held.clear()
    assert seen + flat(batches) == list(range(100))


def test_damage_is_raised_by_the_loop_with_its_place(tmp_path):
    shard = write_damaged(tmp_path / "shard", 25)
    batches, records = iter(headrace.Loader(shard, batch_size=10)), []
    with pytest.raises(headrace.DamagedError) as caught:
        records.extend(record for batch in batches for record in batch["record"])
    assert records == NUMBERED[:20]
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.shard, error.record) == (str(shard), 25)
        assert error.offset == 25 * NUMBERED_FRAME_BYTES
    with pytest.raises(headrace.DamagedError):
        next(batches)


@pytest.mark.parametrize("shuffle", [False, "stream", True])
def test_damage_at_the_very_start_is_still_the_loops(tmp_path, shuffle):
    loader = headrace.Loader(write_damaged(tmp_path / "shard", 0), shuffle=shuffle)
    with pytest.raises(headrace.DamagedError):
        for _ in loader:
            pass


def test_a_feature_that_the_data_lacks_is_named(data):
    with pytest.raises(headrace.MismatchError, match="idd") as caught:
        first(data, {"idd": "int64"})
    assert caught.value.record == 0


def test_a_skipped_record_is_a_warning_and_a_filler_row(tmp_path):
    loader = headrace.Loader(write_damaged(tmp_path / "shard", 3, 70), on_error="skip")
    with pytest.warns(headrace.SkippedRecordWarning) as caught:
        records = [record for batch in loader for record in batch["record"][batch["__valid__"]]]
    assert records == NUMBERED[:3] + NUMBERED[4:70] + NUMBERED[71:]
    assert [(each.message.record, each.filename) for each in caught] == [
        (3, __file__),
        (70, __file__),
    ]
    assert loader.stats()["records_skipped"] == 2


def test_stats_has_every_field_of_the_c_struct(data):
    body = re.search(
        r"struct hr_stats \{(.*?)\n\};", (ROOT / "include/headrace.h").read_text(), re.S
    )
    fields = set(re.findall(r"^ {4}\w[\w ]* \*?(\w+);", body[1], re.M)) - {"size"}
    loader = headrace.Loader(data)
    assert set(loader.stats()) == fields | {"transform_ns", "sources"}, "add it to reports.c"
    assert loader.stats()["records"] == 0
    assert sum(1 for _ in loader) == loader.stats()["batches"] == 4
    assert loader.stats()["records"] == 100
