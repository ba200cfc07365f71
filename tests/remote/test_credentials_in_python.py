"""Keys from botocore and from the user's functions. Each program runs in a process of its own."""

import json
import signal
import subprocess
import sys
import textwrap
import time

import pytest
from client import SHARDS
from harness import BUILD, call
from proxy import proxy
from test_keys import BUCKET, signer

pytest.importorskip("boto3")
pytestmark = pytest.mark.skipif(
    not (BUILD / "python/headrace").exists(),
    reason="needs the Python package, which sanitized builds lack",
)

ROLE = "arn:aws:iam::123456789012:role/reader"
PRELUDE = f"""
import copy, multiprocessing, os, pickle, sys, threading, time
import boto3, botocore.session, headrace

def loader(files={BUCKET!r}, **keywords):
    return headrace.Loader(files, ["id:int64"], batch_size=100, **keywords)

def count(batches):
    return sum(len(batch["id"]) for batch in batches)

def failure(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return f"{{type(error).__name__}}: {{error}}"
"""


def script(client, program):
    path = client.home / "program.py"
    path.write_text(PRELUDE + textwrap.dedent(program))
    return [sys.executable, path]


def python(client, program):
    result = call(*script(client, program), env=client.environment)
    assert not result.stderr
    return result.stdout.strip()


def key_ids(server):
    return {(signer(headers) or [None])[0] for _, headers, _ in server.requests}


@pytest.fixture
def server(client, web):
    with proxy(web) as recording:
        client.set(AWS_ENDPOINT_URL=recording.url)
        yield recording


@pytest.fixture
def container(client, nowhere):
    """The endpoint of ECS and of EKS Pod Identity. It numbers the keys that it gives."""

    def give_keys(exchange):
        expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + service.life_s))
        number = len(service.requests)
        keys = {"AccessKeyId": f"pod-{number}", "SecretAccessKey": "s", "Token": "hidden"}
        exchange.answer(200, json.dumps(keys | {"Expiration": expiry}).encode())

    with proxy(nowhere, give_keys) as service:
        service.life_s = 3600
        client.set(AWS_CONTAINER_CREDENTIALS_FULL_URI=service.url)
        yield service


@pytest.fixture
def sts(client):
    moto = pytest.importorskip("moto.server")
    service = moto.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    service.start()
    client.set(AWS_ENDPOINT_URL_STS=f"http://127.0.0.1:{service.get_host_and_port()[1]}")
    yield
    service.stop()


@pytest.mark.parametrize("way", ["profile", "web identity"])
def test_a_role_is_assumed_once_and_unasked(client, server, sts, way):
    (client.home / "credentials").write_text(
        "[default]\naws_access_key_id=default\naws_secret_access_key=s\n"
    )
    (client.home / "config").write_text(
        f"[profile reader]\nrole_arn={ROLE}\nsource_profile=default\n"
    )
    (client.home / "token").write_text("a token from the cluster")
    if way == "profile":
        client.set(AWS_PROFILE="reader")
    else:
        client.set(AWS_ROLE_ARN=ROLE, AWS_WEB_IDENTITY_TOKEN_FILE=client.home / "token")
    assert python(client, "data = loader(); print(count(data), count(data))") == "1500 1500"
    (key_id,) = key_ids(server)
    assert key_id.startswith("ASIA")


def test_keys_are_renewed_before_they_expire(client, server, container):
    container.life_s = 4
    seen = {}

    def note_signer(exchange):
        seen.setdefault(signer(exchange.headers)[0], time.time())
        (client.home / ("renewed" if len(seen) > 1 else "first")).touch()
        exchange.forward()

    server.behave = note_signer
    program = """
        for batch in loader(epochs=0):
            if os.path.exists(os.path.expanduser("~/renewed")):
                break
    """
    python(client, program)
    assert len(seen) > 1


def test_keys_that_a_server_calls_expired_are_replaced(client, server, container):
    def expire(exchange):
        if signer(exchange.headers)[0] == "pod-1":
            return exchange.refuse(400, "ExpiredToken")
        return exchange.forward()

    server.behave = expire
    assert python(client, "print(count(loader()))") == "1500"
    assert "pod-2" in key_ids(server)


