"""Just enough of the Hugging Face hub, on loopback, to download from."""

import hashlib
import json
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

MAIN = "a" * 40


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        path = urlsplit(self.path).path.removeprefix("/api/models")
        owner, model, action, revision, file = [*path.split("/")[1:], *[""] * 4][:5]
        repo = f"{owner}/{model}"
        folder = self.server.repos.get(repo)
        if folder is None:
            self.start(404, {"X-Error-Code": "RepoNotFound"})
        elif action != "resolve":
            self.send_listing(repo, folder, action)
        elif self.server.gated:  # anyone may list a gated model's files, but not fetch them
            self.start(401, {"X-Error-Code": "GatedRepo"})
        else:
            self.send_file(folder / file, MAIN if revision == "main" else revision)

    do_GET = do_HEAD = answer

    def send_listing(self, repo, folder, action):
        files = [
            {"type": "file", "path": f.name, "rfilename": f.name, "oid": f.name, "size": size}
            for f in folder.iterdir()
            if (size := f.stat().st_size)
        ]
        summary = {"id": repo, "sha": MAIN, "siblings": files}
        body = json.dumps(files if action == "tree" else summary).encode()
        self.start(200, {"Content-Length": len(body)})
        self.wfile.write(body)

    def send_file(self, path, commit):
        size, etag = path.stat().st_size, hashlib.sha256(path.name.encode()).hexdigest()
        self.start(200, {"Content-Length": size, "ETag": etag, "X-Repo-Commit": commit})
        if self.command == "GET":
            self.server.sent.append(path.name)
            with path.open("rb") as file:
                shutil.copyfileobj(file, self.wfile)

    def start(self, status, headers):
        self.send_response(status)
        for name, value in ({"Content-Length": 0} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub():
    """Yields the server. `.repos` maps ids to folders, and `.sent` lists the files it has sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.repos, server.sent, server.gated = {}, [], False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
