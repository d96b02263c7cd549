"""A strict stand-in for GitHub's REST API, over a real bare repository, for the real `gh`."""

import json
import re
import socketserver
import subprocess
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

TOKEN = "ghs_" + "t0" * 18
BOT = {"login": "github-actions[bot]", "type": "Bot", "id": 41898282}


class Reply(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


class FakeGitHub:
    def __init__(self, repository, bare):
        self.repository, self.bare = repository, bare
        self.pulls, self.comments, self.requests, self.unexpected = [], [], [], []
        self.read_only = False
        self.may_create_pulls = True
        self.interceptors = []
        """Called with (method, path) before a request is served. They may raise Reply."""
        self.garble = lambda created: created
        """Makes the body of the answer to a POST."""
        self._folder = tempfile.TemporaryDirectory(prefix="gh-")
        self.config_dir = Path(self._folder.name)
        socket = self.config_dir / "s"
        (self.config_dir / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {socket}\n')
        self._server = socketserver.ThreadingUnixStreamServer(str(socket), _Handler)
        self._server.daemon_threads = True
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._folder.cleanup()

    def git(self, *args):
        done = subprocess.run(["git", "-C", self.bare, *args], capture_output=True, text=True)
        return done.stdout.strip() if done.returncode == 0 else None

    def tip(self, branch):
        return self.git("rev-parse", "--verify", f"refs/heads/{branch}")

    def open_pull(self, head, base, *, fork=None, sha=None, **fields):
        number = len(self.pulls) + 1
        pull = {
            "number": number,
            "state": "open",
            "merged_at": None,
            "html_url": f"https://github.com/{self.repository}/pull/{number}",
            "head": {"ref": head, "sha": sha, "repo": {"full_name": fork or self.repository}},
            "base": {"ref": base, "sha": self.tip(base)},
            **fields,
        }
        self.pulls.append(pull)
        return self._current(pull)

    def add_comment(self, place, body, user=BOT):
        self.comments.append(
            {"id": len(self.comments) + 1, "on": place, "body": body, "user": user}
        )
        return self.comments[-1]

    @property
    def fix_pulls(self):
        return [pull for pull in self.pulls if "title" in pull]

    def _current(self, pull):
        if pull["state"] == "open" and pull["head"]["repo"]["full_name"] == self.repository:
            pull["head"]["sha"] = self.tip(pull["head"]["ref"])
        return pull

    def serve(self, method, path, query, body):
        if path == "/user":
            raise Reply(403, "Resource not accessible by integration")
        if method != "GET" and self.read_only:
            raise Reply(403, "Resource not accessible by integration")
        if len(body.get("body", "")) > 65536 or len(body.get("title", "")) > 256:
            raise Reply(422, "Validation Failed: too long")
        prefix, _, rest = path.partition(f"/repos/{self.repository}")
        match (prefix, method, *unquote(rest).split("/")[1:]):
            case ("", "GET"):
                return {"default_branch": "main"}
            case ("", "GET", "branches", *name):
                return {"commit": {"sha": self.tip("/".join(name))}}
            case ("", "GET", "pulls"):
                return [
                    self._current(pull)
                    for pull in self.pulls
                    if pull["state"] == query["state"]
                    and query["head"]
                    == f"{pull['head']['repo']['full_name'].split('/')[0]}:{pull['head']['ref']}"
                ]
            case ("", "POST", "pulls"):
                return self._create_pull(**body)
            case ("", "GET" | "PATCH", "pulls", number):
                assert body.keys() <= {"title", "body", "state"}
                pull = self._current(self.pulls[int(number) - 1])
                pull.update(body)
                return pull
            case ("", "GET", "commits", sha, "pulls"):
                return [pull for pull in self.pulls if pull.get("merge_commit_sha") == sha]
            case ("", "GET", "issues" | "commits", place, "comments"):
                return [comment for comment in self.comments if comment["on"] == place]
            case ("", "POST", "issues" | "commits", place, "comments"):
                return self.add_comment(place, body["body"])
            case ("", "PATCH", "issues", "comments", number) | ("", "PATCH", "comments", number):
                self.comments[int(number) - 1]["body"] = body["body"]
                return self.comments[int(number) - 1]
            case ("", "GET", "git", "commits", sha):
                tree, parents, message = self.git("show", "-s", "--format=%T%n%P%n%B", sha).split(
                    "\n", 2
                )
                return {
                    "tree": {"sha": tree},
                    "parents": [{"sha": p} for p in parents.split()],
                    "message": message,
                }
            case ("", "DELETE", "git", "refs", "heads", *name):
                self.git("update-ref", "-d", f"refs/heads/{'/'.join(name)}")
                return None
        self.unexpected.append(f"{method} {path}")
        raise Reply(404, "Not Found")

    def _create_pull(self, title, body, head, base):
        if not self.may_create_pulls:
            raise Reply(403, "GitHub Actions is not permitted to create or approve pull requests.")
        if not self.tip(head) or not self.tip(base) or self.tip(head) == self.tip(base):
            raise Reply(422, "Validation Failed")
        if any(pull["state"] == "open" and pull["head"]["ref"] == head for pull in self.pulls):
            raise Reply(422, "A pull request already exists")
        return self.open_pull(head, base, title=title, body=body)


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        github, url = self.server.github, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        github.requests.append((self.command, url.path))
        status, headers = 201 if self.command == "POST" else 200, {}
        try:
            for intercept in list(github.interceptors):
                intercept(self.command, url.path)
            if not re.fullmatch(f"(token|Bearer) {TOKEN}", self.headers.get("Authorization", "")):
                raise Reply(401, "Bad credentials")
            result = github.serve(self.command, url.path, query, body)
            if self.command == "POST":
                result = github.garble(result)
            if isinstance(result, list):
                size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
                if len(result) > size * page:
                    headers["Link"] = (
                        f'<https://api.github.com{url.path}?page={page + 1}>; rel="next"'
                    )
                result = result[size * (page - 1) : size * page]
        except Reply as reply:
            status, headers, result = reply.status, reply.headers, {"message": reply.message}
        data = b"" if result is None else json.dumps(result).encode()
        with suppress(OSError):
            self.send_response(status if data or status == 201 else 204)
            for name, value in {
                **headers,
                "Content-Type": "application/json",
                "Content-Length": len(data),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def log_message(self, *_):
        pass
