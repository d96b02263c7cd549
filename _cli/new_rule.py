"""`parrot rules new`: start a rule from the log of a failure."""

import itertools
import math
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click
import yaml

from parrot._base.console import inert, say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.settings import PACKAGE
from parrot._cli.rule_lookup import load_library
from parrot._cli.saved_log import SavedLog, read_saved_log
from parrot._cli.shared_options import COLLECTION, FILE, json_option, single_option
from parrot._cli.tables import print_json
from parrot._cli.telling_line import regex_for, telling_line, words_of
from parrot._rules.library import RULE_FILE, Library
from parrot._rules.repository_rules import FOLDER
from parrot._rules.schema import NAME_PATTERN, parse_rule
from parrot._rules.vetting import rule_faults
from parrot._workspace.checkout import find_checkout

_FILLERS = {"error", "the", "an", "is", "are", "be", "to", "of", "in", "for", "and", "but"}
_DRAFT = """\
name: {name}
description: {description}
collection: {collection}
when:
  - fact: output
    # To use more of the message below, capture it: (?P<wanted>[^\\n]+) becomes {{wanted}}.
    regex: {regex}
{each}    examples:
      - {example}
then:
  # This step changes nothing until you give it a pattern, which is a regex, and a replacement.
  - action: replace_text
    params:
      glob: {glob}
{line}      pattern: 'THE TEXT TO REPLACE'
      replacement: 'WHAT TO PUT THERE'
"""


@click.command()
@click.argument("name", required=False)
@single_option("--log", type=FILE, required=True, help="A failed check's output, or a job's log.")
@single_option("--line", "", help="Text of the line to match. [default: the one that says most]")
@click.option("--collection", type=COLLECTION, help="[default: the log's, or else all]")
@json_option
def new(name: str | None, log: Path, line: str, collection: str | None, as_json: bool) -> None:
    """Start a rule that matches a saved log, in .parrot/rules/, or in PARROT_HOME if that is set.

    \b
    Examples:
      parrot rules new --log lint.log
      parrot rules new product_names --log job.txt --line "should be"
    """
    saved, library = read_saved_log(log, Path()), load_library()
    example, folder = _line_to_match(saved, line), _folder_for_rules(library)
    if name:
        _require_a_free_name(name, library, folder)
    name = name or _name_for(example, library, folder)
    text = _draft(name, example, collection or saved.collection or "all")
    spec = parse_rule(text.encode())
    faults = list(rule_faults(spec))
    if faults or not isinstance(spec.match(saved.log.facts()), dict):
        why = faults[0] if faults else "it would not match the log"
        raise ParrotError(f"no rule was made of {example!r}: {why}. Choose another with --line")
    path = folder / f"{name}.rule.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    for other in _rules_that_match(saved, library):
        say(f"note: {other} matches this log already; `parrot rules test` shows what it does")
    if as_json:
        print_json({"name": name, "path": str(path), "line": example, "regex": regex_for(example)})
    else:
        print(inert(_next_steps(name, path, example, log, library)))


def _line_to_match(saved: SavedLog, wanted: str) -> str:
    log = saved.log
    if not wanted and "  congratulations :)" in log.output and not log.failed_command:
        raise SetupError(f"{saved.path} is the log of a check that passed; save one that fails")
    line = telling_line(log, wanted)
    if not line and wanted:
        raise SetupError(f"no message of the failure in {saved.path} has {wanted!r}")
    if not line:
        raise SetupError(
            f"{saved.path} has no words to match; save both streams, with `> LOG 2>&1`, "
            "or have the check say what is wrong"
        )
    return line


def _rules_that_match(saved: SavedLog, library: Library) -> Iterator[str]:
    facts = saved.log.facts()
    for name, rule in library.rules.items():
        with suppress(TimeoutError):
            if not rule.spec.llm_config and isinstance(rule.spec.match(facts), dict):
                yield name


def _folder_for_rules(library: Library) -> Path:
    """Return PARROT_HOME's folder if that is set, or else the repository's, or the current one."""
    checkout = find_checkout(Path.cwd())
    if os.environ.get("PARROT_HOME") or (checkout and checkout.root == PACKAGE):
        return library.home / "rules"
    return checkout.root / FOLDER if checkout else Path.cwd()


def _owner_of(name: str, library: Library, folder: Path) -> Path | None:
    """Return the file that has the name, even if it does not load."""
    rule = library.taken_by(name)
    files = (path for path in folder.glob(f"{name}.*") if RULE_FILE.sub(r"\1", path.name) == name)
    return rule.path if rule else next(files, None)


def _require_a_free_name(name: str, library: Library, folder: Path) -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise SetupError(f"{name!r} is no rule's name; use a letter, then letters, digits, _ or -")
    owner = _owner_of(name, library, folder)
    if owner:
        raise SetupError(f"the name {name} is taken by {owner}; choose another")


def _name_for(line: str, library: Library, folder: Path) -> str:
    """Return a free name that is made of the line's first words."""
    words = [word.lower() for word in words_of(line) if word.isascii()]
    stem = "_".join([word for word in words if word not in _FILLERS][:4])[:60] or "my_rule"
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    return next(name for name in names if not _owner_of(name, library, folder))


def _draft(name: str, example: str, collection: str) -> str:
    regex = regex_for(example)
    has_a_path, has_a_line = "(?P<path>" in regex, "(?P<line>" in regex
    return _DRAFT.format(
        name=_quoted(name),
        description=_quoted(f"The check reports: {' '.join(words_of(example)[:20]) or 'a file'}"),
        collection=collection,
        regex=_quoted(regex),
        each="    each: true  # run the steps for each such message\n" if has_a_path else "",
        example=_quoted(example),
        glob=_quoted("./{path}" if has_a_path else "src/**/*.py"),
        line="      line: '{line}'\n" if has_a_line else "",
    )


def _quoted(text: str) -> str:
    """Return text as a YAML string. In single quotes, a regex needs no further backslashes."""
    style = "'" if text.isprintable() else '"'
    return yaml.safe_dump(text, default_style=style, allow_unicode=True, width=math.inf).strip()


def _next_steps(name: str, path: Path, example: str, log: Path, library: Library) -> str:
    shown, chosen = os.path.relpath(path), name
    if path.parent == library.home / "rules":
        last = "Commit it in PARROT_HOME. Parrot tries it from now on."
    elif path.parent.match(str(FOLDER)):
        last = "Commit it. Parrot uses it once it is on the base branch."
    else:
        last, chosen = f"Move it to {FOLDER}/ at your repository's root, and commit it.", path.name
    return (
        f"wrote {shown}, which matches:\n  {example}\n\n"
        "1. Edit its `then` step to make the fix.\n"
        f"2. See what it matches: parrot rules test {shlex.quote(str(log))} --rule {chosen}\n"
        f"3. See what it edits:   parrot rules test --rule {chosen}\n"
        "   Add --charm-path, and --env or --command, to say which check fails.\n"
        f"4. {last}"
    )
