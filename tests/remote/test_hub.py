"""Datasets on an imitation of the Hub: names, pinned revisions, splits and refusals."""

import gzip
import json
import time

import pytest
from client import TABLE_JOB
from harness import payloads

ROOT = "hf://datasets/owner/name"
DATA = f"{ROOT}/data/*.parquet"
TOKEN = "hf_madeUpTokenForTheTests"


def lines(*numbers):
    return b"".join(b'{"id": %d}\n' % number for number in numbers)


def ids(client, files, *flags):
    printed = client("run", files, "--feature=id:int64", "--batch-size=1", "--print", *flags)
    return [json.loads(line)["id"][0] for line in printed.stdout.splitlines()]


def test_the_real_client_accepts_the_imitation(hub, parquet_files, tmp_path):
    real = pytest.importorskip("huggingface_hub")
    files = parquet_files | {"README.md": b"# Made up"}
    commit = hub.create("owner/name").commit(files, branch="refs/pr/1")
    hub.create("owner/gated", readers=set()).commit(files)
    hub.page_size = 2
    # The client tells the storage from the Hub by its host's name, and ignores the port.
    hub.storage_url = hub.storage_url.replace("127.0.0.1", "localhost")
    api = real.HfApi(endpoint=hub.url, token=False)
    where = {"repo_type": "dataset", "revision": "refs/pr/1"}
    assert api.repo_info("owner/name", expand=["sha"], **where).sha == commit
    tree = api.list_repo_tree("owner/name", recursive=True, **where)
    sizes = {entry.path: entry.size for entry in tree if hasattr(entry, "size")}
    assert sizes == {path: len(data) for path, data in files.items()}
    for path, data in files.items():
        with open(
            api.hf_hub_download("owner/name", path, cache_dir=tmp_path, **where), "rb"
        ) as got:
            assert got.read() == data
    errors = real.errors
    hub.tokens = {TOKEN}
    with pytest.raises(errors.RepositoryNotFoundError):
        api.dataset_info("owner/missing", token=TOKEN)
    with pytest.raises(errors.RevisionNotFoundError):
        api.dataset_info("owner/name", revision="missing")
    with pytest.raises(errors.EntryNotFoundError):
        list(api.list_repo_tree("owner/name", "missing", **where))
    with pytest.raises(errors.GatedRepoError):
        api.hf_hub_download("owner/gated", "README.md", repo_type="dataset", cache_dir=tmp_path)


@pytest.mark.parametrize(
    "pattern",
    ["a/*", "a", "a/", "*/1.jsonl", "**/*.jsonl", "a/{1..2}.jsonl", "b/deep/é +%#.jsonl", "b/**"],
)
def test_patterns_mean_what_they_do_on_a_disk(client, hub, tmp_path, pattern):
    names = ["a/1.jsonl", "a/2.jsonl", "a/README.md", "b/1.jsonl", "b/deep/é +%#.jsonl", "c.jsonl"]
    files = {name: lines(number) for number, name in enumerate(names)}
    for name, data in files.items():
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).write_bytes(data)
    hub.create("owner/name").commit(files)
    hub.page_size = 2
    assert ids(client, f"{ROOT}/{pattern}") == ids(client, f"{tmp_path}/tree/{pattern}") != []


def test_revisions(client, hub):
    dataset = hub.create("owner/name")
    first = dataset.commit({"a.jsonl": lines(0)})
    branches = ["main", "1.0", "refs/convert/parquet", "refs/pr/12", "feature/x"]
    for number, branch in enumerate(branches, 1):
        dataset.commit({"a.jsonl": lines(number)}, branch=branch)
    spelled = [first, *branches[:-1], "feature%2Fx"]
    for ending in ("/a.jsonl", ""):
        assert [ids(client, f"{ROOT}@{each}{ending}")[0] for each in spelled] == list(range(6))
    assert ids(client, f"{ROOT}/a.jsonl,{ROOT}@1.0/a.jsonl") == [1, 2]


