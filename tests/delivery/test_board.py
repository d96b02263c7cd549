"""The fix branch, its PR and the comment, driven with ready-made results: git and gh, no tox."""

import os
import subprocess
from dataclasses import replace

import pytest

from parrot._base.redact import Redactor
from parrot._base.settings import Collection, Deliver, Signing
from parrot._checks.diagnostics import Diagnostic
from parrot._delivery.branch_state import HeadMoved, scratch_branch_state
from parrot._delivery.context import read_target
from parrot._delivery.delivery import Delivery
from parrot._delivery.forges.forge import DeliveryError
from parrot._delivery.pending_comment import PendingComment
from parrot._delivery.tidy import tidy
from parrot._report.result import Outcome, Result, summarise
from parrot._workspace.change import Change, File
from parrot._workspace.checkout import find_checkout
from parrot._workspace.fix import applied
from support.github import MAINTAINER, STRANGER
from support.toolshed import require
from support.world import write_files

FILES = {"a.py": "a=1\n", "b.py": "b=1\n"}
PLAIN = Signing()


@pytest.fixture
def send(world, mocker):
    world.seed().pull_request(FILES)

    def send(*results, signing=PLAIN, form=Deliver.PR):
        mocker.patch.dict(os.environ, world.env)
        target = read_target(world.env)
        with scratch_branch_state(find_checkout(world.checkout), target, signing) as branch_state:
            repo, head = branch_state.remote.repo, branch_state.remote.fetch(target.head)
            stamped = [
                replace(r, head=head, verified_tree=applied(repo, r.fix, head)) for r in results
            ]
            delivery = Delivery(branch_state, stamped, form, Redactor())
            delivery.send()
            return delivery.results

    return send


def healed(collection, name, text=None, finding="E225"):
    files = (File("100644", each.encode()) for each in (FILES[name], text or f"{name[0]} = 1\n"))
    fix = (Change(f"charms/ports/{name}", *files),)
    return Result(
        Outcome.HEALED,
        Collection(collection),
        "ports-k8s",
        charm_path="charms/ports",
        env=collection,
        diagnostics=[Diagnostic(name, 1, finding, "wrong")],
        fix=fix,
        files=summarise(fix),
    )


def passed(result):
    return replace(result, outcome=Outcome.PASSED, fix=(), files=())


LINT, UNIT = healed("lint", "a.py"), healed("unit", "b.py")


def test_fixes_that_were_made_apart_say_so_and_one_that_conflicts_is_left_out(world, send):
    *_, static = send(UNIT, LINT, healed("static", "b.py", "b: int = 1\n"))
    pull, (comment,) = world.fix_pull(), world.github.comments
    assert len(world.commits_of(pull)) == 2 and static.pr_url is None
    assert (
        "`lint for ports-k8s` was verified without the fix for `unit for ports-k8s`" in pull["body"]
    )
    assert (
        "edits the same lines" in " ".join(comment["body"].split())
        and "git apply" in comment["body"]
    )


def test_a_commit_that_is_no_longer_needed_leaves_and_the_last_closes_the_pr(world, send):
    send(LINT, UNIT)
    send(passed(LINT))
    pull = world.fix_pull()
    assert world.commits_of(pull) == ["fix(ports-k8s): make the unit tests pass"]
    assert world.changed_by(pull) == ["b.py"] and "`lint`" not in pull["body"]
    send(passed(UNIT))
    assert pull["state"] == "closed" and "Resolved" in world.github.comments[0]["body"]

    (again,) = send(UNIT)
    assert again.pr_url == world.github.fix_pulls[1]["html_url"], "parrot's own close is not a no"


def test_a_closed_fix_does_not_ride_in_with_another_and_a_new_failure_is_fixed(world, send):
    send(LINT)
    world.github.close_pull(world.fix_pull())
    lint, unit = send(LINT, UNIT)
    _, pull = world.github.fix_pulls
    assert lint.left_alone and unit.pr_url and world.changed_by(pull) == ["b.py"]
    assert len(world.commits_of(pull)) == 1
    assert send(healed("lint", "a.py", finding="F401"))[0].pr_url == pull["html_url"]


