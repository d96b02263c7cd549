"""Run parrot's command line in the test's own process, as if that process had been started for it."""

import os
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack, chdir, contextmanager
from unittest import mock

from parrot.__main__ import main


def is_possible(variables):
    """Return False in another thread, and for variables that Python reads only as it starts."""
    is_for_python = any(
        name.startswith(("PYTHON", "LC_", "LANG")) and value != os.environ.get(name)
        for name, value in variables.items()
    )
    return threading.current_thread() is threading.main_thread() and not is_for_python


def run_parrot(args, cwd, variables, streams):
    """Return the exit code. `streams` are the files that take stdout and stderr."""
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            stack.callback(signal.signal, number, signal.getsignal(number))
        stack.enter_context(chdir(cwd))
        stack.enter_context(mock.patch.dict(os.environ, variables, clear=True))
        stack.enter_context(mock.patch.object(sys, "argv", ["parrot", *args]))
        stack.enter_context(mock.patch.object(tempfile, "tempdir", None))
        stack.enter_context(mock.patch("gc.freeze"))  # which is for a process that is about to end
        stack.enter_context(_redirected("stdout", 1, streams[0], "strict"))
        stack.enter_context(_redirected("stderr", 2, streams[1], "backslashreplace"))
        try:
            main()
        except SystemExit as end:
            return end.code or 0
    raise AssertionError("main() did not exit")


@contextmanager
def _redirected(name, number, file, errors):
    """Send both the file descriptor and Python's stream to the file."""
    saved = os.dup(number)
    os.dup2(file.fileno(), number)
    try:
        with (
            open(number, "w", 1, encoding="utf-8", errors=errors, closefd=False) as stream,
            mock.patch.object(sys, name, stream),
        ):
            yield
    finally:
        os.dup2(saved, number)
        os.close(saved)
