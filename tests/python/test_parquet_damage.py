"""Bad Parquet names the shard, the row, the column and the cause, and on_error=skip covers it."""

import base64
import random
import struct
import warnings
from contextlib import suppress
from itertools import islice

import pytest
from records import lists
from tables import every_type, pa

import headrace

pq = pytest.importorskip("pyarrow.parquet")

ROWS, GROUP_ROWS, PAGE_ROWS = 1000, 400, 100
BOTH = {"id": "int64", "word": "bytes"}


def write_part(path, first=0, **options):
    numbers = range(first, first + ROWS)
    table = pa.table({"id": numbers, "word": [f"<{number}>" for number in numbers]})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pages = {"row_group_size": GROUP_ROWS, "data_page_size": 1, "write_batch_size": PAGE_ROWS}
    pq.write_table(table, path, write_page_checksum=True, **plain | pages | options)
    return path


def damage_word(path, number):
    data = path.read_bytes()
    assert data.count(b"<%d>" % number) == 1
    path.write_bytes(data.replace(b"<%d>" % number, b"(%d>" % number))


def ids_of(batches):
    return [number for batch in batches for number in batch["id"].tolist()]


def failure(files, features, kind, **options):
    """The ids that came before the error, and the error."""
    found = []
    with pytest.raises(kind) as raised:  # noqa: PT012
        for batch in headrace.Loader(files, features, batch_size=10, **options):
            found += batch["id"].tolist() if "id" in batch else []
    return found, raised.value


@pytest.fixture
def path(tmp_path):
    return tmp_path / "part.parquet"


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_wrong_checksum_matters_only_to_its_column(path, version):
    damage_word(write_part(path, data_page_version=version), 567)
    found, error = failure(path, BOTH, headrace.DamagedError)
    assert (found, error.shard, error.record) == (list(range(500)), str(path), 500)
    assert '"word"' in str(error)
    assert "checksum" in str(error).removeprefix(str(path))
    assert ids_of(headrace.Loader(path, {"id": "int64"})) == list(range(ROWS))


@pytest.mark.parametrize("kept", [0.999, 0.5, 0.0005])
def test_a_cut_file(tmp_path, kept):
    write_part(tmp_path / "part-0.parquet")
    cut = write_part(tmp_path / "part-1.parquet", ROWS)
    cut.write_bytes(cut.read_bytes()[: int(cut.stat().st_size * kept)])
    _, error = failure(tmp_path, BOTH, headrace.DamagedError)
    assert error.shard == str(cut)
    assert "cut" in str(error).removeprefix(str(cut))


def test_a_footer_that_claims_more_than_the_file(path):
    path.write_bytes(write_part(path).read_bytes()[:-8] + struct.pack("<I", 2**32 - 9) + b"PAR1")
    _, error = failure(path, BOTH, headrace.DamagedError)
    assert "footer" in str(error).removeprefix(str(path))


def write_encrypted(path, *, plaintext_footer):
    encryption = pytest.importorskip("pyarrow.parquet.encryption")

    class Keys(encryption.KmsClient):
        def wrap_key(self, key, _name):
            return base64.b64encode(key)

    wanted = encryption.EncryptionConfiguration(
        footer_key="a", column_keys={"b": ["word"]}, plaintext_footer=plaintext_footer
    )
    factory = encryption.CryptoFactory(lambda _: Keys())
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), wanted)
    return write_part(path, encryption_properties=properties)


def test_a_footer_that_needs_a_key(path):
    _, error = failure(write_encrypted(path, plaintext_footer=False), BOTH, headrace.Error)
    assert error.shard == str(path)
    assert "encrypted" in str(error)


def test_a_column_that_needs_a_key_matters_only_if_it_is_asked_for(path):
    _, error = failure(write_encrypted(path, plaintext_footer=True), BOTH, headrace.Error)
    assert all(part in str(error) for part in (str(path), '"word"', "encrypted"))
    assert ids_of(headrace.Loader(path, {"id": "int64"})) == list(range(ROWS))


def test_lists_nested_too_deep_matter_only_if_they_are_asked_for(path):
    deep = 1
    for _ in range(9):
        deep = [deep]
    pq.write_table(pa.table({"id": [7], "deep": [deep]}), path)
    _, error = failure(path, {"deep": "int64[-1]"}, headrace.Error)
    assert all(part in str(error).replace(str(path), "PATH") for part in ("PATH", '"deep"', "list"))
    assert headrace.inspect(path).features == {"id": "int64"}
    assert ids_of(headrace.Loader(path, {"id": "int64"})) == [7]


