"""Where Headrace reads the AWS files, signs or names a host by itself, botocore is the oracle."""

import json
import os
import random
import re
from unittest import mock

import pytest
from harness import BUILD, ROOT, call
from proxy import proxy

botocore = pytest.importorskip("botocore")
pytest.importorskip("botocore.session")

PROFILES = ["default", "work", "two words"]


def is_signed_by(server, request, keys, region):
    """Whether botocore comes to the same signature, over every header that S3 wants signed."""
    path, headers, _ = request
    signed = {name: value for name, value in headers.items() if name.lower().startswith("x-amz-")}
    copy = botocore.awsrequest.AWSRequest("GET", server.url + path, headers=signed)
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = botocore.auth.S3SigV4Auth(keys, "s3", region)
    text = signer.string_to_sign(copy, signer.canonical_request(copy))
    signer._inject_signature_to_request(copy, signer.signature(text, copy))
    return (headers["Authorization"], headers["x-amz-security-token"]) == (
        copy.headers["Authorization"],
        keys.token,
    )


@pytest.fixture
def server(client, nowhere):
    with proxy(nowhere, lambda exchange: exchange.refuse(400, "Enough")) as refusing:
        client.set(AWS_ENDPOINT_URL=refusing.url)
        yield refusing


def test_signatures(client, server):
    draw = random.Random(1)
    pieces = [*"a Z+%&=#;:~'()!$é漢", "/", "//", "/./", "/../", "%2B"]
    for _ in range(40):
        keys = botocore.credentials.Credentials(
            "id", "s/+" * draw.randint(1, 80), draw.choice([None, "t=/+" * 900])
        )
        client.set(
            AWS_ACCESS_KEY_ID=keys.access_key,
            AWS_SECRET_ACCESS_KEY=keys.secret_key,
            AWS_SESSION_TOKEN=keys.token or "",
        )
        key = "k" + "".join(draw.choices(pieces, k=6)) + draw.choice(["k", "k*"])
        pays = draw.random() < 0.5
        server.requests.clear()
        client.refusal(f"s3://bucket/{key}", *["--requester-pays"] * pays)
        assert server.requests
        for request in server.requests:
            assert is_signed_by(server, request, keys, "us-east-1"), key
            assert request[1]["x-amz-request-payer"] == ("requester" if pays else None)


def some_settings(draw, url, tag):
    """Each value names its section, so no two sections can be taken for each other."""
    process = json.dumps({"Version": 1, "AccessKeyId": f"run{tag}", "SecretAccessKey": "s"})
    chances = [
        (0.45, {"aws_access_key_id": f"id{tag}", "aws_secret_access_key": f"s={tag} #;:"}),
        (0.03, {"aws_access_key_id": f"alone{tag}"}),
        (0.3, {"aws_session_token": f"token{tag}"}),
        (0.1, {"aws_security_token": f"old{tag}"}),
        (0.15, {"credential_process": f"echo '{process}'"}),
        (0.04, {"role_arn": "arn:aws:iam::123456789012:role/reader"}),
        (0.4, {"region": f"region-{tag}"}),
        (0.4, {"endpoint_url": f"{url}/own{tag}"}),
        (0.2, {"services": "mine"}),
        (0.2, {"sts": "\n  region = nested\n  aws_access_key_id = nested"}),
        (0.2, {"output": "json\n  region = continued\n  [default]"}),
    ]
    settings = {k: v for chance, some in chances if draw.random() < chance for k, v in some.items()}
    return draw.sample(list(settings.items()), len(settings))


def some_file(draw, url, headings, tag):
    lines = []
    for number, heading in enumerate(draw.sample(headings, draw.randint(0, len(headings)))):
        lines.append(f"[{heading}]" + draw.choice(["", " # a comment"]))
        indent = draw.choice(["", "  ", "\t"])
        for key, value in some_settings(draw, url, f"{tag}{number}"):
            key = draw.choice([key, key.upper()]) + draw.choice(["=", " = ", ": "])
            lines += [indent + line for line in (key + value).split("\n")]
            lines += draw.choice([[], [], [""], ["# region = a"], ["   ; region = b"]])
    return draw.choice(["\n", "\r\n"]).join(lines)


