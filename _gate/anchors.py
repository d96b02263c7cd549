"""Find the links that repeat a heading's words, and so must change with it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from parrot._base.errors import Refused
from parrot._gate.prose import Files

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
class Edit:
    path: str
    place: int
    old: str
    new: str
    link: str = ""
    """The link that it is in, if any."""


def heading_at(path: str, text: str, place: int) -> re.Match[str] | None:
    headings = _HEADING.finditer(text) if path.endswith(_DOCUMENTS) else ()
    return next((each for each in headings if each.start() <= place < each.end()), None)


def edits_with_the_heading(
    path: str, heading: re.Match[str], word: str, meant: str, files: Files
) -> list[Edit]:
    """Return what else must change when the word does. Raise Refused if a link cannot follow."""
    title, text = _title(heading), heading.string
    edits = []
    if (growth := (len(meant) - len(word)) * title.count(word)) > 0:
        for rule in filter(heading.group, ("over", "under")):  # which must be as long as the title
            edits.append(Edit(path, heading.start(rule), "", heading[rule][0] * growth))
    if _key(title) in {_key("".join(each)) for each in _EXPLICIT_ANCHOR.findall(text)}:
        return edits
    titles = {_key(_title(each)) for each in _HEADING.finditer(text)}
    new_title = title.replace(word, meant)
    # Headings that are alike are numbered, so the links to the other one might move.
    if _key(new_title) in titles - {_key(title)} and any(_links(path, new_title, meant, files)):
        raise Refused("another heading would get the same anchor")
    for holder, link, is_sure in _links(path, title, word, files):
        found = list(re.finditer(rf"(?i)(?<![^\W_]){re.escape(word)}(?![^\W_])", link["anchor"]))
        is_plain = bool(found and re.fullmatch(r"[\w -]+", meant))
        if not (is_sure and is_plain and holder.endswith(_DOCUMENTS) and files.may_write(holder)):
            raise Refused(f"a link in {holder} repeats this heading, and cannot follow it")
        for each in found:
            new = meant if each[0] == word else meant.lower()
            if link.re is _FRAGMENT:
                new = new.replace(" ", "-")
            edits.append(Edit(holder, link.start("anchor") + each.start(), each[0], new, link[0]))
    return edits


def _title(heading: re.Match[str]) -> str:
    return re.sub(r"\]\([^()]*\)|<[^<>]*>|\{#.*\}", "", heading["marked"] or heading["underlined"])


def _key(text: str) -> str:
    """Return what a title and its anchor share, whichever site makes the anchor."""
    return re.sub(r"[\W_]", "", unquote(text).lower())


def _links(
    path: str, title: str, word: str, files: Files
) -> Iterator[tuple[str, re.Match[str], bool]]:
    """Yield each link that may lead to the heading, with its file and whether it surely does."""
    anchor = re.compile(rf"(usercontent)?{_key(title)}\d*")
    for holder in files.containing(re.split(r"\W", word)[0]):
        text = files.read(holder)
        for link in _FRAGMENT.finditer(text):
            if anchor.fullmatch(_key(link["anchor"])):
                page = _page(holder, unquote(link["target"]))
                is_elsewhere = page != _page(path, "") and (
                    not link["target"] or any(files.read(page + end) for end in _DOCUMENTS)
                )
                if not is_elsewhere:
                    yield holder, link, page == _page(path, "")
        for expression in _BY_TITLE if holder.endswith(_DOCUMENTS) else ():
            for link in expression.finditer(text):
                is_in_reach = holder == path or not link[0].endswith("_")
                if is_in_reach and _key(link["anchor"]) == _key(title):
                    yield holder, link, True


def _page(holder: str, target: str) -> str:
    """Return the path that a link leads to, without its suffix."""
    path = posixpath.join(posixpath.dirname(holder), target) if target else holder
    return posixpath.splitext(posixpath.normpath(path))[0]
