"""The two calls with which charmcraft fetches libraries, on loopback. Any other is refused."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_NEEDED_KEYS = {"charm-name", "library-name", "api"}


class FakeCharmhub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.libraries, self.downloads, self.unexpected = [], [], []
        self.variables = {"CHARMCRAFT_STORE_API_URL": f"http://127.0.0.1:{self.server_port}"}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def publish(self, charm, name, api, patch, content):
        self.libraries.append(
            {
                "charm-name": charm,
                "library-name": name,
                "library-id": hashlib.sha256(f"{charm}.{name}".encode()).hexdigest()[:32],
                "api": api,
                "patch": patch,
                "hash": hashlib.sha256(content.encode()).hexdigest(),
                "content": content,
            }
        )

    def newest(self, wanted):
        """Return a list of the latest library that has these fields, or an empty one."""
        matches = [each for each in self.libraries if wanted.items() <= each.items()]
        return sorted(matches, key=lambda each: each["patch"])[-1:]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_valid = all(each.keys() - {"patch"} == _NEEDED_KEYS for each in asked)
        if self.path != "/v1/charm/libraries/bulk" or not is_valid:
            return self._refuse()
        found = [library for each in asked for library in self.server.newest(each)]
        listed = [{k: v for k, v in each.items() if k != "content"} for each in found]
        return self._answer(200, {"libraries": listed})

    def do_GET(self):
        url = urlsplit(self.path)
        charm, _, library = url.path.removeprefix("/v1/charm/libraries/").partition("/")
        version = {key: int(value) for key, value in parse_qsl(url.query)}
        found = self.server.newest({"charm-name": charm, "library-id": library} | version)
        if not found:
            return self._refuse()
        self.server.downloads.append(found[0]["library-name"])
        return self._answer(200, found[0])

    def _refuse(self):
        self.server.unexpected.append(f"{self.command} {self.path}")
        self._answer(404, {"error-list": [{"code": "not-found", "message": "no such resource"}]})

    def _answer(self, status, body):
        if self.headers["Authorization"]:
            self.server.unexpected.append(f"a credential for {self.path}")
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
