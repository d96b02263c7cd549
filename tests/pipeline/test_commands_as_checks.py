"""Whole runs on checks that are not tox envs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from parrot._base.errors import SetupError
from parrot._base.options import Collection, CommandCheck, Deliver
from parrot._checks.charm_folders import Layout
from parrot._ci.job_commands import is_run_by
from parrot._pipeline import green_path
from parrot._pipeline.request import OneCheck, Request
from support.actions import Job, failed, tox_output
from support.laptop import RULE, charm, reporting
from support.repos import repository
from support.runner import InProcessActionRun
from support.scripted import scripted_environ
from support.toolshed import require
from support.world import write_files

ROOT_CHECK = '[checks.words]\ncommand = "sh words.sh"\n'
EVERYWHERE = reporting("UGLY").replace("src/*.py", "charms/*/src/*.py")
ANY_CHARM = RULE.format(env="lint", word="UGLY").replace("src/*.py", "**/src/*.py")


def without_tox(source, **more):
    files = {"charmcraft.yaml": "name: ports\n", "src/a.py": source}
    return files | {"lint.sh": reporting("UGLY"), "unit.sh": reporting("WRONG")} | more


MAKEFILE = (
    "lint:\n\tsh lint.sh\nunit:\n\tsh unit.sh\nstatic:\n\tcharmcraft pack\ndeploy:\n\tfalse\n"
)


def outcomes(report):
    return [(each["charm_path"], each["env"], each["outcome"]) for each in report["checks"]]


def test_a_command_is_healed_with_no_tox_and_is_named_as_it_was_given(laptop):
    repository(laptop.root, without_tox("UGLY = 1\n"))
    laptop.environ["PATH"] = "/usr/bin:/bin"
    assert laptop.lint(command="true && sh lint.sh") == 1
    assert (laptop.report["outcome"], laptop.read("src/a.py")) == ("healed", "OK = 1\n")
    assert laptop.report["command"] == "true && sh lint.sh"
    assert "- `true && sh lint.sh` passes" in laptop.page and "tox" not in laptop.page


def test_a_passing_command_keeps_its_own_output(laptop, capfd):
    repository(laptop.root, without_tox("A = 1\n"))
    assert laptop.lint(command="echo out; echo err >&2") == 0
    out, err = capfd.readouterr()
    assert (out, err.splitlines()[0]) == ("out\n", "err")


def test_the_report_of_a_passing_command_has_no_secret(laptop):
    repository(laptop.root, without_tox("A = 1\n"))
    check = OneCheck(Collection.LINT, laptop.root, command="KEY=hunter2hunter2 true")
    environ = laptop.environ | {"OUR_TOKEN": "hunter2hunter2"}
    assert green_path.run(Request(check, Deliver.PATCH, laptop.out), environ) == 0
    assert "hunter" not in json.dumps(laptop.report) + laptop.page


def test_a_commands_fix_must_not_break_the_charms_tox_envs(laptop):
    files = charm("UGLY = 1\n") | {"./envs/unit": "grep UGLY src/a.py", "own.sh": reporting("UGLY")}
    repository(laptop.root, files)
    assert (laptop.lint(command="sh own.sh"), laptop.report["outcome"]) == (1, "unhealed")
    assert "it breaks tox -e unit" in laptop.page


def test_fix_finds_the_recipes_but_runs_none_that_packs(laptop):
    repository(laptop.root, without_tox("UGLY = 1\nWRONG = 2\n", Makefile=MAKEFILE))
    assert laptop.fix() == 1 and laptop.read("src/a.py") == "OK = 1\nOK = 2\n"
    assert outcomes(laptop.report) == [(".", "lint", "healed"), (".", "unit", "healed")]
    assert "`make static` was not run: it packs" in laptop.report["notes"][0]
    assert "with or without" not in laptop.page


@pytest.mark.parametrize("glob", ["Makefile", "lint.sh"])
def test_no_fix_may_edit_what_defines_the_check(laptop, glob):
    cheat = RULE.format(env="lint", word="UGLY").replace("src/*.py", glob)
    cheat = cheat.replace('pattern: "UGLY"', 'pattern: "UGLY|sh lint.sh"').replace('"OK"', '"true"')
    write_files(laptop.root.parent, {"rules/lint_rule.rule.yaml": cheat})
    repository(laptop.root, without_tox("UGLY = 1\n", Makefile=MAKEFILE))
    assert (laptop.lint(), laptop.report["outcome"]) == (1, "unhealed")


@pytest.mark.parametrize("command", ["no-such-checker src", "make lint"])
def test_a_program_that_is_missing_is_a_set_up_error(laptop, command):
    repository(laptop.root, without_tox("A = 1\n", Makefile="lint:\n\tno-such-checker src\n"))
    assert laptop.lint(command=command) == 2
    assert "calls no-such-checker, which is not on PATH" in laptop.report["obstacle_reason"]


def test_a_missing_program_that_the_check_does_without_hides_no_finding(laptop):
    repository(laptop.root, without_tox("UGLY = 1\n"))
    laptop.lint(command="no-such-banner || true; sh lint.sh")
    assert laptop.report["outcome"] == "healed"


def test_a_check_that_the_folder_lacks_is_named(laptop):
    repository(laptop.root, without_tox("A = 1\n", Makefile="unit:\n\ttrue\n"))
    with pytest.raises(SetupError, match=r"no check named lint; give --command, or .* unit"):
        laptop.lint()


def test_a_wrong_table_fails_fix_and_does_not_lose_its_checks_unseen(laptop):
    repository(laptop.root, charm("A = 1\n") | {"parrot.toml": "[checks.docs]\ncmd = 'false'\n"})
    assert laptop.fix() == 2 and "has no key 'cmd'" in laptop.page


@pytest.mark.parametrize(
    ("file", "table"),
    [
        ("pyproject.toml", "tool.parot.checks.a"),
        ("pyproject.toml", "tool.parrot.check.a"),
        (".parrot.toml", "checks.a"),
    ],
)
def test_a_misspelt_table_of_checks_is_not_taken_for_a_pass(laptop, file, table):
    repository(laptop.root, charm("A = 1\n") | {file: f"[{table}]\ncommand = 'false'\n"})
    assert laptop.fix() == 2 and file in laptop.page


def test_a_check_that_asks_git_is_said_to_fail_until_the_fix_is_committed(laptop):
    repository(laptop.root, without_tox("A = 1\n", made="old\n"))
    laptop.lint(command="cp src/a.py made && git diff --exit-code")
    assert (laptop.report["outcome"], laptop.read("made")) == ("healed", "A = 1\n")
    assert "Commit those before you run it again" in laptop.page


def test_a_misspelt_capture_is_not_written_into_a_file(laptop):
    rule = RULE.format(env="lint", word="UGLY").replace('"OK"', '"{wantd}"')
    rule = rule.replace('contains: "UGLY is here"', 'regex: "(?P<wanted>X001)"')
    write_files(laptop.root.parent, {"rules/lint_rule.rule.yaml": rule})
    repository(laptop.root, without_tox("UGLY = 1\n"))
    laptop.lint(command="sh lint.sh")
    assert laptop.report["outcome"] == "unhealed" and "write {wanted}" in laptop.page


@pytest.mark.matrix
@pytest.mark.parametrize("command", ["curl -fsS URL", "terraform init -no-color", "tofu init"])
def test_a_real_programs_outage_is_retried(laptop, busy_server, command):
    require(command.split()[0])
    repository(laptop.root, {"main.tf": f'module "m" {{\n  source = "{busy_server}/m.zip"\n}}\n'})
    laptop.environ |= {"CHECKPOINT_DISABLE": "1", "no_proxy": "127.0.0.1"}
    laptop.lint(command=command.replace("URL", busy_server))
    assert [each["rule"] for each in laptop.report["attempts"]] == ["transient_retry"] * 3


@pytest.fixture
def busy_server():
    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def monorepo(laptop):
    def make(**more):
        write_files(laptop.root.parent, {"rules/lint_rule.rule.yaml": ANY_CHARM})
        files = charm("UGLY = 1\n", "charms/a") | {"charms/a/envs/lint": "true"}
        repository(laptop.root, files | {"parrot.toml": ROOT_CHECK, "words.sh": EVERYWHERE} | more)
        laptop.fix(Deliver.PATCH)
        return next(each for each in laptop.summary.results if each.env == "words")

    return make


def test_a_check_of_the_root_heals_a_charms_file_and_is_held_to_that_charms_checks(monorepo):
    result = monorepo()
    assert (result.outcome, result.charm_path) == ("healed", ".")
    assert "tox -e unit passes in charms/a" in result.verified


def test_a_charms_check_that_needs_its_own_fix_is_not_said_to_pass_by_the_roots(monorepo):
    result = monorepo(**{"charms/a/src/b.py": "WRONG = 1\n"})
    assert "tox -e unit passes with the other fixes in charms/a" in result.verified


def test_a_fix_for_the_root_that_breaks_a_charm_is_left_out(monorepo):
    result = monorepo(**{"charms/a/envs/unit": "grep UGLY src/a.py"})
    assert (result.outcome, result.fix) == ("unhealed", ())
    assert any("in charms/a, it breaks tox -e unit" in note for note in result.notes)


def test_a_red_check_of_the_root_is_not_taken_for_the_charms_own_of_that_name(laptop):
    repository(laptop.root, charm("A = 1\n") | charm("UGLY = 1\n", "a") | {"./envs/lint": "false"})
    laptop.root /= "a"
    laptop.lint(Deliver.PATCH)
    assert "tox -e lint fails with or without this fix in the root" in laptop.report["verified"]


def test_a_charm_is_set_up_before_it_judges_a_fix_for_the_root(laptop):
    write_files(laptop.root.parent, {"rules/lint_rule.rule.yaml": ANY_CHARM})
    files = charm("UGLY = 1\n", "charms/a") | {"words.sh": EVERYWHERE}
    files["charms/a/parrot.toml"] = 'setup = ["touch ready"]\n'
    files["charms/a/envs/unit"] = "[ -e ready ] && grep UGLY src/a.py"
    repository(laptop.root, files)
    laptop.lint(command="sh words.sh")
    assert laptop.read("charms/a/src/a.py") == "UGLY = 1\n"
    assert laptop.report["outcome"] == "unhealed" and "it breaks tox -e unit" in laptop.page


def test_a_charms_protect_holds_against_a_check_of_the_root(monorepo):
    result = monorepo(**{"charms/a/pyproject.toml": '[tool.parrot]\nprotect = ["src"]\n'})
    assert result.outcome == "unhealed"


def test_the_roots_protect_holds_in_a_charm(laptop):
    files = charm("UGLY = 1\n", "charms/a") | {"parrot.toml": 'protect = ["charms/*/src"]\n'}
    repository(laptop.root, files)
    assert (laptop.fix(), laptop.report["outcome"]) == (1, "unhealed")


@pytest.mark.parametrize(
    ("files", "folders"),
    [
        ({"justfile": "lint:\n", "charms/a/charmcraft.yaml": ""}, ["."]),
        ({"justfile": "lint:\n", "a/charmcraft.yaml": "", "a/tox.ini": ""}, ["a"]),
        ({"tox.ini": "", "a/charmcraft.yaml": "", "a/Makefile": "lint:\n"}, ["."]),
        ({"parrot.toml": ROOT_CHECK, "a/charmcraft.yaml": "", "a/Makefile": "lint:\n"}, [".", "a"]),
        ({"tox.ini": "", "charmcraft.yaml": "", "tests/x/parrot.toml": ROOT_CHECK}, ["."]),
    ],
)
def test_the_folders_with_checks(files, folders):
    layout = Layout(files, lambda path: files[path].encode() if path in files else None)
    assert layout.folders_with_checks() == folders


@pytest.mark.parametrize(
    ("script", "command", "expected"),
    [
        ("promtool check rules a.yaml", "export A=1 && promtool check rules a.yaml", True),
        ("git diff --exit-code", "(cd docs && ./generate) && git diff --exit-code", True),
        ("if ! cmp a b; then\n  exit 1\nfi", "if ! cmp a b; then exit 1; fi", True),
        ("if ! deploy; then\n  exit 1\nfi", "if ! cmp a b; then exit 1; fi", False),
        ("uv sync\n./deploy", "uv sync && uv run lint", False),
    ],
)
def test_a_step_is_matched_by_the_command_that_gives_the_verdict(script, command, expected):
    assert is_run_by(script, CommandCheck("own", command)) is expected


@pytest.fixture
def ci(world):
    """A PR that breaks the root's check, which prints nothing that parrot can parse."""
    world.env["PATH"] = f"{world.folder}/bin:{world.env['PATH']}"
    scripted_environ(world.folder)
    write_files(world.home, {"rules/lint_rule.rule.yaml": ANY_CHARM})
    script = "! grep -q UGLY charms/*/src/*.py || { echo 'UGLY is here'; exit 1; }\n"
    files = charm("OK\n", "charms/ports") | {"charms/ports/envs/lint": "true"}
    world.commit({}, root_files=files | {"parrot.toml": ROOT_CHECK, "words.sh": script})
    world.pull_request({"src/a.py": "UGLY\n"})
    return world


