"""CSV and JSON arrays under every shuffle, with ranks, resuming and little memory."""

import json
from itertools import islice

import pandas as pd
import pytest
from harness import headrace as command

import headrace

COUNT = 6000
SHUFFLES = ["none", "auto", "stream", "blocks", "full"]
FEATURES = {"n": "int64", "text": "bytes"}


def text_of(number):
    return f'row {number},\n"quoted"' + " and more" * (number % 30)


@pytest.fixture(scope="module", params=["csv", "json", "csv zstd", "json zstd"])
def data(request, tmp_path_factory):
    form, *codec = request.param.split()
    folder = tmp_path_factory.mktemp(form)
    for name, numbers in {"a": range(5000), "b": [], "c": range(5000, COUNT)}.items():
        frame = pd.DataFrame({"n": numbers, "text": list(map(text_of, numbers))})
        text = frame.to_csv() if form == "csv" else json.dumps(frame.to_dict("records"), indent=1)
        (folder / f"{name}.{form}").write_text(text)
    if not codec:
        return folder
    packed = tmp_path_factory.mktemp("packed") / "out"
    command("convert", folder, "--output", packed, "--compression", *codec, "--shards", 2)
    return packed


def numbers(batches):
    found = []
    for batch in batches:
        assert batch["text"].tolist() == [text_of(n).encode() for n in batch["n"]]
        found += batch["n"].tolist()
    return found


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_every_row_comes_once_and_a_run_goes_on_where_it_stopped(data, shuffle):
    options = {"shuffle": shuffle, "batch_size": 70, "seed": 3}
    whole = numbers(headrace.Loader(data, FEATURES, **options))
    assert sorted(whole) == list(range(COUNT))
    assert (whole == sorted(whole)) == (shuffle == "none")
    for stop in 1, 43, 80:
        loader = headrace.Loader(data, FEATURES, **options, threads=3)
        begun = numbers(islice(loader, stop))
        resumed = headrace.Loader(data, FEATURES, **options, resume=loader.state_dict())
        assert begun + numbers(resumed) == whole


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_ranks_share_the_rows(data, shuffle):
    options = {"shuffle": shuffle, "batch_size": 50, "world_size": 3, "remainder": "drop"}
    shares = [numbers(headrace.Loader(data, FEATURES, rank=rank, **options)) for rank in range(3)]
    assert sorted(n for share in shares for n in share) == list(range(COUNT))


@pytest.mark.parametrize("shuffle", ["auto", "stream"])
def test_the_order_does_not_depend_on_the_features(data, shuffle):
    options = {"shuffle": shuffle, "shuffle_buffer": "200KiB"}
    narrow = [n for batch in headrace.Loader(data, {"n": "int64"}, **options) for n in batch["n"]]
    assert narrow == numbers(headrace.Loader(data, FEATURES, **options, memory_limit="48MiB"))


def test_rows_can_be_grouped_by_length(data):
    features = {"n": "int64", "ids": "uint8[-1],from=text,raw=uint8"}
    options = {"shuffle": True, "token_budget": 4000}
    whole = [batch["n"].tolist() for batch in headrace.Loader(data, features, **options)]
    assert sorted(n for batch in whole for n in batch) == list(range(COUNT))
    resumed = headrace.Loader(data, features, **options, start_step=40)
    assert [batch["n"].tolist() for batch in resumed] == whole[40:]


def test_threads_that_start_inside_quotes_make_the_right_index(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(
        "n,text\n" + "".join(f'{n},"{"-1,x" * 9}\n-1,x\n-1,"\n' for n in range(300_000))
    )
    loader = headrace.Loader(path, {"n": "int64"}, shuffle="blocks", threads=4, batch_size=9999)
    assert sorted(n for batch in loader for n in batch["n"].tolist()) == list(range(300_000))


def test_lengths_are_measured_again_once_the_encoding_is_given(tmp_path):
    (tmp_path / "a.csv").write_bytes(("text\n" + "a\n" * 300 + "déjà vu\n" * 700).encode("cp1252"))
    job = {"pack": "split", "pack_length": 8, "batch_size": 10, "world_size": 2, "rank": 0}

    def loader(**options):
        features = {"ids": "uint8[-1],from=text,raw=uint8"}
        return headrace.Loader(tmp_path, features, remainder="pad", **job, **options)

    with pytest.raises(headrace.DamagedError, match="encoding"):
        list(loader())
    tokens = sum(
        (batch["ids"][batch["__valid__"]] > 0).sum() for batch in loader(encoding="windows-1252")
    )
    assert tokens == 300 + 200 * len("déjà vu".encode())


def test_a_run_uses_the_index_that_was_built_ahead(data, tmp_path):
    command("index", data, "--index-dir", tmp_path)
    built = set(tmp_path.rglob("*.index"))
    assert len(headrace.Loader(data, FEATURES, batch_size=100, index_dir=tmp_path)) == COUNT / 100
    assert built
    assert set(tmp_path.rglob("*.index")) == built
