"""Small scripted peers on loopback: a health record that speaks MLLP, and an HTTP server."""

import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@contextmanager
def running(server, scheme, tls=None):
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.url = f"{scheme}{'s' if tls else ''}://127.0.0.1:{server.server_address[1]}"
    threading.Thread(target=server.serve_forever, args=(0.02,)).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


def acknowledgement(message, code="AA"):
    control_id = message.split(b"|")[9].decode()
    return f"\x0bMSH|^~\\&|RECORD||||20260310||ACK|1|P|2.5.1\rMSA|{code}|{control_id}\r\x1c\r".encode()


def mllp_receiver(tls=None):
    """Keeps `messages`, and answers each with `reply(message)`."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            block = b""
            while more := self.request.recv(65536):
                block += more
                if block.endswith(b"\x1c\r"):
                    server.messages.append(block[1:-2])
                    for byte in server.reply(block[1:-2]):
                        self.request.send(bytes([byte]))
                    block = b""

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    server.messages, server.reply = [], acknowledgement
    server.handle_error = lambda *_: None
    return running(server, "mllp", tls)


def http_server(answer, tls=None):
    """`answer(request)` returns a status, a content type, a body and any further headers, each a name and a value.

    A request has `path`, `headers` and `body`.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content_type, body, *headers = answer(self)
            self.send_response(status)
            for header in (("Content-Type", content_type), ("Content-Length", str(len(body))), *headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = respond  # noqa: N815

        def log_message(self, *_):
            pass

    return running(ThreadingHTTPServer(("127.0.0.1", 0), Handler), "http", tls)


@pytest.fixture
def health_record():
    with mllp_receiver() as receiver:
        yield receiver