def test_a_renamed_dataset_and_a_mirror_with_no_storage(client, hub, parquet_files, parquet_folder):
    hub.create("owner/new").commit(parquet_files)
    hub.datasets["owner/name"] = "owner/new"
    assert client.rows(DATA) == client.rows(parquet_folder)
    hub.serves_files_itself = True
    assert client.rows(DATA) == client.rows(parquet_folder)


def test_a_position_keeps_its_commit(client, hub, parquet_files, parquet_folder, tmp_path):
    dataset = hub.create("owner/name")
    commit = dataset.commit(parquet_files)
    whole = client.rows(parquet_folder, "--shuffle=auto")
    state = tmp_path / "state"
    first = client.rows(DATA, "--shuffle=auto", "--steps=30", "--save-state", state)
    assert commit in state.read_text()
    dataset.commit({"data/other.parquet": next(iter(parquet_files.values()))})
    assert first + client.rows(DATA, "--shuffle=auto", "--resume", state) == whole
    assert client.rows(parquet_folder, "--shuffle=auto", "--resume", state) == whole[30:]
    assert len(client.rows(DATA)) == len(whole) // 4

    del dataset.commits[commit]
    message = client.refusal(DATA, *TABLE_JOB, "--shuffle=auto", "--resume", state)
    assert f"this run began at commit {commit}" in message


def test_every_source_of_a_mix_keeps_its_commit(client, hub, tmp_path):
    datasets = [hub.create(f"owner/{name}") for name in "ab"]
    for number, dataset in enumerate(datasets):
        dataset.commit({"x.jsonl": lines(*range(10 * number, 10 * number + 10))})
    first, *job = [f"--source=hf://datasets/owner/{name}/*" for name in "ab"]
    whole = ids(client, first, *job)
    begun = ids(client, first, *job, "--steps=7", "--save-state", tmp_path / "state")
    for dataset in datasets:
        dataset.commit({"x.jsonl": lines(99)})
    assert begun + ids(client, first, *job, "--resume", tmp_path / "state") == whole


LOADER = """
import json, sys, headrace
def make(): return headrace.Loader(sys.argv[1], {"id": "int64"}, batch_size=1)
def ids(loader): return [int(batch["id"][0]) for batch in loader]
loader = make()
ids(headrace.Loader("hf://datasets/owner/trigger/*", {"id": "int64"}))
batches = iter(loader)
next(batches), next(batches)
later = make()
found = {"new": ids(make())}
later.load_state_dict(loader.state_dict())
found |= {"rest": ids(batches), "next": ids(loader), "resumed": ids(later), "then": ids(later)}
print(json.dumps(found))
"""


def test_a_loader_keeps_its_commit_through_epochs_and_states(client, hub):
    dataset = hub.create("owner/name")
    dataset.commit({"a.jsonl": lines(0, 1, 2), "b.jsonl": lines(3)})
    hub.create("owner/trigger").commit({"a.jsonl": lines(0)})

    def update_when_triggered(_):
        time.sleep(0.15)  # Longer than a Loader's constructor waits for other servers.
        if "trigger" in hub.server.requests[-1][0]:
            dataset.commit({"a.jsonl": lines(70, 80), "c.jsonl": lines(9)})

    hub.before = update_when_triggered
    assert client.python(LOADER, f"{ROOT}/*.jsonl") == {
        "new": [70, 80, 9],
        "rest": [2, 3],
        "next": [0, 1, 2, 3],
        "resumed": [2, 3],
        "then": [0, 1, 2, 3],
    }


