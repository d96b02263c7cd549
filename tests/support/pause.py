"""A tox command that stops at its Nth run, with a child in a session of its own, until released."""

import subprocess
import sys
from pathlib import Path

import psutil

from support.world import wait_for

_SCRIPT = """\
import os, pathlib, subprocess, sys, time
here = pathlib.Path(__file__)
with here.with_suffix(".count").open("a") as counter:
    counter.write(".")
if len(here.with_suffix(".count").read_text()) == {number}:
    child = subprocess.Popen(["sleep", "120"], start_new_session=True)
    here.with_suffix(".tmp").write_text(f"{{os.getpid()}} {{child.pid}}")
    here.with_suffix(".tmp").rename(here.with_suffix(".pids"))
    for _ in range(2400):
        if here.with_suffix(".go").exists():
            break
        time.sleep(0.05)
    child.kill()
"""


class Pause:
    def __init__(self, folder: Path, number: int):
        self._script = folder / "pause.py"
        self._script.write_text(_SCRIPT.format(number=number))
        self.command = subprocess.list2cmdline([sys.executable, str(self._script)])

    def wait(self):
        pids = self._script.with_suffix(".pids")
        wait_for(pids.exists)
        self._processes = [psutil.Process(int(pid)) for pid in pids.read_text().split()]

    def release(self):
        self._script.with_suffix(".go").touch()

    def survivors(self):
        _, alive = psutil.wait_procs(self._processes, timeout=3)
        return [
            each for each in alive if each.is_running() and each.status() != psutil.STATUS_ZOMBIE
        ]
