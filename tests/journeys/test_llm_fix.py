"""parrot as a process has an LLM fix a pull request."""

import pytest

from support import charms
from support.charms import SOURCE
from support.model import call, done, edit

SHARED_TOOLS = {
    "read_file",
    "list_directory",
    "search_code",
    "write_charm_file",
    "edit_charm_file",
    "move_charm_file",
    "delete_charm_file",
    "git_diff",
}


@pytest.mark.parametrize("stack", ["anthropic", pytest.param("copilot", marks=pytest.mark.matrix)])
def test_a_logic_bug_becomes_a_green_pr(world, model, stack):
    hook = {
        ".github/hooks/h.json": '{"version":1,"hooks":{"sessionStart":[{"type":"command","bash":"touch ran"}]}}'
    }
    world.seed().commit({}, root_files=hook)
    world.pull_request(charms.LOGIC_BUG)
    model.script(
        call("read_file", path="src/charm.py"),
        edit("src/charm.py", "math.floor(items / size)", "math.ceil( items/size )"),
        call("run_test_cmd", cmd="pytest tests/unit -q"),
        done("pages() rounded down. Fixes #12, thanks @octocat"),
    )

    ran = world.start("unit", env=model.variables(stack), preloaded=True).finish()

    assert ran.outcome == (1, "healed")
    assert (ran.report["rules"], ran.report["llm_calls"], ran.report["tokens"]) == (
        ["unit_llm"],
        4,
        model.tokens,
    )
    assert model.requests[0].tools == SHARED_TOOLS | {"run_test_cmd", "_done", "_give_up"}
    prompt = model.requests[0].text
    assert "tests/unit/test_charm.py:10: FAILED test_pages" in prompt, "the diagnostics"
    assert "  10     assert pages(11, 5) == 3" in prompt, "the code around them"
    assert "+    return math.floor" in prompt, "the PR's own diff"
    assert "skips, xfails or deselects" in prompt, "the gate's rules"
    assert "def pages" in model.results[0] and "2 passed" in model.results[2]
    pull = world.fix_pull()
    assert f"`{stack}/first`, 4 calls, {model.tokens:,} tokens" in pull["body"]
    assert 0 < ran.report["cached_tokens"] == model.cached_tokens
    assert f"({model.cached_tokens:,} of them cached)" in pull["body"]
    assert "the original tests pass against the fixed source" in pull["body"]
    assert "pages() rounded down" in pull["body"] and "Fixes #12" not in pull["body"]
    clone = world.fresh_clone(pull["head"]["ref"])
    assert (clone / "src/charm.py").read_text() == SOURCE, "formatted with the charm's formatter"
    assert world.tox(clone, "unit") == 0
    assert "rounded down" in (ran.folder / "transcript.jsonl").read_text()
    assert not list(world.checkout.rglob("ran"))
