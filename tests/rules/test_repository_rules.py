"""The rules that a repository keeps in `.parrot/rules/`."""

import json
from pathlib import Path

import pytest

from parrot._delivery.hosts import Host
from parrot._delivery.remote import Remote
from parrot._delivery.target import Target
from parrot._rules.library import Library
from parrot._rules.repository_rules import files_in_checkout, files_in_commit
from parrot._runner import parrot
from parrot._state.active_rules import add_the_bases_rules
from parrot._state.change_under_test import ChangeUnderTest
from parrot._workspace.repo import Repo
from support.laptop import charm
from support.repos import commit, git, repository, start_of
from support.world import write_files

PATH = ".parrot/rules/wanted_line.rule.yaml"
RULE = r"""
name: wanted_line
description: Put the wanted text on the line.
collection: lint
when:
  - fact: output
    regex: '^(?P<path>\S+):(?P<line>\d+): wants (?P<wanted>[^\n]+)'
    each: true
then:
  - action: replace_text
    params: {glob: './{path}', line: '{line}', pattern: '^.+$', replacement: '{wanted}'}
"""
# This reports each line `OLD x` of a text file, and wants `NEW x` in its place.
SCRIPT = "! grep -Hn ^OLD *.txt | sed 's/:OLD/: wants NEW/' | grep .\n"


def team_charm(folder=".", script=SCRIPT):
    own = {"envs/lint": script, "a.txt": "OLD one\nkept\nOLD two\n", "b.txt": "OLD three\n"}
    return charm("A = 1\n", folder) | {f"{folder}/{name}": text for name, text in own.items()}


def loaded(home, files):
    library = Library.load(home, parrot.registries)
    library.add_from_repository({Path(path): text.encode() for path, text in files.items()}, "main")
    return library


def with_step(step):
    return f"{RULE.partition('then:')[0]}then: [{json.dumps(step)}]\n"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (with_step({"action": "run_command", "params": {"cmd": "true"}}), "may use only"),
        (with_step({"action": "run_lint_cmd", "params": {"cmd": "ruff"}}), "may use only"),
        (with_step({"action": "write_file", "params": {"path": "a", "content": ""}}), "use only"),
        (with_step({"action": "mine"}), "may use only"),
        (RULE.partition("then:")[0] + "llm_config: {prompt_template: x}", "not have llm_config"),
        (RULE.replace("(?P<", "(?:"), "`each` needs a regex with a named group"),
        ("[", "not valid YAML"),
    ],
)
def test_a_rule_that_asks_for_more_than_built_in_actions_is_named_and_skipped(
    tmp_path, text, reason
):
    write_files(tmp_path, {"actions/mine.py": '@action("mine")\ndef mine():\n    pass\n'})
    library = loaded(tmp_path, {PATH: text})
    (problem,) = library.problems
    assert problem.startswith(f"{PATH}:") and reason in problem
    assert "wanted_line" not in library.rules


@pytest.mark.parametrize("name", ["ruff_autofix", "Ruff-Autofix"])
def test_a_rule_cannot_take_a_shipped_rules_name(tmp_path, name):
    library = loaded(
        tmp_path, {PATH.replace("wanted_line", name): RULE.replace("wanted_line", name)}
    )
    assert "taken by the shipped rule ruff_autofix" in library.problems[0]
    assert all(rule.is_shipped for rule in library.rules.values())


def test_an_action_is_the_built_in_one_even_if_a_python_action_has_its_name(tmp_path):
    write_files(tmp_path, {"actions/mine.py": '@action("run_fixers")\ndef mine():\n    pass\n'})
    library = loaded(tmp_path, {PATH: with_step({"action": "run_fixers"})})
    assert "run_fixers" in library.scripts and library.rules["wanted_line"].scripts == ()


def test_a_commit_and_a_checkout_give_the_same_files_and_no_link_is_followed(tmp_path):
    others = {".parrot/rules/README.md": "Ours.\n", ".parrot/rules/old/a.rule.yaml": RULE}
    root = repository(tmp_path / "repo", {PATH: RULE, **others})
    (root / ".parrot/rules/link.rule.yaml").symlink_to("wanted_line.rule.yaml")
    commit(root, {})
    files = files_in_checkout(root)
    assert files == files_in_commit(Repo(root), "HEAD")
    library = Library.load(tmp_path, parrot.registries)
    library.add_from_repository(files, "main")
    assert [each.split(" ")[:4] for each in library.problems] == [
        [".parrot/rules/link.rule.yaml:1:", "it", "is", "a"],
        [".parrot/rules/old/a.rule.yaml:1:", "only", "a", "file"],
    ]
    assert library.rules["wanted_line"].kept_in == "main"


