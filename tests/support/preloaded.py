"""Start tox, pytest and the like as forks of a process that has already imported them.

Importing is most of what these programs spend on a small charm. The toolshed copies this file into
its virtualenvs, where Python calls `hand_over` as it starts. The fork runs the real program's own
script, with the caller's arguments, folder, variables and standard streams.

The servers are found through a link called `preloaded` beside $TMPDIR. Confined code has a $TMPDIR
of its own, so it finds none and starts the program in the ordinary way.

A fork differs from an ordinary start in two ways: PYTHONHASHSEED has no effect on it, and it is not
among its caller's descendants, though it ends when its caller does.
"""

import marshal
import os
import sys

# ruff: noqa: PTH109, PTH115, PTH119, PTH120 (importing pathlib would double the cost of a start)

PROGRAMS = ("tox", "pytest", "coverage", "codespell")
_UNDERSTOOD = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "PYTHONIOENCODING", "PYTHONHASHSEED")
_SIZE_BYTES = 8


def socket_name(venv, program):
    return f"{os.path.basename(venv)}-{program}"


def hand_over():
    """Have a server run this program and exit as it does. Return if there is no server for it."""
    script = sys.argv[0]
    program = os.path.basename(script)
    if program not in PROGRAMS or sys.orig_argv[1:2] != [script]:
        return
    if any(name.startswith("PYTHON") and name not in _UNDERSTOOD for name in os.environ):
        return
    import _socket

    server = _socket.socket(_socket.AF_UNIX)
    try:
        folder = os.readlink(f"{os.environ.get('TMPDIR', '/tmp')}/../preloaded")
        server.connect(f"{folder}/{socket_name(sys.prefix, program)}")
    except OSError:
        server.close()
        return
    request = marshal.dumps((sys.argv, os.getcwd(), dict(os.environ), os.umask(0)))
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in range(3))
    size = len(request).to_bytes(_SIZE_BYTES)
    server.sendmsg([size], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
    server.sendall(request)
    code = int(server.recv(16) or 70)
    if code < 0:
        os.kill(os.getpid(), -code)
    os._exit(code)


def serve(program, listener_fd):
    """Serve callers until stdin is closed. Only a fork that is to run the program returns."""
    import gc
    import select
    import signal
    import socket

    listener = socket.socket(fileno=listener_fd)
    is_loaded = False
    while 0 not in select.select([0, listener], [], [])[0]:
        if not is_loaded:
            _load(program)
            gc.freeze()
            signal.signal(signal.SIGCHLD, _reap)
            is_loaded = True
        caller, _ = listener.accept()
        if not os.fork():
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            if worker := os.fork():
                _supervise(worker, caller)
            os.setsid()
            _take_the_place_of(caller)
            return
        caller.close()
    sys.exit()


def _reap(*_):
    from contextlib import suppress

    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _load(program):
    import importlib
    import pkgutil
    from importlib.metadata import entry_points

    if program == "codespell":
        _preload_dictionaries()
        return
    if program in ("pytest", "coverage"):
        # pytest must be the first to import third-party plugins, so those are left out.
        config = importlib.import_module("_pytest.config")
        names = [program, "pytest", "pdb", "readline", "tomllib", "email.parser"]
        names += (f"_pytest.{name}" for name in config.default_plugins)
    else:
        tox = importlib.import_module("tox")
        modules = pkgutil.walk_packages(tox.__path__, "tox.")
        names = [each.name for each in modules if each.name not in ("tox.__main__", "tox.pytest")]
        names += (each.module for each in entry_points() if each.group.startswith("virtualenv."))
    for name in names:
        importlib.import_module(name)


def _preload_dictionaries():
    """Have codespell parse its largest dictionary here, and not again in each fork."""
    from codespell_lib import _codespell

    build, known = _codespell.build_dict, {}
    path = f"{_codespell._data_root}/dictionary.txt"
    build(path, known, set())

    def build_dict(filename, misspellings, ignore_words):
        if filename == path and not misspellings and not ignore_words:
            misspellings.update(known)
        else:
            build(filename, misspellings, ignore_words)

    _codespell.build_dict = build_dict


def _supervise(worker, caller):
    """Tell the caller how the worker ends, or end the worker if the caller goes first."""
    import select
    import signal
    import threading
    from contextlib import suppress

    def end_the_worker():
        for kill in (os.kill, os.killpg):
            with suppress(OSError):
                kill(worker, signal.SIGKILL)

    def watch_the_caller():
        hang_up = select.poll()
        hang_up.register(caller, select.POLLHUP)
        hang_up.poll()
        end_the_worker()

    threading.Thread(target=watch_the_caller, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    with suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    with suppress(OSError):
        caller.sendall(str(code).encode())
    os._exit(0)


def _take_the_place_of(caller):
    import socket

    with caller:
        size, streams, *_ = socket.recv_fds(caller, _SIZE_BYTES, 3)
        request = caller.recv(int.from_bytes(size), socket.MSG_WAITALL)
    argv, cwd, environ, umask = marshal.loads(request)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin = sys.__stdin__ = _text_stream(0, "r")
    sys.stdout = sys.__stdout__ = _text_stream(1, "w")
    sys.stderr = sys.__stderr__ = _text_stream(2, "w", buffering=1, errors="backslashreplace")
    os.chdir(cwd)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(environ)
    sys.argv[:] = argv
    sys.dont_write_bytecode = bool(environ.get("PYTHONDONTWRITEBYTECODE"))
    extra = environ["PYTHONPATH"].split(os.pathsep) if environ.get("PYTHONPATH") else []
    sys.path[:1] = [os.path.dirname(os.path.realpath(argv[0])), *map(os.path.realpath, extra)]
    if tempfile := sys.modules.get("tempfile"):
        tempfile.tempdir = None


def _text_stream(number, mode, **options):
    return open(number, mode, encoding="utf-8", closefd=False, **options)


if __name__ == "__main__":
    import runpy

    serve(sys.argv[1], int(sys.argv[2]))
    runpy.run_path(sys.argv[0], run_name="__main__")
