"""An imitation of the Hugging Face Hub on loopback, which the real client accepts too."""

import base64
import hashlib
import json
import re
import secrets
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from proxy import proxy

SMALL_BYTES_MAX = 2000  # Larger files lie in the storage, behind a signed address.
ROUTE = re.compile(
    r"(?P<api>/api|/api/resolve-cache|)/datasets/(?P<name>[^/]+/[^/]+)"
    r"(?:/(?P<verb>revision|tree|resolve))?(?:/(?P<revision>[^/]+))?(?:/(?P<path>.*))?"
)


def digest(data):
    return hashlib.sha1(data).hexdigest()


def send_range(exchange, data, headers):
    """Answer with the bytes that the request's Range asks for."""
    if found := re.fullmatch(r"bytes=(\d+)-(\d*)", exchange.headers.get("Range", "")):
        start, end = int(found[1]), min(int(found[2] or len(data)) + 1, len(data))
        headers = headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"}
        exchange.answer(206, data[start:end], headers)
    else:
        exchange.answer(200, data, headers)


@dataclass
class Dataset:
    readers: set | None = None  # The tokens that may read its files, if not all may.
    is_private: bool = False
    commits: dict = field(default_factory=dict)
    references: dict = field(default_factory=dict)

    def commit(self, files, card=None, branch="main"):
        """files maps each path to its bytes."""
        name = digest(secrets.token_bytes(8))
        blobs = {path: (data, digest(data)) for path, data in files.items()}
        self.commits[name] = blobs, card or {}
        self.references[branch] = name
        return name


