"""Sources and cursors, as the command's users meet them."""

import numpy as np
import pytest
from benching import bench, needs_bench, results
from harness import example, json_lines, write_shard
from shards import column, npy_bytes, write, write_megatron

IDS = "ids:int32[-1]"


@pytest.fixture
def sources(tmp_path):
    web = write_shard(tmp_path / "a,b=c", *(example({"ids": [n] * 3}) for n in range(1, 31)))
    books = write_megatron(tmp_path / "books", [[n] * (1 + n % 7) for n in range(101, 111)])
    return [f'"{web}",weight=3', f"{books},shuffle=full"]


def flags(sources):
    return [*(f"--source={source}" for source in sources), "--token-feature=ids"]


def test_sources_keep_their_weights_and_shuffles(sources):
    firsts = [row[0] for row in column(IDS, *flags(sources))]
    assert [n for n in firsts if n < 100] == list(range(1, 31))
    books = [n for n in firsts if n > 100]
    assert sorted(books) == list(range(101, 111)) != books
    assert sum(n > 100 for n in firsts[:20]) == 5


@pytest.mark.parametrize(
    ("shared", "own", "expected"),
    [
        (["--sequence-length=2", "--overlap"], "split_at_token=0", [[1, 2, 0], [3, 4, 0]]),
        (["--split-at-token=0"], "sequence_length=2", [[1, 2], [0, 3], [4, 0]]),
    ],
)
def test_a_source_cuts_its_tokens_its_own_way(tmp_path, shared, own, expected):
    tokens = write(tmp_path / "a.npy", npy_bytes(np.array([1, 2, 0, 3, 4, 0], np.uint16)))
    assert column(f"{IDS},ragged", *flags([f"{tokens},{own}"]), *shared) == expected


def test_other_ranks_resume_from_one_state_or_from_all(sources, tmp_path):
    job = [*flags(sources), "--feature", IDS, "--pack=split", "--pack-length=8", "--epochs=0"]

    def run(rank, ranks, *more, **options):
        place = ["--rank", rank, "--world-size", ranks, "--batch-size", 6 // ranks]
        return [
            line["ids"] for line in json_lines("run", *job, *place, *more, "--print", **options)
        ]

    def steps(ranks, *more):
        parts = [run(n, ranks, *more, "--save-state", tmp_path / f"{n}") for n in range(ranks)]
        return [[row for batch in step for row in batch] for step in zip(*parts, strict=True)]

    whole = steps(2, "--steps=9")
    before = steps(2, "--steps=4")
    first, second = (tmp_path / "0").read_text(), (tmp_path / "1").read_text()
    for text in first, first + second:
        (tmp_path / "saved").write_text(text)
        assert before + steps(3, "--steps=9", "--resume", tmp_path / "saved") == whole


@needs_bench
def test_a_jobs_sources_replace_the_global_files(sources, tmp_path):
    lines = "".join(f"source={source}\n" for source in sources)
    text = f"[global]\nfiles=absent\n[mix]\n{lines}feature={IDS}\ntoken_feature=ids\n"
    assert "files" not in bench(tmp_path, text, "--parse-only").stdout.replace(str(tmp_path), "")
    (result,) = results(tmp_path, text)
    assert result["records"] == 40
