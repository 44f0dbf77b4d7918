"""As much of the Hub's HTTP interface as the real client needs to push a model and to download it."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from huggingface_hub import ModelCard

USER, WRITER, READER = "me", "hf_may_write", "hf_may_read"
REPO = r"([\w.-]+/[\w.-]+)"


class Refusal(Exception):
    def __init__(self, status, code=None, **body):
        self.status, self.body, self.headers = status, body, {"X-Error-Code": code} if code else {}


@dataclass
class Repo:
    private: bool = False
    branches: dict = field(default_factory=lambda: {"main": {}})
    commits: list = field(default_factory=list)

    @property
    def files(self):
        return self.branches["main"]

    def at(self, revision):
        by_hash = {commit_hash(files): files for files in self.branches.values()}
        if revision not in self.branches | by_hash:
            raise Refusal(404, "RevisionNotFound")
        return (self.branches | by_hash)[revision]


def commit_hash(files):
    return hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.extra_headers, path, status = {}, urlsplit(self.path).path, 200
        try:
            for pattern, route in ROUTES.items():
                if match := re.fullmatch(pattern, f"{self.command} {path}"):
                    if route.__name__ in self.server.stalling:
                        self.server.stalled.append(route.__name__)
                        self.server.released.wait(20)
                    if route.__name__ in self.server.failing:
                        raise Refusal(*self.server.failure)
                    answer = route(self, *(part and unquote(part) for part in match.groups()))
                    break
            else:
                raise Refusal(404)
        except Refusal as refusal:
            status, answer, self.extra_headers = refusal.status, {"error": "refused", **refusal.body}, refusal.headers
        content = answer if isinstance(answer, bytes) else json.dumps({} if answer is None else answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **self.extra_headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *args):
        pass

    def require_writer(self):
        if self.token != WRITER:
            raise Refusal(403 if self.token == READER else 401)

    def repo(self, name, write=False):
        if write:
            self.require_writer()
        repo = self.server.repos.get(name)
        if repo is None or (repo.private and self.token not in (WRITER, READER)):
            raise Refusal(404 if self.token in (WRITER, READER) else 401, "RepoNotFound")
        return repo

    def create(self):
        self.require_writer()
        asked = json.loads(self.body)
        name = f"{asked['organization'] or USER}/{asked['name']}"
        if not name.startswith(f"{USER}/"):
            raise Refusal(403)
        if name in self.server.repos:
            raise Refusal(409, url=f"{self.server.url}/{name}")
        self.server.repos[name] = Repo(private=bool(asked.get("private") or asked.get("visibility") == "private"))
        return {"url": f"{self.server.url}/{name}"}

    def whoami(self):
        return {"name": USER}

    def auth_check(self, name, write):
        self.repo(name, write=bool(write))

    def info(self, name, revision):
        repo = self.repo(name)
        files = repo.at(revision or "main")
        siblings = [{"rfilename": path} for path in files]
        return {"id": name, "private": repo.private, "sha": commit_hash(files), "siblings": siblings}

    def tree(self, name, revision, subfolder):
        files = self.repo(name).at(revision)
        if subfolder:
            raise Refusal(404, "EntryNotFound")
        return [
            {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
            for path, content in files.items()
        ]

    def branch(self, name, branch):
        repo = self.repo(name, write=True)
        if branch in repo.branches:
            raise Refusal(409)
        repo.branches[branch] = dict(repo.files)

    def validate(self):
        try:
            ModelCard(json.loads(self.body)["content"])
        except Exception as error:
            raise Refusal(400, errors=[{"message": str(error)}]) from error

    def preupload(self, name):
        self.repo(name, write=True)
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = ["lfs" if path.endswith(".safetensors") else "regular" for path in paths]
        files = [{"path": p, "uploadMode": m, "shouldIgnore": False} for p, m in zip(paths, modes, strict=True)]
        return {"files": files}

    def lfs_batch(self, name):
        self.repo(name, write=True)
        objects = json.loads(self.body)["objects"]
        return {
            "objects": [{**o, "actions": {"upload": {"href": f"{self.server.url}/lfs/{o['oid']}"}}} for o in objects]
        }

    def lfs_upload(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400)
        self.server.blobs[oid] = self.body

    def commit(self, name, revision):
        repo = self.repo(name, write=True)
        files = repo.at(revision)
        header, *operations = map(json.loads, self.body.splitlines())
        for kind, value in (operation.values() for operation in operations):
            if kind == "deletedFile":
                del files[value["path"]]
            elif kind == "lfsFile":
                files[value["path"]] = self.server.blobs[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        repo.commits.append(header["value"]["summary"])
        return {"commitOid": commit_hash(files), "commitUrl": f"{self.server.url}/{name}/commit/{commit_hash(files)}"}

    def download(self, name, revision, path):
        files = self.repo(name).at(revision)
        if path in self.server.failing:
            raise Refusal(*self.server.failure)
        if path not in files:
            raise Refusal(404, "EntryNotFound")
        self.extra_headers = {"X-Repo-Commit": commit_hash(files), "ETag": f'"{hashlib.sha1(files[path]).hexdigest()}"'}
        return files[path]


ROUTES = {
    "POST /api/repos/create": Handler.create,
    "GET /api/whoami-v2": Handler.whoami,
    "POST /api/validate-yaml": Handler.validate,
    f"GET /api/models/{REPO}/auth-check(/write)?": Handler.auth_check,
    f"GET /api/models/{REPO}(?:/revision/([^/]+))?": Handler.info,
    f"GET /api/models/{REPO}/tree/([^/]+)(/.+)?": Handler.tree,
    f"POST /api/models/{REPO}/branch/([^/]+)": Handler.branch,
    f"POST /api/models/{REPO}/preupload/[^/]+": Handler.preupload,
    f"POST /api/models/{REPO}/commit/([^/]+)": Handler.commit,
    rf"POST /{REPO}\.git/info/lfs/objects/batch": Handler.lfs_batch,
    r"PUT /lfs/(\w+)": Handler.lfs_upload,
    f"(?:GET|HEAD) /{REPO}/resolve/([^/]+)/(.+)": Handler.download,
}


class LoopbackHub(ThreadingHTTPServer):
    """The routes and files named in `failing` answer with `failure`: a status, and perhaps an error code.

    The routes in `stalling` do not answer until `released` is set, and are noted in `stalled`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.blobs, self.failing, self.failure = {}, {}, set(), [503]
        self.stalling, self.stalled, self.released = set(), [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
