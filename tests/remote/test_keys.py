"""Where keys, the region and the endpoint come from, and where secrets must not go."""

import base64
import json
import re
import sys

import pytest
from benching import job_file, needs_bench
from client import SHARDS
from harness import started, wait_until
from proxy import proxy

BUCKET = f"s3://tokens/{SHARDS}"
KEYS = "[default]\naws_access_key_id = default\naws_secret_access_key = s\n"


@pytest.fixture
def server(client, web):
    with proxy(web) as recording:
        client.set(AWS_ENDPOINT_URL=recording.url)
        yield recording


def signer(headers):
    """The key ID, region and token of a request."""
    found = re.search(r"Credential=(.*?)/\d+/(.*?)/s3/", headers.get("Authorization", ""))
    return (*found.groups(), headers["x-amz-security-token"]) if found else None


def signers(client, server):
    server.requests.clear()
    client.batches(BUCKET)
    return {signer(headers) for _, headers, _ in server.requests}


def use_process(client, program):
    (client.home / "the keys.py").write_text(program)
    command = f"{sys.executable} -S '{client.home}/the keys.py'"
    (client.home / "config").write_text(f"[default]\ncredential_process = {command}\n")


def test_the_order_of_sources(client, server):
    assert signers(client, server) == {None}
    (client.home / "config").write_text(
        "[default]\nregion = first\naws_access_key_id = config\naws_secret_access_key = s\n"
        "# region = commented\n[other]\nregion = no-profile\n"
        "[profile  other ]\r\nsts =\r\n  region = nested\r\nREGION=second\r\n"
    )
    assert signers(client, server) == {("config", "first", None)}
    token = "t=/+" * 1000
    (client.home / "credentials").write_text(
        "[default]\naws_access_key_id=file\naws_secret_access_key=s\n"
        f"[other]\n  aws_access_key_id=named\n  aws_secret_access_key=s\n"
        f"  aws_session_token={token}"
    )
    assert signers(client, server) == {("file", "first", None)}
    client.set(AWS_PROFILE="other")
    assert signers(client, server) == {("named", "second", token)}
    client.set(AWS_ACCESS_KEY_ID="variable", AWS_SECRET_ACCESS_KEY="s", AWS_DEFAULT_REGION="third")
    assert signers(client, server) == {("variable", "third", None)}
    client.set(AWS_NO_SIGN_REQUEST="YES")
    assert signers(client, server) == {None}


def test_a_token_in_another_file_is_not_joined_to_a_key(client, server):
    (client.home / "config").write_text("[default]\naws_session_token = stale\n")
    (client.home / "credentials").write_text(KEYS)
    assert signers(client, server) == {("default", "us-east-1", None)}


@pytest.mark.parametrize("command", ["run", "inspect", "verify", "index", "cat"])
def test_a_bucket_that_bills_its_readers(client, server, command):
    def bill(exchange):
        if exchange.headers["x-amz-request-payer"] == "requester":
            return exchange.forward()
        return exchange.refuse(403, "AccessDenied")

    server.behave = bill
    (client.home / "credentials").write_text(KEYS)
    assert "set requester_pays" in client(command, BUCKET, status=1).stderr
    client(command, BUCKET, "--requester-pays")


def test_the_order_of_endpoints(client, server, nowhere):
    config = client.home / "config"
    client.set(AWS_ENDPOINT_URL=nowhere, AWS_ENDPOINT_URL_S3=server.url + "/")
    config.write_text(f"[default]\nendpoint_url = {nowhere}\n")
    assert signers(client, server)
    # Should a file's endpoint ever be missed, the closed proxy keeps the request on this machine.
    client.set(AWS_ENDPOINT_URL="", AWS_ENDPOINT_URL_S3="", https_proxy=nowhere)
    for text in (
        f"endpoint_url = {server.url}",
        f"endpoint_url = {nowhere}\nservices = mine\n"
        f"[services mine]\ns3 =\n  endpoint_url = {server.url}\nsts =\n  endpoint_url = {nowhere}",
    ):
        config.write_text(f"[default]\n{text}\n")
        assert signers(client, server)