def some_variables(draw):
    chances = [
        (0.15, {"AWS_ACCESS_KEY_ID": "variable", "AWS_SECRET_ACCESS_KEY": "s"}),
        (0.3, {"AWS_SESSION_TOKEN": "session"}),
        (0.1, {"AWS_SECURITY_TOKEN": "security"}),
        (0.4, {"AWS_PROFILE": draw.choice(PROFILES[1:])}),
        (0.1, {"AWS_DEFAULT_PROFILE": draw.choice(PROFILES[1:])}),
        (0.1, {"AWS_DEFAULT_REGION": "variable"}),
        (0.1, {"AWS_WEB_IDENTITY_TOKEN_FILE": "absent", "AWS_ROLE_ARN": "a-role"}),
        (
            0.2,
            {"AWS_CONFIG_FILE": "~/config", "AWS_SHARED_CREDENTIALS_FILE": "${HOME}/credentials"},
        ),
    ]
    return {k: v for chance, some in chances if draw.random() < chance for k, v in some.items()}


def ask_botocore(environment, profile):
    """The keys, region and endpoint; None if it fails, or would have to ask a service."""
    with mock.patch.dict(os.environ, environment, clear=True):
        session = botocore.session.Session(profile=profile)
        try:
            keys = session.get_credentials()
        except (
            botocore.exceptions.ProfileNotFound,
            botocore.exceptions.PartialCredentialsError,
            botocore.exceptions.InvalidConfigError,
        ):
            return None
        if keys and "role" in keys.method:
            return None
        endpoint = botocore.configprovider.ConfiguredEndpointProvider(
            session.full_config, session.get_scoped_config(), "s3"
        ).provide()
        return keys, session.get_config_variable("region") or "us-east-1", endpoint


@pytest.mark.slow
def test_settings(client, server, nowhere):
    # Should a file's endpoint ever be missed, the closed proxy keeps the request on this machine.
    plain = client.environment | {"https_proxy": nowhere}
    outcomes = set()
    for seed in range(250):
        draw = random.Random(seed)
        headings = ["default", "profile default", "profile  work", 'profile "two words"', "work"]
        (client.home / "config").write_text(
            f"[services mine]\ns3 =\n  endpoint_url = {server.url}/service\n"
            + some_file(draw, server.url, headings + ["DEFAULT"] * (seed % 5 == 0), "c")
        )
        (client.home / "credentials").write_text(
            some_file(draw, server.url, [*PROFILES, "profile work", " default "], "k")
        )
        environment = plain | some_variables(draw)
        profile = draw.choice([None, None, "work"])
        flags = ["--aws-profile", profile] if profile else []
        expected = ask_botocore(environment | {"AWS_ENDPOINT_URL": ""}, profile)
        if expected and expected[2]:
            del environment["AWS_ENDPOINT_URL"]
        server.requests.clear()
        command = ["sh", "-c", '"$@" || true', "sh", BUILD / "headrace", "run", "s3://bucket/key"]
        message = call(*command, *flags, env=environment).stderr
        assert bool(server.requests) == bool(expected), f"seed {seed}: {message}"
        if not expected:
            outcomes.add("refused")
            continue
        keys, region, endpoint = expected
        request = server.requests[0]
        assert server.url + request[0] == f"{endpoint or server.url}/bucket/key", seed
        if keys:
            assert is_signed_by(server, request, keys, region), seed
        else:
            assert "Authorization" not in request[1], seed
        outcomes.add(keys.method if keys else "anonymous")
    files = {"shared-credentials-file", "config-file", "custom-process"}
    assert outcomes == {"refused", "anonymous", "env", *files}


PRINT_HOSTS = """
#include <stdio.h>
#include "io/keys/account.h"
int main(int count, char **regions)
{
    for (int i = 1; i < count; i++)
        puts(hr_url_of_bucket(NULL, false, regions[i], "data"));
}
"""


def test_every_region_has_its_host(tmp_path):
    """The function is called by itself, so that no request is made to those hosts."""
    (tmp_path / "hosts.c").write_text(PRINT_HOSTS)
    sources = [tmp_path / "hosts.c", ROOT / "io/keys/account.c", ROOT / "io/storage/url.c"]
    flags = ["-D_GNU_SOURCE", f"-I{ROOT}", f"-I{ROOT}/include", "-ffunction-sections"]
    call("cc", *flags, *sources, "-Wl,--gc-sections", "-o", tmp_path / "hosts")
    expected = {
        region: f"https://data.s3.{region}.{partition['outputs']['dnsSuffix']}"
        for partition in botocore.loaders.Loader().load_data("partitions")["partitions"]
        for region in partition["regions"]
        if re.search(r"\d$", region)
    }
    assert len({url.split(".", 3)[3] for url in expected.values()}) >= 7
    assert call(tmp_path / "hosts", *expected).stdout.split() == list(expected.values())
