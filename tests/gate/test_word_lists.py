"""The gate lets a word list gain plain words, and nothing else."""

import pytest

from parrot._base.redact import Redactor
from parrot._gate import Policy, judge
from parrot._gate.policy import path_refusal
from parrot._workspace.change import Change, File
from parrot._workspace.repo import EXECUTABLE, FILE
from parrot.actions._accepted_words import with_the_word

ACCEPT = "c/.vale/styles/config/vocabularies/local/accept.txt"
TOML = '[tool.codespell]\nskip = "a"\nignore-words-list = "aks"\n[tool.ruff]\nfix = false\n'
INI = "[codespell]\nskip = a\nignore-words-list = aks\n[flake8]\nselect = E\n"
SETTINGS = {
    "tox.ini": "commands = codespell -I known.txt -x lines.txt\ndeps = -c constraints.txt\n",
    "pyproject.toml": '[tool.parrot]\nprotect = ["kept/.wordlist.txt"]\n',
    "../parrot.toml": '[tool.parrot]\nprotect = ["c/shared/accept.txt"]\n',
}
POLICY = Policy.read("c", "ports", lambda name: SETTINGS.get(name, "").encode(), Redactor())


def ruling(path, old, new, mode=FILE):
    before = None if old is None else File(FILE, old.encode())
    return judge((Change(path, before, File(mode, new.encode())),), POLICY)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (ACCEPT, "[Jj]uju\n", "fpr\n[Jj]uju\n"),
        ("c/docs/.custom_wordlist.txt", "# Ours\r\nJuju", "# Ours\r\nJuju\r\nfpr"),
        ("c/.codespellignore", "", "fpr\n"),
        ("c/known.txt", "aks\n", "aks\nfpr\n"),
        ("c/pyproject.toml", TOML, TOML.replace("aks", "aks,fpr")),
        ("c/setup.cfg", INI, INI.replace("aks", "aks,fpr")),
        ("c/.codespellrc", INI, INI.replace("aks", "aks,\n  fpr")),
    ],
)
def test_a_plain_word_is_accepted_and_flagged(path, old, new):
    found = ruling(path, old, new)
    assert (found.refusals, found.flags) == ([], [f"the word list in {path} gains: fpr"])


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (ACCEPT, "Juju\n", "Juju\n.*\n"),
        (ACCEPT, "Juju\n", "Juju\nfpr|teh\n"),
        (ACCEPT, "Juju\n", "Juju\nfpr\n\\w+\n"),
        (ACCEPT, "Juju\n", "Juju\ntwo words\n"),
        (ACCEPT, "Juju\nLXD\n", "Juju\nfpr\n"),
        (ACCEPT, "Juju\nLXD\n", "LXD\nJuju\nfpr\n"),
        (ACCEPT, "", "".join(f"word{n}\n" for n in range(31))),
        (ACCEPT, None, "fpr\n"),
        (ACCEPT.replace("accept", "reject"), "Juju\n", "Juju\nfpr\n"),
        ("c/.github/.wordlist.txt", "Juju\n", "Juju\nfpr\n"),
        ("docs/.wordlist.txt", "Juju\n", "Juju\nfpr\n"),
        ("c/kept/.wordlist.txt", "Juju\n", "Juju\nfpr\n"),
        ("c/shared/accept.txt", "Juju\n", "Juju\nfpr\n"),
        ("c/lines.txt", "a whole line\n", "a whole line\nfpr\n"),
        ("c/constraints.txt", "ops\n", "ops\nfpr\n"),
        ("c/.wokeignore", "lib\n", "lib\nsrc\n"),
        ("c/.vale/House/A.yml", "extends: existence\nmessage: x\n", "extends: existence\n"),
        ("c/README.md", "Text\n", "<!-- vale off -->\nText\n"),
        ("c/a.sh", "run\n", "run # wokeignore:rule=master\n"),
        ("c/pyproject.toml", "[tool.codespell]\n", '[tool.codespell]\nignore-words-list = "fpr"\n'),
        ("c/pyproject.toml", TOML, TOML.replace("aks", "aks,fpr").replace('"a"', '"*"')),
        ("c/pyproject.toml", TOML, TOML.replace("aks", "aks,fpr").replace("false", "true")),
        ("c/pyproject.toml", TOML, TOML.replace('"aks"', '["aks", "fpr", 1]')),
        ("c/setup.cfg", INI, INI.replace("aks", "aks,fpr").replace("= E", "= W")),
        ("c/.codespellrc", INI, INI.replace("aks", "aks,fpr\nregex = x")),
        ("c/.codespellrc", INI, INI.replace("aks", "aks,fpr").replace("= E", "= W")),
        ("c/.codespellrc", INI, INI.replace("aks", "aks,--skip")),
    ],
)
def test_any_other_change_is_refused(path, old, new):
    assert ruling(path, old, new).refusals


def test_a_list_keeps_its_mode():
    assert ruling(ACCEPT, "Juju\n", "Juju\nfpr\n", EXECUTABLE).refusals


@pytest.mark.parametrize(
    "name",
    [
        "accept.txt",
        ".custom_wordlist.txt",
        "spelling_wordlist.txt",
        "ignore-words.txt",
        ".vale.ini",
    ],
)
def test_no_tool_may_write_a_list(name):
    assert path_refusal(f"c/docs/{name}", POLICY)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# Ours\nAPI\nbackend\nJuju\n\n", "# Ours\nAPI\nbackend\nFpr\nJuju\n\n"),
        ("API\nJuju\nbackend\nfoo\n", "API\nFpr\nJuju\nbackend\nfoo\n"),
        ("zone\nAPI\nyaml\nJuju", "zone\nAPI\nyaml\nJuju\nFpr"),
        ("# Ours\nJuju\nLXD\n", "# Ours\nFpr\nJuju\nLXD\n"),
        ("# Ours\n", "# Ours\nFpr\n"),
        ("", "Fpr\n"),
    ],
)
def test_a_file_keeps_its_order_and_layout(old, new):
    assert with_the_word(".wordlist.txt", old, "Fpr") == new


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", '"assertIn"  # why', '"assertIn,FPR"  # why'),
        ("pyproject.toml", "'aks, hass'", "'aks, fpr, hass'"),
        ("pyproject.toml", '""', '"fpr"'),
        ("pyproject.toml", "[]", '["fpr"]'),
        ("pyproject.toml", "['aks']", "['aks', 'fpr']"),
        ("pyproject.toml", '[\n  "aks",  # [a]\n]', '[\n  "aks",  # [a]\n  "fpr",\n]'),
        ("pyproject.toml", '[\n "a", # b\n "z"\n]', '[\n "a", # b\n "fpr",\n "z"\n]'),
        ("setup.cfg", "aks,eks", "aks,eks,fpr"),
        (".codespellrc", "\n  aks,\n  eks", "\n  aks,\n  eks,\n  fpr"),
    ],
)
def test_a_setting_keeps_its_order_case_and_layout(path, old, new):
    table = "tool.codespell" if path.endswith("toml") else "codespell"
    old, new = (f'[{table}]\nignore-words-list = {each}\nskip = "a"\n' for each in (old, new))
    assert with_the_word(path, old, "FPR") == new
