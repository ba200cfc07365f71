"""Bearer tokens for Google, the Hub and web servers: where they come from, and where they go."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from client import SHARDS
from harness import call
from proxy import proxy
from servers import make_certificate, nginx

OBJECTS = "gs://bucket/rows.jsonl"
DATASET = "hf://datasets/owner/name/rows.jsonl"
ROWS = b'{"id": 1}\n{"id": 2}\n'
COUNT = """
import json, sys, headrace
{}
try:
    loader = headrace.Loader(sys.argv[1], ["id:int64"], batch_size=1, **keywords)
    print(len(list(loader)))
except headrace.Error as error:
    print(json.dumps(str(error)))
"""


def count(client, url, program="keywords = {}"):
    return client.python(COUNT.format(program), url)


def tokens_at(server):
    return {headers["Authorization"] for _, headers, _ in server.requests}


@pytest.fixture
def bucket(google):
    google.put("bucket/rows.jsonl", ROWS)
    google.tokens = set()
    return google


@pytest.fixture
def dataset(hub):
    hub.create("owner/name").commit({"rows.jsonl": ROWS})
    return hub


def test_a_token_goes_only_to_its_own_server(client, site, web):
    with proxy(web) as other, proxy(web) as own:
        own.behave = lambda e: e.answer(307, headers={"Location": other.url + e.path})
        client.set(
            MY_TOKEN="hidden",
            HEADRACE_TOKEN_COMMANDS=f"gs://=false\n\n  {own.url.upper()}/ = printenv MY_TOKEN\n",
        )
        for server in (own, other):
            assert client.batches(f"{server.url}/tokens/{SHARDS}") == client.batches(
                site / "tokens"
            )
    assert tokens_at(own) == {"Bearer hidden"}
    assert tokens_at(other) == {None}


def test_a_token_over_https(client, site, tmp_path):
    client.set(SSL_CERT_FILE=make_certificate(tmp_path))
    guard = f'root {site}; if ($http_authorization != "Bearer hidden") {{ return 401; }}'
    with nginx(tmp_path, guard, tls=True) as url:
        files = f"{url}/tokens/{SHARDS}"
        assert f"HEADRACE_TOKEN_COMMANDS='{url}=COMMAND'" in client.refusal(files)
        assert count(client, files, f"keywords = dict(credentials={{'{url}': 'hidden'}})") == 1500
        client.set(HEADRACE_TOKEN_COMMANDS=f"{url}=echo wrong")
        assert f"came from the command for {url} in" in client.refusal(files)
        client.set(HEADRACE_TOKEN_COMMANDS=f"{url}=echo hidden")
        assert client.batches(files) == client.batches(site / "tokens")


def test_no_token_goes_to_another_machine_in_the_clear(client, nowhere):
    """Whatever is sent reaches only the proxy."""
    with proxy(nowhere, lambda exchange: exchange.answer(404)) as server:
        client.set(http_proxy=server.url, HEADRACE_TOKEN_COMMANDS="http://a.invalid=echo hidden")
        assert "unencrypted" in client.refusal("http://a.invalid/shard", status=2)
    assert not server.requests


def test_a_command_is_run_again_when_its_token_is_refused(client, bucket):
    bucket.tokens = {"new"}
    (client.home / "token").write_text("old")
    client.set(HEADRACE_TOKEN_COMMANDS="gs://=cat ~/token; echo new >~/token")
    client("verify", OBJECTS)
    assert tokens_at(bucket.server) == {"Bearer old", "Bearer new"}


@pytest.mark.parametrize(
    ("commands", "status", "words"),
    [
        ("gs://=echo hidden; exit 3", 1, "failed with status 3"),
        ("gs://=echo Token: hidden", 1, "must print a token and nothing else"),
        ("gs://=true", 1, "must print a token and nothing else"),
        ("gs://=", 2, "must be SERVER=COMMAND"),
        ("echo hidden", 2, "must be SERVER=COMMAND"),
        ("gs://bucket=echo hidden", 2, "must be SERVER=COMMAND"),
    ],
)
def test_bad_commands(client, bucket, commands, status, words):
    client.set(HEADRACE_TOKEN_COMMANDS=commands)
    message = client.refusal(OBJECTS, status=status)
    assert "gs://bucket" in message
    assert words in message
    assert "hidden" not in message
    assert not bucket.server.requests


def test_a_project_is_billed_only_if_the_user_agrees(client, bucket):
    bucket.tokens = {"a"}
    client.set(HEADRACE_TOKEN_COMMANDS="gs://=echo a", GOOGLE_CLOUD_QUOTA_PROJECT="payer")
    for flags, project in (([], None), (["--requester-pays"], "payer")):
        bucket.server.requests.clear()
        client("verify", OBJECTS, *flags)
        assert {h["x-goog-user-project"] for _, h, _ in bucket.server.requests} == {project}


@pytest.fixture
def service_account(client, bucket, nowhere):
    """A key file, whose token endpoint numbers the tokens that it gives."""
    pytest.importorskip("google.auth")

    class Endpoint(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            given.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            token = {"access_token": f"token-{len(given)}", "expires_in": 3600}
            self.wfile.write(json.dumps(token).encode())

    given = []
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        key = {
            "type": "service_account",
            "project_id": "own-project",
            "client_email": "reader@own-project.invalid",
            "private_key": call("openssl", "genrsa", 2048).stdout,
            "token_uri": f"http://127.0.0.1:{server.server_port}",
        }
        path = client.home / ".config/gcloud/application_default_credentials.json"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(key))
        # Should google-auth look anything else up, the closed proxy keeps that on this machine.
        client.set(https_proxy=nowhere)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield path
        server.shutdown()
        thread.join()


@pytest.mark.parametrize("is_named", [False, True])
def test_a_google_file_is_used_by_python_and_refused_by_the_command(
    client, bucket, service_account, is_named
):
    if is_named:
        client.set(GOOGLE_APPLICATION_CREDENTIALS=service_account.rename(client.home / "key.json"))
    assert "print-access-token" in client.refusal(OBJECTS)
    assert not bucket.server.requests
    bucket.tokens = {"token-2"}
    assert count(client, OBJECTS) == 2
    assert tokens_at(bucket.server) == {"Bearer token-1", "Bearer token-2"}
    bucket.tokens = None
    client.set(HEADRACE_TOKEN_COMMANDS="gs://=anonymous")
    client("verify", OBJECTS)
    assert None in tokens_at(bucket.server)


def test_a_google_file_that_is_missing(client, bucket):
    pytest.importorskip("google.auth")
    client.set(GOOGLE_APPLICATION_CREDENTIALS=client.home / "absent.json")
    assert "absent.json" in count(client, OBJECTS)
    assert not bucket.server.requests


def test_google_credentials_that_are_given(client, bucket, service_account):
    bucket.tokens = {"token-1"}
    program = (
        "import google.auth as a; keywords = dict(credentials=a.default(), requester_pays=True)"
    )
    assert count(client, OBJECTS, program) == 2
    assert {h["x-goog-user-project"] for _, h, _ in bucket.server.requests} == {"own-project"}


def test_a_function_is_asked_again_when_its_token_is_refused(client, dataset):
    dataset.tokens = {"new"}
    client.set(HF_TOKEN="variable")
    program = """
