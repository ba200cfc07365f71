"""inspect, cat and verify."""

import gzip

from harness import (
    LFS_POINTER,
    NUMBERED,
    NUMBERED_FRAME_BYTES,
    example,
    framed,
    headrace,
    json_lines,
    payloads,
    run_suggested,
    write_damaged,
    write_shard,
)

AWKWARD_NAMES = [
    "it's",
    'say "hi"',
    "a:b,c",
    "--flag",
    "$(x) *",
    "tab\there\n",
    "back\\slash",
    "é𝄞",
]


def test_inspect_describes_features(tmp_path):
    write_shard(tmp_path / "a", example({"n": [1, 2, 3], "x": [0.5]}))
    (tmp_path / "b").write_bytes(gzip.compress(framed(example({"n": [4]}))))
    (report,) = json_lines("inspect", tmp_path, "--json")
    assert (report["content"], report["records"], report["complete"]) == ("example", 2, True)
    assert [shard["compression"] for shard in report["shards"]] == ["none", "gzip"]
    keys = "name", "type", "present", "length_min", "length_max"
    features = [tuple(feature[key] for key in keys) for feature in report["features"]]
    assert features == [("n", "int64", 2, 1, 3), ("x", "float32", 1, 1, 1)]
    text = headrace("inspect", tmp_path).stdout
    for part in "compression gzip (1 shard)", "1 to 3 values", "absent from 1 record":
        assert part in text
    assert run_suggested(tmp_path)["records"] == 2


def test_a_key_that_is_a_list_only_in_some_records_gets_no_suggestion(tmp_path):
    records = [example({"id": [0], "n": [1]}), example({"id": [1]}, {"n": [[2], [3]]})]
    shard = write_shard(tmp_path / "a", *records)
    (report,) = json_lines("inspect", shard, "--json")
    assert [feature["suggestion"] for feature in report["features"]] == ["id:int64", None, None]
    assert run_suggested(shard)["records"] == 2


def test_the_suggested_line_survives_a_shell(tmp_path):
    write_shard(tmp_path / "-it's here", example({name: [1] for name in AWKWARD_NAMES}))
    assert headrace("inspect", tmp_path).stdout.count("--feature") == len(AWKWARD_NAMES)
    assert run_suggested("--", "-it's here", cwd=tmp_path)["records"] == 1


def test_a_large_dataset_is_sampled_unless_asked(tmp_path):
    headrace("generate", tmp_path, "--kind", "blobs", "--records", 700)
    (sample,) = json_lines("inspect", tmp_path, "--json")
    assert not sample["complete"]
    assert 0 < sample["records"] < 700
    assert "a sample of" in headrace("inspect", tmp_path).stdout
    assert "Records   700\n" in headrace("inspect", tmp_path, "--all").stdout


def test_cat_decodes_each_kind_of_record(tmp_path):
    shard = write_shard(
        tmp_path / "shard",
        example({"n": [-1, 2], "x": [0.5], "word": [b"ab"], "unset": None, "empty": []}),
        example({"n": [1]}, {"n": [[2], [3, 4]]}),
        example({}),
        b"\xffplain",
    )
    assert json_lines("cat", shard) == [
        {"n": [-1, 2], "x": [0.5], "word": ["YWI="], "unset": None, "empty": []},
        {"context": {"n": [1]}, "feature_lists": {"n": [[2], [3, 4]]}},
        {},
        {"record": "/3BsYWlu"},
    ]


def test_cat_escapes_any_text(tmp_path):
    texts = {name: [name.encode()] for name in AWKWARD_NAMES}
    broken = [b"\0", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"a\xc3"]
    shard = write_shard(tmp_path / "shard", example(texts | {"broken": broken}))
    expected = {name: [name] for name in AWKWARD_NAMES}
    expected["broken"] = [text.decode(errors="replace") for text in broken]
    assert json_lines("cat", shard, "--text") == [expected]


def test_cat_raw_and_limit(tmp_path):
    records = [bytes(range(250, 250 + size)) for size in range(7)]
    shard = write_shard(tmp_path / "shard", *records)
    assert payloads(shard) == records
    assert payloads(shard, "--limit", 2) == records[:2]
    assert payloads(shard, "--limit", 0) == []


def test_cat_raw_prints_long_records_whole(tmp_path):
    records = [(bytes(range(251)) * 400)[:size] for size in (*range(3069, 3076), 100_000)]
    assert payloads(write_shard(tmp_path / "shard", *records)) == records


def test_cat_prints_what_comes_before_damage(tmp_path):
    shard = write_damaged(tmp_path / "shard", 41)
    assert payloads(shard, status=1) == NUMBERED[:41]
    assert payloads(shard, "--limit", 41) == NUMBERED[:41]
    assert payloads(shard, "--on-error", "skip") == NUMBERED[:41] + NUMBERED[42:]


def test_verify_passes_sound_shards(tokens):
    assert headrace("verify", tokens).stdout == "OK: 3,000 records in 4 shards\n"


def test_verify_names_every_fault_in_order(tmp_path):
    write_damaged(tmp_path / "a", 3, 70)
    write_damaged(tmp_path / "b")
    write_damaged(tmp_path / "c", 0)
    *faults, totals = headrace("verify", tmp_path, status=1).stdout.splitlines()
    for line, (shard, record) in zip(faults, [("a", 3), ("a", 70), ("c", 0)], strict=True):
        for part in str(tmp_path / shard), f"record {record}", str(record * NUMBERED_FRAME_BYTES):
            assert part in line
    assert totals == "FAILED: 3 faults in 2 of 3 shards; 297 good records"


def test_verify_goes_on_past_unreadable_shards(tmp_path):
    (tmp_path / "a").write_bytes(LFS_POINTER)
    (tmp_path / "b").write_bytes(gzip.compress(framed(*NUMBERED))[:-3])
    write_damaged(tmp_path / "c[1],*", 5)
    write_damaged(tmp_path / "d")
    *faults, totals = headrace("verify", tmp_path, status=1).stdout.splitlines()
    for line, shard in zip(faults, ["a", "b", "c[1],*"], strict=True):
        assert str(tmp_path / shard) in line
    assert totals.startswith("FAILED: 3 faults in 3 of 4 shards")
