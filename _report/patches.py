"""Offer a patch on a page, where possible as a `git apply` command that can be pasted."""

import re
from collections.abc import Sequence

from parrot._base.text import fenced
from parrot._report.markup import block, code, fold
from parrot._workspace.change import Fix, combined
from parrot._workspace.repo import Repo

MAX_PATCH = 12_000
_FOR_THE_HEAD = "**Apply it** at the repository root"
_END = "PATCH"
_COMMAND = re.compile(rf"(?s)\ngit apply <<'{_END}'\n(.*\n){_END}\n`+$")


def offer(patch: bytes, *, file: str = "fix.patch", branch: str = "") -> str:
    """Return the block that says how to apply a patch. `branch` names the base, for its fix."""
    opening = f"**Apply it** to {code(branch)}, at the repository root" if branch else _FOR_THE_HEAD
    command = _command(patch)
    if command:
        return f"{opening}:\n\n{command}"
    by_file = (
        f"{opening}, with `git apply {file}`. That file is in the run's output folder or artifact."
    )
    if len(patch) > MAX_PATCH:
        return by_file
    shown = block(patch.decode(errors="replace"), 2 * MAX_PATCH, "diff")
    return f"{by_file}\n\n{fold('The patch', shown)}"


def is_offer(text: str) -> bool:
    """Return whether a block of a page offers a patch for the commit that was tested."""
    return text.startswith(_FOR_THE_HEAD)


def shown_in(text: str) -> bytes:
    """Return the patch that a block of a page offers as a command, or no bytes."""
    found = _COMMAND.search(text) if is_offer(text) else None
    return found[1].encode() if found else b""


def as_one(repo: Repo, fixes: Sequence[Fix]) -> tuple[Fix, str]:
    """Merge the fixes in order. Also return a line for the page, if any had to be left out."""
    whole, remark = (), ""
    for fix in fixes:
        both = combined(repo, whole, fix)
        if both is None:
            remark = "Where two fixes edit the same lines, this patch has only one of them."
        else:
            whole = both
    return whole, remark


def _command(patch: bytes) -> str:
    """Return the command, or an empty string if the patch is long or a page would alter it."""
    text = patch.decode(errors="replace")
    if len(patch) > MAX_PATCH or text.encode() != patch or _END in text.split("\n"):
        return ""
    command = f"git apply <<'{_END}'\n{text}{_END}"
    shown = block(command, 2 * MAX_PATCH, "diff")
    return shown if shown == fenced(command, "diff") else ""
