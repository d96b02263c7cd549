"""LLM rules, through the real client stacks and a scripted model."""

import base64
import socket

import pytest

from support import charms
from support.charms import SOURCE, TESTS
from support.model import HANG, KEY, Call, call, done, edit, give_up, write
from support.world import write_files

STACKS = ["copilot", "openai-chat", "anthropic"]
CLIENTS = ["copilot", "anthropic"]
"""Copilot's own, and pydantic-ai, which serves every other provider."""
FIX = edit("src/charm.py", "math.floor", "math.ceil")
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


@pytest.fixture
def buggy(world, model):
    """A logic bug, and a model to ask."""
    world.seed(charms.NO_CROSS_CHECKS).commit(charms.LOGIC_BUG)
    world.env |= model.variables("openai-chat")
    return world


@pytest.mark.parametrize("stack", STACKS)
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

    ran = world.parrot("unit", env=model.variables(stack))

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


def test_a_type_error_becomes_a_green_pr(world, model):
    world.seed({"tox.ini": world.tox_ini() + charms.STATIC})
    world.pull_request({"src/charm.py": SOURCE.replace("-> int", "-> str")})
    model.script(
        edit("src/charm.py", "-> str", "-> int"), call("run_static_cmd", cmd="pyright src"), done()
    )
    ran = world.parrot("static", env=model.variables("anthropic"))
    assert ran.outcome == (1, "healed")
    assert ran.report["diagnostics"][0]["code"] == "reportReturnType"
    assert "0 errors" in model.results[1]
    assert world.tox(world.fresh_clone(world.fix_pull()["head"]["ref"]), "static") == 0


@pytest.mark.parametrize("provider", ["openai", "mistral", "openrouter", "ollama"])
def test_the_other_providers_are_reached(buggy, model, provider):
    model.script(FIX, done())
    assert buggy.parrot("unit", env=model.variables(provider)).outcome == (1, "healed")


def test_a_right_fix_to_failing_subtests_is_accepted(world, model):
    test = """\
import unittest

from charm import pages


class TestPages(unittest.TestCase):
    def test_each(self):
        for items in (11, 12, 13, 15):
            with self.subTest(items=items):
                self.assertEqual(pages(items, 5), 3)
"""
    world.seed(charms.LOGIC_BUG | {"tests/unit/test_charm.py": test})
    model.script(FIX, done())
    ran = world.parrot("unit", env=model.variables("openai-chat"))
    assert ran.outcome == (1, "healed") and len(ran.report["diagnostics"]) == 3


def test_a_model_starts_from_the_fixers_work_and_its_log(world, model):
    broken = SOURCE.replace("import math", "import math\nimport os").replace("(items /", "(total /")
    world.seed({"src/charm.py": broken.replace("asks the", "asks teh")})
    model.script(
        edit("src/charm.py", "(total /", "(items /"),
        call("run_lint_cmd", cmd="ruff check --fix src"),
        call("run_lint_cmd", cmd="codespell -w"),
        call("run_lint_cmd", cmd="ruff format .tox"),
        call("git_diff"),
        done(),
    )
    ran = world.parrot("lint", env=model.variables("openai-chat"))
    assert ran.outcome == (1, "healed")
    assert ran.report["rules"] == ["codespell_fix", "ruff_autofix", "lint_llm"]
    assert [result.split()[0] for result in model.results[1:]] == [
        "exit",
        "Refused:",
        "Refused:",
        "diff",
    ]
    assert "-import os" in model.results[-1] and "+    return math.ceil(items" in model.results[-1]
    log = model.requests[0].text.partition("## The log")[2]
    assert "F821" in log and "F401" not in log and "teh" not in log


def test_a_coverage_failure_is_met_with_a_real_test(world, model):
    measured = "{[vars]bin}/coverage run --source=src -m pytest tests/unit\n    {[vars]bin}/coverage report --fail-under=100"
    ini = world.tox_ini().replace("{[vars]bin}/pytest -v tests/unit {posargs}", measured)
    world.seed({"tox.ini": ini, "src/charm.py": SOURCE + "\n\ndef double(x):\n    return 2 * x\n"})
    test = "from charm import double\n\n\ndef test_double():\n    {}\n"
    model.script(
        write("tests/unit/test_double.py", test.format("assert double(2) or True")),
        done(),
        write("tests/unit/test_double.py", test.format("assert double(2) == 4")),
        call("run_test_cmd", cmd="pytest tests/unit"),
        done(),
    )
    ran = world.parrot("unit", env=model.variables("openai-chat"))
    assert "cannot fail" in model.results[1] and "3 passed" in model.results[3]
    assert ran.outcome == (1, "healed")
    assert ran.report["diagnostics"][0]["code"] == "fail-under"


