"""Packed and mixed runs treat every token alike. Each token here is the number of its own place."""

from collections import Counter

import numpy as np
import pytest
from harness import headrace as command

import headrace

END = 2**31 - 1
IDS = {"ids": "int32[-1],from=tokens,pad=-1"}


def write_documents(path, lengths, first=0):
    """A flat token file in which END follows each document. Returns the token after its last."""
    path.parent.mkdir(exist_ok=True)
    tokens = np.arange(first, first + sum(lengths), dtype=np.int32)
    tokens[np.cumsum(lengths) - 1] = END
    tokens.tofile(path)
    return first + len(tokens)


def loader(files, **options):
    return headrace.Loader(files, IDS, token_type="int32", split_at_token=END, **options)


def tokens_of(batches):
    tokens = np.concatenate([batch["ids"].ravel() for batch in batches])
    return tokens[(tokens >= 0) & (tokens != END)]


def test_a_long_document_is_spread_over_many_steps(tmp_path):
    random = np.random.default_rng(1)
    write_documents(tmp_path / "a.bin", [200_000, *random.integers(50, 500, 10_000)])
    reader = loader(tmp_path / "a.bin", pack="split", pack_length=1024, batch_size=8, shuffle=True)
    rows = [int((batch["ids"][:, 512] < 200_000).sum()) for batch in reader]
    assert sum(rows) >= 195
    assert max(rows) <= 4