def test_a_failed_job_leads_to_its_command_and_to_one_fix_pr(ci):
    def job(checkout=None, **inputs):
        ci.workflow_run(checkout, **ci.github.actions.runs[501])
        return InProcessActionRun(ci, inputs | {"keep-green": "true"})

    ci.after_ci(failed("words", "pip install x\nsh 'words.sh' # the words", "UGLY is here"))
    heal = job(job(mode="explain").outputs["ref"], mode="fix", deliver="patch")
    assert job(mode="publish", **{"output-dir": heal.uploaded["path"]}).code == 0
    assert heal.outputs["outcome"] == "healed" and ci.changed_by(ci.fix_pull()) == ["src/a.py"]
    assert "`sh words.sh`" in ci.fix_pull()["body"]

    ci.synchronize({"src/a.py": "OK\n"})
    InProcessActionRun(ci.after_ci(Job("words")), {"mode": "explain"})
    assert ci.fix_pull()["state"] == "closed"


@pytest.mark.parametrize(("more", "outcome"), [("", "unhealed"), ("\n./deploy", "passed")])
def test_a_check_is_called_unreproduced_only_if_it_was_all_of_the_step(ci, more, outcome):
    ci.synchronize({"src/a.py": "OK\n"})
    job = failed("words", f"sh words.sh{more}", "no cloud")
    ran = ci.after_ci(job, checkout="refs/pull/1/merge").parrot("fix", "--deliver", "patch")
    assert outcomes(ran.report) == [(".", "words", outcome)] and ran.code == 1


