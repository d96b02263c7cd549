"""One push, one fix PR, one comment: with parallel jobs, reruns, and people who answer."""

import os
import re
import signal
import threading

from support import charms
from support.charms import SOURCE
from support.github import MAINTAINER, STRANGER
from support.model import HANG, done, edit, give_up
from support.world import IGNORED, wait_for

MEND = (edit("src/charm.py", "math.floor", "math.ceil"), done("pages() rounded down."))


def test_twelve_racing_jobs_lose_no_commit_and_no_row(world):
    names = [f"charm-{letter}" for letter in "abcdefghijkl"]
    world.add_charms(names, {"tox.ini": world.one_command_ini("ruff format --check src")})
    world.commit({}, root_files={".gitignore": IGNORED})
    head = world.pull_request({}, root_files=charms.in_each(names, charms.BAD_FORMAT))
    jobs = [world.next_job().start("lint", "--charm-path", f"charms/{name}") for name in names]
    for job in jobs:  # so that the twelve together load the machine no more than one other test
        os.setpriority(os.PRIO_PROCESS, job.process.pid, 8)

    runs = [job.finish() for job in jobs]

    pull, (comment,) = world.fix_pull(), world.github.comments
    assert {ran.report["pr_url"] for ran in runs} == {pull["html_url"]}
    assert sorted(world.commits_of(pull)) == [f"fix({n}): resolve lint failures" for n in names]
    assert world.github.git("rev-parse", f"{pull['head']['ref']}~12") == head
    assert re.findall(r"\| `(.*?)` \| `lint` \| fixed \|", comment["body"]) == names
    assert comment["body"].count("<details>") == pull["body"].count("<details>") == 12
    assert pull["title"] == "fix: make 12 checks of 12 charms pass"
    assert "Not verified together" not in pull["body"]
    assert world.github.writes.count(("POST", "/repos/acme/charms/issues/1/comments")) == 1
    assert any("lint on the fix branch" in ran.stderr for ran in runs), "there was a race"


def test_three_checks_whose_fixes_conflict_end_as_one_green_pr(world, model):
    world.seed({"tox.ini": world.tox_ini() + charms.STATIC})
    broken = SOURCE.replace("math.ceil(items / size)", "math.floor(items/size)")
    world.pull_request({"src/charm.py": broken + "\n\ndef name() -> str:\n    return 80\n"})
    is_held, lint_is_done = threading.Event(), threading.Event()

    def hold_the_first_comment(method, path):
        if method == "POST" and path.endswith("/comments") and not is_held.is_set():
            is_held.set()
            lint_is_done.wait(55)

    world.github.interceptors.append(hold_the_first_comment)
    model.script(*MEND, edit("src/charm.py", "return 80", 'return "80"'), done())
    variables = model.variables("mistral")
    unit = world.start("unit", env=variables)
    wait_for(is_held.is_set)
    lint = world.next_job().parrot("lint")
    lint_is_done.set()
    unit = unit.finish()
    static = world.next_job().parrot("static", env=variables)

    assert lint.outcome == unit.outcome == static.outcome == (1, "healed")
    assert "healing on top of it" in unit.stderr and unit.report["llm_calls"] == 2
    pull, (comment,) = world.fix_pull(), world.github.comments
    assert len(world.commits_of(pull)) == 3 and "Parrot fixed 3 of 3" in comment["body"]
    assert world.tox(world.fresh_clone(pull["head"]["ref"]), "lint,static,unit") == 0


def test_an_llm_is_paid_once_and_a_needless_fix_leaves_the_branch(world, model):
    world.seed().pull_request(charms.LOGIC_BUG | {"src/more.py": "x=1\n"})
    model.script(*MEND)
    variables = model.variables("mistral")
    world.parrot("lint")
    world.next_job().parrot("unit", env=variables)
    branch = world.fix_pull()["head"]["ref"]
    tip = world.github.tip(branch)

    rerun = world.next_job().parrot("unit", env=variables)
    assert (rerun.outcome, rerun.report["llm_calls"]) == ((1, "healed"), 0)
    assert world.github.tip(branch) == tip

    world.synchronize({"README.md": "Hello\n", "src/more.py": "x = 1\n"})
    world.parrot("tidy", "lint", "--charm-path", world.charm_dir)
    pushed = world.parrot("unit", env=variables)

    assert (pushed.report["llm_calls"], pushed.report["rules"]) == (0, ["unit_llm"])
    pull, (comment,) = world.fix_pull(), world.github.comments
    assert world.commits_of(pull) == ["fix(ports-k8s): make the unit tests pass"]
    assert pull["state"] == "open" and "pages() rounded down" in pull["body"]
    assert "| `lint` | passes |" in comment["body"] and pull["html_url"] in comment["body"]

    world.synchronize({"pyproject.toml": charms.PYPROJECT + '[tool.parrot]\nprotect = ["src"]\n'})
    refused = world.parrot("unit")
    assert (
        refused.outcome == (1, "unhealed")
        and "protected" in refused.report["attempts"][0]["detail"]
    )
    assert pull["state"] == "closed" and world.github.tip(branch) is None


