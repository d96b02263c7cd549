"""Find the person's checkout, and say how git is to be started there.

A green run uses this, so it imports only the standard library.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""A git hook that starts parrot sets these. They would point every git at the checkout."""
STASH_MESSAGE = "parrot-recovery"
_IN_PROGRESS = {
    "MERGE_HEAD": "a merge",
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
}


class Checkout(NamedTuple):
    root: Path
    git_dir: Path

    @property
    def common_dir(self) -> Path:
        """Where the objects, refs and config are. Linked worktrees share one."""
        pointer = self.git_dir / "commondir"
        if not pointer.is_file():
            return self.git_dir
        return (self.git_dir / os.fsdecode(pointer.read_bytes()).strip()).resolve()

    @property
    def config_files(self) -> list[Path]:
        return [self.common_dir / "config", self.git_dir / "config.worktree"]

    def operation_in_progress(self) -> str | None:
        found = (name for marker, name in _IN_PROGRESS.items() if (self.git_dir / marker).exists())
        return next(found, None)


def checkout_at(folder: Path) -> Checkout | None:
    marker = folder / ".git"
    if (marker / "HEAD").exists():
        return Checkout(folder, marker)
    if marker.is_file():  # a worktree or a submodule
        target = os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
        return Checkout(folder, (folder / target).resolve())
    return None


def find_checkout(start: Path) -> Checkout | None:
    return next(filter(None, map(checkout_at, (start, *start.parents))), None)


def git_variables(
    root: Path, environ: Mapping[str, str], config: Sequence[tuple[str, str]] = ()
) -> dict[str, str]:
    """Variables under which git runs no hook, asks nothing, and does not refresh the index.

    Config goes through the environment, where it is in no file and no process listing.
    """
    pairs = [
        ("core.hooksPath", os.devnull),
        ("core.fsmonitor", "false"),
        ("core.splitIndex", "false"),
        ("core.safecrlf", "false"),
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
        # Container jobs own the checkout as another user. Parrot was asked to run its tox.ini.
        ("safe.directory", str(root)),
        *config,
    ]
    first = int(environ.get("GIT_CONFIG_COUNT") or 0)
    variables = {
        "GIT_CONFIG_COUNT": str(first + len(pairs)),
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }
    for number, (key, value) in enumerate(pairs, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def leftover_stash_advice(checkout: Checkout) -> str | None:
    """How to get back the work in a stash of parrot's, if the checkout has one.

    A parrot that healed inside the checkout left its stashes there when it was killed, and
    possibly half of a fix in the files. The oldest stash holds the files as that run found them.
    """
    try:
        reflog = (checkout.common_dir / "logs/refs/stash").read_text(errors="replace")
    except OSError:
        return None
    for line in reflog.splitlines():
        details, _, message = line.partition("\t")
        if message.rpartition(": ")[2] == STASH_MESSAGE:
            import shlex

            git, stash = f"git -C {shlex.quote(str(checkout.root))}", details.split()[1][:12]
            return (
                f"a killed run of an earlier parrot left a stash named {STASH_MESSAGE}, and may "
                "have left its edits in your files\n"
                f"to compare: {git} diff {stash}\n"
                "to restore the files as that run found them, over any later edits: "
                f"{git} restore --overlay --source={stash} -- .\n"
                "when you no longer need it, find it in `git stash list` and drop it"
            )
    return None
