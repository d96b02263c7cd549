"""Real servers on loopback: Kubernetes' API over etcd, Gitea and PostgreSQL."""

import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg

from support.toolshed import require
from support.world import wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(argv, log, **options):
    with (
        log.open("wb") as stream,
        subprocess.Popen(argv, stdout=stream, stderr=stream, **options) as server,
    ):
        try:
            yield server
        finally:
            server.kill()


@contextmanager
def kubernetes(folder):
    """Yields a function that runs kubectl. There is no kubelet, so tests set pod states."""
    from cryptography.hazmat.primitives import serialization as pem
    from cryptography.hazmat.primitives.asymmetric import rsa

    etcd, apiserver, kubectl = map(require, ("etcd", "kube-apiserver", "kubectl"))
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port = free_port()
    key = rsa.generate_private_key(65537, 2048)
    (folder / "sa.key").write_bytes(
        key.private_bytes(
            pem.Encoding.PEM, pem.PrivateFormat.TraditionalOpenSSL, pem.NoEncryption()
        )
    )
    (folder / "tokens.csv").write_text("dummy-token,admin,1,system:masters\n")
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [
            {
                "name": "test",
                "cluster": {
                    "server": f"https://127.0.0.1:{port}",
                    "insecure-skip-tls-verify": True,
                },
            }
        ],
        "users": [{"name": "test", "user": {"token": "dummy-token"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config))

    def run(*args, check=True):
        argv = [
            kubectl,
            "--kubeconfig",
            folder / "kubeconfig",
            "--cache-dir",
            folder / "cache",
            *args,
        ]
        return subprocess.run(argv, capture_output=True, text=True, check=check)

    etcd_flags = f"""--data-dir={folder}/etcd --listen-client-urls={client} --advertise-client-urls={client}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    api_flags = f"""--etcd-servers={client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port} --cert-dir={folder}/certs --token-auth-file={folder}/tokens.csv
        --service-account-key-file={folder}/sa.key --service-account-signing-key-file={folder}/sa.key
        --service-account-issuer=https://127.0.0.1 --endpoint-reconciler-type=none
        --disable-admission-plugins=ServiceAccount"""
    with ExitStack() as stack:
        stack.enter_context(running([etcd, *etcd_flags.split()], folder / "etcd.log"))
        server = stack.enter_context(running([apiserver, *api_flags.split()], folder / "api.log"))
        wait_for(
            lambda: (
                server.poll() is not None
                or not run("get", "--raw", "/readyz", check=False).returncode
            )
        )
        assert server.poll() is None, (folder / "api.log").read_text()[-2000:]
        yield run


class Gitea:
    def __init__(self, url, token, admin):
        self.url, self.token, self._admin = url, token, admin

    def api(self, method, path, body=None, token=None):
        headers = {"Authorization": f"token {token or self.token}"}
        return self._request(method, f"v1/{path}", body, headers)

    def add_user(self, name):
        """Returns a token of theirs."""
        self._admin(
            f"admin user create --username {name} --password dummy-password "
            f"--email {name}@example.com --must-change-password=false"
        )
        command = f"admin user generate-access-token --username {name} --scopes all --raw"
        return self._admin(command).split()[-1]

    def merge(self, repository, number):
        try:
            body = {"Do": "merge", "delete_branch_after_merge": True}
            self.api("POST", f"repos/{repository}/pulls/{number}/merge", body)
        except urllib.error.HTTPError as error:
            error.close()
            assert error.code == 405, "which means that Gitea is still checking the PR"
            return False
        return True

    def next_task(self, repository):
        """Take a waiting job as a runner does. Its context has the job's own token."""
        secret = self.api("POST", f"repos/{repository}/actions/runners/registration-token")["token"]
        service = "actions/runner.v1.RunnerService"
        details = {"name": "test", "token": secret, "labels": ["test"]}
        runner = self._request("POST", f"{service}/Register", details, {})["runner"]
        headers, tasks = {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}, []

        def fetch():
            tasks.append(self._request("POST", f"{service}/FetchTask", {}, headers).get("task"))
            return tasks[-1]

        wait_for(fetch)
        return tasks[-1]["context"]

    def _request(self, method, path, body, headers):
        headers = headers | {"Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/{path}", data, headers, method=method)
        with urllib.request.urlopen(request, timeout=60) as answer:
            return json.loads(answer.read() or "null")


@contextmanager
def gitea():
    # Gitea will not run as root, and another user may not be able to reach the installed file.
    with tempfile.TemporaryDirectory(prefix="gitea-", dir="/tmp") as scratch:
        folder, port = Path(scratch), free_port()
        program = shutil.copy(require("gitea"), folder / "gitea")
        (folder / "app.ini").write_text(
            f"[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n"
            "DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\n"
            "[security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n"
            "[actions]\nENABLED = true\n"
        )
        options = {
            "cwd": folder,
            "env": {"HOME": scratch, "PATH": "/usr/bin:/bin:/usr/local/bin", "USER": "nobody"},
        }
        if os.geteuid() == 0:
            options |= {"user": 65534, "group": 65534, "extra_groups": []}
            for path in (folder, folder / "app.ini"):
                os.chown(path, 65534, 65534)
        base = [program, "--work-path", folder, "--config", folder / "app.ini"]

        def admin(command):
            return subprocess.run(
                [*base, *command.split()], capture_output=True, text=True, check=True, **options
            ).stdout

        admin("migrate")
        server = Gitea(f"http://127.0.0.1:{port}", "", admin)
        server.token = server.add_user("acme")

        def is_up():
            with suppress(OSError):
                return server.api("GET", "version")

        with running([*base, "web"], folder / "log", **options):
            wait_for(is_up)
            yield server


def others_can_reach(path):
    path = Path(path)
    return all(
        each.stat().st_mode & 1 for start in (path, path.resolve()) for each in start.parents
    )


class Postgres:
    PASSWORD = "dummy-database-password"

    def __init__(self, programs, folder, options):
        self._programs, self._folder, self._options = programs, folder, options
        self.port, self._databases = free_port(), 0
        (folder / "password").write_text(self.PASSWORD)
        flags = "-D data -E UTF8 --no-locale --no-sync -U parrot -A password --pwfile password"
        subprocess.run(
            [programs / "initdb", *flags.split()], check=True, capture_output=True, **options
        )

    def url(self, database):
        return f"postgresql://parrot:{self.PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        self._databases += 1
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE d{self._databases} {options}")
        return self.url(f"d{self._databases}")

    def start(self):
        argv = [
            self._programs / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-k",
            "",
            "-p",
            str(self.port),
        ]
        with (self._folder / "log").open("ab") as log:
            self._server = subprocess.Popen(argv, stdout=log, stderr=log, **self._options)

        def is_up():
            assert self._server.poll() is None, (self._folder / "log").read_text()
            with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
                return True

        wait_for(is_up)

    def stop(self):
        """As in a crash: no checkpoint, and no warning to its clients."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()


@contextmanager
def postgres():
    programs = Path(require("initdb")).resolve().parent
    with tempfile.TemporaryDirectory(prefix="postgres-", dir="/tmp") as scratch:
        folder, options = Path(scratch), {"cwd": scratch, "env": {}}
        if os.geteuid() == 0:  # as whom it will not run
            options |= {"user": 65534, "group": 65534, "extra_groups": []}
            os.chown(folder, 65534, 65534)
            if not others_can_reach(programs):
                programs = (
                    shutil.copytree(programs.parent, folder / "install", symlinks=True) / "bin"
                )
        server = Postgres(programs, folder, options)
        server.start()
        try:
            yield server
        finally:
            server.stop()
