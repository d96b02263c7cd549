"""Offer a patch on a page as one command, and several patches as one."""

import re
from collections.abc import Sequence

from parrot._base.text import fenced
from parrot._report.markup import block, code, fold
from parrot._workspace.change import Fix
from parrot._workspace.fix import side_by_side
from parrot._workspace.repo import Repo

MAX_PATCH = 12_000
_FOR_THE_HEAD = "**Apply it** at the repository root"
_END = "PATCH"
_COMMAND = re.compile(rf"(?s)\ngit apply <<'{_END}'\n(.*\n){_END}\n`+$")


def offer(patch: bytes, *, file: str = "fix.patch", branch: str = "") -> str:
    """Return the block that says how to apply it. `branch` is for a fix to the base."""
    opening = f"**Apply it** to {code(branch)}, at the repository root" if branch else _FOR_THE_HEAD
    if command := _command(patch):
        return f"{opening}:\n\n{command}"
    by_file = (
        f"{opening}, with `git apply {file}`. That file is in the run's output folder or artifact."
    )
    if len(patch) > MAX_PATCH:
        return by_file
    shown = block(patch.decode(errors="replace"), 2 * MAX_PATCH, "diff")
    return f"{by_file}\n\n{fold('The patch', shown)}"


def is_offer(text: str) -> bool:
    """Whether a block of a page offers a patch for the commit that was tested."""
    return text.startswith(_FOR_THE_HEAD)


def shown_in(text: str) -> bytes:
    """Return the patch that such a block holds as a command, if it does."""
    found = _COMMAND.search(text) if is_offer(text) else None
    return found[1].encode() if found else b""


def as_one(repo: Repo, fixes: Sequence[Fix]) -> tuple[Fix, str]:
    """Merge the fixes in order. Also return a line for the page, if any had to be left out."""
    whole, remark = (), ""
    for fix in fixes:
        if (both := side_by_side(repo, whole, fix)) is None:
            remark = "Where two fixes edit the same lines, this patch has only one of them."
        else:
            whole = both
    return whole, remark


def _command(patch: bytes) -> str:
    """Empty for a patch that is too long, or that a code block would alter, as it does CRLF."""
    text = patch.decode(errors="replace")
    if len(patch) > MAX_PATCH or text.encode() != patch or _END in text.split("\n"):
        return ""
    command = f"git apply <<'{_END}'\n{text}{_END}"
    shown = block(command, 2 * MAX_PATCH, "diff")
    return shown if shown == fenced(command, "diff") else ""
