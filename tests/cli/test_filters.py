"""where and subset as flags, in a source and in a job file."""

import json

import pytest
from harness import headrace, json_lines, summary


@pytest.fixture
def data(tmp_path):
    rows = ({"id": n, "score": n % 5, "lang": ["en", "de", "en US"][n % 3]} for n in range(300))
    (tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return tmp_path / "a.jsonl"


def ids(*flags):
    batches = json_lines("run", *flags, "--feature", "id:int64", "--batch-size", 10, "--print")
    return [number for batch in batches for number in batch["id"]]


def test_flags_filter_and_the_summary_counts(data):
    flags = [data, "--where", "score >= 3", "--where=lang in [de, 'en US']"]
    expected = [n for n in range(300) if n % 5 >= 3 and n % 3]
    assert ids(*flags) == expected
    assert summary(*flags)["records_filtered"] == 300 - len(expected)
    assert sorted(ids(*flags, "--subset", "0:75%") + ids(*flags, "--subset", "0.75:")) == expected


def test_a_source_has_its_own_filter(data):
    assert ids("--source", f"{data},where=id > 6", "--where", "id < 9") == [7, 8]
    assert ids("--source", f"{data},where=score == 4") == list(range(4, 300, 5))
    assert ids("--source", f"{data},where=score in [0, 4],subset=0:1") == [
        n for n in range(300) if n % 5 in (0, 4)
    ]
    assert ids(
        "--source", f"{data},where=lang in ['en US', 'a],b'],where=lang != O'x,weight=1"
    ) == list(range(2, 300, 3))


def test_a_run_goes_on_from_its_state(data, tmp_path):
    flags = [data, "--where", "lang == en", "--shuffle", "auto"]
    begun = ids(*flags, "--steps", 3, "--save-state", tmp_path / "state")
    assert begun + ids(*flags, "--resume", tmp_path / "state") == ids(*flags)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--where", "score"], 2, "put the whole condition in quotes"),
        (["--where", "lang=en"], 2, "write 'lang == en'"),
        (["--subset", "0.1"], 2, "write FROM:TO"),
        (["--where", "scor > 1"], 1, 'did you mean "score"'),
        (["--where", "lang == eng"], 0, 'did you mean "en"'),
    ],
)
def test_a_mistake_is_named(data, flags, status, message):
    assert message in headrace("run", data, *flags, status=status).stderr
