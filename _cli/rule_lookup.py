"""Find the rule that a person names on the command line."""

import difflib
import os
from dataclasses import replace
from pathlib import Path

from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._rules.library import Library, Rule, read_bounded
from parrot._rules.repository_rules import FOLDER, files_in_checkout
from parrot._rules.schema import RuleError
from parrot._rules.scripts import scripts_in
from parrot._runner import parrot
from parrot._workspace.checkout import find_checkout

IN_THE_CHECKOUT = "the checkout"


def rules_at(folder: Path) -> Library:
    """Load the rules, with those of the folder's repository as they stand in its checkout."""
    library, checkout = parrot.library(os.environ), find_checkout(folder.resolve())
    if checkout and not library.is_home_of(checkout.root):
        files = files_in_checkout(checkout.root)
        library.add_from_repository(files, IN_THE_CHECKOUT)
    return library


def file_of(rule: Rule) -> Path:
    """Return a rule's file. The path of a repository's rule starts at the checkout's root."""
    assert rule.path
    checkout = find_checkout(Path.cwd())
    return checkout.root / rule.path if checkout and rule.kept_in else rule.path


def load_library(folder: Path = Path()) -> Library:
    """Load the rules for a folder, with a warning for each file that is skipped."""
    library = rules_at(folder)
    for problem in library.problems:
        say(f"warning: skipped {problem}")
    return library


def named(library: Library, name: str) -> Rule:
    """Return the library's rule of this name, or raise an error that suggests a close one."""
    if name not in library.rules:
        for problem in library.problems:
            if f"rules/{name}." in problem.partition(": ")[0]:
                raise SetupError(f"{name} cannot be used: {problem}")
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


def _repository_rule(library: Library, path: Path) -> Rule:
    """Read a file under `.parrot/rules/` with the limits that a heal puts on it."""
    others = {name: rule for name, rule in library.rules.items() if not rule.kept_in}
    try:
        return replace(library, rules=others).repository_rule(
            FOLDER / path.name, read_bounded(path), IN_THE_CHECKOUT
        )
    except RuleError as error:
        raise ParrotError(f"{FOLDER / path.name}:{error.line}: {error.reason}") from None


def read_rule_file(library: Library, path: Path) -> Rule:
    """Read a rule, with any Python actions that lie beside it as they do in an output folder."""
    whole = path.absolute()
    if whole.parent.match(str(FOLDER)) and not library.is_home_of(whole.parents[2]):
        return _repository_rule(library, whole)
    try:
        beside = sorted(path.resolve().parent.parent.glob("actions/*.py"))
        scripts = tuple(script for file in beside for script in scripts_in(read_bounded(file)))
        return library.read_rule(path, scripts)
    except RuleError as error:
        raise ParrotError(f"{path}:{error.line}: {error.reason}") from None
