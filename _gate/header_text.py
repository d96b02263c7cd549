"""Read, add and mend the copyright header at the top of a file's text."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import PurePosixPath
from typing import NamedTuple

from parrot._base.errors import Refused

HEAD = 4096
"""The number of characters in which a header is looked for."""
NOTICE = re.compile(
    r"(?im)^(?P<margin>[^\w\n]*)(?:SPDX-File)?(?:copyright(?:Text:)?(?: *(?:\(c\)|©))?|©) +"
    r"(?P<years>\d{4}(?: ?[-,] ?\d{4})*),? +(?P<owner>\S[^\r\n]*)"
)
_ANY_COPYRIGHT = re.compile(
    r"(?im)©|\bcopyright\W{0,6}(?:c\)|\d{4}|by\b)|\(c\) *\d{4}|SPDX-FileCopyright"
    r"|^[^\w\n]*copyright[ :]+(?!(?:notice|owner|holder|=))\S|\ball rights reserved"
    r"|^[^\w\n]*\(c\) .*\b\d{4}\b|^__copyright__ *="
)
_ANY_LICENCE = re.compile(
    r"(?i)SPDX-License|\b(?:licen[cs]ed|released|distributed) under\b|\bsee \W?licen[cs]e\b"
    r"|permission is hereby granted|redistribution and use|public domain|\b__licen[cs]e__"
    r"|\b(?:public|MIT|BSD|ISC|Apache)\W+licen[cs]e\b|(?:#|//) *licen[cs]e:"
)
_COPIED = re.compile(
    r"(?im)^\W*(?:this \w+ (?:is|was) )?(?:(?:copied|adapted|vendored|taken|forked) from\b"
    r"|(?:based on|derived from|ported from|borrowed from)\b.*https?://)"
)
# A very long first line is the sign of a minified file.
_GENERATED = re.compile(
    r"(?im)\A.{400}|do not edit|@generated|^\W*(?:this file \w+ )?auto\w*[- ]?generated\b"
)
_GENERATED_HEAD = 500
_LINE_COMMENT = re.compile(r"\s*(?:#+|//|;|--|\.\.)\s*")
_BLOCK_COMMENT_MARK = re.compile(r"<!--|-->|/\*|\*/|\{#|#\}")
_LEGAL_LINE = re.compile(r"(?i:licen[cs]e|copyright|rights reserved)|SOFTWARE\.")
_COMPANY_SUFFIX = re.compile(r" (?:ltd|limited|inc|llc|gmbh)$")
# These lines mean something only at the very top of a file.
_FIRST_LINES = re.compile(
    r"(?:(?:#!|#cloud-config|#compdef|## *template:|# *(?i:syntax|escape|check) *=|# *language:"
    r"|@charset).*\n|<\?xml[^>]*>\s*?\n|(?i:<!doctype[^>\[]*>)\s*?\n)*"
)
_ENCODING = re.compile(r"(?:[ \t]*(?:#.*)?\r?\n)??[ \t]*#.*?coding[:=].*\n")
_FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)\r?\n.*?\n\1\r?\n")
_SCRIPT = re.compile(r"#!.*\b(?:(?:ba|da|z)?sh|python[\d.]*|uv|perl|make)\b")


class Style(NamedTuple):
    """How one kind of file writes a comment."""

    margin: str
    start: str = ""
    end: str = ""

    def comment(self, text: str) -> str:
        lines = [f"{self.margin} {line}".rstrip() for line in text.split("\n")]
        return "".join(f"{line}\n" for line in (self.start, *lines, self.end) if line)


HASH = Style("#")
# The dash keeps the blank lines below the comment out of what the template renders.
_JINJA = Style(" #", "{#", "-#}")
_RST, _INI = Style(".."), Style(";")
_KINDS = {
    HASH: (
        ".py .pyi .sh .bash .yaml .yml .toml .cfg .tf .tfvars .hcl .mk .just .rb .feature .rule"
        " .rules .service .timer .properties .dockerfile dockerfile containerfile makefile justfile"
        " codeowners .gitkeep .dockerignore .jujuignore .trivyignore .lycheeignore .wokeignore"
    ),
    Style("//"): ".go .rs .js .cjs .mjs .ts .tsx .proto .java .groovy .c .h .cpp .jsonnet",
    _INI: ".ini",
    Style("--"): ".sql .lua",
    Style(" *", "/*", " */"): ".css .scss",
    Style("  ~", "<!--", "-->"): ".md .html .xml",
    _JINJA: ".j2 .jinja .jinja2",
    _RST: ".rst",
}
_STYLES = {kind: style for style, kinds in _KINDS.items() for kind in kinds.split()}


def owner_in(text: str) -> str:
    """Return the owner in the text's first copyright line, in the form of `plain_name`."""
    notice = NOTICE.search(text[:HEAD])
    return plain_name(notice["owner"]) if notice else ""


