import pytest

from parrot._delivery.feedback import command_in, veto
from parrot._delivery.pull_text import WITHDRAWN
from support.deliveries import LINT, UNIT, healed
from support.github import BOT, MAINTAINER, STRANGER


@pytest.mark.parametrize(
    ("body", "command"),
    [
        ("/parrot skip", "skip"),
        ("  /Parrot\u00a0skip\r\n", "skip"),
        ("Thanks!\r\n\r\n/parrot use `x`:\r\n```\r\nx = 1\r\n```", "use `x`:\n```\nx = 1\n```"),
        ("/parrot: round up", "round up"),
        ("> /parrot skip\n\nWhy?", ""),
        ("Try this:\n```\n/parrot skip\n```", ""),
        ("You can say /parrot skip", ""),
        ("/parrots are loud", ""),
        ("/parrot", ""),
        ("<!-- parrot -->\n/parrot skip", ""),
    ],
)
def test_a_command_starts_a_line_that_is_neither_quoted_nor_code(body, command):
    assert command_in(body) == command


def test_a_closed_fix_stays_out_of_later_prs_and_a_new_failure_is_fixed(world, send):
    send(LINT)
    world.github.close_pull(world.fix_pull())
    lint, unit = send(LINT, UNIT)
    _, pull = world.github.fix_pulls
    assert lint.left_alone and unit.pr_url and world.changed_by(pull) == ["b.py"]
    assert len(world.commits_of(pull)) == 1
    assert send(healed("lint", "a.py", finding="F401"))[0].pr_url == pull["html_url"]


def test_only_a_maintainer_can_refuse_skip_or_guide(world, jobs):
    def reason():
        with jobs.branch_state() as state:
            return veto(state.feedback(state.fix_pulls("open", "closed")), LINT)

    jobs.send(LINT)
    github, pull = world.github, world.fix_pull()
    github.close_pull(pull)
    github.add_comment(1, "/parrot try again", STRANGER)
    assert "pull request 2, was closed" in reason()

    pull["user"] = STRANGER
    github.add_comment(1, "/parrot skip", STRANGER)
    assert reason() == ""

    pull["user"], body = BOT, pull["body"]
    pull["body"] = f"{body}\n{WITHDRAWN}"
    assert reason() == "", "parrot's own close is no refusal"

    pull["body"] = body
    github.add_comment(1, "/parrot Skip this one, please.", MAINTAINER)
    assert "maintainer said `/parrot skip`" in reason()
    assert jobs.send(UNIT)[0].left_alone and github.fix_pulls == [pull]

    github.add_comment(2, "/parrot use two spaces", MAINTAINER)
    assert reason() == ""
