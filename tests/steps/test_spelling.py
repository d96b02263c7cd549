"""Spelling in a real repository, corrected by parrot's rule or by a hook."""

import pytest

from parrot._gate.typos import respelled_names
from parrot.actions import codespell_fix

LINKED = {"README.md": "# On teh port\n", "docs/a.md": "[a](../README.md#on-teh-port)\n"}
LEFT = {
    "src/person.py": "# Maintainer: Zed Leary\n",
    "src/maybe.py": "# Ask Leary about it.\n",
    "docs/guide.md": "Voici une adresse pour le serveur.\n",
    "src/consts.py": 'BUSY = "port not availible now"\n',
}
MATCHING = {"src/run.py": "from consts import BUSY\n\nis_busy = BUSY in input()\n"}
PLAIN = {"src/a.py": "# Open teh port.\n", "src/index.html": "<p>Open teh port.</p>\n"}


def site_of(recovery):
    return recovery.run.site(recovery.history.tree, recovery.history.failure)


@pytest.fixture
def codespell(toolshed):
    return toolshed.bin("tools") / "codespell"


def test_the_rule_corrects_typos_with_their_links_and_leaves_the_rest(red, codespell):
    site = site_of(red(LINKED | LEFT | MATCHING | PLAIN | {"envs/lint": f"{codespell} ."}))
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
def test_a_hook_is_held_to_the_same_standard(red, codespell, setting):
    site = site_of(red(LINKED | LEFT | MATCHING | PLAIN | setting | {"envs/lint": "exit 1"}))
    site.run([str(codespell), "-w", "."])
    changes = site.fix_so_far()
    assert {change.path for change in changes} == {"README.md", *LEFT, *PLAIN}
    assert {each.path for each in respelled_names(site, changes)} == {"README.md", *LEFT}

    site.write("docs/a.md", LINKED["docs/a.md"].replace("teh", "the"))
    assert {each.path for each in respelled_names(site, site.fix_so_far())} == {*LEFT}
