"""What Vale, pyspelling and woke report is corrected, accepted or left."""

import subprocess

import pytest

from parrot._base.errors import Refused
from parrot._gate.spelling import reported_words, respelled_names, unvouched_list_edits
from parrot._gate.spelling.acceptance import acceptances
from parrot._gate.spelling.advice import advice_on_words
from parrot.actions import accept_names, codespell_fix
from support.prose_checkers import ACCEPTED, VALE, WOKE, pyspelling_settings
from support.toolshed import require
from support.world import write_files

CHARM = {"src/charm.py": "peer_databag = {}\nfpr = 1\n"}
LIST = '[tool.codespell]\nignore-words-list = "assertIn"\n'


def of_vale(path, *messages, line=1):
    return "".join(f"{path}:{line}:1:House.Rule:{each}\n" for each in messages)


def unknown(*words):
    return [f"Did you really mean '{word}'?" for word in words]


def changed(site):
    return {change.path: change.new for change in site.fix_so_far()}


def test_prose_is_corrected_only_where_there_is_no_doubt(new_site):
    term = "Replace '{}' with an inclusive term".format
    capitals = "Use 'Juju' instead of 'juju'."
    cases = [
        ("We recieve it.", *unknown("recieve"), "We receive it."),
        ("Its behaviour is odd.", *unknown("behaviour"), "Its behavior is odd."),
        ("No parallelisation helps its behavior.", *unknown("parallelisation"), None),
        ("# Seperate\n[a](#seperate)", *unknown("Seperate"), "# Separate\n[a](#separate)"),
        ("Use the Grafnaa one.", *unknown("Grafnaa"), "Use the Grafana one."),
        ("Grafana, Grafana and Grafana beat traefki. Traefik lost.", *unknown("traefki"), None),
        ("A kafbatt is here.", *unknown("kafbatt"), None),
        ("Ask wether it is.", *unknown("wether"), None),
        ("Set adress, or `adress`.", *unknown("adress"), None),
        ("Use the old-existant one.", *unknown("existant"), None),
        ("Ask juju, or `juju ssh`.", capitals, "Ask Juju, or `juju ssh`."),
        ("Then run juju trust.", capitals, None),
        ("Use juju ssh there.", capitals, None),
        ("See juju debug-log too.", capitals, None),
        ("It is a *whitelist*.", term("whitelist"), "It is an *allowlist*."),
        ("Blacklisted hosts are out.", term("Blacklisted"), "Denylisted hosts are out."),
        ("See [it](a/blacklists).", term("blacklists"), None),
        ("Set the blacklist option.", term("blacklist"), None),
        ("Ask the master for it.", term("master"), None),
    ]
    files = {f"{n}.md": f"{text}\n" for n, (text, _, _) in enumerate(cases)}
    site = new_site(files, "".join(of_vale(f"{n}.md", case[1]) for n, case in enumerate(cases)))
    codespell_fix(site)
    assert changed(site) == {f"{n}.md": f"{new}\n" for n, (*_, new) in enumerate(cases) if new}


def test_not_even_an_llm_may_rename_a_branch(new_site):
    term = "Replace 'master' with an inclusive term"
    files = {"a.md": "Use the master branch.\n", "b.md": "Ask the master for it.\n"}
    site = new_site(files, of_vale("a.md", term) + of_vale("b.md", term))
    for path, text in files.items():
        site.write(path, text.replace("master", "main"))
    assert [each.path for each in respelled_names(site, site.fix_so_far())] == ["a.md"]


@pytest.mark.parametrize("form", ["text", "github-actions"])
def test_wokes_terms_are_replaced_in_prose_and_never_in_code(new_site, tmp_path, form):
    files = {
        "a.md": "A whitelist and a slave, says the guru.\n",
        "b.py": "# The hosts that are whitelisted.\nipWhitelist = 1\nprint('it is whitelisting now')\n",
    }
    write_files(tmp_path, files | {"woke": WOKE})
    log = subprocess.check_output(["python3", "woke", "-o", form, *files], cwd=tmp_path, text=True)
    site = new_site(files, log)
    codespell_fix(site)
    assert changed(site) == {
        "a.md": "An allowlist and a slave, says the guru.\n",
        "b.py": files["b.py"].replace("whitelisted", "allowlisted"),
    }


def test_a_word_is_listed_only_if_the_base_or_a_dependency_has_it_as_a_name(new_site):
    base = {
        ACCEPTED: "Juju\nzone\n",
        "src/a.py": "juju = github = recieve = whitelisted = 1\n# On GitHub, CNCF has a typoo.\n",
    }
    later = {"src/b.py": "newname = 1\n", "uv.lock": '[[package]]\nname = "gunicorn"\n'}
    listed = ["CNCF", "databag", "databags", "Gunicorn"]
    left = ["newname", "typoo", "recieve", "juju", "Github", "whitelisted"]
    page = {"README.md": f"It has the {' and the '.join(listed + left)}.\n"}
    term = "Replace 'whitelisted' with an inclusive term"
    log = of_vale("README.md", *unknown(*listed, *left), term)
    site = new_site(CHARM | base, log, later | page)
    accept_names(site)
    assert changed(site) == {ACCEPTED: "\n".join([*listed, "Juju", "zone", ""])}
    assert "databags (in src/charm.py on the base branch), Gunicorn (in uv.lock)" in site.flags[0]
    advice = "\n".join(advice_on_words(site))
    assert f'because {ACCEPTED} has it as "Juju"' in advice and "\nnewname\ntypoo\n" in advice


