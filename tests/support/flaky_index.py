"""A package index on loopback that holds one wheel, `demo`, and fails as its URL says."""

import hashlib
import io
import socket
import struct
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

WHEEL_NAME = "demo-1.0-py3-none-any.whl"
METADATA = "Metadata-Version: 2.1\nName: demo\nVersion: 1.0\n"


def _wheel():
    files = {
        "demo.py": "# padding\n" * 5000,
        "demo-1.0.dist-info/METADATA": METADATA,
        "demo-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "demo-1.0.dist-info/RECORD": "",
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return buffer.getvalue()


WHEEL = _wheel()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        _, target, fault, rest = self.path.split("/", 3)
        kind, content_type, body = self.resource(rest, fault)
        if kind != target:
            fault = "none"
        elif fault == "once":
            fault = "none" if self.path in self.server.seen else "reset"
            self.server.seen.add(self.path)

        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        elif fault.isdigit():
            self.send_error(int(fault))
        elif fault != "hangup":
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2] if fault in ("cut", "stall") else body)
            if fault == "stall":
                self.server.closing.wait()

    def resource(self, path, fault):
        if path.endswith(".whl"):
            return "file", "application/octet-stream", WHEEL
        if path.endswith(".metadata"):
            return "metadata", "text/plain", METADATA.encode()
        digest = hashlib.sha256(b"" if fault == "hash" else WHEEL).hexdigest()
        link = f'<a href="../../{WHEEL_NAME}#sha256={digest}" data-core-metadata="true">demo</a>'
        return "page", "text/html", link.encode()

    def log_message(self, *_):
        pass


class FlakyIndex(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.seen = set()
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, target, fault):
        """The index whose `page` or `file` has the fault, which may be an HTTP status."""
        if fault == "closed":
            with socket.create_server(("127.0.0.1", 0)) as closed:
                return f"http://127.0.0.1:{closed.getsockname()[1]}/simple"
        return f"http://127.0.0.1:{self.server_port}/{target}/{fault}/simple"

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()
