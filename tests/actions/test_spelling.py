"""Spelling in a real repository, corrected by parrot's rule or by a hook."""

import subprocess

import pytest

from parrot._gate.spelling import respelled_names
from parrot.actions import codespell_fix
from parrot.actions._harmless import keep_harmless_edits
from support.world import write_files

LINKED = {"README.md": "# On teh port\n", "docs/a.md": "[a](../README.md#on-teh-port)\n"}
LEFT = {
    "src/person.py": "# Maintainer: Zed Leary\n",
    "src/maybe.py": "# Ask Leary about it.\n",
    "docs/guide.md": "Voici une adresse pour le serveur.\n",
    "src/consts.py": 'BUSY = "port not availible now"\n',
}
MATCHING = {"src/run.py": "from consts import BUSY\n\nis_busy = BUSY in input()\n"}
PLAIN = {"src/a.py": "# Open teh port.\n", "src/index.html": "<p>Open teh port.</p>\n"}


@pytest.fixture
def codespell(toolshed):
    return toolshed.bin("tools") / "codespell"


def test_the_rule_corrects_typos_with_their_links_and_leaves_the_rest(
    new_site, codespell, tmp_path
):
    files = LINKED | LEFT | MATCHING | PLAIN
    write_files(tmp_path / "first", files)
    ran = subprocess.run([codespell, "."], cwd=tmp_path / "first", capture_output=True, text=True)
    site = new_site(files, ran.stdout)
    codespell_fix(site)
    expected = {path: text.replace("teh", "the") for path, text in (LINKED | PLAIN).items()}
    assert {change.path: change.new for change in site.fix_so_far()} == expected


@pytest.mark.parametrize(
    "setting",
    [
        {".pre-commit-config.yaml": "- id: codespell\n  args: [-w]\n"},
        {".codespellrc": "[codespell]\nwrite-changes =\n"},
    ],
)
def test_a_hook_is_held_to_the_same_standard(new_site, codespell, setting):
    site = new_site(LINKED | LEFT | MATCHING | PLAIN | setting)
    site.run([str(codespell), "-w", "."])
    changes = site.fix_so_far()
    assert {change.path for change in changes} == {"README.md", *LEFT, *PLAIN}
    assert {each.path for each in respelled_names(site, changes)} == {"README.md", *LEFT}

    site.write("docs/a.md", LINKED["docs/a.md"].replace("teh", "the"))
    assert {each.path for each in respelled_names(site, site.fix_so_far())} == {*LEFT}


def test_each_line_that_a_hook_should_have_left_is_put_back(new_site, codespell):
    credits = "# Author: Zed Leary\n# Open {} port.\n# Thanks to Ann Leary.\n"
    readme = "# On teh port\n\nOpen {} port.\n\n[a](#on-teh-port)\n\n    juju deploy teh\n"
    files = {"src/a.py": credits, "README.md": readme}
    hook = {".pre-commit-config.yaml": "- id: codespell\n  args: [-w]\n"}
    site = new_site({path: text.format("anohter") for path, text in files.items()} | hook)
    site.run([str(codespell), "-w", "."])
    keep_harmless_edits(site, site.checkpoint, lambda _change: True, may_respell=True)
    assert {path: site.read(path) for path in files} == {
        path: text.format("another") for path, text in files.items()
    }
