"""Real servers on loopback, for the tests and for perf/remote.py."""

import functools
import os
import pwd
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

KEY_ID = "made-up-key-id"
SECRET = "made-up/secret+key"
REGION = "test-region-1"
START_TIMEOUT_S = 60


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


@functools.cache
def _holder_of_a_closed_port() -> socket.socket:
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


def no_services() -> dict[str, str]:
    """Variables that keep Headrace and the SDKs away from every real service."""
    host = f"127.0.0.1:{_holder_of_a_closed_port().getsockname()[1]}"
    urls = [
        *(f"AWS_ENDPOINT_URL_{service}" for service in ("STS", "SSO", "SSO_OIDC", "SIGNIN")),
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        "STORAGE_EMULATOR_HOST",
        "HF_ENDPOINT",
    ]
    hosts = ["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"]
    return (
        {"AWS_EC2_METADATA_DISABLED": "true"}
        | dict.fromkeys(urls, f"http://{host}")
        | dict.fromkeys(hosts, host)
    )


def private_environment(home: Path) -> dict[str, str]:
    """Nothing of the user's: no keys, profiles, proxies or authorities."""
    kept = [
        "PATH",
        "PYTHONPATH",
        "LD_LIBRARY_PATH",
        "ASAN_OPTIONS",
        "TSAN_OPTIONS",
        "UBSAN_OPTIONS",
    ]
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        **no_services(),
        "HOME": str(home),
        "AWS_CONFIG_FILE": str(home / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(home / "credentials"),
        "HEADRACE_INDEX_DIR": str(home / "index"),
    }


@contextmanager
def closed_port() -> Iterator[int]:
    """A port that refuses connections. Only a server that sets SO_REUSEADDR can take it over."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def _running(
    command: Sequence[object], folder: Path, port: int, variables: Mapping[str, str]
) -> Iterator[None]:
    log = folder / "server.log"
    environment = private_environment(folder) | dict(variables)
    with (
        log.open("w") as output,
        subprocess.Popen(
            [str(word) for word in command], stdout=output, stderr=output, env=environment
        ) as process,
    ):
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.02)
            yield
        finally:
            process.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_certificate(folder: Path) -> Path:
    """Write server.pem and server.key for 127.0.0.1, and return the authority that signed them."""
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for rest in (
        "-subj /CN=authority -keyout authority.key -out authority.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem "
        "-CAkey authority.key -addext subjectAltName=IP:127.0.0.1 "
        "-addext basicConstraints=CA:FALSE",
    ):
        command = ["openssl", *new.split(), *rest.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "authority.pem"


@contextmanager
def nginx(
    folder: Path, directives: str, *, tls: bool = False, preamble: str = "", formats: str = ""
) -> Iterator[str]:
    """Give the URL of one nginx server. With tls, make_certificate() must have run in folder."""
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    user = f"user {pwd.getpwuid(0).pw_name};" if os.geteuid() == 0 else ""
    with closed_port() as port:
        (folder / "nginx.conf").write_text(f"""
            {preamble} {user} daemon off; pid nginx.pid; worker_rlimit_nofile 4096;
            events {{ worker_connections 2048; }}
            http {{
                {" ".join(f"{kind}_temp_path temporary;" for kind in kinds)}
                {formats} access_log off; sendfile on; keepalive_requests 1000000;
                server {{
                    listen 127.0.0.1:{port} backlog=2048 {"ssl" if tls else ""};
                    {"ssl_certificate server.pem; ssl_certificate_key server.key;" if tls else ""}
                    {directives}
                }}
            }}""")
        command = [find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        with _running(command, folder, port, {}):
            yield f"{'https' if tls else 'http'}://127.0.0.1:{port}"


@dataclass(frozen=True)
class Store:
    """An S3 server, which the curl command fills."""

    url: str
    folder: Path

    @property
    def variables(self) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    def signing(self, service: str = "s3") -> list[str]:
        flags = ["--aws-sigv4", f"aws:amz:{REGION}:{service}", "--user", f"{KEY_ID}:{SECRET}"]
        return (
            [*flags, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"] if service == "s3" else flags
        )

    def curl(self, *arguments: str, service: str = "s3") -> str:
        command = ["curl", "-sS", "--fail", "--fail-early", "--globoff", *self.signing(service)]
        environment = private_environment(self.folder)
        return subprocess.check_output([*command, *arguments], env=environment, text=True)

    def make_bucket(self, name: str) -> None:
        # The server listens a moment before it is ready.
        self.curl("--no-show-error", "--retry", "6", "-X", "PUT", f"{self.url}/{name}")

    def upload(self, files: Mapping[str, Path]) -> None:
        """Each name is bucket/key."""
        pairs = [("-T", str(path), f"{self.url}/{quote(name)}") for name, path in files.items()]
        self.curl(
            "-Z", "--parallel-max", "8", "--no-progress-meter", *(w for p in pairs for w in p)
        )


@contextmanager
def minio(folder: Path) -> Iterator[Store]:
    variables = {
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": REGION,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    with closed_port() as port:
        command = [find_program("minio"), "server", "--quiet", "--address", f"127.0.0.1:{port}"]
        with _running([*command, folder / "data"], folder, port, variables):
            yield Store(f"http://127.0.0.1:{port}", folder)
