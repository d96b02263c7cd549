"""`parrot rules learn COMMIT`: ask an LLM for the general rule behind a person's fix."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from parrot._base.charm import Charm
from parrot._base.command_checks import has_checks
from parrot._base.console import inert
from parrot._base.errors import ParrotError, SetupError
from parrot._base.folder_files import reader
from parrot._base.options import Collection
from parrot._base.settings import PACKAGE, why_no_llm
from parrot._base.text import one_line
from parrot._checks.failure import Failure
from parrot._cli.shared_options import PATH, env_option, json_option, single_option
from parrot._cli.tables import print_json
from parrot._delivery.hosts import Host
from parrot._delivery.rule_publishing import files_of, keep, save
from parrot._learning.explore import RuleDrafts
from parrot._learning.learn import archive_rejected
from parrot._pipeline.check_healer import CheckHealer
from parrot._pipeline.rehearsal import QUICK, rehearsal, starting_from
from parrot._pipeline.request import OneCheck
from parrot._runner import parrot
from parrot._workspace.checkout import find_checkout, record_start
from parrot._workspace.repo import Repo
from parrot._workspace.workspace import Commit, Workspace, scratch_folder


@dataclass(frozen=True)
class _Fix:
    """A person's commit, and the charm that it fixes."""

    repo: Repo
    sha: str
    parent: str
    charm_path: Path


@click.command()
@click.argument("revision", metavar="COMMIT")
@single_option("--charm-path", type=PATH, help="[default: the charm that the commit changes]")
@click.option(
    "--collection",
    type=click.Choice(["lint", "static", "unit"]),
    help="[default: the first check that the commit turns green]",
)
@env_option
@click.option("--output-dir", type=PATH, help="For the logs, the transcript and rejected drafts.")
@json_option
def learn(
    revision: str,
    charm_path: Path | None,
    collection: str | None,
    env: str,
    output_dir: Path | None,
    as_json: bool,
) -> None:
    """Ask an LLM for the rule behind a person's fix, and leave it uncommitted in PARROT_HOME.

    Exits 0 with a rule, 1 with none, and 2 on wrong set-up.
    """
    fix, settings = _find(revision, charm_path), parrot.settings(os.environ)
    reason = why_no_llm(settings.llm, settings.environ)
    if reason:
        raise SetupError(f"learning needs an LLM, and {reason.removesuffix(' to enable them')}")
    if settings.home == PACKAGE and not (PACKAGE / ".git").exists():
        raise SetupError("set PARROT_HOME to the checkout in which you keep your rules")
    seen: dict[str, str] = {}  # for each env that was tried, why it has nothing to teach
    with _checked_out(fix) as (path, environ):
        for each in [Collection(collection)] if collection else QUICK:
            with rehearsal(OneCheck(each, path, env), output_dir, environ) as healer:
                reruns, output_dir = healer.reruns, healer.notes.output.path
                name = reruns.check.env
                if name in seen or not reruns.toolchain.check_commands:
                    continue
                failure = reruns.failure_on(healer.workspace.origin, "on the commit's parent")
                if not failure:
                    seen[name] = "already passes on its parent"
                elif reruns.failure_on(Commit(fix.sha), "on the commit"):
                    seen[name] = "still fails on it"
                else:
                    _leave_for_review(healer, fix, _ask_for_a_rule(healer, fix, failure), as_json)
                    return
    if not seen:
        names = env or collection or "lint, static or unit"
        raise SetupError(f"the charm had no check called {names}; name another with --env")
    said = "; ".join(f"{name} {what}" for name, what in seen.items())
    raise ParrotError(
        f"{fix.sha[:12]} turns no red check green: {said}. The logs are in {output_dir}"
    )


def _find(revision: str, charm_path: Path | None) -> _Fix:
    checkout = find_checkout(Charm.at(charm_path).path if charm_path else Path.cwd())
    if not checkout:
        raise SetupError("run this in the charm's git repository, or give --charm-path")
    repo = Repo(checkout.root)
    sha = repo.resolve(f"{revision}^{{commit}}")
    if not sha:
        raise SetupError(f"{revision} is not a commit of {checkout.root}")
    parent = repo.resolve(f"{sha}^1^{{commit}}")
    if not parent:
        raise SetupError(f"this clone has no parent of {sha[:12]}; if it is shallow, fetch more")
    folder = charm_path or _the_charm_of(repo, repo.names("diff", "-z", "--name-only", parent, sha))
    return _Fix(repo, sha, parent, folder.resolve())


