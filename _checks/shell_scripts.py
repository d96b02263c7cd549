"""Read a shell script, without running it, for the simple commands that it would start."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ast_grep_py import SgNode

from parrot._checks.commands import FOUND_FILES, UNKNOWN, Command
from parrot._checks.script_inputs import Script, Surroundings
from parrot._checks.shell_words import (
    Expander,
    joined,
    lists_files,
    parse_shell,
    parts_of,
    split_words,
)

_XARGS = re.compile(r"xargs(?: -[0rt]+| -[nPLdI] ?\S+| --(?:null|no-run-if-empty|max-\S+))* (?!-)")
_ASKS = re.compile(r"test |\[|command -v|which |type |hash ")
_SETS_VARIABLES = re.compile(r"(read|mapfile|readarray|getopts|printf -v) ")
_DOES_NOTHING = {"echo", "printf", "true", "false", ":", "test", "trap", "shift", "wait"}
_MOST_NESTED = 8


def commands_in(script: Script, around: Surroundings) -> Iterator[Command]:
    """Yield a script's simple commands in order. What only a run could tell is UNKNOWN in them."""
    shell = _Shell(around, script.cwd, list(script.args), dict(script.variables))
    shell.exported = set(script.variables)
    shell.set_options(script.options)
    yield from shell.run(script.text, _Flow(script.can_fail, script.is_conditional))


@dataclass(frozen=True)
class _Flow:
    """How a statement is reached, and whether its failure counts."""

    can_fail: bool
    is_conditional: bool

    def counting(self, counts: bool) -> "_Flow":
        return replace(self, can_fail=self.can_fail and counts)

    @property
    def perhaps(self) -> "_Flow":
        return replace(self, is_conditional=True)


