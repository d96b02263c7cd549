"""What an LLM sees of the charm's folders."""

from parrot._tools import list_directory


def test_a_listing_marks_folders_and_leaves_out_what_is_private(red):
    check = red({"src/a.py": "BAD\n", "src/sub/b.py": "", "src/.env": "PASSWORD=x\n"})
    assert list_directory(check.site, "src") == "a.py\nsub/"
    assert ".git/" not in list_directory(check.site).split()