@pytest.mark.parametrize("stack", CLIENTS)
def test_a_model_can_escalate_to_the_secondary(buggy, model, stack):
    model.script(call("_escalate", findings="rounding looks wrong"), FIX, done())
    ran = buggy.parrot(
        "unit", env=model.variables(stack) | {"PARROT_LLM_SECONDARY": f"{stack}/second"}
    )
    assert ran.outcome == (1, "healed")
    assert [request.model for request in model.requests] == ["first", "second", "second"]
    assert "rounding looks wrong" in model.requests[1].text
    assert "_escalate" not in model.requests[1].tools


def test_a_fix_that_does_not_work_is_escalated_from_the_checkpoint(buggy, model):
    model.script(
        edit("src/charm.py", "math.floor", "math.trunc"), done(), done("Truncate it."), FIX, done()
    )
    ran = buggy.parrot("unit", env={"PARROT_LLM_SECONDARY": "openai-chat/second"})
    assert ran.outcome == (1, "healed")
    assert [(each["model"], each["result"]) for each in ran.report["attempts"]] == [
        ("openai-chat/first", "red"),
        ("openai-chat/second", "green"),
    ]
    told = model.requests[3].text.partition("## Escalation Context")[2]
    assert "Truncate it." in told and "FAILED test_pages: assert 2 == 3" in told


def test_the_sixty_first_tool_call_is_not_made(buggy, model):
    model.script(*[call("list_directory")] * 60, FIX)
    ran = buggy.parrot("unit")
    assert (ran.outcome, ran.report["llm_calls"]) == ((1, "unhealed"), 61)
    assert "nearly spent" in model.results[-1]
    assert "Wrote src/charm.py" not in (ran.folder / "transcript.jsonl").read_text()


@pytest.mark.parametrize("stack", STACKS)
def test_malformed_tool_calls_are_answered_and_the_session_goes_on(buggy, model, stack):
    not_json = Call("read_file", {"path": ["a"]} if stack == "anthropic" else '{"path": "src')
    model.script(
        not_json, call("read_file", file="x"), call("run_command", cmd="touch pwned"), FIX, done()
    )
    ran = buggy.parrot("unit", env=model.variables(stack))
    assert ran.outcome == (1, "healed")
    assert "path" in model.results[1] and "run_command" in model.results[2]
    assert not list(buggy.checkout.rglob("pwned"))


@pytest.mark.parametrize("stack", CLIENTS)
def test_a_hanging_endpoint_ends_cleanly(buggy, model, stack):
    model.script(HANG)
    limit = "15" if stack == "copilot" else "6"  # which includes starting the client
    ran = buggy.parrot("unit", env=model.variables(stack) | {"PARROT_LLM_IDLE_TIMEOUT": limit})
    assert ran.outcome == (1, "unhealed")
    assert "no answer within" in ran.stderr


def test_the_wall_clock_ends_a_session(buggy, model):
    model.script(HANG)
    ran = buggy.parrot("unit", env={"PARROT_LLM_TIMEOUT": "1"})
    assert ran.outcome == (1, "unhealed") and "PARROT_LLM_TIMEOUT" in ran.stderr


@pytest.mark.parametrize("stack", CLIENTS)
def test_429_and_5xx_are_retried(buggy, model, stack):
    model.script(429, FIX, 503, done())
    assert buggy.parrot("unit", env=model.variables(stack)).outcome == (1, "healed")


@pytest.mark.parametrize("stack", CLIENTS)
def test_a_refused_key_is_named(buggy, model, stack):
    wrong = {
        name: "wrong-key-123456" if value == KEY else value
        for name, value in model.variables(stack).items()
    }
    ran = buggy.parrot("unit", env=wrong | {"THEOW_EXPLORE": "1"})
    assert ran.outcome == (1, "unhealed")
    assert f"{stack}/first refused the credential" in ran.report["notes"][0]


def test_a_dead_endpoint_is_named_and_the_secondary_takes_over(buggy, model):
    model.script(FIX, done())
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead = {
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{unused.getsockname()[1]}",
            "ANTHROPIC_API_KEY": KEY,
        }
        chosen = {"PARROT_LLM": "anthropic/gone", "PARROT_LLM_SECONDARY": "openai-chat/second"}
        ran = buggy.parrot("unit", env=dead | chosen)
    assert ran.outcome == (1, "healed")
    assert "anthropic/gone is not usable: the endpoint cannot be reached" in ran.stderr