def has_lost_its_owner(old: str, new: str) -> bool:
    """Return whether an edit drops a copyright line, or gives it to somebody else.

    A formatter may move or wrap that line, so only the start of the name is compared.
    """
    owners = [owner_in(old), *(plain_name(found["owner"]) for found in NOTICE.finditer(new))]
    was, *now = (owner.removeprefix("the ").partition(" ")[0] for owner in owners)
    return was not in ("", *now[:1])


def differ_only_in_the_header(path: str, old: str, new: str) -> bool:
    """Return whether a settings file or a script gains a header, or only a new copyright line."""
    file = PurePosixPath(path.lower())
    style = _STYLES.get(file.suffix) or _STYLES.get(file.name)
    if style not in (HASH, _INI) or not NOTICE.search(new[:HEAD]):
        return False
    top = _first_lines_end(path, old)
    if old[:top] != new[: _first_lines_end(path, new)]:
        return False
    was, now = old[top:].splitlines(keepends=True), new[top:].splitlines(keepends=True)
    mark = "[#;]" if style is _INI else "#"
    is_plain = re.compile(rf"""(?:{mark}(?: [\w ,.()"'\u00a9/:-]*)?)?\r?\n""").fullmatch
    header, old_header = (list(takewhile(is_plain, lines)) for lines in (now, was))
    kept = {line for line in old_header if not NOTICE.match(line)}
    return now[len(header) :] == was[len(old_header) :] and kept <= set(header)


def plain_name(owner: str) -> str:
    """Return a form of a name in which `Canonical` and `Canonical, Ltd.` are equal."""
    return _COMPANY_SUFFIX.sub("", _words(owner))


def with_years(header: str, years: str) -> str:
    """Return the header with other years in its copyright line, if it has one."""
    notice = NOTICE.search(header)
    if not notice:
        return header
    return header[: notice.start("years")] + years + header[notice.end("years") :]


def header_in(text: str) -> str:
    """Return the copyright and licence in the file's first `#` comment, without the margin."""
    block = re.match(r"\s*((?:#.*\n)*)", text[_first_lines_end("", text) : HEAD])
    lines = [re.sub(r"^#+ ?", "", line).rstrip() for line in block[1].split("\n")] if block else []
    legal = [index for index, line in enumerate(lines) if _LEGAL_LINE.search(line)]
    header = "\n".join(lines[legal[0] : legal[-1] + 1]) if legal else ""
    return header if len(NOTICE.findall(header)) == 1 and "Author" not in header else ""


def texts_with_header(path: str, text: str, header: str) -> Iterator[str]:
    """Yield the ways to give a file this header, the smallest edit first.

    Raise Refused if the file may be somebody else's, or cannot take a comment.
    """
    if "\r\n" in text:  # `Site.read` leaves these only in a file that has both kinds
        raise Refused("it has mixed line endings")
    if text.startswith("#!") and "\n" not in text:
        text += "\n"
    top = _first_lines_end(path, text)
    first_lines, body = text[:top], text[top:]
    if _ANY_COPYRIGHT.search(text[:HEAD]):
        yield from (first_lines + each for each in _mended(body, header))
    elif _GENERATED.search(text[:_GENERATED_HEAD]):
        raise Refused("it is generated, so the header belongs in what generates it")
    else:
        yield first_lines + _added(body, header, _style_of(path, text))


