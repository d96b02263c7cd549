"""The one comment and the one fix PR: warnings, a table of checks, and the folded details."""

import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse

from parrot._base.charm import slug
from parrot._base.console import count
from parrot._base.errors import ParrotError
from parrot._delivery.ledger import Entry, Section, State
from parrot._delivery.remote import Remote
from parrot._report import patches, statements
from parrot._report.markdown import merge_this
from parrot._report.markup import fitting, fold_of_a_check, plain_code
from parrot._report.names import CheckName
from parrot._workspace.change import Fix
from parrot._workspace.fix import from_patch, to_patch

_ROOM = 46_000  # of a forge's 65,536 characters; the rest is for hidden data
_MOST_ROWS = 80
_FOLD_ITSELF = 300
_HOW_TO_ANSWER = (
    "<sub>Close this PR, and parrot will not offer the same fix again. With write access, comment "
    "`/parrot skip` to stop it, or `/parrot` and your guidance for a new attempt; "
    "either counts from the next run.</sub>"
)


def comment(
    entries: Sequence[Entry],
    head: str,
    url: str,
    on_the_branch: Collection[str],
    fix: Fix = (),
    remote: Remote | None = None,
) -> str:
    """`url` is the open fix PR, which holds `fix` and heals the checks with those keys.

    With `remote`, the patches of several checks become one.
    """
    healed = [entry for entry in entries if url and entry.name.key in on_the_branch]
    entries = [statements.beside(entry, healed, fix) for entry in entries]
    sections = {
        entry.name: _as_it_stands(entry, head, url, on_the_branch)
        for entry in sorted(entries, key=lambda entry: (entry.state is State.GREEN, entry.name))
    }
    red = [entry for entry in entries if entry.head == head and entry.state is not State.GREEN]
    fixed = [e for e in red if url and e.state is State.FIXED and e.name.key in on_the_branch]
    if all(entry.state is State.GREEN for entry in entries):
        heading = "Resolved"
    elif not red:
        heading = "Parrot is waiting for the checks of the newest commit"
    elif len(red) == 1:
        heading = sections[red[0].name].heading
    elif any(entry.state is State.WORKING for entry in red):
        heading = f"{len(red)} checks fail, and a fix is on its way if parrot can find one"
    elif offered := [entry for entry in red if entry.state is State.OFFERED]:
        heading = f"Parrot has a fix for {len(fixed) + len(offered)} of {len(red)} failing checks"
    elif fixed:
        heading = f"Parrot fixed {len(fixed)} of {len(red)} failing checks"
    else:
        heading = f"{len(red)} checks fail"
    which = "this check" if len(red) == 1 else "the checks that are marked as fixed"
    opening = [merge_this(url, which) if fixed else ""]
    if remote and (offer := _one_offer(sections.values(), remote, head)):
        opening.append(offer)
        sections = _without(patches.shown_in, sections)
    return _page(f"### {heading}", opening, sections)


def _one_offer(sections: Iterable[Section], remote: Remote, head: str) -> str:
    """Patches for one charm can share edits, so that one would not apply after another.

    It is empty for fewer than two patches, and if the head cannot be fetched.
    """
    shown = list(filter(None, (patches.shown_in(t) for each in sections for t in each.details)))
    if len(shown) < 2:
        return ""
    # A patch that was made on top of another holds that one too, and so goes first.
    shown.sort(key=len, reverse=True)
    with suppress(ParrotError):
        fixes = [from_patch(remote.repo, patch, remote.fetch(head)) for patch in shown]
        whole, remark = patches.as_one(remote.repo, fixes)
        if patches.shown_in(offer := patches.offer(to_patch(remote.repo, whole))):
            return f"{offer}\n\n{remark}".rstrip()
        return (
            f"{patches.offer(shown[0])}\n\nThe other fixes are offered again after the next push."
        )
    return ""


def _without(
    is_unwanted: Callable[[str], object], sections: Mapping[CheckName, Section]
) -> dict[CheckName, Section]:
    return {
        name: replace(section, details=list(filterfalse(is_unwanted, section.details)))
        for name, section in sections.items()
    }


def _as_it_stands(entry: Entry, head: str, url: str, on_the_branch: Collection[str]) -> Section:
    section = entry.in_the_comment
    if entry.state is State.GREEN:
        return Section(section.heading, section.status)
    if entry.head != head:
        return Section(section.heading, f"failed at {entry.head[:7]}; no newer result yet")
    if entry.state is State.FIXED and not (url and entry.name.key in on_the_branch):
        why = "its fix has left the fix PR; rerun the job" if url else "its fix PR is closed"
        return replace(section, heading=f"{plain_code(str(entry.name))} fails: {why}", status=why)
    return section


