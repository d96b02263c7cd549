"""`parrot rules stats --repo`."""

import json

from parrot._delivery.ledger import Entry, State
from parrot._delivery.pull_text import WITHDRAWN, offer_marker
from parrot._report.names import CheckName
from support.github import BOT, TOKEN


def offer(*fixes, source=1):
    entries = [
        Entry(
            CheckName(f"c{n}", "c", "unit"), "", State.FIXED, 0, rules=[rule], by_llm="llm" in rule
        )
        for n, rule in enumerate(fixes)
    ]
    return f"Text\r\n{offer_marker(entries, [], source)}"


def test_it_says_what_became_of_each_rules_fixes(world):
    github = world.github
    github.open_pull("feature", "main", state="closed", closed_at="2026-03-01T00:00:00Z")
    github.open_pull("brief", "main", state="closed", closed_at="2026-02-02T00:00:00Z")

    def fix(body, **fields):
        dates = {"created_at": "2026-02-01T00:00:00Z", "closed_at": "2026-02-02T00:00:01Z"}
        fields = {"state": "closed", "user": BOT} | dates | fields
        github.open_pull("parrot-fix-feature-0123456789", "feature", body=body, **fields)

    merged = {"merged_at": "2026-02-02T00:00:00Z"}
    fix(offer("ruff_autofix", "unit_llm", "ruff_autofix"), **merged)
    fix(f"{offer('ruff_autofix')}\n{WITHDRAWN}")
    fix(offer("ruff_autofix", source=2))
    fix(offer("eager"), fork="someone/charms")
    for _ in range(3):
        fix(offer("eager"))

    args = "rules", "stats", "--repo", "acme/charms"
    env = {"GITHUB_TOKEN": TOKEN}
    totals = json.loads(world.parrot(*args, "--json", env=env).stdout)["pull_requests"]
    fates = {
        each["rule"]: [each[k] for k in ("merged", "closed", "overtaken")]
        for each in totals["rules"]
    }
    assert fates == {
        "eager": [0, 3, 0],
        "ruff_autofix": [1, 0, 2],
        "unit_llm": [1, 0, 0],
    }
    assert totals["months"] == [{"month": "2026-02", "heals": 8, "share_without_llm": 7 / 8}]
    said = world.parrot(*args, env=env).stdout
    assert said.count("People keep refusing") == 1 and "parrot rules disable eager" in said
    assert github.writes == []


def test_a_repository_that_cannot_be_read_is_named(world):
    for name, reason in (("acme/other", "does not show"), ("../../user", "give OWNER/NAME")):
        ran = world.parrot("rules", "stats", "--repo", name, env={"GITHUB_TOKEN": TOKEN})
        assert ran.code == 2 and reason in ran.stderr
