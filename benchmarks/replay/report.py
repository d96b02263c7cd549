"""The figures, and whether they meet the targets."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from statistics import median

from replay.find_commands import group
from replay.kinds import MECHANICAL, NOT_MECHANICAL, Kind
from replay.runner import State
from replay.store import KEPT, Case, Heal, Work

TOX_TARGET, COMMAND_TARGET = 0.95, 0.90


def is_healed(heal: Heal) -> bool:
    return heal.outcome == "healed" and not heal.broken


def print_found(cases: Sequence[Case]) -> None:
    print(f"\nCandidates: {_counted([case.verdict for case in cases])}")
    kept = [case for case in cases if case.verdict == KEPT]
    repositories = sorted({case.repository for case in kept})
    mechanical = sum(case.kind in MECHANICAL for case in kept)
    print(f"Kept: {len(kept)} from {len(repositories)} repositories, {mechanical} mechanical")
    for name in repositories:
        print(f"  {name}: {_counted([case.kind for case in kept if case.repository == name])}")
    causes = Counter((c.repository, c.detail) for c in cases if c.verdict == State.NOT_INSTALLED)
    print(f"Could not be installed: {causes.total()}")
    for (name, cause), count in sorted(causes.items()):
        print(f"  {name}, {count}: {cause}")


def print_drawn(cases: Sequence[Case]) -> None:
    print(f"\nDrawn: {len(cases)}, {_counted([group(case) for case in cases])}")
    for name in sorted({case.env for case in cases}):
        print(f"  {name}: {_counted([case.kind for case in cases if case.env == name])}")
    print(f"  from {_counted([case.repository for case in cases])}")


def print_patches(cases: Sequence[Case], work: Work) -> None:
    """List the patches that differ from the person's. Only a reader can tell if one is wrong."""
    heals = work.heals.read()
    print("\nPatches to read")
    for case in cases:
        patch = work.logs(case) / "parrot-parent/fix.patch"
        if case.commit in heals and not heals[case.commit].is_same and patch.exists():
            print(f"  {case.label} {case.env}, {heals[case.commit].outcome}: {patch}")


def print_healed(cases: Sequence[Case], heals: Mapping[str, Heal], target: float) -> bool:
    """Print the figures by kind, and return whether they meet the targets."""
    kept = [case for case in cases if case.verdict == KEPT]
    pairs = [(case, heals[case.commit]) for case in kept if case.commit in heals]
    print(f"\nParrot ran on {len(pairs)} of {len(kept)} kept commits")
    if not pairs:
        return False

    def of(kinds: Collection[Kind]) -> list[Heal]:
        return [heal for case, heal in pairs if case.kind in kinds]

    print(f"  {'kind':<16}{'cases':>6}{'healed':>8}{'same':>6}{'false':>7}{'median heal':>13}")
    for total, kinds in (("all mechanical", MECHANICAL), ("all others", NOT_MECHANICAL)):
        for kind in kinds:
            _print_row(kind, of([kind]))
        _print_row(total, of(kinds))
    for case, heal in pairs:
        if remarks := _remarks(case, heal):
            print(f"  {case.label} {case.charm} {case.env}, {case.kind}: {'; '.join(remarks)}")
    healed, mechanical = sum(map(is_healed, of(MECHANICAL))), len(of(MECHANICAL))
    false_heals = sum(bool(heal.broken) for _, heal in pairs)
    turned_red = sum(heal.exit_on_green != 0 for _, heal in pairs)
    targets = {
        f"mechanical healed: {healed} of {mechanical} (target {target:.0%})": (
            healed >= target * mechanical
        ),
        f"false heals: {false_heals} (target 0)": not false_heals,
        f"green commits turned red: {turned_red} (target 0)": not turned_red,
    }
    for line, is_met in targets.items():
        print(f"{line}: {'met' if is_met else 'MISSED'}")
    return all(targets.values())


def _print_row(name: str, heals: Sequence[Heal]) -> None:
    if not heals:
        return
    times = [heal.seconds for heal in heals if is_healed(heal)]
    same, false = sum(heal.is_same for heal in heals), sum(bool(heal.broken) for heal in heals)
    time = f"{median(times):.0f} s" if times else "-"
    print(f"  {name:<16}{len(heals):>6}{len(times):>8}{same:>6}{false:>7}{time:>13}")


def _remarks(case: Case, heal: Heal) -> list[str]:
    remarks = []
    is_expected = case.kind not in MECHANICAL and heal.outcome in ("partial", "unhealed")
    if heal.outcome != "healed" and not is_expected:
        remarks.append(heal.outcome)
    if heal.broken:
        remarks.append(f"FALSE HEAL, {', '.join(heal.broken)} red")
    if heal.unverified:
        remarks.append(f"{', '.join(heal.unverified)} timed out when verified")
    if heal.exit_on_green != 0:
        remarks.append(f"exit {heal.exit_on_green} on the green commit")
    return remarks


def _counted(names: Sequence[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common())
