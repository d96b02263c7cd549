"""A copied virtualenv belongs wholly to the copy."""

import subprocess
import time

from parrot._checks.env_folders import EnvFolders
from support.world import write_files

PROJECT = {
    "pyproject.toml": '[project]\nname = "ports"\nversion = "1"\n[project.scripts]\nports = "ports:main"\n'
    '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n',
    "src/ports.py": "import sys\n\n\ndef main():\n    print(__file__, sys.prefix)\n",
}


def installed(tmp_path, *flags):
    original, copy = tmp_path / "charm", tmp_path / "a copy/charm"
    write_files(original, PROJECT | {".tox/unit/.tox-info.json": "{}", ".tox/unit/state": ""})
    write_files(copy, PROJECT)
    started = time.time_ns()
    for args in (
        ["venv", "--allow-existing", ".tox/unit"],
        ["pip", "install", "-p", ".tox/unit", *flags, "."],
    ):
        subprocess.run(["uv", "-q", *args], cwd=original, check=True)
    envs = EnvFolders(original / ".tox", copy / ".tox", {original: copy}, started)
    envs.copy_from_checkout("unit")
    return envs, copy


def test_its_programs_and_an_editable_install_lead_to_the_copy(tmp_path):
    envs, copy = installed(tmp_path, "-e")
    env = copy / ".tox/unit"
    assert not (env / "state").exists()
    folders = [".", "unit", "unit/bin", "unit/lib/new", next(env.glob("lib/*/site-packages"))]
    write_files(copy / ".tox", {f"{folder}/marker": "" for folder in folders})
    envs.remove_run_output()
    assert not list(copy.rglob("marker")) and not (env / "lib/new").exists()
    assert subprocess.check_output([env / "bin/ports"], text=True) == f"{copy}/src/ports.py {env}\n"


def test_one_that_holds_a_copy_of_the_source_is_not_brought(tmp_path):
    _, copy = installed(tmp_path)
    assert not (copy / ".tox/unit").exists()