@pytest.mark.parametrize(
    "options", [{}, {"shuffle": True}, {"shuffle": "stream", "shuffle_buffer": 999}]
)
def test_short_documents_leave_no_padding_in_long_rows(tmp_path, options):
    total = write_documents(tmp_path / "a.bin", np.random.default_rng(2).integers(10, 60, 60_000))
    batches = list(
        loader(tmp_path / "a.bin", pack="split", pack_length=131_072, batch_size=1, **options)
    )
    assert len(batches) == -(-total // 131_072)
    assert all((batch["ids"] >= 0).all() for batch in batches[:-1])


@pytest.fixture(scope="module", params=["none", "gzip", "zstd"])
def uneven(request, tmp_path_factory):
    """16 shards of equally many documents, of which four have long ones."""
    folder, random, total = tmp_path_factory.mktemp("uneven"), np.random.default_rng(3), 0
    for shard in range(16):
        lengths = random.integers(*((300, 1000) if shard < 4 else (20, 100)), 2000)
        total = write_documents(folder / f"plain/part-{shard:02}.bin", lengths, total)
    flags = ["--token-type", "int32", "--compression", request.param]
    command("convert", folder / "plain", "--output", folder / "data", *flags)
    return folder / "data", total, total - 16 * 2000


@pytest.mark.slow
@pytest.mark.parametrize("shuffle", ["none", "stream", "auto", "full"])
def test_on_8_ranks_nearly_every_token_comes_in_an_epochs_worth(uneven, shuffle):
    data, total, wanted = uneven
    if shuffle == "full" and not next(data.iterdir()).name.endswith(".bin"):
        pytest.skip("full is for plain shards")
    steps = total // (8 * 4 * 1024) + 1
    job = {
        "pack": "best_fit",
        "pack_length": 1024,
        "batch_size": 4,
        "epochs": 0,
        "steps": 4 * steps,
    }
    ranks = [
        list(loader(data, rank=rank, world_size=8, shuffle=shuffle, **job)) for rank in range(8)
    ]
    first = tokens_of(batch for batches in ranks for batch in batches[:steps])
    assert len(np.unique(first)) > 0.97 * wanted
    passes = np.bincount(
        tokens_of(batch for batches in ranks for batch in batches), minlength=total
    )
    long_ones, short_ones = passes[: total // 2].mean(), passes[-total // 10 :].mean()
    assert abs(long_ones - 4) < 0.2
    assert abs(short_ones - 4) < 0.2


def test_a_small_source_does_not_repeat_within_a_batch(tmp_path):
    random = np.random.default_rng(4)
    small = write_documents(tmp_path / "small.bin", random.integers(20, 400, 300))
    write_documents(tmp_path / "large.bin", random.integers(20, 400, 30_000), small)
    sources = [
        headrace.Source(tmp_path / "small.bin", weight=1),
        headrace.Source(tmp_path / "large.bin", weight=4),
    ]
    firsts = [batch["ids"][:, 0] for batch in loader(sources, token_budget=8192, shuffle=True)]
    assert all(len(set(ids.tolist())) == len(ids) for ids in firsts)
    assert abs((np.concatenate(firsts) < small).mean() - 0.2) < 0.001


@pytest.mark.parametrize("shuffle", [False, True])
def test_rare_lengths_fill_their_bucket_over_many_windows(tmp_path, shuffle):
    write_documents(
        tmp_path / "a.bin", [200 if number % 1000 == 0 else 10 for number in range(100_000)]
    )
    buckets = {"bucket_boundaries": [100], "bucket_batch_sizes": [64, 16], "remainder": "drop"}
    reader = loader(tmp_path / "a.bin", shuffle=shuffle, shuffle_buffer=10_000, **buckets)
    assert Counter(batch["ids"].shape for batch in reader) == {
        (64, 10): 99_900 // 64,
        (16, 200): 100 // 16,
    }
    assert reader.stats()["records_dropped"] == 99_900 % 64 + 100 % 16


@pytest.fixture(scope="module")
def books_and_chats(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("mix"), np.random.default_rng(5)
    # Under best_fit these books leave a third of each row empty.
    books = write_documents(folder / "books.bin", random.integers(1100, 1600, 5000))
    write_documents(folder / "chats.bin", random.integers(20, 100, 20_000), books)
    write_documents(folder / "few.bin", random.integers(20, 100, 300), books)
    return folder, books


@pytest.mark.parametrize("chats", ["chats.bin", "few.bin"])
@pytest.mark.parametrize(
    "job",
    [
        {"pack": "split", "pack_length": 2048, "batch_size": 16},
        {"pack": "best_fit", "pack_length": 2048, "batch_size": 16},
        {"pack": "best_fit", "pack_length": 2048, "batch_size": 16, "splits": 8},
        {"token_budget": 32768, "weight_unit": "tokens"},
    ],
    ids=str,
)
def test_weights_count_tokens(books_and_chats, job, chats):
    folder, books = books_and_chats
    sources = [headrace.Source(folder / "books.bin"), headrace.Source(folder / chats)]
    counts = np.zeros(2)
    for batch in loader(sources, shuffle=True, epochs=0, **job):
        ids = batch["ids"]
        is_book = (
            ids[:, :1] < books
            if "token_budget" in job
            else ids.min(1, where=ids >= 0, initial=END)[:, None] < books
        )
        counts += [((ids >= 0) & is_book).sum(), ((ids >= 0) & ~is_book).sum()]
        if counts.sum() > 10_000_000:
            break
    assert abs(counts[0] / counts.sum() - 0.5) < 0.005


def test_a_weight_of_0_applies_at_the_next_step(books_and_chats):
    folder, books = books_and_chats
    job = {"pack": "split", "pack_length": 2048, "batch_size": 4, "shuffle": True, "epochs": 0}

    def mix(weight, steps):
        sources = [
            headrace.Source(folder / "books.bin", weight=weight),
            headrace.Source(folder / "chats.bin"),
        ]
        return loader(sources, steps=steps, **job)

    before, without, again = mix(1, 10), mix(0, 20), mix(1, 30)
    first = tokens_of(before)
    without.load_state_dict(before.state_dict())
    assert (tokens_of(without) >= books).all()
    again.load_state_dict(without.state_dict())
    both, unbroken = np.concatenate([first, tokens_of(again)]), tokens_of(mix(1, 20))
    assert np.array_equal(both[both < books], unbroken[unbroken < books])


@pytest.mark.parametrize("pack", ["split", "best_fit"])
@pytest.mark.parametrize("unit", [None, "tokens", "records"])
def test_only_data_with_no_token_at_all_is_refused(tmp_path, pack, unit):
    path, empty = tmp_path / "a.jsonl", '{"ids": []}\n' * 5000
    files = [headrace.Source(path)] * 2 if unit else path
    job = {"pack": pack, "pack_length": 4, "batch_size": 2, "epochs": 0, "steps": 3}

    def run():
        return list(headrace.Loader(files, {"ids": "int32[-1],pad=-1"}, weight_unit=unit, **job))

    path.write_text(empty)
    with pytest.raises(headrace.MismatchError, match="nothing but padding"):
        run()
    path.write_text(empty + '{"ids": [7, 7, 7, 7]}\n')
    assert set(tokens_of(run())) == {7}


@pytest.mark.parametrize("splits", [1, 2])
@pytest.mark.parametrize("shuffle", ["none", "stream", "full"])
def test_weights_hold_in_small_windows_whose_kept_records_lie_together(tmp_path, shuffle, splits):
    for name, token, is_kept in ("a", 1, lambda n: n % 400 < 40), ("b", 2, lambda n: True):
        lines = (f'{{"ids": {[token] * 4}, "keep": {int(is_kept(n))}}}\n' for n in range(4000))
        (tmp_path / f"{name}.jsonl").write_text("".join(lines))
    sources = [headrace.Source(tmp_path / f"{name}.jsonl") for name in "ab"]
    job = {"pack": "best_fit", "pack_length": 32, "batch_size": 10, "epochs": 0, "steps": 300}
    order = {"shuffle": shuffle, "shuffle_buffer": 8, "splits": splits}
    mix = headrace.Loader(sources, {"ids": "int32[-1],pad=-1"}, where="keep == 1", **job, **order)
    assert np.mean(tokens_of(mix) == 1) == pytest.approx(0.5, abs=0.03)
