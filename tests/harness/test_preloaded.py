"""A preloaded program behaves for its caller as one that was started in the ordinary way."""

import os
import signal
import subprocess

import psutil
import pytest

from support.world import wait_for, write_files


@pytest.fixture
def start_pytest(toolshed, tmp_path):
    def start(body):
        test = f"import os, pathlib, sys, time\n\ndef test_it():\n    {body}\n"
        write_files(tmp_path, {"test_it.py": test})
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = [toolshed.bin("tools") / "pytest", "-s", "test_it.py"]
        return subprocess.Popen(argv, cwd=tmp_path, text=True, **pipes)

    return start


def test_it_has_the_callers_folder_variables_and_streams(start_pytest, tmp_path):
    os.environ["PROBE"] = "set"
    caller = start_pytest(
        "print(os.getpid(), os.getcwd(), os.environ['PROBE'], input(), file=sys.stderr); assert 0"
    )
    output, said = caller.communicate("typed\n")
    pid, *rest = said.split()
    assert rest == [str(tmp_path), "set", "typed"] and int(pid) != caller.pid
    assert caller.returncode == 1 and "1 failed" in output


def test_its_caller_dies_of_the_signal_that_kills_it(start_pytest):
    caller = start_pytest("os.kill(os.getpid(), 15)")
    caller.communicate()
    assert caller.returncode == -signal.SIGTERM


def test_it_ends_when_its_caller_is_killed(start_pytest):
    with start_pytest("print(os.getpid(), file=sys.stderr); time.sleep(600)") as caller:
        pid = int(caller.stderr.readline())
        caller.kill()
        wait_for(lambda: not psutil.pid_exists(pid))
