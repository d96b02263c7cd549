"""Which charms one `parrot fix` is for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from parrot._base.charm import Charm
from parrot._base.console import count, say
from parrot._base.errors import ParrotError, SetupError
from parrot._delivery.branch_state import BranchState
from parrot._delivery.ledger import State
from parrot._pipeline.chain import Job
from parrot._pipeline.charms import changed_charms, charms_without_tox, find_charms
from parrot._workspace.checkout import Checkout, find_checkout
from parrot._workspace.start import Start, record_start


def charms_of(paths: Sequence[Path]) -> tuple[list[Charm], Checkout]:
    """Those that are named, or else all that the repository has."""
    named = list(dict.fromkeys(map(Charm.at, paths)))
    checkouts = {find_checkout(path) for path in [charm.path for charm in named] or [Path.cwd()]}
    if len(checkouts) > 1:
        raise SetupError("those charms are not all in one git repository; run parrot once for each")
    if not (checkout := checkouts.pop()):
        raise SetupError("this is not in a git repository; run `git init` and commit the charm")
    if not named and (others := charms_without_tox(checkout.root)):
        say(f"not checked, for want of a tox configuration: {', '.join(others)}")
    if charms := named or find_charms(checkout.root):
        return charms, checkout
    raise SetupError(
        f"{checkout.root} has no charm with a tox configuration; name its folder with --charm-path"
    )


def start_of(checkout: Checkout, charm_path: Path, environ: Mapping[str, str]) -> Start:
    try:
        return record_start(checkout, charm_path, environ)
    except ParrotError as error:
        raise SetupError(str(error)) from None


def only_changed(
    charms: list[Charm], start: Start, branch_state: BranchState | None
) -> list[Charm]:
    changed = changed_charms(charms, start, branch_state)
    if changed is None:
        say("there is no base to compare with, so every charm is checked")
        return charms
    if changed:
        say(f"{len(changed)} of {count(len(charms), 'charm')} changed since the base")
    # One whose change has been taken back still has its row, and perhaps its commit.
    if again := [
        charm for charm in _last_seen_red(charms, start, branch_state) if charm not in changed
    ]:
        say(f"{', '.join(charm.name for charm in again)} failed last time, and so is checked too")
        changed = [charm for charm in charms if charm in changed or charm in again]
    if not changed:
        say("no charm differs from the base; use --all to check every one")
    return changed


def _last_seen_red(
    charms: Sequence[Charm], start: Start, branch_state: BranchState | None
) -> list[Charm]:
    with suppress(ParrotError):
        entries = branch_state.ledger.read().values() if branch_state else ()
        red = (each.name for each in entries if each.state is not State.GREEN)
        paths = {
            start.checkout.root / name.charm_path for name in red if name.collection != "itest"
        }
        return [charm for charm in charms if charm.path in paths]
    return []


def jobs_for(charms: Sequence[Charm], checkout: Checkout, environ: Mapping[str, str]) -> list[Job]:
    """Every start is recorded before any tox runs."""
    uses, jobs = Counter(charm.name for charm in charms), []
    for charm in charms:
        label = charm.name if uses[charm.name] == 1 else str(charm.path.relative_to(checkout.root))
        jobs.append(Job(charm, start_of(checkout, charm.path, environ), label))
    return jobs
