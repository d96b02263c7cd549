"""The Theow instance, and the hooks that checkpoint and restore the workspace.

The hooks deliver nothing: theow calls teardown with success on mere progress, and swallows what
it raises.
"""

from typing import Any

from parrot._base.console import say
from parrot._base.settings import DEFAULT_LLM, DEFAULT_SECONDARY, PACKAGE
from parrot._steps.run import Run
from parrot._theow.engine import Engine

parrot = Engine(
    theow_dir=PACKAGE,
    name="Parrot",
    llm=DEFAULT_LLM,
    llm_secondary=DEFAULT_SECONDARY,
    session_limit=10,
    max_tool_calls_per_session=60,
    max_tokens_per_session=200_000,
    archive_llm_attempt=True,
)


def setup(state: dict[str, Any], attempt: int) -> dict[str, Any]:
    """Stash the tree that this attempt starts from, and put the CI build back on the live model."""
    run: Run = state["recovery"].run
    run.workspace.checkpoint(run.tree)
    if live := run.check.live:
        if live.ci_build is None:
            run.note("CHARM_PATH is not set, so the deployed charm is not reset between attempts.")
        elif live.deployed != live.ci_build:
            say(live.refresh(live.ci_build))
    return state


def teardown(state: dict[str, Any], attempt: int, success: bool) -> None:
    """Go back to the checkpoint, which has moved on if the attempt's work was kept."""
    run: Run = state["recovery"].run
    if not success:
        run.workspace.restore(run.tree)