@pytest.mark.parametrize("in_header", [True, False])
def test_a_bucket_in_another_region_is_followed_there(client, server, in_header):
    def insist(exchange):
        if signer(exchange.headers)[1] == "far":
            return exchange.forward()
        if not in_header:
            return exchange.answer(400, b"<Error><Region>far</Region></Error>")
        return exchange.refuse(301, "PermanentRedirect", headers={"x-amz-bucket-region": "far"})

    server.behave = insist
    client.set(AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="s")
    assert signers(client, server) == {("id", "us-east-1", None), ("id", "far", None)}


def test_a_process_is_asked_again_for_keys_that_expire(client, server):
    """identity_test.c, which sets the clock, shows that renewal comes before the expiry."""
    use_process(
        client,
        "import json, time\nend = int(time.time()) + 4\n"
        "expiry = time.strftime('%Y-%m-%dT%H:%M:%S.000+01:00', time.gmtime(end + 3600))\n"
        "print(json.dumps(dict(Version=1, AccessKeyId=str(end), SecretAccessKey='s',"
        " SessionToken='a/b+', Expiration=expiry))"
        ".replace('/', '\\\\/').replace('b+', 'b\\\\u002B'))",
    )
    seen = {}

    def note_signer(exchange):
        seen.setdefault(signer(exchange.headers))
        exchange.forward()

    server.behave = note_signer
    with started("run", BUCKET, "--epochs=0", "--sleep-ms=1", env=client.environment) as running:
        wait_until(lambda: len(seen) > 1 or running.poll() is not None)
    first, second = list(seen)[:2]
    assert int(first[0]) < int(second[0])
    assert first[2] == "a/b+"


def test_files_are_read_again_when_their_keys_have_expired(client, server):
    def write_keys(name):
        text = f"[default]\naws_access_key_id={name}\naws_secret_access_key=s\n"
        (client.home / "new").write_text(text)
        (client.home / "new").rename(client.home / "credentials")

    def expire(exchange):
        if signer(exchange.headers)[0] == "new" or "part-00002" not in exchange.path:
            return exchange.forward()
        write_keys("new")
        return exchange.refuse(400, "ExpiredToken")

    write_keys("old")
    server.behave = expire
    assert {key for key, _, _ in signers(client, server)} == {"old", "new"}


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("print('hidden'); raise SystemExit(3)", "failed with status 3"),
        ('print(\'{"SecretAccessKey": "hidden\')', "did not print JSON"),
        (
            f"""print('{json.dumps({"AccessKeyId": "hidden", "SecretAccessKey": "hidden",
                                    "Expiration": "2001-02-03T04:05:06Z"})}')""",
            "expired at 2001",
        ),
    ],
)  # fmt: skip
def test_a_process_that_fails(client, server, program, words):
    use_process(client, program)
    message = client.refusal(BUCKET, "--remote-timeout", 1)
    assert "s3://tokens/" in message
    assert words in message
    assert "hidden" not in message
    assert not server.requests