def test_a_stranger_can_neither_skip_nor_forge_a_no(world, send):
    send(LINT)
    own = world.fix_pull()
    world.github.close_pull(own)
    own["user"] = STRANGER
    world.github.add_comment(1, "/parrot skip", STRANGER)
    assert send(LINT)[0].pr_url
    world.github.add_comment(1, "/parrot Skip this one, please.", MAINTAINER)
    assert send(UNIT)[0].pr_url is None and len(world.commits_of(world.github.fix_pulls[1])) == 1


def test_a_persons_commit_is_built_on_and_then_blocks_a_new_head(world, send):
    send(LINT)
    branch = world.fix_pull()["head"]["ref"]
    clone = world.fresh_clone(branch)
    world.git("commit", "-q", "--allow-empty", "-m", "mine", cwd=clone)
    world.git("push", "-q", cwd=clone)
    theirs = world.github.tip(branch)

    send(UNIT)
    assert world.github.git("rev-parse", f"{branch}^") == theirs
    assert "`lint`" in world.fix_pull()["body"] and "`unit`" in world.fix_pull()["body"]

    tip = world.github.tip(branch)
    world.synchronize({"README.md": "Hello\n"})
    with pytest.raises(DeliveryError, match="will not overwrite"):
        send(UNIT)
    assert world.github.tip(branch) == tip


def test_jobs_that_cannot_push_at_all_still_share_the_comment(world, send):
    write_files(world.origin, {"hooks/pre-receive": "#!/bin/sh\nexit 1\n"})
    (world.origin / "hooks/pre-receive").chmod(0o755)
    for result in (LINT, UNIT, UNIT):
        send(result, form=Deliver.SUGGEST)
    (comment,) = world.github.comments
    assert len(world.github.reviews) == 2 and comment["body"].count("[fix suggested]") == 2
    assert "Parrot has a fix for 2 of 2" in comment["body"]


def test_the_refs_of_a_deleted_branch_go_when_another_gets_its_first_entry(world, send):
    send(LINT)
    old = world.github.git("for-each-ref", "--format=%(refname)", "refs/parrot").split()
    world.git("checkout", "-q", "main", cwd=world.author)
    world.git("push", "-q", "origin", ":feature", cwd=world.author)
    world.pull_request(FILES, branch="other")
    send(LINT)
    now = world.github.git("for-each-ref", "--format=%(refname)", "refs/parrot").split()
    assert old and now and not set(old) & set(now)


def test_github_signs_for_a_bot_and_the_signature_survives_a_rebuild(world, send):
    send(LINT, UNIT)
    send(UNIT, signing=Signing(signature=True, sign_off=True))
    send(passed(LINT))
    commit = world.github.git("cat-file", "commit", world.fix_pull()["head"]["ref"])
    assert "\ngpgsig " in commit and "Signed-off-by: github-actions[bot] <41898282+" in commit
    assert "signing" not in world.github.git("for-each-ref")

    world.github.user = MAINTAINER
    with pytest.raises(DeliveryError, match="only for the job's own token or an app's"):
        send(LINT, signing=Signing(signature=True))


