"""Where a misspelling is corrected, and where it is left."""

import pytest

from parrot._checks.diagnostics import Diagnostic
from parrot._gate.spelling.misspellings import corrected, misspellings
from parrot._gate.spelling.prose import Files

FIXED, FLAGGED, NAME, DOUBT = "fixed", "flagged", "name", "doubt"


def view(files):
    return Files(
        read=lambda path: files.get(path, ""),
        containing=lambda word: [p for p, text in files.items() if word.lower() in text.lower()],
        may_write=lambda path: not path.startswith(("../", "lib/")),
    )


def judged(files, word="teh", suggestion="the"):
    reported = [
        Diagnostic(path, number, "misspelling", f"{word} ==> {suggestion}", "codespell")
        for path, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if word in line and not path.startswith("../")
    ]
    return misspellings(reported, view(files))


def fate(found):
    if found.doubt:
        return NAME if found.is_protected else DOUBT
    return FLAGGED if found.is_in_data else FIXED


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", "x = 1  # é teh port, and teh.\n", FIXED),
        ("a.py", '"""Open teh port."""\n', FIXED),
        (
            "a.py",
            'def f():\n    """Open it.\n\n    Args:\n        port: teh one.\n    """\n',
            FIXED,
        ),
        ("a.py", "\x0c\nx = '\x0c'\n# teh port\n", FIXED),
        ("a.py", "# teh port\ndef broken(:\n", FIXED),
        ("a.py", 'log.info("opened teh port %d", port)\n', FLAGGED),
        ("a.py", 'raise E(f"cannot open teh port {port}")\n', FLAGGED),
        ("a.py", 'x = "Cannot open:\\nteh port is shut"\n', FLAGGED),
        ("a.py", "teh = 1\n", NAME),
        ("a.py", 'x = config["teh"]\n', NAME),
        ("a.py", 'x = (\n    "teh"\n)\n', NAME),
        ("a.py", 'x = f"it is now {teh} or so"\n', NAME),
        ("a.py", 'x = "it is now %(teh)s or so"\n', NAME),
        ("a.py", 'x = "juju deploy teh now"\n', NAME),
        ("a.py", 'x = "server start teh --quiet"\n', NAME),
        ("a.py", 'x = "SELECT teh FROM one WHERE two"\n', NAME),
        ("a.py", 'x = "{% if one and teh or two %}"\n', NAME),
        ("a.py", 'assert "it calls the teh(a, b) helper" in text\n', NAME),
        ("a.py", 'x = """\nmode = one teh two\n"""\n', NAME),
        ("a.py", "# calls `teh` first\n", NAME),
        ("a.py", "# see https://example.com/a?b=teh and more\n", NAME),
        ("a.py", '"""Use it.\n\n>>> print(1, teh )\n"""\n', NAME),
        ("README.md", "Deploy teh charm.\n", FIXED),
        ("README.md", "```sh\nls\n```\n\n- One\n\n    and teh next\n", FIXED),
        ("README.md", "```{note}\nMind teh gap.\n```\n", FIXED),
        ("README.md", "See [teh guide](a.md).\n", FIXED),
        ("README.md", "```sh\njuju deploy teh\n```\n", NAME),
        ("README.md", "1. Run:\n   ~~~\n   deploy teh now\n   ~~~\n", NAME),
        ("README.md", "````md\n```\ndeploy teh now\n```\n````\n", NAME),
        ("README.md", "Run:\n\n    juju deploy teh\n", NAME),
        ("README.md", "Run `juju deploy teh` now.\n", NAME),
        ("README", "Deploy teh charm.\n", FIXED),
        ("docs/a.rst", "Run::\n\n   ls\n\nThen teh rest.\n", FIXED),
        ("docs/a.rst", ".. code-block:: sh\n\n   juju deploy teh\n", NAME),
        ("a.feature", "  Given teh charm is deployed\n", FLAGGED),
        ("config.yaml", "options:\n  a:\n    description: |\n      Sets teh port.\n", FIXED),
        ("config.yaml", "a: 1  # teh port\n", FIXED),
        ("config.yaml", "options:\n  a:\n    default: one teh two\n", NAME),
        ("config.yaml", "options:\n  teh:\n    description: x\n", NAME),
        ("config.yaml", "a: 'one # teh two'\n", NAME),
        ("main.tf", 'variable "a" {\n  description = "Sets teh port"\n}\n', FIXED),
        ("pyproject.toml", 'dependencies = [\n  "teh",\n]\n', NAME),
        ("run.sh", "# teh port\n", FIXED),
        ("run.sh", "echo one teh two\n", NAME),
        ("requirements.txt", "teh\n", NAME),
        ("requirements.txt", "ops  # teh framework\n", FIXED),
        ("src/a.conf.j2", "# one teh two\n", NAME),
        ("templates/a.md", "One teh two.\n", NAME),
        ("docs/a.rst", ".. toctree::\n\n   teh\n", NAME),
        ("docs/a.rst", ".. include:: teh\n", NAME),
        ("docs/a.rst", ".. note::\n\n   Mind teh gap.\n", FIXED),
        ("docs/a.md", "```{toctree}\nteh\n```\n", NAME),
        ("docs/requirements-guide/a.md", "Mind teh gap.\n", FIXED),
        ("README.md", "1. Step\n\n       tool deploy teh\n", NAME),
        ("README.md", "<pre>\n\ntool deploy teh\n</pre>\n", NAME),
        ("README.md", "Run `tool\ndeploy teh now` first.\n", NAME),
        ("a.py", '"""Use it.\n\nExample:\n    for one in teh\n"""\n', NAME),
        ("a.py", "# as in run(mode, teh) above\n", NAME),
        ("a.py", 'subprocess.run("ctl drop teh quietly", shell=True)\n', NAME),
        ("a.py", 'c.exec(["sh", "-c", "ctl create teh app"])\n', NAME),
        ("a.py", 'PASSPHRASE = "correct horse teh staple"\n', NAME),
        ("a.py", 'x = err.startswith("Error: teh name is unknown")\n', NAME),
        ("a.py", 'x = "cannot reach teh server" in err\n', NAME),
        ("src/latest.py", 'x = "cannot reach teh server" in err\n', NAME),
        ("tests/test_a.py", 'assert "cannot reach teh server" in caplog.text\n', DOUBT),
        ("a.py", 'x = "select id from teh where active"\n', NAME),
        ("a.py", 'x = """\nfor teh in items:\n    pass\n"""\n', NAME),
        ("config.yaml", 'description: One of "fast" or "teh".\n', NAME),
        ("config.yaml", "description: |\n  Run this.\n    juju config teh\n", NAME),
        ("apt-packages.txt", "curl teh jq\n", NAME),
        ("main.tf", "// teh port\n", FIXED),
        ("pyproject.toml", 'name = "a # b"  # teh name\n', FIXED),
        ("index.html", "<p>Open\n<b>all</b> of teh port &amp; go.</p>\n", FIXED),
        ("src/templates/a.html.j2", "<p>Open teh port {{ port }}.</p>\n", FIXED),
        ("index.html", "<!-- teh port -->\n", FIXED),
        ("index.html", '<a\n  class="one teh two">x</a>\n', NAME),
        ("index.html", "<script>\nvar one, teh\n</script>\n", NAME),
        ("templates/a.html", "{% if one\n and teh or two %}\n", NAME),
        ("README.md", 'See [it](teh "a title").\n', NAME),
        ("README.md", "See www.example.com?teh and more.\n", NAME),
        ("README.md", "See [teh guide].\n\n[Teh Guide]: https://example.com\n", NAME),
        ("src/errors.txt", "cannot reach teh server\n", DOUBT),
        ("a.json", '{"title": "One teh two"}\n', NAME),
    ],
)
def test_only_words_for_people_are_corrected(path, text, expected):
    (found,) = judged({path: text})
    assert fate(found) == expected
    assert corrected([found], view({path: text})) == {path: text.replace("teh", "the")}


