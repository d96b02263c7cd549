"""Where a misspelling is corrected, and where it is left."""

import pytest

from parrot._checks.diagnostics import Diagnostic
from parrot._gate.spelling import corrected, misspellings

FIXED, FLAGGED, NAME, DOUBT = "fixed", "flagged", "name", "doubt"


def judged(files, word="teh", suggestion="the"):
    reported = [
        Diagnostic(path, number, "misspelling", f"{word} ==> {suggestion}", "codespell")
        for path, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if word in line
    ]
    return misspellings(reported, files.__getitem__)


def fate(found):
    if found.doubt:
        return NAME if found.is_a_name else DOUBT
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
        ("tests/test_a.py", 'assert "cannot reach teh server" in caplog.text\n', FLAGGED),
        ("a.py", 'x = "select id from teh where active"\n', NAME),
        ("a.py", 'x = """\nfor teh in items:\n    pass\n"""\n', NAME),
        ("config.yaml", 'description: One of "fast" or "teh".\n', NAME),
        ("config.yaml", "description: |\n  Run this.\n    juju config teh\n", NAME),
        ("apt-packages.txt", "curl teh jq\n", NAME),
        ("main.tf", "// teh port\n", FIXED),
        ("pyproject.toml", 'name = "a # b"  # teh name\n', FIXED),
        ("a.json", '{"title": "One teh two"}\n', NAME),
    ],
)
def test_only_words_for_people_are_corrected(path, text, expected):
    (found,) = judged({path: text})
    assert fate(found) == expected
    assert corrected(text, [found]) == text.replace("teh", "the")


@pytest.mark.parametrize(
    ("word", "suggestion", "text", "expected"),
    [
        ("AKS", "ASK", "# runs on AKS too\n", DOUBT),
        ("assertIn", "asserting", "# use assertIn here\n", DOUBT),
        ("Synopsys", "Synopsis", "# made by Synopsys today\n", DOUBT),
        ("Asych", "Async", "# enable Asych mode\n# Async is faster\n", FIXED),
        ("Teh", "The", "# Teh port is open.\n", FIXED),
        ("Teh", "The", "# Thanks to Jan Teh for this.\n", DOUBT),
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