def test_a_job_is_matched_to_a_check_that_the_base_has_gained_since_the_pr_began(ci):
    ci.git("checkout", "-q", "main", cwd=ci.author)
    ci.commit({}, root_files={"parrot.toml": ROOT_CHECK.replace("sh words", "bash words")})
    ci.git("checkout", "-q", "feature", cwd=ci.author)
    ci.after_ci(failed("words", "bash words.sh", "UGLY is here"))
    assert InProcessActionRun(ci, {"mode": "explain", "keep-green": "true"}).outputs["ref"]


def test_an_actions_findings_lead_to_the_roots_check_but_to_none_that_needs_the_network(ci):
    links = '[checks.links]\ncommand = "[ -d . ] || lychee ."\n'
    ci.commit({}, root_files={"parrot.toml": ROOT_CHECK + links, "words.sh": EVERYWHERE})
    ci.synchronize()
    job = failed("ports / style", "acme/action@v1", "charms/ports/src/a.py:1:1: X001 UGLY is here")
    ran = ci.after_ci(job, checkout="refs/pull/1/merge").parrot("fix", "--deliver", "patch")
    assert [each for each in outcomes(ran.report) if each[0] == "."] == [(".", "words", "healed")]


def test_an_env_that_needs_the_network_is_healed_only_if_it_failed_in_ci(ci):
    fetching = f"[ -e src ] || curl https://example.com\n{reporting('UGLY')}"
    ci.synchronize({"envs/terraform-lint": fetching})
    guessing = ci.parrot("fix", "--deliver", "patch")
    assert "terraform-lint" not in [env for _, env, _ in outcomes(guessing.report)]

    finding = "src/a.py:1:1: X001 UGLY is here"
    output = tox_output("terraform-lint", "sh envs/terraform-lint", finding)
    ci.after_ci(failed("tf", "tox -e terraform-lint", output), checkout="refs/pull/1/merge")
    ran = ci.parrot("fix", "--deliver", "patch")
    assert outcomes(ran.report) == [("charms/ports", "terraform-lint", "healed")]