@pytest.mark.parametrize(
    ("word", "suggestion", "text", "expected"),
    [
        ("AKS", "ASK", "# runs on AKS too\n", DOUBT),
        ("assertIn", "asserting", "# use assertIn here\n", DOUBT),
        ("Synopsys", "Synopsis", "# made by Synopsys today\n", DOUBT),
        ("Asych", "Async", "# enable Asych mode\n# Async is faster\n", FIXED),
        ("Teh", "The", "# Teh port is open.\n", FIXED),
        ("Teh", "The", "# Thanks to Jan Teh for this.\n", NAME),
        ("Leary", "Leery", "# Maintainer: Zed Leary\n", NAME),
        ("leary", "leery", "# author: zed leary\n", NAME),
        ("Leary", "Leery", "# Copyright 2024 Zed Leary\n", NAME),
        ("Leary", "Leery", "# Zed Leary <zed@example.com>\n", NAME),
        ("Leary", "Leery", "# Zed Leary knows why.\n# Leery of it.\n", DOUBT),
        ("Leary", "Leery", "# As shown by Z. Leary in 2020.\n", DOUBT),
        ("Leary", "Leery", "# Leary maintains this.\n", DOUBT),
        ("Greif", "Grief", "# Greif and Jones found it.\n", DOUBT),
        ("Teh", "The", "# The port: ask Teh about it.\n", DOUBT),
        ("Occured", "Occurred", "# Occured errors\n", FIXED),
        ("Recieve", "Receive", '"""Recieve the data."""\n', FIXED),
        ("Conection", "Connection", "# Note: Conection fails at first.\n", FIXED),
        ("Retrns", "Returns", '"""Retrns it."""\n# It returns.\n', FIXED),
        ("recieve", "receive", "# Owner: the unit that will recieve it\n", FIXED),
        ("adresse", "address", "# Renvoie l'adresse, ou une adresse vide.\n", NAME),
        ("Adresse", "Address", "# The address is set.\n# Adresse des Servers\n", NAME),
        ("responsable", "responsible", '# It prints "el responsable" for all of them.\n', NAME),
        ("exemple", "example", "# Voici le port et la route.\n\n# exemple\n", NAME),
        ("recieve", "receive", "# Voici le port et la route.\n# We recieve it.\n", FIXED),
        ("recieve", "receive", "# recieve data\n", FIXED),
        ("fo", "of, for", "# only fo now\n", DOUBT),
        ("clas", "class  | disabled because of name clash", "# the clas of it\n", DOUBT),
    ],
)
def test_a_correction_that_may_be_wrong_is_not_made(word, suggestion, text, expected):
    assert [fate(each) for each in judged({"a.py": text}, word, suggestion)] == [expected]


