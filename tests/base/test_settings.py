import pytest

from parrot import parrot
from parrot._base.errors import SetupError
from parrot._base.settings import CharmSettings, why_no_llm


@pytest.mark.parametrize(
    "text",
    [
        "[tool.parrot]\nmax-files = 3\n",
        "\ufeff[tool.parrot]\r\nmax_files = 3\r\n",
        "tool.parrot.max-files = 3",
    ],
)
def test_settings_load_as_people_save_them(text):
    assert CharmSettings.parse(text.encode(), "p") == CharmSettings(max_files=3)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[tool.parrot]\nprotect = 'src'", "a list of strings"),
        (b"[tool.parrot]\nmax-lines = true", "a whole number"),
        (b"[tool.parrot]\nallow-suppressions = 'no'", "true or false"),
        (b"[tool.parrot]\nprotected = []", "did you mean protect"),
        (b"[tool.parrot]\nmodel-option = '--model x'", "one --option with no value"),
        (b"[tool.parrot]\nkeep-option = false", "one --option with no value"),
        (b"[[tool.parrot]]\nprotect = []", "not a table"),
        (b"[tool.parrot]\nmax-files = 1\nmax_files = 2", "both max-files and max_files"),
        (b"[tool.parrot\n", "line 1"),
        ("[tool.parrot]".encode("utf-16"), "utf-8"),
    ],
)
def test_a_wrong_setting_is_named(data, cause):
    with pytest.raises(SetupError, match=cause):
        CharmSettings.parse(data, "p")


def test_copilot_is_the_default_and_only_copilot_has_a_default_secondary():
    assert parrot.settings({}).llm_secondary.startswith("copilot/claude-opus")
    assert parrot.settings({"PARROT_LLM": "anthropic/x"}).llm_secondary is None


def test_a_gitea_token_does_not_enable_copilot():
    assert why_no_llm("copilot/x", {"GITHUB_TOKEN": "t"}) is None
    assert "COPILOT_GITHUB_TOKEN" in why_no_llm(
        "copilot/x", {"GITHUB_TOKEN": "t", "GITEA_ACTIONS": "true"}
    )
