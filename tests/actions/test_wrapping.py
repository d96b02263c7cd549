import pytest

from parrot.actions import mend_layout


@pytest.mark.parametrize(
    ("text", "wrapped"),
    [
        ("one two three four five six\n", "one two three four\nfive six\n"),
        ("- one two three four five\n  six\n", "- one two three four\n  five six\n"),
        ("> 1. one two three four  \n>    six\n", "> 1. one two three\n>    four  \n>    six\n"),
        ("one two `three four five` six\n", "one two\n`three four five`\nsix\n"),
        ("one two three fourth - five\n", "one two three\nfourth - five\n"),
        ("# one two three four five six\n", None),
        ("| one two three | four five |\n|-|-|\n", None),
        ("    one two three four five six\n", None),
        (":::{note} one two three four five\n:::\n", None),
    ],
)
def test_a_long_line_of_prose_is_wrapped_and_no_other(new_site, text, wrapped):
    log = "a.md:1:21 error MD013/line-length Line length [Expected: 20; Actual: 27]\n"
    site = new_site({"a.md": text}, log)
    mend_layout(site)
    assert site.read("a.md") == (wrapped or text)