def test_a_configured_key_signs_and_a_sign_off_names_the_author(world, send):
    send(LINT, signing=Signing(sign_off=True))
    branch, key = world.fix_pull()["head"]["ref"], world.folder / "key"
    assert world.github.git("log", "-1", "--format=%B", branch).endswith(
        "Signed-off-by: parrot <parrot@parrot.invalid>"
    )
    subprocess.run([require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    world.git("config", "gpg.format", "ssh")
    world.git("config", "user.signingkey", key)

    send(UNIT, signing=Signing(signature=True, sign_off=True))

    write_files(
        world.folder, {"signers": f"author@example.com {key.with_suffix('.pub').read_text()}"}
    )
    signers = f"gpg.ssh.allowedSignersFile={world.folder / 'signers'}"
    shown = world.git("-c", signers, "log", "-1", "--format=%G? %ce %B", branch, cwd=world.origin)
    assert shown.startswith("G author@example.com")
    assert shown.endswith("Signed-off-by: Author <author@example.com>")


def test_a_job_for_an_overtaken_commit_leaves_the_newer_fix_alone(world, send):
    world.github.close_pull(world.pull)
    old, new = world.github.tip("feature"), world.commit({"README.md": "Hello\n"})
    world.event("push", {}, "refs/heads/feature", new)
    send(LINT)
    pull = dict(world.fix_pull())
    world.event("push", {}, "refs/heads/feature", old)

    send(replace(LINT, outcome=Outcome.UNHEALED, fix=(), files=()))

    assert world.fix_pull() == pull and world.github.tip(pull["head"]["ref"])
    assert [(each["on"], "not fixed" in each["body"]) for each in world.github.comments] == [
        (new, False),
        (old, True),
    ]


def test_a_run_that_a_push_overtakes_takes_back_its_promise_and_nothing_else(world, send, mocker):
    mocker.patch.dict(os.environ, world.env)
    with scratch_branch_state(
        find_checkout(world.checkout), read_target(world.env), PLAIN
    ) as branch_state:
        pending_comment = PendingComment(branch_state, Redactor())
        pending_comment.announce(UNIT)
        world.synchronize({"README.md": "Hello\n"})
        (lint,) = send(LINT)
        with pytest.raises(HeadMoved):
            Delivery(branch_state, [UNIT], Deliver.PR, Redactor()).send()
        pending_comment.retract(lambda name: True, "the run ended")
    (comment,) = world.github.comments
    assert "on its way" not in comment["body"] and lint.pr_url in comment["body"]
    assert "| `lint` | fixed |" in comment["body"] and "no newer result yet" in comment["body"]


def test_the_fix_for_a_charm_that_is_gone_is_withdrawn(world, send):
    send(LINT)
    world.git("mv", "charms/ports", "charms/renamed", cwd=world.author)
    world.synchronize({})
    send()
    assert world.fix_pull()["state"] == "closed"
    assert "its folder is gone" in world.github.comments[0]["body"]


def closed_event(world):
    """Run the job that a workflow starts when the PR is closed."""
    main = world.github.tip("main")
    world.event("pull_request", {"pull_request": world.pull}, "refs/heads/main", main)
    with scratch_branch_state(
        find_checkout(world.checkout), read_target(world.env), PLAIN
    ) as branch_state:
        tidy(branch_state, None, Redactor())


@pytest.mark.parametrize("is_deleted", [False, True])
def test_merging_the_source_closes_its_fix_pr(world, send, is_deleted):
    send(LINT)
    world.github.merge(world.pull)
    if is_deleted:
        world.github.delete_merged_branch(world.pull)
    closed_event(world)
    pull, (comment,) = world.fix_pull(), world.github.comments
    assert pull["state"] == "closed" and world.github.tip(pull["head"]["ref"]) is None
    assert "its fix PR is closed" in comment["body"] and "Merge" not in comment["body"]


def test_any_later_job_closes_a_reaimed_fix_pr_once_and_keeps_a_persons_commit(world, send):
    send(LINT)
    pull = world.fix_pull()
    clone = world.fresh_clone(pull["head"]["ref"])
    world.git("commit", "-q", "--allow-empty", "-m", "mine", cwd=clone)
    world.git("push", "-q", cwd=clone)
    world.github.merge(world.pull)
    world.github.delete_merged_branch(world.pull)
    assert (pull["state"], pull["base"]["ref"]) == ("open", "main")
    world.event("push", {}, "refs/heads/main", world.github.tip("main"))

    send(passed(LINT))
    assert pull["state"] == "closed" and world.github.tip(pull["head"]["ref"])

    pull["state"] = "open"
    send(passed(LINT))
    assert pull["state"] == "open", "a person has reopened it"


@pytest.mark.parametrize("when", ["before", "before a push's run", "as the PR is opened"])
def test_a_merge_during_healing_leaves_no_fix_pr_open(world, send, when):
    def merge(method, path):
        if method == "POST" and path.endswith("/pulls"):
            world.github.merge(world.pull)

    if when == "before a push's run":
        world.event("push", {}, "refs/heads/feature", world.github.tip("feature"))
    if when.startswith("before"):
        world.github.merge(world.pull)
    world.github.interceptors.append(merge)
    with pytest.raises(DeliveryError, match="has been merged"):
        send(LINT)
    states = [pull["state"] for pull in world.github.fix_pulls]
    assert states == ([] if when.startswith("before") else ["closed"])
    assert "has a patch to apply" in world.github.comments[0]["body"]


def test_a_protected_branch_keeps_its_fix_pr_when_it_is_merged(world, send):
    send(LINT)
    world.github.protected.add("feature")
    world.github.merge(world.pull)
    closed_event(world)
    assert world.fix_pull()["state"] == "open"


def test_a_push_that_times_out_is_retried(world, send):
    hook = """#!/bin/sh
        grep -q refs/heads/ && mkdir once || exit 0
        echo "Unable to determine if workflow can be created or updated due to timeout"; exit 1
    """
    write_files(world.origin, {"hooks/pre-receive": hook})
    (world.origin / "hooks/pre-receive").chmod(0o755)
    assert send(LINT)[0].pr_url and (world.origin / "once").exists()


def test_a_locked_conversation_is_named_with_the_address_of_the_fix(world, send):
    world.github.locked.add(1)
    with pytest.raises(DeliveryError, match="unlock it") as error:
        send(LINT)
    assert world.fix_pull()["html_url"] in str(error.value) and "write" not in str(error.value)


def test_what_people_write_in_the_fix_pr_is_kept(world, send):
    send(LINT)
    pull = world.fix_pull()
    pull["title"] = "style: my title"
    pull["body"] = f"Read this first.\n\n{pull['body']}\nAnd this.".replace("\n", "\r\n")
    send(UNIT)
    assert pull["title"] == "style: my title" and pull["body"].count("Merge this") == 1
    assert pull["body"].startswith("Read this first.\n\nMerge this to fix 2 failing checks")
    assert pull["body"].endswith("And this.")

    pull["body"] = pull["body"].replace("Merge this to", "Ask me before you merge this to")
    send(passed(LINT))
    assert "Ask me before" in pull["body"] and pull["body"].count("Merge this to fix 1") == 1


def test_a_fix_pr_that_a_person_opened_keeps_their_words(world, send):
    send(LINT)
    pull = world.fix_pull()
    pull.update(title="Opened by hand", body="My own words.", user=MAINTAINER)
    send(UNIT)
    assert pull["title"] == "Opened by hand" and pull["body"].startswith("My own words.")


def test_only_the_comment_of_the_tokens_own_account_is_edited(world, send):
    world.github.user = {"login": "healer[bot]", "type": "Bot", "id": 7}
    authors = (MAINTAINER, {"login": "summariser[bot]", "type": "Bot", "id": 8})
    copies = [dict(world.github.add_comment(1, "<!-- parrot -->\nA copy", a)) for a in authors]
    send(LINT)
    send(UNIT)
    *others, own = world.github.comments
    assert others == copies and "Parrot fixed 2 of 2" in own["body"]


def test_the_branch_says_whether_an_llm_may_have_written_any_of_it(world, send):
    suite = replace(healed("itest", "b.py"), env="", suite="test_b.py")
    for result, expected in (
        (LINT, False),
        (replace(UNIT, by_llm=True), True),
        (passed(UNIT), False),
        (suite, True),
    ):
        send(result)
        with scratch_branch_state(
            find_checkout(world.checkout), read_target(world.env), PLAIN
        ) as branch_state:
            assert branch_state.stack().has_llm_code is expected