@pytest.mark.parametrize(
    ("good", "bad", "feature", "cause"),
    [
        (1, 300, "uint8", "300"),
        (1.0, 1e300, "float32", "float32"),
        (1, None, "int64", "null"),
        ([1, 2], [1, 2, 3], "int64[2]", "3 values"),
        ([1, 2], [1, None], "int64[-1]", "null"),
        ([[1, 2], [3, 4]], [[1], [2, 3, 4]], "int64[2,2]", "list"),
    ],
)
def test_a_value_that_does_not_fit(path, good, bad, feature, cause):
    values = [bad if number == 613 else good for number in range(ROWS)]
    pq.write_table(pa.table({"id": range(ROWS), "value": values}), path, row_group_size=GROUP_ROWS)
    found, error = failure(path, {"id": "int64", "value": feature}, headrace.MismatchError)
    assert (found, error.shard, error.record) == (list(range(610)), str(path), 613)
    assert '"value"' in str(error)
    assert cause in str(error).removeprefix(str(path))


def test_a_mistyped_column_is_named_with_the_one_that_was_meant(path):
    _, error = failure(write_part(path), {"wrod": "bytes,default=x"}, headrace.Error)
    assert '"wrod"' in str(error)
    assert '"word"' in str(error)


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    """Two bad pages, a shard with no footer, and one id that fits no int16."""
    folder = tmp_path_factory.mktemp("damaged")
    parts = [write_part(folder / f"part-{n}.parquet", n * ROWS) for n in range(3)]
    damage_word(parts[0], 0)
    damage_word(parts[2], 2799)
    parts[1].write_bytes(parts[1].read_bytes()[:5000])
    pq.write_table(pa.table({"word": ["<3000>", "x"], "id": [3000, 10**6]}), folder / "z.parquet")
    return folder


@pytest.mark.parametrize("world_size", [1, 3])
@pytest.mark.parametrize("shuffle", ["none", "auto", "stream", "blocks", "full"])
def test_skipping_keeps_the_ranks_in_step_and_resumes_exactly(damaged, shuffle, world_size):
    def loader(rank):
        job = {"shuffle": shuffle, "batch_size": 32, "on_error": "skip", "remainder": "pad"}
        features = BOTH | {"id": "int16"}
        return headrace.Loader(damaged, features, rank=rank, world_size=world_size, **job)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ranks = [lists(loader(rank)) for rank in range(world_size)]
    assert len({len(batches) for batches in ranks}) == 1
    rows = [
        (number, word)
        for batches in ranks
        for batch in batches
        for number, word, valid in zip(batch["id"], batch["word"], batch["__valid__"], strict=True)
        if valid
    ]
    good = [*range(100, 1000), *range(2000, 2700), *range(2800, 3001)]
    assert sorted(rows) == [(number, b"<%d>" % number) for number in good]
    skipped = [each.message for each in caught if each.category is headrace.SkippedRecordWarning]
    assert len({(each.shard, each.record) for each in skipped}) == len(skipped) == 202

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", headrace.SkippedRecordWarning)
        for stop in 1, 2, 11, len(ranks[0]) - 1:
            before, after = loader(0), loader(world_size - 1)
            assert len(list(islice(before, stop))) == stop
            after.load_state_dict(before.state_dict())
            assert lists(after) == ranks[-1][stop:]


@pytest.mark.filterwarnings("ignore::headrace.SkippedRecordWarning", "ignore::RuntimeWarning")
@pytest.mark.parametrize("codec", ["none", "snappy"])
def test_changed_bytes_give_one_result_whatever_the_threads(tmp_path, codec):
    """With no checksums they may give other values, but never another order or a crash."""
    sound = tmp_path / "sound.parquet"
    pq.write_table(every_type(rows=60), sound, compression=codec, row_group_size=25)
    features, data = headrace.inspect(sound).features, sound.read_bytes()
    rng, refused = random.Random(0), 0
    for number in range(60):
        changed = bytearray(data)
        for _ in range(3):
            changed[rng.randrange(len(data))] = rng.randrange(256)
        path = tmp_path / f"{number}.parquet"
        path.write_bytes(changed)
        results = [[], []]
        for threads, found in enumerate(results, 1):
            with suppress(headrace.Error):
                found += lists(headrace.Loader(path, features, threads=threads, on_error="skip"))
        assert repr(results[0]) == repr(results[1])
        refused += not results[0] or not all(results[0][0]["__valid__"])
    assert refused > 5


@pytest.mark.filterwarnings("ignore::headrace.SkippedRecordWarning")
def test_lengths_stored_without_a_damaged_column_do_not_count_its_rows(path):
    damage_word(write_part(path), 567)
    job = {"token_budget": 5000, "length_feature": "id", "on_error": "skip"}
    counts = []
    for features in {"id": "int64"}, BOTH:
        loader = headrace.Loader(path, features, **job)
        counts.append(len(loader))
        assert sum(1 for _ in loader) == counts[-1]
    assert counts[0] > counts[1]
