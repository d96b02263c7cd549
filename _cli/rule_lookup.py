"""Find the rule that a person names on the command line."""

import difflib
import os
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._rules.library import Library, Rule, read_bounded
from parrot._rules.schema import RuleError
from parrot._rules.scripts import scripts_in
from parrot._runner import parrot


def load_library() -> Library:
    """Load the rules, with a warning for each file that is skipped."""
    library = parrot.library(os.environ)
    for problem in library.problems:
        say(f"warning: skipped {problem}")
    return library


def named(library: Library, name: str) -> Rule:
    """Return the library's rule of this name, or raise an error that suggests a close one."""
    if name not in library.rules:
        close = difflib.get_close_matches(name, library.rules, n=1)
        hint = f"did you mean {close[0]}?" if close else "see `parrot rules list`"
        raise SetupError(f"there is no rule {name}; {hint}")
    return library.rules[name]


def find_rule(library: Library, name: str) -> Rule:
    """Return the ephemeral rule of this name, or else the library's."""
    ephemeral = (rule for rule in ephemeral_rules(library) if rule.name == name)
    return next(ephemeral, None) or named(library, name)


def ephemeral_rules(library: Library) -> list[Rule]:
    """Return the rules under rules/ephemeral/, which are not tried until they are promoted."""
    found = []
    for path in sorted(library.home.glob("rules/ephemeral/*.rule.yaml")):
        try:
            found.append(library.read_rule(path))
        except RuleError as error:
            say(f"warning: skipped {path}:{error.line}: {error.reason}")
    return found


def read_rule_file(library: Library, path: Path) -> Rule:
    """Read a rule, with any Python actions that lie beside it as they do in an output folder."""
    try:
        beside = sorted(path.resolve().parent.parent.glob("actions/*.py"))
        scripts = tuple(script for file in beside for script in scripts_in(read_bounded(file)))
        return library.read_rule(path, scripts)
    except RuleError as error:
        raise ParrotError(f"{path}:{error.line}: {error.reason}") from None
