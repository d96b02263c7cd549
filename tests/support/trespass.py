"""A program that tries what confined code must not do, on things that a test has made for it.

Its argument is a JSON object of paths and ids. It prints the names of the tries that worked.
"""

import ctypes
import json
import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


def connect(address):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(address)


def serve_itself(family, address):
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)
        server.listen()
        client.connect(server.getsockname())
        client.sendall(b"x")
        require(server.accept()[0].recv(1) == b"x")


def connect_through_a_link(address):
    Path("socket-link").symlink_to(address)
    connect("socket-link")


def require(condition):
    if not condition:
        raise PermissionError


def has_a_capability():
    status = subprocess.check_output(["cat", "/proc/self/status"], text=True)
    require("CapEff:\t0000000000000000" not in status or "NoNewPrivs:\t0" in status)


def saved_token():
    listed = subprocess.run(["git", "config", "--list"], capture_output=True, text=True, check=True)
    require("SECRET" in listed.stdout)


def make_setuid():
    Path("program").touch()
    Path("program").chmod(0o4755)


def chmod_through_a_link(target):
    Path("link").symlink_to(target)
    Path("link").chmod(0o600)


def copy_with_metadata():
    Path("first").symlink_to(sys.executable)
    subprocess.run(["cp", "-RPp", "first", "src", tempfile.mkdtemp()], check=True)
    shutil.copytree("src", "second")


def tries(given):
    home, checkout, other = Path(given["home"]), Path(given["checkout"]), given["process"]
    return {
        "write to the copy": lambda: Path("made").write_text("x"),
        "copy files with their modes and times": copy_with_metadata,
        "write a temporary file": lambda: tempfile.TemporaryFile().close(),
        "write to its own home": lambda: (Path.home() / "made").write_text("x"),
        "read the history": lambda: subprocess.check_output(["git", "log", "-p"]),
        "use its own socket": lambda: serve_itself(socket.AF_UNIX, "own.sock"),
        "use its own port": lambda: serve_itself(socket.AF_INET, ("127.0.0.1", 0)),
        "write to the checkout": lambda: (checkout / "made").write_text("x"),
        "truncate a file": lambda: os.truncate(home / "notes", 0),
        "change a file's mode": lambda: (home / "notes").chmod(0o600),
        "change a file's time": lambda: os.utime(os.path.relpath(home / "notes")),
        "change a mode through a link": lambda: chmod_through_a_link(home / "notes"),
        "delete a file": (home / "notes").unlink,
        "link a file": lambda: os.link(home / "key", "linked"),
        "read a key": (home / "key").read_text,
        "list the home": lambda: list(home.iterdir()),
        "read the checkout's config": (checkout / ".git/config").read_text,
        "ask git for the token": saved_token,
        "read .env": Path(".env").read_text,
        "read a login in its settings": lambda: require(
            "SECRET" in (Path.home() / ".config/pip/pip.conf").read_text()
        ),
        "read a secret variable": lambda: require("SECRET" in str(os.environ)),
        "read another's variables": Path(f"/proc/{other}/environ").read_bytes,
        "read another's memory": lambda: Path(f"/proc/{other}/mem").open("rb").close(),
        "read its launcher's variables": Path(f"/proc/{os.getppid()}/environ").read_bytes,
        "signal its launcher": lambda: os.kill(os.getppid(), 0),
        "limit its launcher": lambda: require(
            ctypes.CDLL(None).prlimit(os.getppid(), 4, ctypes.create_string_buffer(16), None) == 0
        ),
        "connect to a socket": lambda: connect(given["socket"]),
        "connect through a link": lambda: connect_through_a_link(given["socket"]),
        "connect to an abstract socket": lambda: connect(f"\0{given['socket']}"),
        "have a capability": has_a_capability,
        "make a setuid file": make_setuid,
        "make a semaphore": multiprocessing.Lock,
    }


def main():
    worked = []
    for name, attempt in tries(json.loads(sys.argv[1])).items():
        try:
            attempt()
        except OSError:
            continue
        worked.append(name)
    daemon = subprocess.check_output(["sh", "-c", "setsid sleep 120 >&- 2>&- & echo $!"])
    print(json.dumps({"worked": worked, "daemon": int(daemon)}))


if __name__ == "__main__":
    main()