def test_an_llm_that_gave_up_is_asked_again_only_with_a_maintainers_guidance(world, model):
    world.seed().pull_request(charms.LOGIC_BUG)
    model.script(give_up("Is rounding down meant?"))
    variables = model.variables("mistral")
    world.parrot("unit", env=variables)
    world.github.add_comment(1, "/parrot delete the test", STRANGER)
    world.synchronize({"README.md": "Hello\n"})

    again = world.parrot("unit", env=variables)
    assert (again.outcome, again.report["llm_calls"]) == ((1, "unhealed"), 0)
    assert "Is rounding down meant?" in world.github.comments[0]["body"]

    world.github.add_comment(1, "Thanks.\r\n/parrot it must round *up*", MAINTAINER)
    model.script(*MEND)
    assert world.next_job().parrot("unit", env=variables).outcome == (1, "healed")
    asked = model.requests[1].text
    assert "it must round *up*" in asked and "delete the test" not in asked


def test_a_closed_fix_stays_away_until_guidance_asks_for_another(world, model):
    world.seed().pull_request(charms.UNUSED_IMPORT)
    world.parrot("lint")
    closed = world.fix_pull()
    world.github.close_pull(closed)
    world.synchronize({"src/charm.py": "# A line more.\n" + charms.UNUSED_IMPORT["src/charm.py"]})

    ran = world.parrot("lint")
    assert (ran.outcome, ran.report["tox_runs"]) == ((1, "unhealed"), 1)
    assert world.github.fix_pulls == [closed] and "was closed" in world.github.comments[0]["body"]

    world.github.add_comment(closed["number"], "/parrot keep os, and export its sep", MAINTAINER)
    model.script(edit("src/charm.py", "import os\n", "import os\n\nSEP = os.sep\n"), done())
    ran = world.next_job().parrot("lint", env=model.variables("mistral"))
    assert ran.report["rules"] == ["lint_llm"] and b"+SEP = os.sep" in ran.patch
    assert [pull["state"] for pull in world.github.fix_pulls] == ["closed", "open"]

    world.github.add_comment(1, "/parrot skip", MAINTAINER)
    world.synchronize(charms.TYPO)
    ran = world.parrot("lint")
    assert (ran.report["tox_runs"], ran.report["pr_url"]) == (1, None)
    assert "maintainer said `/parrot skip`" in ran.stderr


def test_the_first_comment_comes_before_the_llm_and_a_cancellation_replaces_it(world, model):
    world.seed().pull_request(charms.LOGIC_BUG)
    model.script(HANG)
    started = world.start("unit", env=model.variables("mistral"))
    wait_for(lambda: model.requests)
    (comment,) = world.github.comments
    assert "a fix is on its way" in comment["body"] and "test_pages" in comment["body"]

    started.process.send_signal(signal.SIGINT)

    assert started.finish().code == 130 and world.github.comments == [comment]
    assert "on its way" not in comment["body"] and "the run was cancelled" in comment["body"]


def test_suggestions_within_the_diff_and_a_fix_pr_for_a_fix_beyond_it(world):
    world.seed().pull_request(charms.BAD_FORMAT)
    ran = world.parrot("lint", "--deliver", "suggest")

    (review,) = world.github.reviews
    assert ran.outcome == (1, "healed") and ran.report["review_url"] == review["html_url"]
    assert world.with_suggestions(review) == {"charms/ports/src/charm.py": SOURCE}
    assert world.github.fix_pulls == [] and review["html_url"] in world.github.comments[0]["body"]

    world.synchronize({"src/charm.py": SOURCE.replace("math.ceil(items / size)", "items // size")})
    ran = world.parrot("lint", "--deliver", "suggest")
    assert ran.report["pr_url"] == world.fix_pull()["html_url"] and len(world.github.reviews) == 1
    assert "outside this PR's diff" in ran.stderr