def test_a_comment_keeps_a_word_that_is_a_name_elsewhere():
    found = judged({"README.md": "It needs teh and ops.\n", "requirements.txt": "teh\n"})
    assert [each.doubt for each in found] == [
        "it is also a name in requirements.txt",
        "it is a dependency's name",
    ]


def fixed(files, word="teh", suggestion="the"):
    typos = [each for each in judged(files, word, suggestion) if not each.doubt]
    return corrected(typos, view(files))


@pytest.mark.parametrize(
    ("library", "is_fixed"), [("# teh library\n", True), ('A = "open teh port" in b\n', False)]
)
def test_a_sentence_must_agree_with_a_librarys_strings_and_not_its_comments(library, is_fixed):
    files = {"a.feature": "Then I open teh port\n", "lib/charms/a/v0/b.py": library}
    reported = [Diagnostic("a.feature", 1, "misspelling", "teh ==> the", "codespell")]
    assert [not each.doubt for each in misspellings(reported, view(files))] == [is_fixed]


def test_text_of_an_unknown_kind_does_not_make_a_word_a_name():
    files = {"a.py": "# teh port\n", "a.xml": "<a>Open teh port</a>\n"}
    assert fixed(files) == {"a.py": "# the port\n"}


@pytest.mark.parametrize("path", ["README.fr.md", "docs/pt-BR/a.md"])
def test_a_translation_is_left(path):
    assert fixed({path: "# Adresse\n"}, "Adresse", "Address") == {}