tokens = iter(["old", *["new"] * 99])
keywords = dict(credentials={"hf://": lambda: (next(tokens), 2**40)})"""
    assert count(client, DATASET, program) == 2
    assert tokens_at(dataset.server) == {"Bearer old", "Bearer new"}


HUB_FILES = [".cache/huggingface/token", "xdg/huggingface/token", "home/token", "path"]
HUB_VARIABLES = [
    {},
    {"XDG_CACHE_HOME": "~/xdg"},
    {"HF_HOME": "$HOME/home"},
    {"HF_TOKEN_PATH": "${HOME}/absent"},
    {"HF_TOKEN_PATH": "~/path", "HF_TOKEN": " "},
    {"HUGGING_FACE_HUB_TOKEN": "older", "HF_TOKEN": ""},
    {"HF_TOKEN": " variable\n"},
    {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"},
]
ASK_THE_HUBS_CLIENT = """
from huggingface_hub.utils import build_hf_headers
print(build_hf_headers().get("authorization"))
"""


def test_the_hubs_token_is_the_one_that_its_client_finds(client, dataset):
    """Each step keeps the variables of those before it."""
    pytest.importorskip("huggingface_hub")
    for number, name in enumerate(HUB_FILES):
        (client.home / name).parent.mkdir(parents=True, exist_ok=True)
        (client.home / name).write_text(f"file-{number}\r\n")
    dataset.tokens = {"older", "variable", *(f"file-{n}" for n in range(len(HUB_FILES)))}
    for variables in HUB_VARIABLES:
        client.set(**variables)
        expected = call(
            sys.executable,
            "-c",
            ASK_THE_HUBS_CLIENT,
            env=client.environment | {"HF_HUB_OFFLINE": "1"},
        ).stdout
        dataset.server.requests.clear()
        client("verify", DATASET)
        assert set(map(str, tokens_at(dataset.server))) == {expected.strip()}, variables