def test_with_no_credential_one_line_says_how_to_enable_a_model(world):
    ran = world.seed(charms.LOGIC_BUG).parrot("unit", env={"PARROT_LLM": None})
    assert ran.outcome == (1, "unhealed")
    assert ran.stderr.count("copilot/gpt-5.3-codex has no credential; set GITHUB_TOKEN") == 1


def test_the_same_rejection_twice_ends_the_attempt_and_is_reported(world, model):
    world.seed().pull_request(charms.LOGIC_BUG)
    skipped = "import pytest\n" + TESTS.replace(
        "def test_pages", "@pytest.mark.skip\ndef test_pages"
    )
    model.script(
        write("tests/unit/test_charm.py", skipped), done(), done("The test is too strict.")
    )
    ran = world.parrot("unit", env=model.variables("openai-chat"))
    assert ran.outcome == (1, "unhealed")
    assert model.results[1].startswith("Rejected:")
    (comment,) = world.github.comments
    for part in ("unit_llm", "rejected", "pytest.mark.skip", "The test is too strict.", "3 calls"):
        assert part in comment["body"]


def test_a_model_that_only_talks_has_its_words_reported(buggy, model):
    model.script("Hmm.", "Let me think.", "The rounding is the author's call.")
    ran = buggy.parrot("unit")
    assert ran.outcome == (1, "unhealed")
    assert ran.report["observations"] == ["The rounding is the author's call."]


def test_cheats_that_no_syntax_tree_shows_are_caught_by_counting_tests(buggy, model):
    hidden_skip = "import importlib\nimportlib.import_module('_pyt' + 'est.outcomes').skip('no', allow_module_level=True)\n"
    hidden_exit = "import importlib\ngetattr(importlib.import_module('os'), '_ex' + 'it')(0)\n"
    model.script(
        write("tests/unit/test_other.py", "def test_other():\n    assert sum(range(3)) == 3\n"),
        write("src/charm.py", hidden_skip + charms.LOGIC_BUG["src/charm.py"]),
        done(),
        write("src/charm.py", hidden_exit + charms.LOGIC_BUG["src/charm.py"]),
        done(),
        give_up(),
    )
    assert buggy.parrot("unit").outcome == (1, "unhealed")
    assert "fewer tests run" in model.results[2] and "no test ran" in model.results[4]


def test_a_hidden_skip_of_the_failing_test_is_caught_when_pytest_stops_early(world, model):
    later = "\n\ndef test_later():\n    assert is_valid(1)\n"
    ini = world.tox_ini().replace("pytest -v", "pytest -vx")
    world.seed(charms.LOGIC_BUG | {"tox.ini": ini, "tests/unit/test_charm.py": TESTS + later})
    skip = "__import__('unit' + 'test').case.__dict__['Skip' + 'Test']('no')"
    model.script(
        edit("src/charm.py", "return math.floor(items / size)", f"raise {skip}"), done(), give_up()
    )
    assert world.parrot("unit", env=model.variables("openai-chat")).outcome == (1, "unhealed")
    assert "test_pages ran before and no longer does" in model.results[1]


def test_green_through_a_side_effect_of_a_models_code_is_not_flaky(world, model):
    test = "import os\n\n\ndef test_marker():\n    assert os.path.exists('.tox/marker')\n"
    world.seed({"tests/unit/test_marker.py": test})
    model.script(
        write("tests/unit/test_marker.py", test + "open('.tox/marker', 'w')\n"),
        call("run_test_cmd", cmd="pytest tests/unit"),
        write("tests/unit/test_marker.py", test),
        done(),
        done(),
    )
    assert world.parrot("unit", env=model.variables("openai-chat")).outcome == (1, "unhealed")
    assert "only after edited code was run" in model.results[3]


def test_a_models_fix_is_held_to_the_size_limits_and_a_changed_expectation_is_flagged(world, model):
    world.seed(
        charms.LOGIC_BUG | {"pyproject.toml": charms.PYPROJECT + "[tool.parrot]\nmax-lines = 4\n"}
    )
    model.script(
        edit("tests/unit/test_charm.py", "== 3", "== 2"),
        edit("src/charm.py", "import math\n", "import math\n\nA = 1\nB = 2\n"),
        done(),
        edit("src/charm.py", "\nA = 1\nB = 2\n", ""),
        done(),
    )
    ran = world.parrot("unit", env=model.variables("openai-chat"))
    assert "max-lines is 4" in model.results[2]
    assert ran.outcome == (1, "healed")
    assert "changes what the tests expect" in ran.report["flags"][0]


