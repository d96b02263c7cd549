import pytest

from parrot._llm.catalog import NotListed

LISTED = [
    *("claude-sonnet-7", "claude-opus-6", "claude-opus-6.10", "claude-opus-6.9", "claude-haiku-8"),
    *("gpt-9-mini", "gpt-7-sol", "gpt-7.1-sol", "gpt-6-20991231", "gpt-image-12", "gemini-20"),
]


@pytest.mark.parametrize(
    ("gone", "closest"),
    [
        ("claude-opus-5.5", "claude-opus-6.10"),
        ("claude-fable-5", "claude-sonnet-7"),
        ("gpt-5.3-codex", "gpt-7.1-sol"),
        ("gpt-5-nano", "gpt-9-mini"),
    ],
)
def test_the_closest_model_is_the_newest_of_the_same_family_maker_and_size(gone, closest):
    assert NotListed(gone, LISTED).alternatives[0] == closest


def test_a_long_list_is_cut_and_counted():
    assert str(NotListed("gpt-5", LISTED)).endswith(" and 2 more")
