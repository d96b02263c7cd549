import subprocess

import pytest

from parrot._cli.init import init
from support.ci_workflows import PINNED, Written
from support.world import write_files


@pytest.fixture
def run_init(tmp_path, monkeypatch, capsys):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    monkeypatch.chdir(tmp_path)

    def run(files, *args):
        write_files(tmp_path, {"charmcraft.yaml": "name: a\n", "tox.ini": "[tox]\n"})
        write_files(tmp_path, files)
        subprocess.run(["git", "add", "."], check=True)
        init.main(["--action", PINNED, *args], standalone_mode=False)
        (path,) = tmp_path.glob(".*/workflows/parrot.yaml")
        return Written(path, capsys.readouterr().out)

    return run