def test_without_botocore_a_role_is_refused(client, server, container):
    program = """
        sys.modules["botocore"] = None
        print(failure(lambda: count(loader())))
    """
    assert "install botocore" in python(client, program)
    assert not server.requests


def test_a_failure_names_the_url_and_no_other_keys_sign(client, server, container):
    container.behave = lambda exchange: exchange.answer(
        500, b"token=AbCd0123456789hidden0123456789"
    )
    message = python(client, "print(failure(lambda: count(loader())))")
    assert "s3://tokens/" in message
    assert "cannot get credentials" in message
    assert "hidden0" not in message
    assert not server.requests


def test_the_metadata_service_is_asked_only_through_a_session(client, server):
    """botocore's client of that service is replaced, so nothing is contacted."""
    server.behave = lambda e: e.forward() if signer(e.headers) else e.refuse(403, "AccessDenied")
    program = """
        keys = {"access_key": "instance", "secret_key": "s", "token": "t", "role_name": "node"}
        keys["expiry_time"] = "2999-01-01T00:00:00Z"
        botocore.utils.InstanceMetadataFetcher.retrieve_iam_role_credentials = lambda _: keys
        print(failure(lambda: count(loader())))
        with open(os.environ["AWS_CONFIG_FILE"], "w") as config:
            config.write("[default]\\nsso_start_url = half-made")
        print(failure(lambda: count(loader())))
        print(count(loader(credentials=boto3.Session())))
    """
    anonymous, half_made, given = python(client, program).splitlines()
    assert "credentials=boto3.Session()" in anonymous
    assert "botocore found none" in half_made
    assert given == "1500"
    assert key_ids(server) == {None, "instance"}


def test_a_session_brings_its_profile_and_region(client, server, nowhere):
    client.set(AWS_ACCESS_KEY_ID="variable", AWS_SECRET_ACCESS_KEY="s")
    client.set(AWS_ENDPOINT_URL="", https_proxy=nowhere)
    (client.home / "config").write_text(
        f"[profile own]\nendpoint_url={server.url}\naws_access_key_id=own\naws_secret_access_key=s"
    )
    program = f"""
        session = boto3.Session(profile_name="own", region_name="far")
        data = loader([headrace.Source({BUCKET!r})], credentials=session)
        print(headrace.inspect({BUCKET!r}, credentials=session).records, count(data))
        print(count(pickle.loads(pickle.dumps(loader(credentials=session)))))
    """
    assert python(client, program).split() == ["1500"] * 3
    assert {signer(headers) for _, headers, _ in server.requests} == {("own", "far", None)}


def test_secrets_reach_other_processes_but_no_stored_pickle(client, server):
    program = """
        def make_session():
            return boto3.Session("given", "hidden")

        def work(data):
            print(count(data), flush=True)

        if __name__ == "__main__":
            data = loader(credentials=[make_session(), {"hf://": "hidden"}])
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=work, args=(data,))
                child.start()
                child.join()
            work(copy.deepcopy(data))
            stored = pickle.dumps(loader(credentials=make_session))
            work(pickle.loads(stored))
            print(data, data.stats(), data.state_dict(), stored, failure(pickle.dumps, data))
    """
    client.set(PYTHONWARNINGS="ignore::DeprecationWarning")
    output = python(client, program)
    assert output.split()[:4] == ["1500"] * 4
    assert "give credentials a function" in output
    assert "hidden" not in output
    assert key_ids(server) == {"given"}


@pytest.mark.parametrize(("login", "query"), [("me:hidden@", ""), ("", "?sig=hidden")])
def test_a_secret_in_a_url_is_in_no_stored_pickle(client, nowhere, login, query):
    url = f"{nowhere.replace('://', '://' + login)}/a.tfrecord{query}"
    program = f"""
        def work(data):
            print(failure(pickle.dumps, data))

        if __name__ == "__main__":
            for files in ({url!r}, [headrace.Source({url!r}, weight=2)]):
                data = copy.deepcopy(loader(files))
                work(data)
                child = multiprocessing.get_context("spawn").Process(target=work, args=(data,))
                child.start()
                child.join()
    """
    output = python(client, program)
    assert output.count("save its state_dict() instead") == 4
    assert "hidden" not in output


