import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cefi import CefiError
from cefi.data import download, sources

CONTENT = b"data" * 1000


@pytest.fixture
def publisher(monkeypatch):
    """A source on loopback, and the answers that its server will give in turn."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        checksums = (("set.bin", f"md5:{hashlib.md5(CONTENT).hexdigest()}"),)
        url = f"http://127.0.0.1:{server.server_port}/"
        yield sources.Source(("set",), url, checksums, "set"), answers
        server.shutdown()


def test_a_download_is_retried_shows_progress_and_happens_once(publisher, tmp_path, capsys):
    source, answers = publisher
    answers += [(503, b""), (200, CONTENT[:100]), (200, CONTENT), (500, b"")]
    download.ensure(source, tmp_path)
    download.ensure(source, tmp_path)
    assert [file.read_bytes() for file in source.found(tmp_path)] == [CONTENT]
    assert len(answers) == 1 and "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "answer", [(404, b""), (200, CONTENT[:100]), (200, CONTENT[::-1])], ids=["gone", "cut", "wrong"]
)
def test_a_failed_download_leaves_nothing_and_says_which_file_goes_where(
    answer, publisher, tmp_path
):
    source, answers = publisher
    answers += [answer] * 3
    with pytest.raises(CefiError, match=f"put it at {tmp_path}/set/set.bin"):
        download.ensure(source, tmp_path)
    assert not list((tmp_path / "set").iterdir())


def test_imdb_says_what_to_do(tmp_path):
    with pytest.raises(CefiError, match=f"Kaggle login.*{tmp_path}"):
        download.ensure(sources.IMDB, tmp_path)
