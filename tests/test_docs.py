"""The documentation's links resolve, and its reference names what the code has."""

import re
import subprocess
from pathlib import Path

import click
import pytest
import yaml

from parrot._cli.cli import cli

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """Return the anchors that GitHub makes from the page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def resolves(link, source):
    path, _, anchor = link.partition("#")
    target = source.parent / path if path else source
    return target.exists() and (not anchor or anchor in anchors(target))


def quoted_words(*pages):
    text = " ".join(re.findall(r"`[^`]+`", " ".join(prose(DOCS / page) for page in pages)))
    return set(re.findall(r"[\w-]+", text))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_relative_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_the_index_links_to_every_page():
    linked = {DOCS / link for link in ("index.md", *links(DOCS / "index.md"))}
    assert set(DOCS.rglob("*.md")) - linked == set()


def test_every_page_that_the_source_names_exists():
    pattern = r"docs/[a-z/-]+\.md(#[a-z-]+)?"
    argv = [
        "git",
        "grep",
        "-hoE",
        pattern,
        "--",
        ".",
        ":!tests",
        ":!docs",
        ":!*.md",
        ":!benchmarks/job_logs",
    ]
    named = subprocess.check_output(argv, cwd=ROOT, text=True).split()
    assert named and [link for link in named if not resolves(link, ROOT / "README.md")] == []


def test_the_reference_names_every_command_and_option():
    def names(command):
        options = (param for param in command.params if isinstance(param, click.Option))
        yield from (name for option in options for name in option.opts)
        if isinstance(command, click.Group):
            context = click.Context(command)
            for name in command.list_commands(context):
                yield name
                yield from names(command.resolve_command(context, [name])[1])

    found = set(names(cli))
    assert {"fix", "--all", "promote", "--red-prs"} <= found
    assert found - quoted_words("reference/cli.md", "reference/worker.md") == set()


def test_the_reference_names_every_input_and_output_of_the_action():
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    assert {*action["inputs"], *action["outputs"]} - quoted_words("reference/action.md") == set()


def test_the_reference_names_every_shipped_rule_and_its_actions_and_tools():
    rules = [yaml.safe_load(path.read_text()) for path in ROOT.glob("rules/*.rule.yaml")]
    assert {rule["name"] for rule in rules} <= quoted_words("reference/automatic-fixes.md")
    actions = {step["action"] for rule in rules for step in rule.get("then", ())}
    tools = {tool for rule in rules for tool in rule.get("llm_config", {}).get("tools", ())}
    assert (actions | tools) - quoted_words("reference/rule-format.md") == set()
