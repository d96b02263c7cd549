"""What the author changed and said, for an LLM's briefing. What cannot be had is left out."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from parrot._base.errors import ParrotError
from parrot._checks.checkers import LOCK_FILES
from parrot._gate.check_settings import locked_versions
from parrot._state.base_branch import base_of_the_change
from parrot._state.run import Run

_NOT_SHOWN = (".env*", ".env*/**", "*.lock", "lib/charms/**")
_MOST_COMMITS = 20


def fetched_base(run: Run) -> str | None:
    if run.is_for_the_base:  # where the PR's change is not what is being healed
        return None
    with suppress(ParrotError):
        base = base_of_the_change(run.workspace.start, run.target)
        return run.remote(run.target).fetch(base) if run.target else base
    return None


def own_diff(run: Run, base: str) -> str:
    """Uncommitted work included."""
    workspace, charm = run.workspace, run.policy.charm_dir
    flags = ["--no-color", "--no-ext-diff", "--no-textconv", "--ignore-cr-at-eol"]
    own_library = posixpath.join(charm, "lib/charms", run.policy.charm_name.replace("-", "_"))
    selections = (
        [f":(literal){charm}", *(f":(exclude,glob)**/{each}" for each in _NOT_SHOWN)],
        [f":(literal){own_library}"],
    )
    diffs = []
    for paths in selections:
        with suppress(ParrotError):
            diffs.append(
                workspace.repo.raw("diff", *flags, base, workspace.tree_as_tested(), "--", *paths)
            )
    return b"".join(diffs).decode(errors="replace")


def intent(run: Run, base: str) -> Iterator[str]:
    """The PR's title, and the subjects of its commits, oldest first."""
    target, repo = run.target, run.workspace.repo
    if target and target.title:
        yield f"Pull request: {target.title}"
    count = min(target.commits, _MOST_COMMITS) if target and target.commits else _MOST_COMMITS
    head = run.workspace.start.head
    with suppress(ParrotError):
        if target:
            head = run.remote(target).fetch_history(target.head, target.commits and count)
        flags = ["--first-parent", "--reverse", f"--max-count={count}", "--format=Commit: %s"]
        yield from repo("log", *flags, f"{base}..{head}").splitlines()


def changed_dependencies(run: Run, base: str) -> Iterator[str]:
    """The diff leaves out lock files and other charms' libraries, which are long."""
    repo, tested = run.workspace.repo, run.workspace.tree_as_tested()
    for path in _here_and_at_the_root(run, *sorted(LOCK_FILES)):
        texts = ((repo.read(each, path) or b"").decode(errors="replace") for each in (base, tested))
        old, new = map(locked_versions, texts)
        for name in sorted(old.keys() | new.keys() if old else ()):
            was, now = (", ".join(sorted(side.get(name, ["absent"]))) for side in (old, new))
            if was != now:
                yield f"{name}: {was} -> {now}"
    libraries = f":(literal){posixpath.join(run.policy.charm_dir, 'lib/charms')}"
    with suppress(ParrotError):
        for path in repo.names("diff", "-z", "--name-only", base, tested, "--", libraries):
            yield f"{path.removeprefix(f'{run.policy.charm_dir}/')} changed"


def conventions(run: Run) -> str:
    """AGENTS.md from the base branch. The change under test must not instruct its own healer."""
    bases = run.bases()
    paths = reversed(_here_and_at_the_root(run, "AGENTS.md"))
    found = (run.workspace.repo.read(bases[-1], path) for path in paths) if bases else ()
    return "\n\n".join(data.decode("utf-8-sig", errors="replace") for data in found if data)


def _here_and_at_the_root(run: Run, *names: str) -> list[str]:
    folders = dict.fromkeys([run.policy.charm_dir, "."])
    return [posixpath.normpath(f"{folder}/{name}") for folder in folders for name in names]