def _style_of(path: str, text: str) -> Style:
    file = PurePosixPath(path.lower())
    style = _STYLES.get(file.suffix) or _STYLES.get(file.name)
    if style:
        return style
    if _SCRIPT.match(text) or re.fullmatch(r".*(requirements|constraints).*\.(txt|in)", file.name):
        return HASH
    raise Refused("parrot does not know how to write a comment in such a file")


def _first_lines_end(path: str, text: str) -> int:
    """Return where the lines end that must stay at the top, such as a shebang."""
    if _STYLES.get(PurePosixPath(path).suffix) is _JINJA:
        return 0  # They are still the first lines of what it renders.
    kinds = [_FIRST_LINES, _FRONT_MATTER if path.endswith((".md", ".html")) else _ENCODING]
    return max(found.end() for kind in kinds if (found := kind.match(text)))


def _added(body: str, header: str, style: Style) -> str:
    """Return the text with a header, which may lack only its first line so far."""
    licence = header.partition("\n")[2]
    rest = body.removeprefix(style.comment(licence)) if licence else body
    if _names_any_terms(rest) or _COPIED.search(rest[:HEAD]):
        raise Refused("it names a licence or an origin of its own")
    if rest != body:
        return style.comment(header) + rest
    would_swallow_space = style in (_JINJA, _RST) and body[:1].isspace()
    if would_swallow_space or body.startswith("<?xml") or _BLOCK_COMMENT_MARK.search(header):
        raise Refused("a comment at its top could change what it means")
    gap = "\n" if body and not body.startswith("\n") else ""
    return style.comment(header) + gap + body


def _mended(body: str, header: str) -> Iterator[str]:
    """Yield the text with its copyright line, and then its licence, worded as in the header."""
    found, wanted = NOTICE.search(body[:HEAD]), NOTICE.search(header)
    if not found or not wanted or plain_name(found["owner"]) != plain_name(wanted["owner"]):
        raise Refused("its copyright is somebody else's, or is worded in another way")
    above, below = body[: found.start()], body[found.end() :]
    if _ANY_COPYRIGHT.search(above + below.partition("\n\n")[0][:HEAD]):
        raise Refused("it has more than one copyright line")
    is_a_comment = _LINE_COMMENT.fullmatch(found["margin"]) or _BLOCK_COMMENT_MARK.search(above)
    is_below_code = re.search(r"(?m)^\s*[\w\"']", above)
    if not is_a_comment or is_below_code or _BLOCK_COMMENT_MARK.search(found[0]):
        raise Refused("its copyright is not on a line of its own in a comment at the top")
    endings = [below, *_with_licence(below, header[wanted.end() :], found["margin"], above)]
    for years in (found["years"], wanted["years"]):
        line = found["margin"] + with_years(wanted[0], years).strip()
        yield from (above + line + ending for ending in endings)


def _with_licence(below: str, licence: str, margin: str, above: str) -> Iterator[str]:
    """Yield what follows a copyright line with this licence, unless the file names another."""
    lines = [f"{margin}{line}".rstrip() for line in licence.split("\n")[1:]]
    present = below.split("\n")[1:]
    if list(map(_words, present[: len(lines)])) == list(map(_words, lines)):
        yield "\n".join(["", *lines, *present[len(lines) :]])
    elif not _names_any_terms(above + below) and not _LEGAL_LINE.search(above + below[:300]):
        yield "\n".join(["", *lines, *present])


def _names_any_terms(text: str) -> bool:
    return bool(_ANY_COPYRIGHT.search(text) or _ANY_LICENCE.search(text))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.lower().replace("licence", "license")))