@pytest.mark.matrix
def test_publish_takes_the_roots_checks_from_the_base(world):
    world.env["PATH"] = f"{world.folder}/bin:{world.env['PATH']}"
    scripted_environ(world.folder)
    write_files(world.home, {"rules/lint_rule.rule.yaml": ANY_CHARM})
    world.commit({}, root_files=charm("OK\n", "charms/ports") | {"charms/ports/envs/lint": "true"})
    only_in_the_pr = {"parrot.toml": ROOT_CHECK, "words.sh": EVERYWHERE}
    world.pull_request({"src/a.py": "UGLY\n"}, root_files=only_in_the_pr)
    ran = world.parrot("fix", "--deliver", "patch")
    assert (".", "words", "healed") in outcomes(ran.report)
    published = world.parrot("publish", ran.folder)
    assert "no checks of its own on the base branch" in published.stderr
    assert world.github.fix_pulls == []


@pytest.mark.matrix
def test_the_action_takes_a_command_and_tidies_up_under_its_name(ci):
    inputs = {"collection": "lint", "command": "true; sh words.sh", "charm-path": "."}
    red = InProcessActionRun(ci, inputs)
    assert (red.code, red.outputs["outcome"]) == (1, "healed")
    report = json.loads((ci.checkout / red.uploaded["path"] / "report.json").read_text())
    assert report["command"] == inputs["command"]

    ci.synchronize({"src/a.py": "OK\n"})
    assert InProcessActionRun(ci, inputs).code == 0 and ci.fix_pull()["state"] == "closed"
