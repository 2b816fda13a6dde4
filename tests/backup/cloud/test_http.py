import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from backup.cloud import http


@pytest.fixture
def server():
    """On the loopback interface. The path is the status to answer with."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append((self.path, self.headers["Authorization"]))
            if self.path == "/nonsense":
                self.wfile.write(self.headers["Authorization"].encode() + b"\r\n")
                return
            self.send_response(int(self.path[1:]))
            self.send_header("Location", "/200")
            self.end_headers()
            self.wfile.write(b"x" * 100)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.get = lambda path: http.get(f"http://127.0.0.1:{server.server_port}/{path}", {"Authorization": "mine"})
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308, 401])
def test_no_redirect_is_followed(server, status):
    assert server.get(status) == (status, b"")
    assert server.asked == [(f"/{status}", "mine")]


def test_an_answer_is_read_up_to_a_limit(server, monkeypatch):
    assert server.get(200) == (200, b"x" * 100)

    monkeypatch.setattr(http, "MAX_BODY", 99)
    with pytest.raises(http.NoResponse, match="larger"):
        server.get(200)


def test_a_broken_answer_is_not_quoted(server):
    with pytest.raises(http.NoResponse, match=r"^the answer was not valid HTTP$"):
        server.get("nonsense")
