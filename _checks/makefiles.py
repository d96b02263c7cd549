"""Read a Makefile, without running it, for the lines that make would give to a shell.

`make -n` would be truer, but it runs every `$(shell ...)`, and real Makefiles call Juju in those.
"""

import glob
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from parrot._base.command_checks import MAKEFILES
from parrot._checks.commands import UNKNOWN, option_values
from parrot._checks.script_inputs import Script, Surroundings
from parrot._checks.shell_words import output_of

_FOLDER_OPTIONS, _FILE_OPTIONS = ("-C", "--directory"), ("-f", "--file", "--makefile")
_ASSIGNMENT = re.compile(
    r"(?s)(?P<marks>(?:(?:export|override) +)*)(?P<name>[\w.-]+)\s*"
    r"(?P<operator>:{0,3}=|[?+!]=)\s*(?P<value>.*)"
)
_RULE = re.compile(
    r"(?s)(?P<targets>(?:\$\([^()]*\)|[^:])++)(?P<colons>::?)(?P<needs>[^;]*)(?:;(?P<line>.*))?"
)
_DEFINE = re.compile(r"((?:(?:export|override) +)*)define +([\w.-]+)")
_BUILT_IN = {"MAKE": "make", "RM": "rm -f", "SHELL": "/bin/sh", "MAKEFILE_LIST": ""}
_MOST_NESTED = 20
_FUNCTIONS: dict[str, Callable[..., str]] = {
    "strip": lambda text: " ".join(text.split()),
    "firstword": lambda text: "".join(text.split()[:1]),
    "lastword": lambda text: "".join(text.split()[-1:]),
    "sort": lambda text: " ".join(sorted(set(text.split()))),
    "dir": lambda text: " ".join(w[: w.rfind("/") + 1] or "./" for w in text.split()),
    "notdir": lambda text: " ".join(map(os.path.basename, text.split())),
    "subst": lambda old, new, text: text.replace(old, new),
    "addprefix": lambda prefix, text: " ".join(prefix + word for word in text.split()),
    "addsuffix": lambda suffix, text: " ".join(word + suffix for word in text.split()),
    "filter": lambda kept, text: " ".join(w for w in text.split() if _matches(w, kept)),
    "filter-out": lambda gone, text: " ".join(w for w in text.split() if not _matches(w, gone)),
    "if": lambda condition, then, otherwise="": then if condition.strip() else otherwise,
}


def make_scripts(args: Sequence[str], cwd: Path, around: Surroundings) -> Iterator[Script]:
    """Yield the recipe lines that `make` runs with these arguments, prerequisites first."""
    folder = Path(os.path.normpath(cwd.joinpath(*option_values(args, *_FOLDER_OPTIONS))))
    values = (*_FOLDER_OPTIONS, *_FILE_OPTIONS)
    operands = [
        word
        for before, word in zip(["", *args], args, strict=False)
        if not word.startswith("-") and before not in values and not word.isdecimal()
    ]
    given = dict(word.split("=", 1) for word in operands if "=" in word)
    goals = [word for word in operands if "=" not in word]
    makefile = _Makefile(folder, around, given, goals)
    usual = (name for name in MAKEFILES if around.read(folder / name) is not None)
    for name in option_values(args, *_FILE_OPTIONS) or [next(usual, "Makefile")]:
        makefile.include(name)
    for goal in goals or makefile.default_goal:
        yield from makefile.scripts(goal)


@dataclass
class _Rule:
    needs: list[str] = field(default_factory=list)
    lines: list[tuple[str, bool]] = field(default_factory=list)
    """Each line of the recipe, and whether it is in a conditional that could not be decided."""
    variables: dict[str, str] = field(default_factory=dict)
    is_overridable: bool = False
    """True if the next line starts a recipe that takes the place of the earlier one."""

    def add(self, line: str, *, is_conditional: bool) -> None:
        if self.is_overridable and not is_conditional:
            self.lines.clear()
        self.is_overridable = False
        self.lines.append((line, is_conditional))