def test_a_function_that_holds_a_secret_is_not_pickled(client, server):
    program = """
        from functools import partial

        def fetch():
            return "hidden"

        class Vault:
            def __init__(self):
                self.token = "hidden"

            def __call__(self):
                return self.token

        holders = [partial(str, "hidden"), Vault(), Vault().__call__, "hidden".strip]
        for given in [partial(dict, {"hf://": "hidden"}), *({"hf://": each} for each in holders)]:
            print(failure(pickle.dumps, loader(credentials=given)))
        print(count(pickle.loads(pickle.dumps(loader(credentials={"hf://": fetch})))))
    """
    *refusals, records = python(client, program).splitlines()
    assert ["may hold a secret" in line for line in refusals] == [True] * 5
    assert records == "1500"


def test_no_repr_holds_a_secret(client, server):
    url = f"{server.url}/tokens/{SHARDS}?signature=hidden".replace("//", "//me:hidden@")
    program = f"source = headrace.Source({url!r}); print(source, loader(source), loader({url!r}))"
    output = python(client, program)
    assert output.count(f"{server.url}/tokens/") == 3
    assert "hidden" not in output


def test_a_pickled_session_does_not_become_another_identity(client, server):
    client.set(AWS_ACCESS_KEY_ID="variable", AWS_SECRET_ACCESS_KEY="s")
    program = """
        session = botocore.session.Session()
        session._credentials = botocore.credentials.Credentials("own", "s", method="custom")
        print(failure(count, pickle.loads(pickle.dumps(loader(credentials=session)))))
    """
    assert "finds other credentials" in python(client, program)
    assert "variable" not in key_ids(server)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("hidden", "TypeError: credentials must be"),
        ({"hidden": "hf://"}, "ValueError: a key of credentials"),
        ({"https://host/hidden": "hidden"}, "ValueError: a key of credentials"),
        ({"hf://": b"hidden"}, "TypeError: a token must be"),
        ([{"https://Host:443/": "hidden"}, {"https://host": "hidden"}], "two entries"),
    ],
)
def test_bad_credentials(client, given, words):
    message = python(client, f"print(failure(loader, credentials={given!r}))")
    assert words in message
    assert "hidden" not in message


STUCK = """
    asked = threading.Event()
    parent = os.getpid()

    def token():
        if os.getpid() != parent:
            return "child"
        asked.set()
        threading.Event().wait()

    data = loader(URL + "/tokens/" + SHARDS, credentials={URL: token})
    asked.wait()

    def once_waiting(action):
        def watch():
            while not is_waiting(sys._current_frames()[threading.main_thread().ident]):
                time.sleep(0.01)
            action()

        def is_waiting(frame):
            return frame and (frame.f_code.co_name == "wait_for" or is_waiting(frame.f_back))

        threading.Thread(target=watch).start()
"""


def stuck(server, rest):
    """A program whose token function never returns in its first process."""
    start = f"URL, SHARDS = {server.url!r}, {SHARDS!r}\n"
    return start + textwrap.dedent(STUCK) + textwrap.dedent(rest)


def test_a_function_that_hangs_holds_up_no_close_fork_or_exit(client, server):
    rest = """
        if os.fork() == 0:
            print(count(data), flush=True)
            os._exit(0)
        os.wait()
        once_waiting(data.close)
        print(failure(count, data))
    """
    client.set(PYTHONWARNINGS="ignore::DeprecationWarning")
    assert python(client, stuck(server, rest)).split()[:2] == ["1500", "ClosedError:"]


def test_ctrl_c_ends_the_wait_for_a_function(client, server):
    rest = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        once_waiting(lambda: print(flush=True))
        count(data)
    """
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = script(client, stuck(server, rest))
    with subprocess.Popen(command, env=client.environment, **pipes) as running:
        running.stdout.readline()
        running.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in running.communicate(timeout=50)[1]