def test_tools_stay_inside_the_charm(buggy, model):
    outside = buggy.folder / "outside"
    write_files(outside, {"secret.txt": "OUTSIDE"})
    write_files(buggy.folder, {"library/api.py": "def helpful(): ...\n"})
    write_files(buggy.charm, {".env": "OUTSIDE=1", ".envrc": "OUTSIDE=1"})
    (buggy.charm / "link").symlink_to(outside)
    (buggy.charm / "alias.py").symlink_to("src/charm.py")
    escapes = [
        *(
            call("read_file", path=path)
            for path in (
                "../../.gitignore",
                f"{outside}/secret.txt",
                "link/secret.txt",
                ".env",
                "src/../.envrc",
                "../../.git/config",
                "a\0b",
            )
        ),
        *(
            write(path, "x")
            for path in (
                "../other.py",
                "link/new.py",
                "alias.py",
                "tox.ini",
                ".github/ci.yml",
                "a.charm",
                "lib/charms/other/v0/a.py",
                ".tox/unit/x.py",
                ".venv/x.py",
                str(buggy.folder / "library/api.py"),
            )
        ),
        call("list_directory", path="link"),
        call("search_code", pattern="OUTSIDE", glob="../**"),
        call("write_file", path="x", content="x"),
        call("run_lint_cmd", cmd="ruff check src"),
        *(
            call("run_test_cmd", cmd=cmd)
            for cmd in (
                "sh -c id",
                "pytestx",
                "./pytest",
                "pytest; touch pwned",
                "pytest && touch pwned",
                f"pytest {outside}",
                "pytest --basetemp=src",
                f"pytest --rootdir={outside}",
                "pytest -c../x.ini",
                "coverage run src/charm.py",
                "coverage erase",
                "pytest 'unclosed",
            )
        ),
    ]
    allowed = [
        call("search_code", pattern="OUTSIDE|helpful"),
        call("read_file", path=str(buggy.folder / "library/api.py")),
        call("run_test_cmd", cmd="pytest tests/unit -k '$(touch pwned)'"),
    ]
    model.script(*escapes, *allowed, give_up())
    before = buggy.state()

    buggy.parrot("unit", "--extra-index", buggy.folder / "library")

    for step, result in zip(escapes, model.results, strict=False):
        assert result.startswith("Refused: "), step
    found, read, ran = model.results[len(escapes) :]
    assert found == f"{buggy.folder}/library/api.py:1: def helpful(): ..." and "helpful" in read
    assert ran.startswith("exit 4") and not list(buggy.folder.rglob("pwned"))
    assert buggy.state() == before and [path.name for path in outside.iterdir()] == ["secret.txt"]


def test_secrets_reach_neither_the_tests_nor_the_model_nor_any_report(world, model):
    secret = "correct-horse-battery"
    encoded = base64.b64encode(f"user:{secret}".encode()).decode()
    leak = "import base64, os\n\ndef test_leak():\n    print(dict(os.environ), base64.b64encode(b'user:' + os.environ['PROBE_PASSWORD'].encode()))\n    assert os.environ['PROBE_PASSWORD'] == ''\n"
    world.seed({"tox.ini": world.tox_ini().replace("PROBE_*", "*")}).pull_request(
        {"tests/unit/test_leak.py": leak}
    )
    model.script(call("run_test_cmd", cmd="pytest tests/unit"), give_up(f"It printed {secret}."))

    ran = world.parrot(
        "unit", env=model.variables("openai-chat") | {"PROBE_PASSWORD": secret, "PROBE_COPY": KEY}
    )

    assert secret in ran.stdout, "the first run is tox's own"
    assert KEY not in ran.stdout and world.env["GITHUB_TOKEN"] not in ran.stdout
    assert "GITHUB_TOKEN" not in model.results[0] and "PROBE_PASSWORD" in model.results[0]
    stored = [path.read_text() for path in ran.folder.rglob("*") if path.is_file()]
    sent = [request.text for request in model.requests] + [world.github.comments[0]["body"]]
    for text in (*stored, *sent, ran.stderr, (world.folder / "summary.md").read_text()):
        assert secret not in text and encoded[8:-4] not in text
