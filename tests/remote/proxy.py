"""A loopback proxy that records requests, and misbehaves as a test tells it to."""

import http.client
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.server.requests.append((self.path, self.headers, self.client_address))
        self.server.behave(self)

    def do_HEAD(self):
        self.do_GET()

    def answer(self, status, body=b"", headers=None, share=1):
        """Send that share of the body, and close the connection unless it is all."""
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: int(len(body) * share)])
        self.close_connection = share < 1

    def refuse(self, status, code, message="", headers=None):
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
        self.answer(status, body.encode(), headers)

    def forward(self, share=1, without=(), **changed):
        upstream = http.client.HTTPConnection(self.server.upstream.removeprefix("http://"))
        headers = {name: value for name, value in self.headers.items() if name not in without}
        upstream.request("GET", self.path, headers=headers | changed)
        response = upstream.getresponse()
        dropped = ("Transfer-Encoding", *without)
        kept = {name: value for name, value in response.getheaders() if name not in dropped}
        body = response.read()
        upstream.close()
        self.answer(response.status, body, kept, share)

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    def stall(self):
        """Say nothing until the client leaves."""
        self.rfile.read(1)
        self.close_connection = True

    @property
    def offset(self):
        return int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").split("-")[0])


class Proxy(ThreadingHTTPServer):
    request_queue_size = 1024


@contextmanager
def proxy(upstream, behave=Exchange.forward):
    with Proxy(("127.0.0.1", 0), Exchange) as server:
        server.upstream, server.behave, server.requests = upstream, behave, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
