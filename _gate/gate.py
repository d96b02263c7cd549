"""Apply every rule of the gate to a fix."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath

import yaml

from parrot._base.redact import MASK
from parrot._gate import (
    check_settings,
    evasion,
    features,
    loosening,
    placeholders,
    suppressions,
    tests,
    whitespace,
)
from parrot._gate.paths import path_refusal
from parrot._gate.ruling import Policy, Ruling
from parrot._gate.syntax import is_same_code, parse_python, tree_of
from parrot._workspace.change import MAX_PATCH_BYTES, Change, Fix
from parrot._workspace.repo import EXECUTABLE, FILE

_TOO_DEEP = "is nested too deeply to be analysed, so no fix may change it"
_PARSERS = {
    ".py": parse_python,
    ".pyi": parse_python,
    ".toml": tomllib.loads,
    ".json": json.loads,
    ".yaml": lambda text: list(yaml.compose_all(text, yaml.SafeLoader)),
    ".yml": lambda text: list(yaml.compose_all(text, yaml.SafeLoader)),
}


def judge(fix: Fix, policy: Policy) -> Ruling:
    ruling = Ruling()
    test_code = []
    for change in fix:
        if refusal := path_refusal(change.path, policy):
            ruling.refusals.append(refusal)
            continue
        try:
            ruling.refusals += [f"{change.path} {why}" for why in _objections(change, policy)]
            ruling.flags += [f"{change.path} {what}" for what in _flags(change, policy)]
        except RecursionError:
            ruling.refusals.append(f"{change.path} {_TOO_DEEP}")
        if change.path.endswith(".py") and policy.is_test_side(change.path):
            test_code.append(change)
    try:
        tests.compare(tuple(test_code), ruling)
    except RecursionError:
        if not ruling.refusals:
            ruling.refusals.append(f"a file of the tests {_TOO_DEEP}")
    features.compare(fix, ruling)
    ruling.refusals = list(dict.fromkeys(ruling.refusals))
    ruling.flags = list(dict.fromkeys(ruling.flags))
    return ruling


def size_refusal(fix: Fix, policy: Policy) -> str | None:
    """The limits on what a model may change."""
    limits = policy.settings
    if len(fix) > limits.max_files:
        return f"the fix changes {len(fix)} files, and max-files is {limits.max_files}"
    # An exact count takes more than linear time, so a fix that is plainly too large gets none.
    if (lines := sum(change.fewest_changed_lines for change in fix)) <= limits.max_lines:
        lines = sum(sum(change.line_counts) for change in fix)
    if lines > limits.max_lines:
        return f"the fix changes {lines} lines or more, and max-lines is {limits.max_lines}"
    return None


def _flags(change: Change, policy: Policy) -> Iterator[str]:
    if change.before and not change.new.strip() and change.old.strip():
        yield "is deleted, moved or emptied"
    if not change.before and _is_code_in_an_odd_place(change.path, policy):
        yield "is new code outside src, lib and tests, where the checks may not look"
    yield from whitespace.flags(change, change.path.removeprefix(f"{policy.charm_dir}/"))
    if change.path.endswith((".py", ".pyi")) and not is_same_code(change.old, change.new):
        is_test = policy.is_test_side(change.path)
        yield from evasion.flags(change, is_test=is_test)
        if tree_of(change.old) and tree_of(change.new):
            yield from loosening.flags(change, is_test=is_test)


def _is_code_in_an_odd_place(path: str, policy: Policy) -> bool:
    is_usual = path.removeprefix(f"{policy.charm_dir}/").startswith(("src/", "lib/"))
    return path.endswith(".py") and not is_usual and not policy.is_test_side(path)


def _objections(change: Change, policy: Policy) -> Iterator[str]:
    if any(side and side.mode not in (FILE, EXECUTABLE) for side in (change.before, change.after)):
        yield "is a symlink or a submodule"
        return
    if change.after and len(change.after.data) > MAX_PATCH_BYTES:
        yield f"is larger than {MAX_PATCH_BYTES // 2**20} MiB"
        return
    # A file that never parsed, such as a template, may stay so.
    if (error := _parse_error(change.path, change.new)) and not (
        change.before and _parse_error(change.path, change.old)
    ):
        yield f"does not parse: {error}"
    if policy.redact.secrets_in(change.new) - policy.redact.secrets_in(change.old):
        yield "holds a secret"
    if change.new.count(MASK) > change.old.count(MASK):
        yield f"holds the mask {MASK} in place of real text; leave those lines as they were"
    yield from filter(None, [placeholders.objection(change.old, change.new)])
    yield from check_settings.objections(change)
    if change.path.endswith(".py"):
        yield from evasion.objections(change, is_test=policy.is_test_side(change.path))
    if not policy.settings.allow_suppressions:
        yield from suppressions.objections(change)


def _parse_error(path: str, text: str) -> str | None:
    parser = _PARSERS.get(PurePosixPath(path).suffix)
    try:
        if parser and text:
            parser(text)
    except (SyntaxError, ValueError, yaml.YAMLError) as error:
        return " ".join(str(error).split())[:200]
    return None
