"""Expand the words of a shell script, as far as that is possible without running it."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ast_grep_py import SgNode, SgRoot

from parrot._checks.commands import UNKNOWN
from parrot._checks.script_inputs import Surroundings

_EXPANSION = re.compile(r"\$\{?(?P<name>\w+|[@*#])(?:\[[@*0]\])?(?::?[-=](?P<default>[^$`]*?))?\}?")
_LONGEST_VALUE = 2**14
_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_LISTS_FILES = re.compile(
    r"(find|git (ls-files|diff)|ls|e?grep|sort|uniq|tr|cut|echo|cd|shfmt -f)\b(?!.* -(exec|delete))"
)


def output_of(command: str, cwd: Path, around: Surroundings) -> str:
    """Return what a command prints, or shell text that stands for it anywhere, or UNKNOWN."""
    word = parse_shell(f": $({command})").find(kind="command_substitution")
    return Expander(around, cwd, ["sh"], {}).value(word) if word else UNKNOWN


@dataclass
class Expander:
    """The state of a shell that decides what its words mean."""

    around: Surroundings
    cwd: Path
    args: list[str]
    variables: dict[str, str]

    def value(self, node: SgNode) -> str:
        """Return the text that a variable holds once this word is assigned to it."""
        if node.kind() == "array":
            words, _ = self.words(parts_of(node))
            return UNKNOWN if re.search(r"\s", "".join(words)) else " ".join(words)
        source = self.source(node, quoted=True)
        listing = re.fullmatch(r'(?s)"?\$\((.*)\)"?', source)
        if listing:
            return f"$(cd {shlex.quote(str(self.cwd))} && {listing[1]})"
        is_literal = "$(" not in source and not source.startswith("~")
        inner = source if node.kind() in ("string", "raw_string") else self.source(node)
        return " ".join(split_words(inner)) if is_literal else UNKNOWN

    def lookup(self, name: str) -> str | None:
        """Return a variable's value, or None if it is not set."""
        if name in ("@", "*"):
            return " ".join(self.args[1:])
        if name.isdecimal() or name == "BASH_SOURCE":
            return next(iter(self.args[int(name) if name.isdecimal() else 0 :]), None)
        if name in ("#", "RANDOM", "OLDPWD", "OPTARG", "OSTYPE"):
            return UNKNOWN
        if name == "PWD":
            return str(self.cwd)
        return self.variables.get(name, self.around.variable(name))

    def words(self, nodes: Sequence[SgNode]) -> tuple[list[str], frozenset[str]]:
        """Return the words of a command, and those of them that a shell has yet to expand."""
        words, unquoted = list[str](), set[str]()
        for source in map(self.source, nodes):
            is_listing = "$(" in re.sub(r"\\.|^'[^']*'$", "", source)
            for word in [source] if is_listing else re.findall(rf"(?s)(?:{_QUOTED}|\S)+", source):
                if is_listing or re.search(r"[*?[]|^~|\{.*,.*\}", re.sub(_QUOTED, "", word)):
                    unquoted.add(word)
                    words.append(word)
                else:
                    words += split_words(word)
        return words, frozenset(unquoted)

    def source(self, node: SgNode, *, quoted: bool = False) -> str:
        """Return a node's text with the values of its variables in their places."""
        text, kind = node.text(), node.kind()
        if text in ('"$@"', '"${@}"'):
            return shlex.join(self.args[1:])
        if kind == "string" and re.fullmatch(r'"\$\{\w+\[@\]\}"', text):
            return self.source(parts_of(node)[0])
        if kind in ("simple_expansion", "expansion"):
            found = _EXPANSION.fullmatch(text.strip())
            value = (self.lookup(found["name"]) or found["default"] or "") if found else UNKNOWN
            is_odd = found and found["default"] and re.search("['\"]", found["default"])
            value = self.around.budget.spend(
                UNKNOWN if is_odd or len(value) > _LONGEST_VALUE else value
            )
            assigned = re.match(r"\s*\$\{(\w+):?=", text)
            if assigned:
                self.variables[assigned[1]] = value
            return text[: text.index("$")] + _escaped(value, quoted=quoted)
        if kind == "command_substitution":
            return text[: len(text) - len(text.lstrip())] + self._output(node, quoted=quoted)
        if kind in ("arithmetic_expansion", "process_substitution", "ansi_c_string"):
            return UNKNOWN
        done = ""
        for child in node.children():
            before, _, text = text.partition(child.text()) if child.text() else ("", "", text)
            done += before + self.source(child, quoted=quoted or kind == "string")
        return done + text

    def _output(self, node: SgNode, *, quoted: bool) -> str:
        """Return the folder that a `$(...)` prints, or its text if it only lists files."""
        inner = "; ".join(self.source(each) for each in parts_of(node))
        match [word for word in split_words(re.sub(r"[\d&]?> ?\S+", "", inner)) if word != "--"]:
            case ["pwd"]:
                folder = self.cwd
            case ["dirname", path]:
                folder = UNKNOWN if UNKNOWN in path else Path(path).parent
            case ["cd", path, "&&", "pwd", *_] | ["realpath", path] | ["readlink", "-f", path]:
                folder = joined(self.cwd, path)
            case ["git", "rev-parse", "--show-toplevel"]:
                folder = self.around.root or UNKNOWN
            case _:
                return f"$({inner})" if lists_files(node) else UNKNOWN
        return _escaped(str(folder), quoted=quoted)


def parse_shell(text: str) -> SgNode:
    text = re.sub(r"(\\\n\s*)+$", "", text)  # The parser wants a word after a continued line.
    return SgRoot(text.encode(errors="replace").decode(), "bash").root()


def parts_of(node: SgNode) -> list[SgNode]:
    """Return a node's children, without punctuation and comments."""
    return [each for each in node.children() if each.is_named() and each.kind() != "comment"]


def split_words(source: str) -> list[str]:
    """Return the words of shell text without their quotes, or UNKNOWN if a quote is open."""
    with suppress(ValueError):
        # shlex keeps these backslashes in double quotes, where a shell drops them.
        plain = re.sub(_QUOTED, _without_needless_escapes, source, flags=re.DOTALL)
        return shlex.split(plain)
    return [UNKNOWN]


def _without_needless_escapes(quoted: re.Match[str]) -> str:
    if not quoted[0].startswith('"'):
        return "" if quoted[0] == "\\\n" else quoted[0]
    return re.sub(r"(\\\\)|\\([$`])|\\\n", r"\1\2", quoted[0])


def _escaped(value: str, *, quoted: bool) -> str:
    """Return shell text for a variable's value. Outside quotes it is still split and globbed."""
    if value.startswith("$(cd "):
        return value
    return re.sub(r'(["$`\\])' if quoted else r"""(["'$`\\;&|<>(){}#~])""", r"\\\1", value)


def lists_files(node: SgNode) -> bool:
    """Return whether a node's commands only list files, so that they are safe to run again."""
    return all(_LISTS_FILES.match(each.text()) for each in node.find_all(kind="command"))


def joined(folder: Path, path: str) -> Path:
    """Return where a path leads from a folder. Either may be UNKNOWN."""
    is_unknown = UNKNOWN in path or (UNKNOWN in str(folder) and not path.startswith("/"))
    return folder / UNKNOWN if is_unknown else Path(os.path.normpath(folder / path))
