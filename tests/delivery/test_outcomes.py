"""Counting what became of fix PRs."""

from parrot._delivery.ledger import Entry, State
from parrot._delivery.outcomes import add_up, read_fix_pulls
from parrot._delivery.pull_text import WITHDRAWN, offer_marker
from parrot._report.names import CheckName


def offer(*rules, source=1):
    entries = [
        Entry(CheckName(f"c{n}", "c", "unit"), "", State.FIXED, rules=[rule], by_llm="llm" in rule)
        for n, rule in enumerate(rules)
    ]
    return f"Text\r\n{offer_marker(entries, [], source)}\r\n"


def test_each_rule_gets_the_fates_of_its_prs_and_each_month_its_share(world, forge):
    github = world.github
    github.open_pull("feature", "main", state="closed", closed_at="2026-03-01T00:00:00Z")
    github.open_pull("brief", "main", state="closed", closed_at="2026-02-02T00:00:00Z")

    def fix(body, month="02", **fields):
        dates = {"created_at": f"2026-{month}-01T00:00:00Z", "closed_at": "2026-02-02T00:00:01Z"}
        fields = {"state": "closed"} | dates | fields
        github.open_pull("parrot-fix-feature-0123456789", "feature", body=body, **fields)

    fix(offer("ruff", "unit_llm", "ruff"), merged_at="2026-02-02T00:00:00Z")
    fix(f"{offer('ruff')}\n{WITHDRAWN}")
    fix(offer("ruff", source=2))
    fix(offer("eager"), fork="someone/charms")
    fix("A body with no marker")
    for _ in range(3):
        fix(offer("eager"), "01")

    assert add_up(list(read_fix_pulls(forge))) == {
        "fix_prs": 6,
        "rules": [
            {"rule": "eager", "merged": 0, "closed": 3, "overtaken": 0, "open": 0},
            {"rule": "ruff", "merged": 1, "closed": 0, "overtaken": 2, "open": 0},
            {"rule": "unit_llm", "merged": 1, "closed": 0, "overtaken": 0, "open": 0},
        ],
        "months": [
            {"month": "2026-01", "heals": 3, "share_without_llm": 1},
            {"month": "2026-02", "heals": 5, "share_without_llm": 4 / 5},
        ],
        "refused": ["eager"],
    }