def test_a_command_that_opens_each_shard_keeps_its_commit(client, hub, tmp_path):
    dataset = hub.create("owner/name")
    dataset.commit({f"{number}.jsonl": lines(number) for number in range(20)})
    revisions = json.loads(client("inspect", f"{ROOT}/*", "--json").stdout)["revisions"]
    hub.calls.clear()

    def update_once_read(kind):
        if kind == "resolvers":
            dataset.commit({f"{number}.jsonl": lines(99) for number in range(20)})

    hub.before = update_once_read
    client("convert", f"{ROOT}/*", "--output", tmp_path / "out", "--output-format=tfrecord")
    assert sorted(json.loads(row)["id"] for row in payloads(tmp_path / "out")) == list(range(20))
    assert hub.calls["api"] <= 4
    for files in (f"{ROOT}/*", f"{ROOT}@main/*"):
        assert sorted(ids(client, files, "--revisions", revisions)) == list(range(20))
    for wrong in (revisions[:-1], revisions.partition(":")[2]):
        assert "has no commit" in client.refusal(f"{ROOT}/*", "--revisions", wrong, status=2)


FILES = {
    "README.md": b"# Made up",
    "en/train-0.jsonl": lines(0),
    "en/train-1.jsonl": lines(1),
    "en/test-0.jsonl": lines(2),
    "fr/one.jsonl": lines(3),
    "fr/two.jsonl": lines(4),
}
ENGLISH = {
    "config_name": "en",
    "data_files": [
        {"split": "test", "path": "en/test-*"},
        {"split": "train", "path": ["en/train-0.jsonl", "./en/train-1*"]},
    ],
}
FRENCH = {"config_name": "fr", "data_dir": "fr"}


def splits_of(client):
    report = json.loads(client("inspect", ROOT, "--json").stdout)
    return {(s["config"], s["name"]): ids(client, s["files"]) for s in report["splits"]}


def test_the_root_has_the_splits_of_its_card(client, hub):
    dataset = hub.create("owner/name")
    dataset.commit(FILES, {"configs": [ENGLISH, FRENCH]})
    splits = {("en", "train"): [0, 1], ("en", "test"): [2], ("fr", "train"): [3, 4]}
    assert splits_of(client) == splits
    shown = client("inspect", ROOT).stdout
    assert f"en test: '{ROOT}/en/test-*'" in shown
    assert f"headrace run '{ROOT}/en/train-0.jsonl,{ROOT}/en/train-1*'" in shown
    for flags in ([], ["--include-held-out"]):
        assert "none is the default" in client.refusal(ROOT, *flags, status=2)
    assert "none is the default" in client("verify", ROOT, status=2).stderr

    dataset.commit(FILES, {"configs": [ENGLISH, FRENCH | {"default": True}]})
    assert splits_of(client) == splits
    assert ids(client, ROOT) == [3, 4]

    dataset.commit(FILES, {"configs": [ENGLISH]})
    assert f"'{ROOT}/en/test-*' for test" in client.refusal(ROOT, status=2)
    assert ids(client, ROOT, "--include-held-out") == [2, 0, 1]


def test_a_cards_globs_match_only_files(client, hub):
    dataset = hub.create("owner/name")
    files = {"data/a.jsonl": lines(1), "data/c.jsonl": lines(2), "data/b/u.jsonl": lines(3)}
    train = {"split": "train", "path": ["data/*", "data/*.json"]}
    test = {"split": "test", "path": "data/b/*"}
    dataset.commit(files, {"configs": [{"config_name": "x", "data_files": [train, test]}]})
    assert splits_of(client) == {("x", "train"): [1, 2], ("x", "test"): [3]}
    dataset.commit(files, {"configs": [{"data_files": [train]}]})
    assert ids(client, ROOT) == [1, 2]
    dataset.commit(files, {"configs": [{"data_files": "data/*,/etc/passwd"}]})
    assert "card cannot be read" in client.refusal(ROOT, status=2)


def test_without_a_card_the_names_show_the_splits(client, hub):
    dataset = hub.create("owner/name")
    dataset.commit({path: data for path, data in FILES.items() if not path.startswith("fr")})
    assert splits_of(client) == {(None, "train"): [0, 1], (None, "test"): [2]}
    assert "for test" in client.refusal(f"{ROOT}/", status=2)
    extras = {"load.py": b"import os\n", "assets/logo.PNG": b"\x89PNG\r\n\x1a\n" + bytes(99)}
    french = {"fr/one.jsonl": lines(3), "two.jsonl.gz": gzip.compress(lines(4))}
    dataset.commit(french | extras | {".gitattributes": b"*"})
    assert splits_of(client) == {(None, "train"): [3, 4]}
    assert ids(client, ROOT) == [3, 4]


