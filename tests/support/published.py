"""A store of the invented sample, and a static file server to read it from."""

import json
import shutil
import threading
from collections import defaultdict
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import rebut

SAMPLE = Path(rebut.__file__).parent / "sample"


@cache
def sample_store(base):
    """Built once, to be copied. Gives it, an older release, and the latest, which has evidence."""
    store = base / "published-sample"
    dates = {"release.validation_start": "2017-09-01", "release.test_start": "2018-01-01"}
    older = rebut.build(SAMPLE / "dumps", store=store, settings=dates, workers=1)
    latest = rebut.build(SAMPLE / "dumps", store=store, workers=1)
    rebut.index(SAMPLE / "evidence", store=store, workers=1)
    rebut.retrieve(store=store, workers=1)
    return store, older, latest


def copy_of(store, to, *folders):
    for folder in folders or [""]:
        shutil.copytree(store / folder, to / folder)
    return to


@contextmanager
def editing(path):
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 0xFF
    path.write_bytes(data)


class _Files(BaseHTTPRequestHandler):
    """GET of whole files, and nothing else."""

    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path).lstrip("/")
        server.requests.append((self.path, self.headers))
        file = server.folder / path
        status, body = (200, file.read_bytes()) if file.is_file() else (server.missing, b"")
        answer = server.answers[path].pop(0) if server.answers[path] else None
        if answer == "hang":
            server.closing.wait(5)
            return
        self.send_response(
            answer if isinstance(answer, int) else 200 if isinstance(answer, bytes) else status
        )
        body = answer if isinstance(answer, bytes) else body
        if answer != "cut, unannounced":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if str(answer).startswith("cut") else body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder):
    """`answers` lists, by path, what the next requests get instead: a status, a body, "hang" or "cut"."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Files) as server:
        server.folder, server.missing, server.requests, server.answers = folder, 404, [], defaultdict(list)
        server.url, server.closing = f"http://127.0.0.1:{server.server_port}", threading.Event()
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
            thread.join()
