"""Find the links that repeat a heading's words, and so must change with it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from parrot._base.errors import Refused
from parrot._gate.spelling.prose import Files

_DOCUMENTS = (".md", ".rst")
_HEADING = re.compile(
    r"""(?mx)
      ^[ >]* \#{1,6} [ \t]+ (?P<marked> .+ )
    | ^(?: (?P<over> (?P<a>[=~^"'*+\#-]) (?P=a){2,} ) \n )?
      (?P<underlined> (?=.*\w) .+ ) \n (?P<under> (?P<b>[=~^"'*+\#-]) (?P=b){2,} ) [ \t]*$
    """
)
_FRAGMENT = re.compile(r"""(?<![^\s("'<`=])(?P<target>[^\s()"'<>`#]*)#(?P<anchor>[\w%.-]*\w)""")
_BY_TITLE = (
    re.compile(r"(?<![\w`])`(?:[^`<]*<)?(?P<anchor>[^`<>]+?)(?:_>)?`_"),
    re.compile(r"(?::ref:|\{ref\})`(?:[^`<]*<)?(?:[\w/-]+:)?(?P<anchor>[^`<>]+)>?`"),
    re.compile(r"\b(?P<anchor>[^\W_]+)_(?!\w)"),
)
_EXPLICIT_ANCHOR = re.compile(
    r"""(?m)\b(?:id|name)=["']([^"']+)|\{#([\w-]+)|^\((.+)\)=|^\.\. _(.+?):"""
)


@dataclass(frozen=True)
class Replacement:
    """A piece of text at an offset in a file, and what takes its place."""

    path: str
    place: int
    old: str
    new: str
    link: str = ""
    """The text of the link that this is part of, or ""."""


def heading_at(path: str, text: str, place: int) -> re.Match[str] | None:
    """Return the heading of a Markdown or reStructuredText file at that offset, if any."""
    headings = _HEADING.finditer(text) if path.endswith(_DOCUMENTS) else ()
    return next((each for each in headings if each.start() <= place < each.end()), None)


def edits_with_the_heading(
    path: str, heading: re.Match[str], word: str, meant: str, files: Files
) -> list[Replacement]:
    """Return what else must change when the word does. Raise Refused if a link cannot follow."""
    title, text = _title(heading), heading.string
    edits = []
    growth = (len(meant) - len(word)) * title.count(word)
    if growth > 0:
        for rule in filter(heading.group, ("over", "under")):  # which must be as long as the title
            edits.append(Replacement(path, heading.start(rule), "", heading[rule][0] * growth))
    if _slug(title) in {_slug("".join(each)) for each in _EXPLICIT_ANCHOR.findall(text)}:
        return edits
    titles = {_slug(_title(each)) for each in _HEADING.finditer(text)}
    new_title = title.replace(word, meant)
    # Headings that are alike are numbered, so the links to the other one might move.
    if _slug(new_title) in titles - {_slug(title)} and any(_links(path, new_title, meant, files)):
        raise Refused("another heading would get the same anchor")
    for linking_file, link, is_sure in _links(path, title, word, files):
        found = list(re.finditer(rf"(?i)(?<![^\W_]){re.escape(word)}(?![^\W_])", link["anchor"]))
        is_plain = bool(found and re.fullmatch(r"[\w -]+", meant))
        if not (
            is_sure
            and is_plain
            and linking_file.endswith(_DOCUMENTS)
            and files.may_write(linking_file)
        ):
            raise Refused(f"a link in {linking_file} repeats this heading, and cannot follow it")
        for each in found:
            new = meant if each[0] == word else meant.lower()
            if link.re is _FRAGMENT:
                new = new.replace(" ", "-")
            edits.append(
                Replacement(
                    linking_file, link.start("anchor") + each.start(), each[0], new, link[0]
                )
            )
    return edits


def _title(heading: re.Match[str]) -> str:
    return re.sub(r"\]\([^()]*\)|<[^<>]*>|\{#.*\}", "", heading["marked"] or heading["underlined"])


def _slug(text: str) -> str:
    """Return what a title and its anchor share, whichever site makes the anchor."""
    return re.sub(r"[\W_]", "", unquote(text).lower())


def _links(
    path: str, title: str, word: str, files: Files
) -> Iterator[tuple[str, re.Match[str], bool]]:
    """Yield each link that may lead to the heading, with its file and whether it surely does."""
    anchor = re.compile(rf"(usercontent)?{_slug(title)}\d*")
    for linking_file in files.containing(re.split(r"\W", word)[0]):
        text = files.read(linking_file)
        for link in _FRAGMENT.finditer(text):
            if anchor.fullmatch(_slug(link["anchor"])):
                page = _page(linking_file, unquote(link["target"]))
                is_elsewhere = page != _page(path, "") and (
                    not link["target"] or any(files.read(page + end) for end in _DOCUMENTS)
                )
                if not is_elsewhere:
                    yield linking_file, link, page == _page(path, "")
        for expression in _BY_TITLE if linking_file.endswith(_DOCUMENTS) else ():
            for link in expression.finditer(text):
                is_in_reach = linking_file == path or not link[0].endswith("_")
                if is_in_reach and _slug(link["anchor"]) == _slug(title):
                    yield linking_file, link, True


def _page(linking_file: str, target: str) -> str:
    """Return the path that a link leads to, without its suffix."""
    path = posixpath.join(posixpath.dirname(linking_file), target) if target else linking_file
    return posixpath.splitext(posixpath.normpath(path))[0]
