"""`parrot init`: write the two-job workflow for this repository."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

import click

from parrot._base.charm import METADATA_FILES, Charm
from parrot._base.console import count, inert
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import PACKAGE
from parrot._cli.setup_problems import branch_filters, renovate
from parrot._cli.workflows import Workflow, read_workflows
from parrot._pipeline.charms import find_charms
from parrot._workspace.checkout import find_checkout

_FILE = ".github/workflows/parrot.yaml"
_TEMPLATE = PACKAGE / "examples/workflows/parrot.yaml"
_ACTION = re.compile(r"[\w.-]+/[\w.-]+(/[\w./-]+)?@[\w./-]+", re.ASCII)


@click.command()
@click.option(
    "--action",
    required=True,
    metavar="OWNER/REPO@REF",
    help="Your copy of parrot, best at a commit.",
)
def init(action: str) -> None:
    """Write the workflow that heals this repository's charms. Overwrites nothing.

    \b
    Example:
      parrot init --action your-org/parrot@0123456789abcdef0123456789abcdef01234567
    """
    if not _ACTION.fullmatch(action):
        raise SetupError(
            f"--action is {action!r}; give OWNER/REPO@REF, such as your-org/parrot@main"
        )
    checkout = find_checkout(Path.cwd())
    if not checkout:
        raise SetupError("this is not in a git repository; run `parrot init` in your charm's")
    root = checkout.root
    charms = find_charms(root)
    if not charms:
        raise SetupError(
            f"{root} has no charm with a tox configuration, so there is nothing to heal"
        )
    workflows = [each for each in read_workflows(root) if each.path != _FILE]
    watched = _to_watch(workflows)
    is_new = _create(root / _FILE, _workflow(action, watched, _to_name(root, charms)))
    lines = [
        f"Found {count(len(charms), 'charm')}: {', '.join(charm.name for charm in charms)}.",
        f"{'Wrote' if is_new else 'There is already the same'} {_FILE}. It runs when "
        f"{' or '.join(each.name for each in watched)} fails.",
        "If one of those checks no charm, take it off the file's `workflows:` list.",
        "",
        "Left for you to do:",
        *(f"{number}. {step}" for number, step in enumerate(_remaining_steps(action), 1)),
    ]
    doubles = (each.path for each in workflows if each.runs_parrot)
    pitfalls = [*branch_filters(watched), *renovate(root)]
    pitfalls += (f"{path} runs parrot too, and one of the two is enough" for path in doubles)
    if pitfalls:
        lines += ["", "Worth a look:", *(f"- {each}" for each in pitfalls)]
    print(inert("\n".join(lines)))


def _to_watch(workflows: Sequence[Workflow]) -> list[Workflow]:
    """Return the workflows that check the charms for a pull request, or else for a push."""
    on_github = [each for each in workflows if each.path.startswith(".github/")]
    if workflows and not on_github:
        raise SetupError(
            "this repository's workflows are for Gitea or Forgejo, which lack the artifacts that "
            "this workflow needs; start from examples/workflows/two-job.yaml, with a user's token "
            "and artifact v3, as docs/how-to/set-up-ci.md shows"
        )
    for event in ("pull_request", "push"):
        found = [w for w in on_github if event in w.triggers and w.checks_charms(on_github)]
        if found:
            return found
    raise SetupError(
        "no workflow under .github/workflows runs the checks for a pull request or a push, so "
        "there is none for parrot to follow; start from examples/workflows/two-job.yaml"
    )


def _to_name(root: Path, charms: Sequence[Charm]) -> list[str]:
    """Return every charm's path if one has no metadata, since `publish` must be told of that."""
    if all(any((each.path / name).is_file() for name in METADATA_FILES) for each in charms):
        return []
    return [each.path.relative_to(root).as_posix() for each in charms]


def _workflow(action: str, watched: Sequence[Workflow], charm_paths: Sequence[str]) -> str:
    text = _TEMPLATE.read_text(encoding="utf-8").partition("\n")[2]
    if not _is_pinned(action):
        action += " # zizmor: ignore[unpinned-uses]"
    # A workflow's name is matched as a pattern.
    names = dict.fromkeys(re.sub(r"[*?+\[\]!\\]", r"\\\g<0>", each.name) for each in watched)
    text = text.replace("your-org/parrot@main", action)
    text = text.replace('["CI"]', json.dumps(list(names), ensure_ascii=False))
    if any("${{" in path for path in charm_paths):
        raise SetupError("a charm's folder has `${{` in its name, which no workflow can hold")
    if charm_paths:
        text += f"          charm-path: {json.dumps('\n'.join(charm_paths), ensure_ascii=False)}\n"
    return text


def _is_pinned(action: str) -> bool:
    return bool(re.search(r"@[0-9a-f]{40}$", action))


def _create(path: Path, text: str) -> bool:
    """Create the file, or return False if it is already there with the same text."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        if path.is_file() and path.read_bytes() == text.encode():
            return False
        raise ParrotError(
            f"{_FILE} exists, and was left as it is; rename or delete it to get a new one"
        ) from None
    return True


def _remaining_steps(action: str) -> list[str]:
    steps = [
        f"Merge {_FILE} into the default branch. GitHub starts it only from there.",
        'Under Settings > Actions > General, turn on "Allow GitHub Actions to create and approve '
        'pull requests".',
        f"If {action.partition('@')[0]} is private, share it under its own Settings > Actions > "
        "General > Access.",
        "For more than the rules can fix, turn on an LLM, as the comments in the file say. "
        'Copilot also needs the policy "Allow use of Copilot CLI billed to the organization".',
    ]
    if not _is_pinned(action):
        steps.append(f"Pin {action} to a commit, since two jobs that run it can write.")
    return steps