BUSY = 'BUSY = "port not availible now"\n'


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        ("logger.info('%s', BUSY)", FLAGGED),
        ("def f():\n    text = f'{BUSY}!'\n    raise Error(text.strip())", FLAGGED),
        ("def why():\n    return BUSY\nstatus = BlockedStatus(why())", FLAGGED),
        ("BUSY in stderr", NAME),
        ("print(BUSY)\nerror.message != consts.BUSY", NAME),
        ("BUSY.lower() in stderr.lower()", NAME),
        ("stderr.startswith((BUSY, 'other'))", NAME),
        ("re.search(f'^{BUSY}', stderr)", NAME),
        ("KNOWN = [BUSY]\nany(each in stderr for each in KNOWN)", NAME),
        ("match stderr:\n    case consts.BUSY: pass", NAME),
        ("ACTIONS = {BUSY: retry}", NAME),
        ("from consts import BUSY as TAKEN\nstderr.count(TAKEN)", NAME),
        ("class A:\n    def f(self):\n        self.text = BUSY\n\nA().text == stderr", NAME),
        ("retry_on(BUSY)", DOUBT),
        ("def f(text=BUSY): ...", DOUBT),
        ("getattr(consts, 'BUSY')", DOUBT),
    ],
)
def test_a_string_is_corrected_only_if_it_is_just_shown(use, expected):
    for files in ({"src/consts.py": f"{BUSY}{use}\n"}, {"src/consts.py": BUSY, "src/b.py": use}):
        assert [fate(each) for each in judged(files, "availible", "available")] == [expected]


@pytest.mark.parametrize("message", ['"Availible %s", name', 'f"Availible: {name}"'])
def test_one_word_and_a_field_are_a_message(message):
    files = {"src/a.py": f"logger.info({message})\n"}
    assert [fate(each) for each in judged(files, "Availible", "Available")] == [FLAGGED]


def test_a_test_follows_the_charms_own_message_and_no_other():
    test = {"tests/test_a.py": 'assert "cannot reach teh server" in text\n'}
    own = {"src/a.py": 'log.info("cannot reach teh server")\n'}
    assert fixed(test | own).keys() == {*test, *own}
    matching = {"src/b.py": '# teh reason\nx = "reach teh server" in text\n'}
    assert fixed(test | own | matching) == {
        "src/b.py": matching["src/b.py"].replace("teh", "the", 1)
    }
    assert fixed(own | {"src/alerts.yaml": r"expr: reach\steh"}) == {}


def test_links_follow_a_heading():
    files = {
        "README.md": "## Set up teh `db`!\n\n[a](#set-up-teh-db)\n\n# teh\n\n[teh top](#teh)\n",
        "docs/a.md": '[a](../README.md#set-up-teh-db) <a href="../README.md#teh">b</a>\n',
    }
    assert fixed(files) == {path: text.replace("teh", "the") for path, text in files.items()}


def test_a_link_to_another_page_or_an_explicit_anchor_stays():
    other = "[a](#on-teh-port) [b](c.md#on-teh-port)\n"
    files = {"a.md": "# On teh port\n", "b.md": other, "c.md": "Hello\n"}
    assert fixed(files) == {"a.md": "# On the port\n"}
    text = "# On {} port {{#on-teh-port}}\n\n[a](#on-teh-port)\n"
    assert fixed({"a.md": text.format("teh")}) == {"a.md": text.format("the")}


def test_a_restructuredtext_title_keeps_its_references_and_its_underline():
    text = "{0} guide\n{1}\n\nSee `{0} guide`_ and :ref:`this <a:{0} guide>`.\n"
    old, new = text.format("Instalation", "=" * 17), text.format("Installation", "=" * 18)
    assert fixed({"a.rst": old}, "Instalation", "Installation") == {"a.rst": new}


@pytest.mark.parametrize(
    "other",
    [
        {"../../README.md": "[a](charms/a/README.md#on-teh-port)\n"},
        {"docs/a.md": "[a](https://example.com/acme/charm#on-teh-port)\n"},
        {"src/a.py": 'HELP = "../README.md#on-teh-port"\n'},
        {"README.md": "# On teh port\n\n# On the port\n\n[a](#on-the-port)\n"},
    ],
)
def test_a_heading_is_left_if_a_link_cannot_follow(other):
    (found,) = judged({"README.md": "# On teh port\n"} | other)
    assert fate(found) == NAME