def test_a_rule_at_the_root_mends_each_finding_in_each_charm(laptop):
    broken = {".parrot/rules/broken.rule.yaml": "["}
    off = {"two/pyproject.toml": '[tool.parrot]\ndisable-rules = ["wanted_line"]\n'}
    repository(laptop.root, team_charm("one") | team_charm("two") | off | broken | {PATH: RULE})
    assert laptop.fix() == 1
    assert (
        laptop.read("one/a.txt") + laptop.read("one/b.txt") == "NEW one\nkept\nNEW two\nNEW three\n"
    )
    assert laptop.read("two/b.txt") == "OLD three\n"
    assert f"`wanted_line` is a repository rule: `{PATH} on main at " in laptop.page
    notes = "\n".join(note for result in laptop.summary.results for note in result.notes)
    assert "skipped .parrot/rules/broken.rule.yaml:2" in notes and "not a rule" not in notes


def test_two_rules_take_turns_on_a_script_whose_findings_parrot_cannot_count(laptop):
    script = f"if grep -q kept a.txt; then echo 'a.txt:2: lacks gone'; exit 1; fi\n{SCRIPT}"
    other = RULE.replace("wanted_line", "other").replace("wants", "lacks")
    rules = {PATH: RULE, ".parrot/rules/other.rule.yaml": other}
    repository(laptop.root, team_charm(script=script) | rules)
    laptop.lint()
    assert (laptop.report["outcome"], laptop.report["rules"]) == (
        "healed",
        ["other", "wanted_line"],
    )
    assert laptop.read("a.txt") == "NEW one\ngone\nNEW two\n"


def test_a_branchs_own_rules_wait_until_they_are_on_the_base(laptop):
    repository(laptop.root, team_charm() | {PATH: RULE.replace("wants", "never")})
    git(laptop.root, "switch", "-c", "feature")
    new = ".parrot/rules/new.rule.yaml"
    commit(laptop.root, {PATH: RULE, new: RULE.replace("wanted_line", "new")})
    assert laptop.lint() == 1 and laptop.report["outcome"] == "unhealed"
    notes = "\n".join(laptop.report["notes"])
    assert f"{new} is not used, because it is not on main yet" in notes
    assert f"{PATH} is used as main has it" in notes

    git(laptop.root, "update-ref", "refs/remotes/origin/main", "HEAD")
    laptop.lint()
    assert laptop.report["outcome"] == "healed" and not laptop.report["notes"]


def test_a_pull_request_is_healed_and_published_with_the_bases_rule_and_not_its_own(world):
    files = {
        "tox.ini": "[testenv:lint]\nskip_install = true\nallowlist_externals = sh\n"
        "commands = sh check.sh\n",
        "pyproject.toml": "[tool.parrot]\nmax-files = 1\n",  # which binds only an LLM
    }
    world.seed(files | {"check.sh": SCRIPT, "a.txt": "kept\n"})
    world.commit({}, root_files={PATH: RULE})
    its_own = RULE.replace("'{wanted}'", "'of the pull request'")
    world.pull_request(
        {"a.txt": "kept\nOLD one\n", "b.txt": "OLD two\n"}, root_files={PATH: its_own}
    )
    ran = world.workflow_run("refs/pull/1/merge").parrot("fix", "--deliver", "patch")
    assert ran.outcome == (1, "healed")

    assert world.workflow_run().parrot("publish", ran.folder).code == 0

    pull = world.fix_pull()
    fixed = world.fresh_clone(pull["head"]["ref"]) / "a.txt"
    assert fixed.read_text() == "kept\nNEW one\n"
    assert f"is a repository rule: `{PATH} on main at " in pull["body"]
    assert "is used as main has it" in pull["body"] + world.github.comments[0]["body"]


def test_a_push_gets_the_default_branchs_rule_though_its_checkout_lacks_that_branch(laptop):
    origin = repository(laptop.root.with_name("origin"), team_charm())
    git(origin, "branch", "feature")
    commit(origin, {PATH: RULE})
    git(origin.parent, "clone", "--depth=1", "--branch=feature", origin.as_uri(), laptop.root)
    start, repo = start_of(laptop.root), Repo(laptop.root)
    target = Target(Host("", "acme/charms", False, ""), start.head, "feature")
    change = ChangeUnderTest(start, repo, target, Remote(repo, target.host, repo))
    library = Library.load(laptop.tmp, parrot.registries)
    assert add_the_bases_rules(library, change, laptop.root) == []
    assert library.rules["wanted_line"].kept_in.startswith("the default branch at ")


@pytest.mark.parametrize("path", [PATH, ".parrot/rules/new.rule.yaml"])
def test_no_fix_may_edit_the_rules(red, path):
    check = red({PATH: RULE, "src/a.py": "BAD = 1\n"})
    verdict = check.review({path: "name: other\n", "src/a.py": "GOOD = 1\n"}, by_llm=True)
    assert verdict.refused_by == "gate" and path in verdict.rejection
    assert not check.site.may_write(path)
