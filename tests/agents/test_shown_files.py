"""What an LLM with no tools is shown, and which of its edits are taken."""

import pytest

from parrot._agents.shown_files import ShownFiles
from parrot._base.errors import Refused
from parrot._base.redact import Redactor

LONG = "import helper\nKEY = 'a-secret-value'\n" + "x = 1\n" * 40


def test_the_files_concerned_are_shown_and_no_edit_may_lose_what_was_not(red):
    files = {
        "src/charm.py": "",
        "src/helper.py": "y = 1\r\n",
        "src/other.py": "z = 1\n",
        ".env": "A=1",
    }
    check = red(files, later={"src/bad.py": LONG + "BAD\n"})
    site = check.site
    shown = ShownFiles(site, Redactor(["a-secret-value"]))
    assert list(shown.texts) == ["src/bad.py", "src/helper.py"]
    assert shown.add_those_named_in("Show me .env and ../x.py") == []

    text = shown.texts["src/bad.py"]
    for edit, why in (
        ({"src/bad.py": "x = 1\n"}, "most of src/bad.py would be lost"),
        ({"src/bad.py": text.replace("KEY", "OTHER")}, "a line with .redacted."),
        ({"src/other.py": "z = 2\n"}, "you had not seen it"),
    ):
        with pytest.raises(Refused, match=why):
            shown.take(edit)
    shown.take({"src/bad.py": text.replace("BAD\n", ""), "src/helper.py": "y = 2\n"})
    assert site.read("src/bad.py") == LONG
    assert (site.path / "src/helper.py").read_bytes() == b"y = 2\r\n"
