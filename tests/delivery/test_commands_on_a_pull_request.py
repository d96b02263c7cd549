"""`--deliver suggest` and `parrot tidy`, from the command line to the forge."""

from support import charms
from support.deliveries import LINT


def test_deliver_suggest_posts_a_review_and_reports_its_address(world):
    world.seed({"tox.ini": world.one_command_ini("ruff format --check src")})
    world.pull_request(charms.BAD_FORMAT)

    ran = world.parrot("lint", "--deliver", "suggest")

    (review,) = world.github.reviews
    assert ran.outcome == (1, "healed") and world.github.fix_pulls == []
    assert world.with_suggestions(review) == {"charms/ports/src/charm.py": charms.SOURCE}
    assert ran.report["review_url"] == review["html_url"]
    assert f"commit the suggestions in {review['html_url']}" in ran.stderr


def test_tidy_for_an_older_commit_succeeds_and_leaves_the_fix_pr_open(world, send):
    world.synchronize({"tox.ini": "[testenv:lint]\n"})
    send(LINT)
    world.commit({"README.md": "Newer\n"})
    tidy = ("tidy", "lint", "--charm-path", world.charm_dir)

    assert world.parrot(*tidy).code == 0 and world.fix_pull()["state"] == "open"

    world.synchronize()
    assert world.parrot(*tidy).code == 0 and world.fix_pull()["state"] == "closed"