class _Makefile:
    """The variables and rules of a Makefile, and of those that it includes."""

    def __init__(
        self, folder: Path, around: Surroundings, given: dict[str, str], goals: Sequence[str]
    ) -> None:
        """Take the variables from make's command line as `given`."""
        self._folder, self._around, self._given = folder, around, given
        self._variables = _BUILT_IN | {"CURDIR": str(folder), "MAKECMDGOALS": " ".join(goals)}
        self._exported = set(given)
        self.rules: dict[str, _Rule] = {}
        self._made: set[str] = set()
        self._conditions: list[bool | None] = []
        self._expanding: list[str] = []
        self._has_missed_variables = False
        """True after something, such as `$(eval ...)`, that may have set any variable."""

    @property
    def default_goal(self) -> list[str]:
        first = [name for name in self.rules if name[0] != "." and "%" not in name][:1]
        return self._expand(self._variables.get(".DEFAULT_GOAL", "")).split() or first

    def include(self, name: str, *, is_optional: bool = False) -> None:
        """Read one more file. One that is absent and not optional is made by a rule."""
        if name in self._variables["MAKEFILE_LIST"].split():
            return
        self._variables["MAKEFILE_LIST"] += f" {name}"
        text = self._around.read(self._folder / name)
        self._has_missed_variables |= UNKNOWN in name or (text is None and not is_optional)
        text = self._around.budget.spend(text or "")
        lines = iter(re.findall(r"(?:\\\n|.)+", text.replace("\r\n", "\n")))
        current: list[_Rule] = []
        for line in lines:
            if line.startswith("\t") and current:
                for rule in current if False not in self._conditions else ():
                    rule.add(
                        line[1:].replace("\n\t", "\n"), is_conditional=None in self._conditions
                    )
                continue
            plain = re.sub(r"(?<!\\)#.*", "", re.sub(r"\s*\\\n\s*", " ", line)).strip()
            define = _DEFINE.match(plain)
            if define:
                body = takewhile(lambda each: not each.startswith("endef"), map(str.strip, lines))
                plain = f"{define[1]}{define[2]} = " + "\n".join(body)
            if plain and not self._conditional(plain) and False not in self._conditions:
                current = self._statement(plain)

    def _conditional(self, line: str) -> bool:
        """Follow an `if`, `else` or `endif`. Return False for any other line."""
        word, _, rest = line.replace("(", " (", 1).partition(" ")
        rest = line[len(word) :].strip()
        if word in ("ifdef", "ifndef"):
            value = self._lookup(rest)
            is_unknown = UNKNOWN in value or "$(cd " in value
            self._conditions.append(None if is_unknown else bool(value) == (word == "ifdef"))
        elif word in ("ifeq", "ifneq"):
            sides = [self._expand(side).strip() for side in _arguments(rest[1:-1])]
            is_known = len(sides) == 2 and not re.search(rf"{UNKNOWN}|\$\(", "".join(sides))
            self._conditions.append(
                (sides[0] == sides[1]) == (word == "ifeq") if is_known else None
            )
        elif word in ("else", "endif") and self._conditions:
            held = self._conditions.pop()
            if word == "else":
                self._conditions.append(None if held is None or rest else not held)
        else:
            return False
        return True

    def _statement(self, line: str) -> list[_Rule]:
        """Follow a line outside any recipe, and return the rules whose recipe may follow it."""
        word, _, rest = line.partition(" ")
        assignment, rule = _ASSIGNMENT.fullmatch(line), _RULE.fullmatch(line)
        if assignment:
            self._assign(assignment, self._variables)
        elif word in ("include", "-include", "sinclude"):
            for name in self._expand(rest).split():
                for each in self._wildcard(name).split() if "*" in name else [name]:
                    self.include(each, is_optional=word != "include")
        elif word == "export":
            self._exported.update(rest.split() or ["*"])
        elif rule and not rule["needs"].startswith("="):
            targets = self._expand(rule["targets"]).split()
            rules = [self.rules.setdefault(name, _Rule()) for name in targets]
            own = _ASSIGNMENT.fullmatch(rule["needs"].strip())
            for each in rules:
                if own:
                    self._assign(own, each.variables)
                else:
                    each.needs += self._expand(rule["needs"]).replace("|", " ").split()
                    each.is_overridable = rule["colons"] == ":"
                    if rule["line"]:
                        each.add(rule["line"], is_conditional=None in self._conditions)
            return rules
        elif not re.match(r"\$\((info|warning|error) ", line):
            self._has_missed_variables |= "=" in line or "eval " in line
        return []

    def _assign(self, found: re.Match[str], variables: dict[str, str]) -> None:
        name, operator, value = found["name"], found["operator"], found["value"]
        inherited = (self._around.environ or {}).get(name)
        if "export" in found["marks"] or inherited is not None:
            self._exported.add(name)
        if operator == "?=" and (name in self._variables or inherited is not None):
            return
        if operator == "+=":
            value = f"{variables.get(name, self._variables.get(name, inherited or ''))} {value}"
        elif operator == "!=" or operator.startswith(":"):
            value = f"$(shell {value})" if operator == "!=" else value
            value = self._expand(value).replace("$", "$$")
        value = self._around.budget.spend(value.strip())
        variables[name] = UNKNOWN if None in self._conditions else value

    def scripts(self, goal: str, inherited: dict[str, str] | None = None) -> Iterator[Script]:
        """Yield the lines that make a goal, unless an earlier goal has made it."""
        pattern = next((name for name in self.rules if "%" in name and _matches(goal, name)), "")
        # A rule for any name at all is meant for goals, and not for the files that they need.
        is_meant = pattern != "%" or inherited is None
        rule = self.rules.get(goal) or (self.rules.get(pattern) if is_meant else None)
        if not rule or goal in self._made:
            return
        self._made.add(goal)
        own = (inherited or {}) | rule.variables
        for need in rule.needs:
            yield from self.scripts(need, own)
        outer = self._variables
        automatic = {"@": goal, "<": "".join(rule.needs[:1]), "^": " ".join(rule.needs)}
        self._variables = outer | own | automatic
        names = filter(str.isidentifier, outer if "*" in self._exported else self._exported)
        variables = {name: self._lookup(name) for name in names}
        options = self._expand(self._variables.get(".SHELLFLAGS", ""))
        options += " " + self._expand(self._variables.get("SHELL", ""))
        lines = [
            (each, is_conditional)
            for line, is_conditional in rule.lines
            for each in re.findall(r"(?:\\\n|.)+", self._expand(line))
        ]
        self._variables = outer
        if ".ONESHELL" in self.rules:
            whole = "\n".join(line.lstrip("@-+ \t") for line, _ in lines)
            lines = [(whole, any(is_conditional for _, is_conditional in lines))]
        for line, is_conditional in lines:
            text = line.lstrip("@-+ \t")
            can_fail = "-" not in line.removesuffix(text)
            yield Script(text, self._folder, variables, ("sh",), options, can_fail, is_conditional)

    def _lookup(self, name: str) -> str:
        value = self._given.get(name, self._variables.get(name))
        if value is None and name == "PWD":
            return str(self._folder)
        if value is None or name in self._expanding:
            return self._around.variable(name) or (UNKNOWN if self._has_missed_variables else "")
        if len(self._expanding) > _MOST_NESTED:
            return UNKNOWN
        self._expanding.append(name)
        value = self._expand(value)
        self._expanding.pop()
        return value

    def _expand(self, text: str) -> str:
        done = ""
        while "$" in text[:-1]:
            before, _, text = text.partition("$")
            end = _closing(text) if text[0] in "({" else 0
            inner = text[1:end] if end else text[0]
            done += before + ("$" if inner == "$" else self._reference(inner))
            text = text[end + 1 :]
        return self._around.budget.spend(done + text)

    def _reference(self, inner: str) -> str:
        """Return the value of what stands in a `$(...)`."""
        name, space, rest = inner.partition(" ")
        if not space:
            return (
                UNKNOWN
                if re.search(r":|^[*?%+|]|^[@<^].", name)
                else self._lookup(self._expand(name))
            )
        if name == "eval":
            self._has_missed_variables = True
            self._given |= dict.fromkeys(re.findall(r"([\w.-]+) *[:+?]?=", rest), UNKNOWN)
        if name == "shell":
            return output_of(self._expand(rest), self._folder, self._around)
        args = [self._expand(each) for each in _arguments(rest)]
        if name == "call":
            outer = self._variables
            self._variables = outer | {str(n): arg.replace("$", "$$") for n, arg in enumerate(args)}
            value, self._variables = self._lookup(args[0].strip()), outer
            return value
        if re.search(rf"{UNKNOWN}|\$\(", "".join(args)):
            return UNKNOWN
        if name in ("abspath", "realpath"):
            return " ".join(os.path.normpath(self._folder / word) for word in args[0].split())
        if name == "wildcard":
            return " ".join(filter(None, map(self._wildcard, args[0].split())))
        try:
            return _FUNCTIONS[name](*args)
        except (KeyError, TypeError):
            return UNKNOWN

    def _wildcard(self, pattern: str) -> str:
        if self._around.environ is None:  # The files may not be on this machine.
            return UNKNOWN
        # Unlike Path.glob, this passes over hidden files, as make does.
        return " ".join(sorted(glob.glob(pattern, root_dir=self._folder)))  # noqa: PTH207


def _closing(text: str) -> int:
    """Return the index of the bracket that closes the one with which the text starts."""
    depth, closer = 0, ")" if text[0] == "(" else "}"
    for index, character in enumerate(text):
        depth += (character == text[0]) - (character == closer)
        if not depth:
            return index
    return len(text)


def _arguments(text: str) -> list[str]:
    """Split a function's arguments at the commas that are in no brackets."""
    args: list[str] = []
    for piece in text.split(","):
        if args and args[-1].count("(") > args[-1].count(")"):
            args[-1] += f",{piece}"
        else:
            args.append(piece)
    return args


def _matches(word: str, patterns: str) -> bool:
    return any(re.fullmatch(re.escape(each).replace("%", ".*"), word) for each in patterns.split())
