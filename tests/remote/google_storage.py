"""An imitation of the XML API of Google Cloud Storage on loopback."""

import gzip
import itertools
from contextlib import contextmanager
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from hub import send_range
from proxy import proxy


class GoogleStorage:
    def __init__(self):
        self.objects = {}  # By "bucket/key": each generation's bytes, the live one last.
        self.gzip_encoded = set()
        self.keeps_generations = True
        self.tokens = None  # Those that may read, if not all may.
        self.page_size = 1000
        self.generations = itertools.count(1_700_000_000_000_000)
        self.before = lambda exchange: None

    @property
    def variables(self):
        return {"STORAGE_EMULATOR_HOST": self.url}

    def put(self, name, data):
        older = self.objects.get(name, {}) if self.keeps_generations else {}
        self.objects[name] = older | {str(next(self.generations)): data}

    def answer(self, exchange):
        self.before(exchange)
        token = exchange.headers.get("Authorization", "").removeprefix("Bearer ")
        if self.tokens is not None and not token:
            return exchange.refuse(403, "AccessDenied", "Access denied.")
        if self.tokens is not None and token not in self.tokens:
            return exchange.refuse(401, "AuthenticationRequired", "Authentication required.")
        url = urlsplit(exchange.path)
        name, query = unquote(url.path[1:]), dict(parse_qsl(url.query))
        if query.get("list-type") == "2":
            return exchange.answer(200, self.list_bucket(name.rstrip("/"), query).encode())
        generations = self.objects.get(name, {})
        generation = query.get("generation") or max(generations, default=None)
        if generation not in generations:
            return exchange.refuse(404, "NoSuchKey", "The specified key does not exist.")
        data = generations[generation]
        headers = {"x-goog-generation": generation, "ETag": f'"{generation[::-1]}"'}
        if name not in self.gzip_encoded:
            return send_range(exchange, data, headers)
        if "gzip" in exchange.headers.get("Accept-Encoding", ""):
            return send_range(exchange, data, headers | {"Content-Encoding": "gzip"})
        return exchange.answer(200, gzip.decompress(data), headers)

    def list_bucket(self, bucket, query):
        prefix = query.get("prefix", "")
        entries = {}
        for name, generations in list(self.objects.items()):
            if not name.startswith(f"{bucket}/{prefix}"):
                continue
            key, live = name.removeprefix(f"{bucket}/"), max(generations)
            part, slash, _ = key[len(prefix) :].partition("/")
            if slash and "delimiter" in query:
                key = prefix + part + slash
                entries[key] = f"<CommonPrefixes><Prefix>{quote(key)}</Prefix></CommonPrefixes>"
            else:
                entries[key] = (
                    f"<Contents><Key>{quote(key)}</Key><Generation>{live}</Generation>"
                    f'<ETag>"{live[::-1]}"</ETag><Size>{len(generations[live])}</Size></Contents>'
                )
        start = int(query.get("continuation-token", 0))
        end = start + self.page_size
        return (
            "<ListBucketResult xmlns='http://doc.s3.amazonaws.com/2006-03-01'>"
            f"<EncodingType>url</EncodingType><NextContinuationToken>{end}</NextContinuationToken>"
            f"<IsTruncated>{'true' if end < len(entries) else 'false'}</IsTruncated>"
            f"{''.join(entries[key] for key in sorted(entries)[start:end])}</ListBucketResult>"
        )


@contextmanager
def google_server():
    storage = GoogleStorage()
    with proxy(None, storage.answer) as storage.server:
        storage.url = storage.server.url
        yield storage