@pytest.mark.parametrize(
    ("path", "token", "words"),
    [
        ("owner/gated/*", None, ["is gated", "/datasets/owner/gated,", "HF_TOKEN"]),
        ("owner/gated/*", "hf_ofAnotherAccount", ["is gated"]),
        ("owner/private/*", None, ["does not exist, or is private", "HF_TOKEN"]),
        ("owner/missing/*", TOKEN, ["does not exist", "what the token may read"]),
        ("owner/private/*", "hf_thatWasRevoked", ["the token is not valid"]),
        ("owner/private@missing/*", TOKEN, ["no such branch, tag or commit"]),
        ("owner/private/missing.jsonl", TOKEN, ["no such file or folder"]),
        ("owner/private/missing/*", TOKEN, ["no file matches"]),
    ],
)
def test_refusals_are_told_apart(client, hub, path, token, words):
    hub.tokens = {TOKEN, "hf_ofAnotherAccount"}
    hub.create("owner/gated", readers={TOKEN}).commit({"a.jsonl": lines(0)})
    hub.create("owner/private", readers={TOKEN}, is_private=True).commit({"a.jsonl": lines(0)})
    client.set(HF_TOKEN=token or "")
    message = client.refusal(f"hf://datasets/{path}")
    assert f"hf://datasets/{'/'.join(path.split('/')[:2])}" in message
    assert all(word in message for word in words), message
    assert "hf_" not in message


@pytest.mark.parametrize("name", ["owner/name", "datasets/name", "datasets/a/*/b", "datasets/a/b@"])
def test_a_name_of_another_form(client, hub, name):
    assert "hf://datasets/OWNER/NAME" in client.refusal(f"hf://{name}", status=2)
    assert not hub.server.requests


def test_the_token_goes_only_to_the_hub(client, hub, parquet_files, parquet_folder, tmp_path):
    hub.tokens = {TOKEN}
    hub.create("owner/name", readers={TOKEN}, is_private=True).commit(parquet_files)
    client.set(HF_TOKEN=TOKEN)
    assert client.rows(DATA, "--save-state", tmp_path / "state") == client.rows(parquet_folder)
    assert hub.storage.requests
    assert not any("Authorization" in headers for _, headers, _ in hub.storage.requests)
    for secret in (TOKEN, *hub.addresses):
        assert secret not in (tmp_path / "state").read_text()


TWO_TOKENS = """
import json, sys, headrace
def look(token):
    try:
        headrace.inspect(sys.argv[1], credentials={"hf://": token})
    except headrace.Error as error:
        return str(error)
print(json.dumps([look(token) for token in sys.argv[2:]]))
"""


def test_a_listing_is_remembered_only_for_its_token(client, hub):
    hub.tokens = {TOKEN, "hf_ofAnotherAccount"}
    dataset = hub.create("owner/name", readers={TOKEN}, is_private=True)
    commit = dataset.commit({"secret-plans.jsonl": lines(0)})
    tokens = [TOKEN, "hf_ofAnotherAccount", TOKEN]
    first, other, again = client.python(TWO_TOKENS, f"{ROOT}@{commit}/*", *tokens)
    assert (first, again) == (None, None)
    assert "is private" in other
    assert "secret-plans" not in other
    assert sum("/tree/" in path for path, _, _ in hub.server.requests) == 2


@pytest.mark.parametrize("body", [b"<html>", b"{}", b'{"sha": "../.."}'])
def test_an_endpoint_that_is_no_hub(client, hub, body):
    hub.server.behave = lambda exchange: exchange.answer(200, body)
    assert "does HF_ENDPOINT name a Hub?" in client.refusal(DATA)
    assert "does HF_ENDPOINT name a Hub?" in client.refusal(f"{ROOT}@{'0' * 40}/*")