def test_an_abbreviation_is_listed_and_a_typo_in_capitals_is_not(new_site):
    files = {"pyproject.toml": LIST, "a.md": "It is online (ONL). DONT ask TEH disk.\n"}
    log = "a.md:1: ONL ==> ONLY\na.md:1: DONT ==> DON'T\na.md:1: TEH ==> THE\n"
    site = new_site(files, log)
    accept_names(site)
    assert changed(site) == {"pyproject.toml": LIST.replace("assertIn", "assertIn,ONL")}


def test_codespell_accepts_a_name_of_an_imported_package_and_no_new_name(new_site):
    test = "import unittest\nunittest.TestCase().assertIn(1, [1])\nans = 1\n"
    log = "t.py:2: assertIn ==> asserting\nt.py:3: ans ==> and\n"
    site = new_site({"pyproject.toml": LIST.replace("assertIn", "AKS")}, log, {"t.py": test})
    accept_names(site)
    assert changed(site) == {"pyproject.toml": LIST.replace("assertIn", "AKS,assertIn")}


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({}, "no word list"),
        ({"pyproject.toml": "[tool.codespell]\n"}, "no word list"),
        (
            {".codespellrc": "[codespell]\nignore-words = .github/a\n", ".github/a": ""},
            "CI configuration",
        ),
        ({"pyproject.toml": LIST, "a.md": "Ask fpr it.\n"}, "plain misspelling"),
    ],
)
def test_a_name_is_left_where_listing_it_is_not_allowed(new_site, files, why):
    site = new_site(CHARM | files, "src/charm.py:2: fpr ==> for\na.md:1: fpr ==> for\n")
    with pytest.raises(Refused, match=why):
        accept_names(site)


def test_each_folders_vale_has_its_own_list(new_site):
    lists = dict.fromkeys([ACCEPTED, "docs/.custom_wordlist.txt", "docs/.sphinx/.wordlist.txt"], "")
    pages = {"docs/a.md": "The databag.\n", "docs/b.md": "The databags.\n"}
    log = of_vale("docs/a.md", *unknown("databag")) + of_vale("b.md", *unknown("databags"))
    site = new_site(CHARM | lists | pages, log)
    found = acceptances(site, reported_words(site))
    assert [each.word_list for each in found] == [ACCEPTED, "docs/.custom_wordlist.txt"]


@pytest.mark.matrix
def test_vales_findings_are_healed_in_a_pull_request_that_opens_with_the_flag(world):
    world.commit(VALE | CHARM | {"charmcraft.yaml": "name: ports\n"})
    page = "Perhaps juju will recieve a whitelist from the databag, perhaps not.\n"
    world.pull_request({"README.md": page})
    ran = world.parrot("lint", "--command", f"{require('vale')} README.md")
    assert ran.report["rules"] == ["docs_wording", "word_list"], ran
    assert b"+Perhaps Juju will receive an allowlist from the databag, perhaps not." in ran.patch
    assert b" allowlist\n+databag\n Juju" in ran.patch
    assert "accept.txt gains: databag" in world.fix_pull()["body"].partition("|")[0]


@pytest.mark.matrix
def test_pyspellings_findings_in_built_pages_are_healed_in_their_sources(
    new_site, toolshed, tmp_path
):
    require("aspell")
    programs = toolshed.bin("pyspelling")
    docs = {
        "docs/conf.py": "project = 'Ports'\nhtml_theme = 'basic'\n",
        "docs/.gitignore": "_build\n",
        "docs/.sphinx/.wordlist.txt": "Juju\n",
        "docs/.custom_wordlist.txt": "# Ours\nzone\n",
        "docs/.sphinx/spellingcheck.yaml": pyspelling_settings(
            "_build/**/index.html", "[pyspelling.filters.html: {ignores: [code, pre]}]"
        ),
        "docs/index.rst": "Ports\n=====\n\n.. toctree::\n\n   how-to/open\n",
        "CHANGELOG.md": "Keep the mesage.\n",
    }
    page = {"docs/how-to/open.rst": "Send a mesage\n=============\n\nThe databag has it.\n"}
    write_files(tmp_path, docs | page)
    line = f"{programs}/sphinx-build -qb dirhtml . _build; {programs}/pyspelling -c .sphinx/*.yaml"
    ran = subprocess.run(line, shell=True, cwd=tmp_path / "docs", capture_output=True, text=True)
    site = new_site(CHARM | docs, ran.stdout, page)
    codespell_fix(site)
    accept_names(site)
    assert changed(site) == {
        "docs/how-to/open.rst": "Send a message\n==============\n\nThe databag has it.\n",
        "docs/.custom_wordlist.txt": "# Ours\nzone\ndatabag\n",
    }


def test_a_list_under_any_name_is_refused_unless_the_rule_added_its_words(new_site):
    settings = pyspelling_settings("notes.txt").replace(".custom_wordlist.txt", "known.dic")
    files = {"known.dic": "Juju\n", "notes.txt": "Text\n", ACCEPTED: "Juju\n"}
    site = new_site(files | {".pyspelling.yml": settings})
    write_files(site.path, {path: f"{text}fpr\n" for path, text in files.items()})
    for vouched, expected in [
        (set(), [ACCEPTED, "known.dic"]),
        ({(ACCEPTED, "fpr")}, ["known.dic"]),
    ]:
        refusals = unvouched_list_edits(site, site.fix_so_far(), vouched)
        assert [each.split()[0] for each in refusals] == expected