@pytest.mark.parametrize(
    ("variables", "config", "status", "words"),
    [
        ({"AWS_PROFILE": "absent"}, "", 2, 'names "absent"'),
        ({"AWS_ACCESS_KEY_ID": "alone"}, "", 2, "both an access key ID and a secret"),
        ({"AWS_REGION": "a/b"}, "", 2, "not the name of a region"),
        ({}, "[default]\nsso_session = made-up", 1, "credential_process"),
        ({"AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, KEYS, 1, "AWS_WEB_IDENTITY_TOKEN_FILE names"),
        ({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/a"}, "", 1, "RELATIVE_URI names a role"),
        ({}, "[default]\nlogin_session = made-up", 1, "aws login"),
        ({}, "[default]\nregion = a\n aws_access_key_id = b", 2, '"a" with the indented line'),
        ({"AWS_ENDPOINT_URL": ""}, "[default]\nservices = a", 2, "names [services a]"),
        ({}, "[default]\nrole_arn = made-up", 1, "credential_process"),
    ],
)
def test_bad_settings(client, server, nowhere, variables, config, status, words):
    client.set(**variables, https_proxy=nowhere)
    (client.home / "config").write_text(config)
    assert words in client.refusal(BUCKET, status=status)
    assert not server.requests


@pytest.mark.parametrize("in_bucket", [True, False])
def test_secrets_follow_a_redirect_only_on_their_own_host(client, site, web, server, in_bucket):
    client.set(AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="s", AWS_SESSION_TOKEN="hidden")
    url = f"{server.url}/tokens/{SHARDS}?hidden".replace("//", "//me:hid%64en@")
    with proxy(web) as other:

        def redirect(exchange):
            path = exchange.path.split("?")[0]
            away = other.url.removeprefix("http:") + path.removeprefix("/hop")
            location = away if path.startswith("/hop") else "/hop" + path
            exchange.answer(307, headers={"Location": location})

        server.behave = redirect
        assert client.batches(BUCKET if in_bucket else url) == client.batches(site / "tokens")
    login = "AWS4" if in_bucket else "Basic " + base64.b64encode(b"me:hidden").decode()
    assert all(headers["Authorization"].startswith(login) for _, headers, _ in server.requests)
    for path, headers, _ in other.requests:
        assert "hidden" not in f"{path} {headers}"
        assert "Authorization" not in headers


def test_no_output_holds_a_secret(client, server, tmp_path):
    client.set(AWS_ACCESS_KEY_ID="id-1", AWS_SECRET_ACCESS_KEY="hidden", AWS_SESSION_TOKEN="hidden")
    url = f"{server.url}/tokens/{SHARDS}?signature=hidden".replace("//", "//me:hidden@")
    state = tmp_path / "state"
    results = [
        client("run", url, BUCKET, "--json", "--save-state", state),
        client("inspect", url),
        client("verify", url),
        client("run", url.replace("part", "absent"), status=1),
        client("run", url.replace("00002", "99999999"), status=1),
        client("run", url.replace("part", "*"), status=2),
        client("run", "s3://id-1:hidden/hidden@tokens/shard", status=2),
    ]
    server.behave = lambda exchange: exchange.refuse(400, "InvalidToken", "It was hidden.")
    results += [client("run", files, status=1) for files in (url, BUCKET)]
    for text in (state.read_text(), *(result.stdout + result.stderr for result in results)):
        assert "hidden" not in text


@pytest.mark.parametrize("keys", ["credentials", "process"])
def test_keys_that_a_sign_on_tool_left_are_used(client, server, keys):
    use_process(client, """print('{"AccessKeyId": "process", "SecretAccessKey": "s"}')""")
    with (client.home / "config").open("a") as config:
        config.write("sso_session = work\nsso_role_name = reader\nregion: colon\n")
    if keys == "credentials":
        (client.home / keys).write_text(
            "[default]\naws_access_key_id=credentials\naws_secret_access_key=s\n"
        )
    assert signers(client, server) == {(keys, "colon", None)}


def test_files_that_cannot_be_reached_are_passed_over(client, server):
    (client.home / "config").mkdir()
    (client.home / "credentials").symlink_to("credentials")
    client.set(AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="s")
    assert signers(client, server) == {("id", "us-east-1", None)}


@needs_bench
def test_no_benchmark_report_holds_a_secret(client, server, tmp_path):
    url = f"{server.url}/tokens/{SHARDS}?signature=unshown".replace("//", "//me:unshown@")
    job = job_file(tmp_path, f'[a]\nsweep=files="{url}"\n[b]\nsource={url},weight=1\n')
    saved = [tmp_path / "report.json", tmp_path / "report.html"]
    results = [
        client("bench", job, "--save", saved[0], "--html", saved[1]),
        client("bench", job, "--parse-only"),
    ]
    for text in (*(path.read_text() for path in saved), *(r.stdout + r.stderr for r in results)):
        assert f"{server.url}/tokens/" in text
        assert "unshown" not in text


@pytest.mark.parametrize("login", ["me:hidden", "hidden", "me:a@hidden", "me:a/hidden"])
def test_a_url_in_the_wrong_place_is_shown_without_secrets(client, nowhere, login):
    url = f"{nowhere}/state@2?key=hidden".replace("//", f"//{login}@")
    assert f" {nowhere}/state@2: cannot read" in client.refusal("data", "--resume", url)


@pytest.mark.parametrize("key", ["a/./b", "a/../b", "a/..", "a/.../.b"])
def test_dots_in_a_key_are_sent_as_they_are(client, server, key):
    server.behave = lambda exchange: exchange.answer(404)
    client.refusal(f"s3://bucket/{key}")
    assert server.requests[0][0] == f"/bucket/{key}"
