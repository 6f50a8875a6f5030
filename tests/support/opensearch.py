"""A real OpenSearch on loopback, and a stand-in for the failures that a real one cannot be made to have."""

import json
import os
import shutil
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import requests

from support.servers import free_ports, listening, program, running
from support.stores import wait_for


@contextmanager
def opensearch_server(heap="512m"):
    """Gives its URL. The folder is its own, because it refuses to run as root, whose pytest's would be."""
    launcher = Path(program("opensearch"))
    home, (http, transport) = launcher.resolve().parents[1], free_ports(2)
    (home / "plugins").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="opensearch-") as name:
        folder = Path(name)
        shutil.copytree(home / "config", folder / "config")
        options = folder / "config/jvm.options"
        lines = options.read_text().splitlines(keepends=True)
        options.write_text("".join(line for line in lines if "logs/" not in line))
        user = {}
        if os.getuid() == 0:
            user = {"user": "nobody", "extra_groups": []}
            for path in (folder, *folder.rglob("*")):
                shutil.chown(path, "nobody")
        environment = {
            **os.environ,
            "OPENSEARCH_PATH_CONF": str(folder / "config"),
            "OPENSEARCH_TMPDIR": name,
            "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap} -XX:TieredStopAtLevel=1",
        }
        if (java := launcher.parents[1] / "lib/jvm").is_dir():
            environment["OPENSEARCH_JAVA_HOME"] = str(java)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": http,
            "transport.port": transport,
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        command = [launcher.resolve(), *(f"-E{key}={value}" for key, value in settings.items())]
        url, log = f"http://127.0.0.1:{http}", folder / "server.log"
        with running(command, log, env=environment, cwd=folder, **user) as server:
            wait_for(lambda: server.poll() is not None or listening(http), 180)
            assert server.poll() is None, log.read_text()
            wait_for(lambda: requests.get(f"{url}/_cluster/health?wait_for_status=yellow", timeout=60).ok)
            yield url


@contextmanager
def bulk_server(answer):
    """`answer(ids)` gives the status of a whole bulk request, or a list with that of each document.

    Gives the URL, and a list that fills with each request's ids and Authorization header.
    """
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            lines = self.rfile.read(int(self.headers["Content-Length"])).splitlines()
            ids = [json.loads(line)["index"]["_id"] for line in lines[::2]]
            seen.append((ids, self.headers["Authorization"]))
            status, body = answer(ids), {"error": {"type": "refused"}}
            if isinstance(status, list):
                items = [{"index": {"status": each, **(body if each >= 300 else {})}} for each in status]
                status, body = 200, {"errors": max(status) >= 300, "items": items}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()
