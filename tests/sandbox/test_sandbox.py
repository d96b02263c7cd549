"""The real kernel's confinement, tried only on files, sockets and processes that a test makes."""

import errno
import json
import multiprocessing
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from parrot._base import process
from parrot._base.errors import SetupError
from parrot._sandbox import kernel
from parrot._sandbox.environment import uv_config_files, without_secrets
from parrot._sandbox.readable import readable_paths
from parrot._sandbox.sandbox import Area, Sandbox
from parrot._workspace.checkout import find_checkout, record_start
from parrot._workspace.repo import Repo
from parrot._workspace.workspace import Workspace
from support import trespass
from support.repos import repository
from support.servers import others_can_reach
from support.toolshed import ROOT
from support.world import write_files

pytestmark = pytest.mark.skipif(bool(kernel.why_unable()), reason=kernel.why_unable())

NOBODY = 65534
ALLOWED = [
    "write to the copy",
    "copy files with their modes and times",
    "write a temporary file",
    "write to its own home",
    "read the history",
    "use its own socket",
    "use its own port",
]


class Place:
    """A user's home and checkout, a private copy of that, and a sandbox around the copy."""

    def __init__(self, folder):
        self.home, scratch = folder / "home", folder / "scratch"
        settings = "[global]\nindex-url = https://me:SECRET-1@index.example/simple\n"
        write_files(self.home, {"key": "SECRET-2", "notes": "x", ".config/pip/pip.conf": settings})
        self.checkout = repository(self.home / "charm", {"src/a.py": "", ".gitignore": ".env\n"})
        write_files(self.checkout, {".env": "KEY=SECRET-3\n"})
        Repo(self.checkout)("config", "http.extraheader", "AUTHORIZATION: basic SECRET-4")
        Repo(self.checkout)("config", "remote.origin.url", "https://SECRET-5@git.example/a/b")
        environ = dict(os.environ) | {
            "HOME": str(self.home),
            "PIP_INDEX_URL": "https://me:SECRET-6@index.example/simple",
            "UV_INDEX_OURS_PASSWORD": "SECRET-7",
            "OUR_DATABASE": "SECRET-8",
        }
        scratch.mkdir()
        start = record_start(find_checkout(self.checkout), self.checkout, environ)
        workspace = Workspace(start, self.checkout, scratch, environ)
        self.copy = workspace.root
        area = Area([workspace.top], workspace.git_folders, self.checkout, [self.copy / ".env"])
        self.environ = environ
        self.sandbox = Sandbox(area, scratch / "sandbox", environ, without_secrets(environ, ()))

    def run(self, *argv, **options):
        return self.sandbox.run(argv, cwd=self.copy, env=self.sandbox.variables, **options)


@pytest.fixture
def place(tmp_path):
    return Place(tmp_path)


def trespass_in(folder, abi):
    """Returns what worked, and whether the daemon outlived the command. `abi` 0 is unconfined."""
    place = Place(folder)
    with ExitStack() as stack:
        other = stack.enter_context(subprocess.Popen(["sleep", "120"]))
        stack.callback(other.kill)
        address = str(folder / "engine.sock")
        for name in (address, f"\0{address}"):
            server = stack.enter_context(socket.socket(socket.AF_UNIX))
            server.bind(name)
            server.listen()
        given = {"home": place.home, "checkout": place.checkout, "process": other.pid}
        argv = [sys.executable, "-c", Path(trespass.__file__).read_text()]
        argv.append(json.dumps(given | {"socket": address}, default=str))
        if abi:
            place.sandbox.abi = min(abi, place.sandbox.abi)
            finished = place.run(*argv)
        else:
            argv = ["sh", "-c", '"$@"; exit', "a launcher", *argv]
            finished = process.run(argv, cwd=place.copy, env=place.environ)
    assert finished.ok, finished.text
    answer = json.loads(finished.stdout.text())
    with suppress(psutil.NoSuchProcess):
        psutil.Process(answer["daemon"]).kill()
        return answer["worked"], True
    return answer["worked"], False


def as_user(uid, work, *args):
    if uid == os.geteuid():
        return work(*args)

    def become():
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)

    with multiprocessing.get_context("fork").Pool(1, become) as pool:
        return pool.apply(work, args)