@dataclass
class _Shell(Expander):
    """The state of a shell, as far as reading can follow it."""

    exported: set[str] = field(default_factory=set)
    functions: dict[str, SgNode] = field(default_factory=dict)
    stops_at_a_failure: bool = False
    has_pipefail: bool = False
    is_lost: bool = False
    """True after something, such as `eval`, that may change what any later command means."""
    ended_by: str = ""
    """`exit` or `return`, once either has surely been reached."""
    outer_values: dict[str, str] = field(default_factory=dict)
    """What the local variables of the running function hold outside it."""
    earlier_folders: tuple[Path, ...] = ()
    depth: int = 0

    def set_options(self, options: str) -> None:
        for sign in re.findall(r"(?:^| )([-+])(?:[a-z]*e|o errexit)", options):
            self.stops_at_a_failure = sign == "-"
        self.has_pipefail |= "pipefail" in options

    def run(self, text: str, flow: _Flow) -> Iterator[Command]:
        root = parse_shell(self.around.budget.spend(text))
        self.is_lost |= bool(root.find(kind="ERROR"))
        return self._statement(root, flow)

    def _subshell(self) -> "_Shell":
        return replace(self, variables=dict(self.variables), exported=set(self.exported))

    def _statement(self, node: SgNode, flow: _Flow) -> Iterator[Command]:
        parts = parts_of(node)
        self.around.budget.spend(node.kind())
        match node.kind():
            case "command":
                yield from self._command(node, flow)
            case "variable_assignment":
                yield from self._substitutions(node, flow)
                self._assign(node)
            case "declaration_command" | "unset_command":
                yield from self._substitutions(node, flow)
                yield from self._shown(self.words([node])[0])
                self._declare(node)
            case "list":
                yield from self._list(parts[0], parts[-1], node.children()[1].text(), flow)
            case "pipeline":
                yield from self._pipeline(parts, flow)
            case "redirected_statement":
                yield from self._redirected(parts[0], parts[1:], flow)
            case "subshell":
                yield from self._subshell()._sequence(parts, flow)
            case "function_definition":
                self.functions[parts[0].text()] = parts[-1]
            case "if_statement" | "elif_clause":
                yield from self._if(node, [], flow)
            case "for_statement":
                yield from self._for(parts[0].text(), parts[1:-1], parts[-1], flow)
            case "while_statement" | "c_style_for_statement" | "case_statement" | "case_item":
                yield from self._perhaps(parts, flow)
            case "test_command":
                yield from self._substitutions(node, flow)
            case _:
                yield from self._sequence(parts, flow)

    def _shown(self, words: Sequence[str]) -> Iterator[Command]:
        if self.around.shows_everything and words:
            yield Command("", (words[0],), tuple(words[1:]), cwd=self.cwd)

    def _redirected(
        self, body: SgNode, redirections: Sequence[SgNode], flow: _Flow
    ) -> Iterator[Command]:
        # The parser takes the arguments that follow a redirection for a part of it.
        is_unknown = any(
            re.match("0?<", each.text()) or each.field_children("destination")[1:]
            for each in redirections
        )
        files = [file for each in redirections for file in each.find_all(kind="file_redirect")]
        shown = self.words(files)[0] if self.around.shows_everything else []
        for command in self._statement(body, flow):
            yield replace(command, args=(*command.args, *([UNKNOWN] if is_unknown else []), *shown))

    def _sequence(self, nodes: Sequence[SgNode], flow: _Flow) -> Iterator[Command]:
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            counts = self.stops_at_a_failure or not following or "$?" in following.text()
            if not self.ended_by:
                yield from self._statement(node, flow.counting(counts))

    def _perhaps(self, nodes: Sequence[SgNode], flow: _Flow) -> Iterator[Command]:
        """Read statements that may not run. What they would change is unknown afterwards."""
        branch = self._subshell()
        yield from branch._sequence(nodes, flow.perhaps)
        for name, value in branch.variables.items():
            if value != self.lookup(name):
                # A virtualenv that is activated only if it exists does no harm if it does not.
                is_activated = name in ("PATH", "VIRTUAL_ENV") and "VIRTUAL_ENV" in branch.variables
                self.variables[name] = value if is_activated else UNKNOWN
        self.exported |= branch.exported
        self.is_lost |= branch.is_lost or branch.cwd != self.cwd
        if branch.args != self.args:
            self.args = [self.args[0], UNKNOWN]

    def _list(self, left: SgNode, right: SgNode, operator: str, flow: _Flow) -> Iterator[Command]:
        holds = self._holds(left)
        is_excused = operator == "||" and not re.search(r"\b(exit|return|false)\b|=", right.text())
        yield from self._statement(left, flow.counting(not is_excused))
        if holds is None and (operator == "||" or _ASKS.match(left.text())):
            yield from self._perhaps([right], flow)
        elif holds is None or holds == (operator == "&&"):
            yield from self._statement(right, flow)
            self.ended_by = "" if holds is None else self.ended_by

    def _if(self, node: SgNode, later: list[SgNode], flow: _Flow) -> Iterator[Command]:
        """Read an `if`, or an `elif` that has the `later` clauses after it."""
        condition, *rest = parts_of(node)
        body = [each for each in rest if each.kind() not in ("elif_clause", "else_clause")]
        later, holds = [*rest[len(body) :], *later], self._holds(condition)
        yield from self._statement(condition, flow.counting("exit" in node.text()))
        if holds is None:
            for branch in (body, *([clause] for clause in later)):
                yield from self._perhaps(branch, flow)
        elif holds:
            yield from self._sequence(body, flow)
        elif later and later[0].kind() == "elif_clause":
            yield from self._if(later[0], later[1:], flow)
        else:
            yield from self._sequence(later, flow)

    def _holds(self, test: SgNode) -> bool | None:
        """Return the result of a test that compares known strings, or None for anything else."""
        if test.kind() != "test_command":
            return None
        source = self.source(test)
        if UNKNOWN in source or re.search(r"[$*]", source):
            return None
        match split_words(source)[1:-1]:
            case ["-n" | "-z" as operator, text]:
                return bool(text) == (operator == "-n")
            case [left, "=" | "==" | "!=" as operator, right]:
                return (left == right) == (operator != "!=")
            case _:
                return None

    def _for(
        self, name: str, values: Sequence[SgNode], body: SgNode, flow: _Flow
    ) -> Iterator[Command]:
        words, unquoted = self.words(values)
        for value in [UNKNOWN] if unquoted or not values else words:
            self.variables[name] = value
            yield from self._statement(body, flow)

    def _pipeline(self, stages: Sequence[SgNode], flow: _Flow) -> Iterator[Command]:
        for index, stage in enumerate(stages):
            counts = self.has_pipefail or index == len(stages) - 1
            for command in self._subshell()._statement(stage, flow.counting(counts)):
                xargs = _XARGS.match(" ".join(command.argv))
                if index and xargs:
                    yield self._fed(command, len(xargs[0].split()), stages[:index])
                else:
                    yield _with_unknown_input(command) if index else command

    def _fed(self, xargs: Command, start: int, stages: Sequence[SgNode]) -> Command:
        """Return the command that xargs starts, which is its words from `start` on."""
        own, words = xargs.argv[:start], xargs.argv[start:]
        ending = words.pop() if words[-1] == FOUND_FILES and len(words) > 1 else ""
        listing = " | ".join(map(self.source, stages))
        is_plain = not any(word.startswith("-I") for word in own) or ending
        is_known = is_plain and all(map(lists_files, stages)) and "{}" not in "".join(words)
        args = (*words[1:], FOUND_FILES if is_known and UNKNOWN not in listing else UNKNOWN)
        feed = (f"{listing} | {shlex.join(own)}", ending)
        return replace(xargs, program=(words[0],), args=args, feed=feed)

    def _substitutions(self, node: SgNode, flow: _Flow) -> Iterator[Command]:
        """Yield the commands in each `$(...)` of a statement."""
        for part in parts_of(node):
            if part.kind() == "command_substitution":
                yield from self._subshell()._sequence(parts_of(part), flow.perhaps)
            else:
                yield from self._substitutions(part, flow)

    def _command(self, node: SgNode, flow: _Flow) -> Iterator[Command]:
        yield from self._substitutions(node, flow)
        own, parts = self._subshell(), parts_of(node)
        assignments = [each for each in parts if each.kind() == "variable_assignment"]
        own.exported.update([own._assign(each) for each in assignments])
        words, unquoted = self.words(parts[len(assignments) :])
        if words[:1] in (["exec"], ["time"], ["command"]) and words[1:2] != ["-v"]:
            del words[0]
        if not words:
            return
        name, *args = words
        if name in self.functions or name in (".", "source"):
            yield from self._within(name, [UNKNOWN] if unquoted and name != "." else args, flow)
        elif self._builtin(name, [UNKNOWN] if unquoted else args):
            yield from self._shown(words if name != "cd" else [])
        else:
            is_lost = self.is_lost and not self.around.shows_everything
            variables = {each: own.lookup(each) or "" for each in sorted(own.exported)}
            yield Command(
                "",
                (name,),
                (*args, UNKNOWN) if is_lost else tuple(args),
                can_fail=flow.can_fail,
                cwd=self.cwd,
                variables={k: UNKNOWN if "$(" in v else v for k, v in variables.items()},
                unquoted=unquoted,
                is_conditional=flow.is_conditional,
            )

    def _within(self, name: str, args: list[str], flow: _Flow) -> Iterator[Command]:
        """Read a function or a sourced file, which both run in this very shell."""
        path, outer_args = joined(self.cwd, args[0] if args else UNKNOWN), self.args
        self.depth += 1
        callers_values, self.outer_values = self.outer_values, {}
        if self.depth > _MOST_NESTED:
            self.functions.clear()
            self.is_lost = True
        elif name in self.functions:
            self.args = [outer_args[0], *args]
            yield from self._statement(self.functions[name], flow)
        elif path.match("bin/activate"):
            self.variables["PATH"] = f"{path.parent}{os.pathsep}{self.lookup('PATH') or ''}"
            self.variables["VIRTUAL_ENV"] = str(path.parent.parent)
            self.exported |= {"PATH", "VIRTUAL_ENV"}
        else:
            text = self.around.read(path)
            self.is_lost |= text is None
            yield from self._shown([name, *args])
            yield from self.run(text or "", flow)
        self.variables |= self.outer_values
        self.depth, self.args, self.outer_values = self.depth - 1, outer_args, callers_values
        self.ended_by = "exit" if self.ended_by == "exit" else ""

    def _builtin(self, name: str, args: list[str]) -> bool:
        """Follow one of the shell's own commands. Return False for any other."""
        if name in ("cd", "pushd", "popd"):
            folder = args[-1] if args and args[-1] != "-" else UNKNOWN
            stack = (*self.earlier_folders, self.cwd)
            if name == "popd" and self.earlier_folders:
                folder, stack = str(stack[-2]), stack[:-2]
            self.earlier_folders = self.earlier_folders if name == "cd" else stack
            self.cwd = joined(self.cwd, folder)
        elif name == "set" and "--" not in args:
            self.set_options(" ".join(args))
        elif _SETS_VARIABLES.match(" ".join([name, *args, ""])):
            self.variables |= dict.fromkeys(args, UNKNOWN)
        elif name in ("eval", "shopt", "alias", "set"):
            self.is_lost = True
        elif name in ("exit", "return", "break", "continue"):
            self.ended_by = name if name in ("exit", "return") else ""
        elif name == "shift":
            self.args[1:] = [UNKNOWN] if args or UNKNOWN in self.args else self.args[2:]
        else:
            return name in _DOES_NOTHING
        return True

    def _declare(self, node: SgNode) -> None:
        keyword = node.children()[0].text()
        for part in parts_of(node):
            name = part.text().partition("=")[0]
            if keyword == "local":
                self.outer_values.setdefault(name, self.lookup(name) or "")
            if part.kind() == "variable_assignment":
                name = self._assign(part)
            if keyword == "unset":
                self.variables[name] = UNKNOWN if self.around.variable(name) else ""
                self.exported.discard(name)
            if keyword == "export" or (keyword == "unset" and self.variables[name]):
                self.exported.add(name)

    def _assign(self, node: SgNode) -> str:
        """Follow an assignment, and return the variable's name."""
        target, *given = parts_of(node)
        name, value = target.text(), self.value(given[0]) if given else ""
        if node.children()[1].text() == "+=" or "[" in name:
            name, value = name.partition("[")[0], UNKNOWN
        self.variables[name] = value
        if name == "PATH" or name in (self.around.environ or {}):
            self.exported.add(name)
        return name


def _with_unknown_input(command: Command) -> Command:
    return replace(command, args=(*command.args, UNKNOWN))