class Hub:
    def __init__(self):
        self.datasets = {}
        self.tokens = set()
        self.page_size = 1000
        self.addresses = {}  # Clear it, and every signed address has expired.
        self.uses_max = None  # Of one address.
        self.serves_files_itself = False
        self.quota = None  # (requests, seconds), for the API and the resolver each.
        self.windows = {}
        self.calls = Counter()  # By kind; those of the resolver also by path.
        self.before = lambda kind: None
        self.lock = threading.Lock()

    def create(self, name, **access):
        self.datasets[name] = Dataset(**access)
        return self.datasets[name]

    @property
    def variables(self):
        return {"HF_ENDPOINT": self.url}

    def is_over_quota(self, exchange, kind):
        if not self.quota:
            return False
        requests, seconds = self.quota
        with self.lock:
            used, end = self.windows.get(kind, (0, 0))
            if time.monotonic() >= end:
                used, end = 0, time.monotonic() + seconds
            self.windows[kind] = used + 1, end
            self.calls["refused"] += used >= requests
        if used >= requests:
            left = int(end - time.monotonic()) + 1
            exchange.answer(429, headers={"RateLimit": f'"{kind}";r=0;t={left}'})
        return used >= requests

    def answer_as_hub(self, exchange):
        url = urlsplit(exchange.path)
        route = ROUTE.fullmatch(url.path)
        kind = "api" if route and route["api"] == "/api" else "resolvers"
        self.before(kind)
        if self.is_over_quota(exchange, kind):
            return

        def refuse(status, code="", message=""):
            exchange.answer(status, b"{}", {"X-Error-Code": code, "X-Error-Message": message})

        token = exchange.headers.get("Authorization", "").removeprefix("Bearer ")
        if token and token not in self.tokens:
            return refuse(401, "", "Invalid credentials in Authorization header")
        dataset = route and self.datasets.get(route["name"])
        if isinstance(dataset, str):
            moved = exchange.path.replace(route["name"], dataset, 1)
            return exchange.answer(307, headers={"Location": moved})
        may_read = dataset and (dataset.readers is None or token in dataset.readers)
        if not dataset or (dataset.is_private and not may_read):
            if token:
                return refuse(404, "RepoNotFound", "Repository not found")
            return refuse(401, "", "Invalid username or password.")
        revision = unquote(route["revision"] or "main")
        commit = dataset.references.get(revision, revision)
        if commit not in dataset.commits:
            return refuse(404, "RevisionNotFound", f"Invalid rev id: {revision}")
        files, card = dataset.commits[commit]
        path = unquote(route["path"] or "")
        with self.lock:
            self.calls[kind] += 1
        if kind == "api" and route["verb"] != "tree":
            facts = {"id": route["name"], "sha": commit, "cardData": card}
            return exchange.answer(200, json.dumps(facts).encode())
        if kind == "api":
            if entries := self.list_tree(files, path, dict(parse_qsl(url.query))):
                return self.send_page(exchange, entries, url)
            return refuse(404, "EntryNotFound", "Entry not found")
        if not may_read:
            return refuse(403 if token else 401, "GatedRepo", "Access to it is restricted.")
        if path not in files:
            return refuse(404, "EntryNotFound", "Entry not found")
        return self.resolve(exchange, route, commit, path, *files[path])

    def list_tree(self, files, folder, query):
        start = f"{folder}/" if folder else ""
        entries = {}
        for path, (data, blob) in files.items():
            if path.startswith(start):
                entries[path] = {"type": "file", "oid": blob, "size": len(data), "path": path}
                while len(path := path.rpartition("/")[0]) > len(start):
                    entries[path] = {"type": "directory", "oid": "0" * 40, "size": 0, "path": path}
        is_deep = query.get("recursive", "").lower() == "true"
        kept = [
            entry for path, entry in entries.items() if is_deep or "/" not in path[len(start) :]
        ]
        return sorted(kept, key=lambda entry: (entry["type"], entry["path"]))

    def send_page(self, exchange, entries, url):
        query = dict(parse_qsl(url.query))
        start = int(base64.b64decode(query.get("cursor", "MA==")))
        end = start + self.page_size
        headers = {}
        if end < len(entries):
            # The real ones are long too.
            query["cursor"] = base64.b64encode(f"{end:600}".encode()).decode()
            headers["Link"] = f'<{self.url}{url.path}?{urlencode(query)}>; rel="next"'
        exchange.answer(200, json.dumps(entries[start:end]).encode(), headers)

    def resolve(self, exchange, route, commit, path, data, blob):
        headers = {"X-Repo-Commit": commit, "ETag": f'"{blob}"'}
        if route["api"] or self.serves_files_itself:
            return send_range(exchange, data, headers)
        with self.lock:
            self.calls[path] += 1
        headers |= {"X-Linked-Etag": f'"{blob}"', "X-Linked-Size": len(data)}
        if len(data) <= SMALL_BYTES_MAX:
            cache = f"/api/resolve-cache/datasets/{route['name']}/{commit}/{quote(path)}"
            return exchange.answer(307, headers=headers | {"Location": cache})
        signature = secrets.token_hex(16)
        self.addresses[signature] = [data, exchange.headers.get("Range"), 0]
        address = f"{self.storage_url}/{blob}?Signature={signature}"
        return exchange.answer(302, headers=headers | {"Location": address})

    def answer_as_storage(self, exchange):
        self.before("storage")
        with self.lock:
            self.calls["storage"] += 1
            address = self.addresses.get(exchange.path.rpartition("=")[2])
            if address:
                address[2] += 1
            data, signed_range, uses = address or (None, None, 0)
        if not address or uses > (self.uses_max or uses):
            exchange.refuse(403, "AccessDenied", f"{exchange.path} has expired")
        elif signed_range and signed_range != exchange.headers.get("Range"):
            exchange.answer(403, b"Auth failed: invalid range")
        else:
            send_range(exchange, data, {"ETag": '"of-the-storage"'})


@contextmanager
def hub_server():
    hub = Hub()
    with (
        proxy(None, hub.answer_as_hub) as hub.server,
        proxy(None, hub.answer_as_storage) as hub.storage,
    ):
        hub.url, hub.storage_url = hub.server.url, hub.storage.url
        yield hub