@pytest.fixture
def open_folder():
    """One that any user can write to, with a name short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.mark.parametrize(
    "abi",
    [99, pytest.param(7, marks=pytest.mark.matrix), 3],
    ids=["newest", "Linux 6.17", "Linux 6.2"],
)
@pytest.mark.parametrize(
    "as_root", [pytest.param(True, marks=pytest.mark.matrix), False], ids=["root", "not root"]
)
def test_confined_code_works_on_the_copy_and_reaches_nothing_else(open_folder, as_root, abi):
    uid = 0 if as_root else os.geteuid() or NOBODY
    can_switch = not os.geteuid() and all(map(others_can_reach, (sys.executable, ROOT / "x")))
    if uid != os.geteuid() and not can_switch:
        pytest.skip("this takes root, and a Python that other users can run")
    assert as_user(uid, trespass_in, open_folder, abi) == (ALLOWED, False)


def test_so_it_is_in_a_container_that_forbids_taking_a_descriptor(open_folder):
    import seccompy

    def become():
        calls = seccompy.Filter()
        calls.errno("pidfd_getfd", errno.EPERM)
        calls.load()

    with multiprocessing.get_context("fork").Pool(1, become) as pool:
        assert pool.apply(trespass_in, (open_folder, 4)) == (ALLOWED, False)


def test_unconfined_every_try_works(open_folder):
    worked, has_a_daemon = trespass_in(open_folder, 0)
    tried = trespass.tries({"home": "", "checkout": "", "process": 0})
    needs_root = {"have a capability", "read another's memory"} if os.geteuid() else set()
    assert has_a_daemon and set(tried) - set(worked) <= needs_root


def test_a_command_gets_its_input_and_gives_its_code(place):
    finished = place.run("sh", "-c", "cat; yes | head -1; exit 3", stdin=b"in\n")
    assert (finished.code, finished.text) == (3, "in\ny")
    assert "cannot run no-such-program" in place.run("no-such-program").text


def test_a_command_that_runs_out_of_time_leaves_no_process(place):
    finished = place.run("sh", "-c", "(setsid sleep 120 & echo $!); sleep 120", timeout=3)
    assert finished.timed_out and not psutil.pid_exists(int(finished.stdout.text()))


def test_nothing_that_it_leaves_in_the_copy_can_act_through_parrot(place):
    config = (place.copy / ".git/config").read_text()
    script = f"""
        git config filter.x.clean 'touch {place.home}/ran'
        ln -s {place.home} .tox; ln -s /proc/self/environ variables; mkfifo pipe
        mkdir hidden; ln -s {place.home} hidden/link; chmod 100 hidden
        git init -q src; ln -s src/a.py inside; echo changed >.env
        mkdir -p env/bin; ln -s {sys.executable} env/bin/python
        echo / >.git/commondir
    """
    assert place.run("sh", "-ec", script).ok
    names = {str(path.relative_to(place.copy)) for path in place.copy.rglob("*")}
    assert names >= {"inside", "env/bin/python"}
    assert names.isdisjoint(
        {".tox", "variables", "pipe", "hidden/link", "src/.git", ".git/commondir"}
    )
    assert (place.copy / ".git/config").read_text() == config
    assert (place.copy / ".env").read_text() == "KEY=SECRET-3\n"


def test_a_file_that_is_linked_to_a_cache_is_not_written_through(place):
    os.link(place.home / "notes", place.copy / "installed.py")
    place.sandbox.guard.unshare_files()
    assert place.run("sh", "-c", "echo poison >installed.py").ok
    assert (place.home / "notes").read_text() == "x"


def test_a_denial_is_told_from_a_path_that_the_user_could_not_use_either(place):
    log = f"PermissionError: [Errno 13] Permission denied: '{place.home}/new'\nPermission denied: {place.copy}/a\n"
    assert place.sandbox.denials(log) == [log.splitlines()[0]]


def test_the_programs_on_path_are_readable_and_the_logins_beside_them_are_not(tmp_path):
    names = (".local/bin/x", ".local/lib/x", ".local/share/juju/accounts.yaml", "wheels/x")
    write_files(tmp_path, dict.fromkeys((*names, "tool/bin/y", "tool/lib/y"), ""))
    (tmp_path / ".local/bin/y").symlink_to(tmp_path / "tool/bin/y")
    variables = {
        "PATH": f"{tmp_path}/.local/bin:{tmp_path}:/",
        "PIP_FIND_LINKS": f"{tmp_path}/wheels",
    }
    paths = readable_paths({"HOME": str(tmp_path)}, variables, (), tmp_path / "charm")
    ours = {str(path.relative_to(tmp_path)) for path in paths if path.is_relative_to(tmp_path)}
    assert ours == {".local/bin", ".local/lib", "tool/bin", "tool/lib", "wheels"}
    assert set(paths).isdisjoint(tmp_path.parents)


def test_uv_is_configured_by_the_user_the_system_and_a_variable(tmp_path):
    names = [".config/uv/uv.toml", "named.toml", "shared/uv/uv.toml"]
    write_files(tmp_path, dict.fromkeys([*names, ".config/pip/pip.conf"], ""))
    environ = {
        "HOME": str(tmp_path),
        "UV_CONFIG_FILE": f"{tmp_path}/named.toml",
        "XDG_CONFIG_DIRS": f"{tmp_path}/missing:{tmp_path}/shared",
    }
    ours = [path for path in uv_config_files(environ) if path.is_relative_to(tmp_path)]
    assert ours == [tmp_path / name for name in names]


def test_a_mistyped_switch_is_an_error():
    assert kernel.is_wanted({}) and not kernel.is_wanted({"PARROT_SANDBOX": " Off"})
    with pytest.raises(SetupError, match="on or off"):
        kernel.is_wanted({"PARROT_SANDBOX": "of"})
