import asyncio
import os

import pytest

from parrot._llm.chat import LLMError


def test_the_runtime_is_handed_the_token_and_no_other_credential(mocker):
    """The offline runtime takes no token, so this is checked where the SDK is called."""
    from parrot._llm.copilot_chat import CopilotChat  # which is slow to import

    os.environ.update(GITHUB_TOKEN="dummy-token", PARROT_RULES_TOKEN="dummy-rules-token")
    client = mocker.patch(
        "parrot._llm.copilot_chat.CopilotClient", autospec=True, side_effect=OSError
    )
    with pytest.raises(LLMError, match="the Copilot runtime failed"):
        asyncio.run(CopilotChat("model", "system", [], os.environ, 180).exchange("hello"))
    options = client.call_args.kwargs
    assert (options["github_token"], options["use_logged_in_user"]) == ("dummy-token", False)
    assert "dummy" not in str(options["env"])