def _the_charm_of(repo: Repo, changed: Sequence[str]) -> Path:
    """Return the folder of the one charm that the changed files belong to."""
    found = set()
    for folder in {Path(path).parent for path in changed}:
        above = (repo.root / each for each in (folder, *folder.parents))
        found.update(
            filter(None, [next((each for each in above if has_checks(reader(each))), None)])
        )
    innermost = [each for each in found if not any(each in other.parents for other in found)]
    if len(innermost) != 1:
        names = ", ".join(sorted(os.path.relpath(each) for each in innermost)[:5])
        raise SetupError(f"the commit changes {names or 'no charm'}; choose one with --charm-path")
    return innermost[0]


@contextmanager
def _checked_out(fix: _Fix) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield a copy of the charm at the commit's parent, and the variables for working in it.

    The copy has the ignored files and sibling folders that checks read.
    """
    start = record_start(find_checkout(fix.charm_path), fix.charm_path, os.environ)
    with scratch_folder() as scratch:
        copy = Workspace(start, fix.charm_path, scratch, os.environ)
        copy.prepare(Commit(fix.parent))
        if not has_checks(reader(copy.charm_path)):
            raise SetupError(f"{fix.charm_path} had no checks before {fix.sha[:12]}")
        yield copy.charm_path, copy.variables(os.environ)


def _ask_for_a_rule(healer: CheckHealer, fix: _Fix, failure: Failure) -> RuleDrafts:
    """Return the drafts of an LLM's session that has proven a rule, or raise why it has not."""
    notes, rules = healer.notes, healer.rules
    starting_from(healer, failure)
    healer.reruns.toolchain.update_check_env()  # the commit may have installed other dependencies
    matching = [match.rule.name for match in rules.matches(failure, rules.deterministic)]
    if matching:
        notes.add(f"These rules match the failure too, and were not tried: {', '.join(matching)}.")
    drafts = healer.ask_for_the_rule_behind(_message_and_diff(fix), failure)
    if not drafts.is_proven:
        transcript = healer.agent.transcript
        reasons = [f"{each.rule}: {each.detail}" for each in archive_rejected(notes, [drafts])]
        why = "; ".join(filter(None, [*reasons, transcript.ending, transcript.last_words]))
        raise ParrotError(f"no rule was learned ({one_line(why, 900)}); see {notes.output.path}")
    return drafts


def _message_and_diff(fix: _Fix) -> str:
    flags = ["--no-color", "--no-ext-diff", "--no-textconv"]
    paths = [f":(literal){fix.charm_path}", ":(exclude,glob)**/.env*", ":(exclude,glob)**/*.lock"]
    diff = fix.repo.raw("diff", *flags, fix.parent, fix.sha, "--", *paths).decode(errors="replace")
    return f"{one_line(fix.repo.commit_text(fix.sha).message, 1000)}\n\n{diff}"


def _leave_for_review(healer: CheckHealer, fix: _Fix, drafts: RuleDrafts, as_json: bool) -> None:
    """Save the proven rule in PARROT_HOME, uncommitted, and show what it does."""
    replayed = drafts.replayed
    assert replayed
    source = _repository(fix.repo) or healer.reruns.check.charm.name
    rule = drafts.stamped(f"commit {fix.sha[:12]} of {source}")
    keep(rule, healer.notes.output)
    files = save(healer.settings.home, files_of(rule, healer.library.scripts))
    alike = drafts.near_duplicates.get(rule.name, [])
    if as_json:
        answer = {"name": rule.name, "state": "saved", "files": list(map(str, files))}
        print_json(answer | {"diff": replayed.diff, "near_duplicates": alike})
        return
    lines = [rule.spec.to_yaml(), "Alone, it turns the commit's parent green:", replayed.diff]
    lines += (f"Look at: {flag}" for flag in replayed.flags)
    lines += (f"It is close to {name}, so keep only one if that will do." for name in alike)
    print(inert("\n".join([*lines, f"Review and commit {', '.join(map(str, files))}"])))


def _repository(repo: Repo) -> str:
    try:
        url = repo.maybe("config", "--get", "remote.origin.url") or ""
        return Host.from_environment(os.environ).at(url).repository
    except ParrotError:
        return ""
