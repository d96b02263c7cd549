"""Answers as local LLMs really write them."""

import pytest

from parrot._llm.aider_answers import tidied, words_of

FILE = "src/charm.py\n```\nx = 1\n```\n"
PART = "<<<<<<< SEARCH\nx = 0\n=======\nx = 1\n>>>>>>> REPLACE\n"


@pytest.mark.parametrize(
    ("answer", "edits"),
    [
        ("It was 0. Here it is:\n\n**src/charm.py**\n\n```python\nx = 1\n```", FILE),
        (f"It was 0.\n{FILE}To verify, run:\n\n```sh\ntox -e unit\n```\n", FILE),
        ("It was 0.\n### File: `charm/src/charm.py`:\n```python\nx = 1\n```", FILE),
        (f"<think>\nsrc/charm.py\n```\nx = 0\n```\n</think>\nIt was 0.\n{FILE}", FILE),
        ("src/charm.py\n```\nx = 0\n```\nNo.\n</think>\n\nIt was 0.\n" + FILE, FILE),
        ("It was 0.\ncharm.py\n```\nx = 1\n```", FILE),
        (f"It was 0.\npath/to/{FILE}", FILE),
        ("It was 0. Here it is:\n```python\n# src/charm.py\nx = 1\n```", FILE),
        ("It was 0. See `src/charm.py`, which has:\n```\nx = 0\n```", ""),
        ("It was 0.\nsrc/charm.py\n```\nx = 1\nand here it broke o", ""),
        (f"It was 0.\n```python\ncharm/src/charm.py\n{PART}```", f"src/charm.py\n```\n{PART}```\n"),
    ],
)
def test_the_edits_and_the_words_are_told_apart(answer, edits):
    assert tidied(answer, "```", ["src/charm.py"], "charm") == edits
    assert words_of(answer) == "It was 0."