def report(
    outcome: str,
    sections: Mapping[CheckName, Section],
    green: Collection[CheckName],
    url: str | None,
    offer: str,
) -> str:
    """The page of one `parrot fix`. `offer` takes the place of each check's own patch."""
    sections = _without(patches.is_offer, sections)
    rows = {
        name: Section(status=section.status) if name in green else section
        for name, section in sorted(sections.items(), key=lambda item: item[0] in green)
    }
    return _page(f"### Parrot: {outcome}", [f"See [the fix]({url})." if url else "", offer], rows)


def title(entries: Sequence[Entry]) -> str:
    if len(entries) == 1:
        return entries[0].in_the_pull.heading
    charms = {entry.name.charm_path: entry.name.charm for entry in entries}
    if len(charms) == 1:
        return f"fix({slug(entries[0].name.charm)[:60]}): make {len(entries)} checks pass"
    return f"fix: make {count(len(entries), 'check')} of {count(len(charms), 'charm')} pass"


def pull_request(
    entries: Sequence[Entry],
    where: str,
    apart: Mapping[CheckName, Sequence[CheckName]],
    unreported: int = 0,
    fix: Fix = (),
) -> str:
    """`apart` has, for a check, the fixes in this PR that it was verified without.

    `fix` is all that the PR does.
    """
    opening = [f"Merge this to fix {count(len(entries), 'failing check')}{where}."]
    if apart:
        lines = [
            f"- {plain_code(str(name))} was verified without the fix for "
            + ", ".join(plain_code(str(other)) for other in others[:3])
            + (f" and {len(others) - 3} more" if len(others) > 3 else "")
            for name, others in list(apart.items())[:15]
        ]
        if len(apart) > len(lines):
            lines.append(f"- and {len(apart) - len(lines)} more")
        opening.append("**Not verified together.** This PR's own CI is the first to test them so.")
        opening.append("\n".join(lines))
    if unreported:
        opening.append(f"It also has {count(unreported, 'commit')} whose job has not reported.")
    sections = {entry.name: statements.beside(entry, entries, fix).in_the_pull for entry in entries}
    return f"{_page('', opening, sections)}\n{_HOW_TO_ANSWER}\n"


def warnings(sections: Sequence[Section], room: int) -> list[str]:
    """A warning is never dropped in silence."""
    blocks = [each for section in sections for each in section.warnings]
    if sum(map(len, blocks)) <= room:
        return blocks
    more = "There is more to look at than fits here. Read the whole diff, or each report.json."
    return [*fitting(blocks, room)[:-1], f"> [!WARNING]\n{textwrap.indent(more, '> ')}"]


def _page(heading: str, opening: Sequence[str], sections: Mapping[CheckName, Section]) -> str:
    shown = dict(list(sections.items())[:_MOST_ROWS])
    while len(_table(shown)) > _ROOM // 3:
        shown.popitem()
    folded = {name: section for name, section in shown.items() if section.details}
    lead = next(iter(folded.values())).lead if len(folded) == 1 else ""
    blocks = [
        heading,
        *warnings(list(sections.values()), _ROOM // 2),
        lead,
        *opening,
        _table(shown),
    ]
    if len(shown) < len(sections):
        blocks.append(f"{count(len(sections) - len(shown), 'more check')} did not fit here.")
    room = _ROOM - sum(map(len, blocks))
    # The short ones first, so that the room which they leave goes to the long ones.
    bodies = {}
    for name in sorted(folded, key=lambda name: sum(map(len, folded[name].details))):
        section, share = folded[name], room // (len(folded) - len(bodies))
        kept = fitting(
            ["" if lead else section.lead, *section.details],
            share - len(section.cost) - _FOLD_ITSELF,
        )
        body = "\n\n".join(filter(None, [*kept, section.cost]))
        text = fold_of_a_check(name, body, is_open=len(folded) == 1)
        bodies[name] = text if len(text) <= room else ""
        room -= len(bodies[name])
    return "\n\n".join(filter(None, [*blocks, *map(bodies.get, folded)])) + "\n"


def _table(sections: Mapping[CheckName, Section]) -> str:
    folders = {(name.charm, name.charm_path) for name in sections}
    uses = Counter(charm for charm, _ in folders)
    rows = ["| charm | check | result |", "|---|---|---|"]
    for name, section in sections.items():
        charm = name.charm if uses[name.charm] == 1 else name.charm_path
        status = section.status + ("; **see the warning**" if section.warnings else "")
        rows.append(f"| {plain_code(charm)} | {plain_code(name.check)} | {status} |")
    return "\n".join(rows)
