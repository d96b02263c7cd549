"""List the errors whose kind is known, and the findings of tools that parrot cannot run."""

# ruff: noqa: E501

import re
from collections.abc import Sequence
from dataclasses import dataclass

from parrot._ci.cause_kinds import Cause, Kind
from parrot._ci.complaints import Complaint, without_margin


@dataclass(frozen=True)
class _Known:
    kind: Kind
    summary: str
    """What went wrong. The error's own words follow it."""
    pattern: str
    in_tests: bool = False
    """True if it means the same when a test raises it."""


_ERRORS = (
    _Known(
        Kind.SET_UP,
        "the dependencies cannot be resolved",
        r"No solution found when resolving|ResolutionImpossible|version solving failed"
        r"|conflicting dependencies|Could not find a version that satisfies|ERESOLVE"
        r"|No matching distribution|Unable to find installation candidates|unmet dependencies",
    ),
    _Known(
        Kind.SET_UP,
        "the Python that the job needs is missing",
        r"(?i)could not find python interpreter|No interpreter found for|InterpreterNotFound"
        r"|failed to find interpreter|with architecture \S+ was not found|requires a different python"
        r"|Python version \S+ is not supported|incompatible with the project's Python requirement",
    ),
    _Known(
        Kind.SET_UP,
        "a program is missing",
        r"command not found|: \d+: \S+: not found|Failed to spawn|Unable to locate executable"
        r"|executable file not found|Exception running subprocess .*No such file"
        r"|is not allowed, use allowlist_externals",
    ),
    _Known(
        Kind.SET_UP,
        "a program is missing",
        r"No such file or directory: '(?:juju|charmcraft|rockcraft|kubectl|microk8s|lxc|docker"
        r"|terraform|helm|skopeo|uv|poetry|tox)'",
        in_tests=True,
    ),
    _Known(
        Kind.SET_UP,
        "a dependency cannot be installed",
        r"Failed (?:building wheel|to build|to download|to prepare dist)|metadata-generation-failed"
        r"|Getting requirements to build|Could not (?:install|build wheels|open requirements)"
        r"|DO NOT MATCH THE HASHES|Unable to locate package|has no installation candidate"
        r"|^E: |Distribution not found|not supporting PEP 517|npm (?:error|ERR!) code E",
    ),
    _Known(
        Kind.SET_UP,
        "Juju cannot be set up",
        r"(?i)failed to bootstrap|concierge failed|No controllers registered|unknown cloud"
        r"|Failed to configure machine|no current controller",
        in_tests=True,
    ),
    _Known(
        Kind.SET_UP,
        "a credential or a permission is missing",
        r"(?i)Resource not accessible by|Bad credentials|Input required and not supplied|GH_TOKEN"
        r"|could not read Username|Permission (?:to \S+ denied|denied)|\bunauthorized\b|\b403\b"
        r"|authentication (?:failed|required)|credentials|CHARMCRAFT_AUTH|\bdenied: |password required",
    ),
    _Known(
        Kind.SET_UP,
        "",
        r"Unable to resolve action|Can't find 'action\.ya?ml'|uses a deprecated version of"
        r"|provided environments not found|HandledError|No module named|No rule to make target"
        r"|\bsnap \"|cannot perform the following tasks|couldn't find remote ref|Cannot allocate"
        r"|unrecognized arguments|No such file or directory|The template is not valid",
    ),
    _Known(
        Kind.DEPLOYMENT,
        "",
        r"\bjuju\.errors\.|\bJuju\w*Error|\bCLIError|Command '?[\[(]'juju'|zaza\.model\."
        r"|ERROR (?:cannot (?:deploy|add|resolve|refresh)|selecting releases|resolving|no relations"
        r"|the charm |options provided|charm )|Timed out waiting for model|wait timed out after"
        r"|\bWaitError|timed out waiting for the condition",
        in_tests=True,
    ),
)
_PACKING = re.compile(
    r"Failed to (?:run the build script|build charm|pack|pull source|stage|copy '|install the app)"
    r"|Parts processing error|(?:charm|rock|snap)craft internal error|craft_(?:parts|providers)\."
    r"|Bad (?:charm|rock|snap)craft\.yaml|Full execution log: .*craft|failed to solve: "
    r"|Failed to (?:execute|run) \w+craft in instance|Command .{0,40}craft\W{1,4}pack"
)
_PACKS = re.compile(r"(?:craft|craftcache|craftlocal|ccc) pack\b|docker (?:buildx )?build\b")
_USES_THE_STORE = re.compile(r"craft (?:upload|release|fetch-libs?|publish-lib|login|promote)")

_PLACE = r"[\w./-]{1,200}\.\w{1,10}:\d+"
# What a tool is called, a regex that shows it at work, and one for a line of its findings.
_TOOLS = (
    (
        "the licence header check",
        r"valid license header",
        r"[\w./-]+\.\w+ *$|.*valid license header",
    ),
    (
        "the CLA check",
        r"\bCLA\b|Contributor Licen[cs]e",
        r"(?i).*(?:\u2715|\u2717|not (?:yet )?signed|check failed|need to sign)",
    ),
    (
        "the link check",
        r"(?i)linkcheck|lychee|link-check|\) +broken +http|dead links?",
        r".*(?:\bbroken(?: link:)? +\S|\[(?:[45]\d\d|ERR(?:OR)?|TIMEOUT|\u2716)\] |\) timeout +http)",
    ),
    (
        "the spelling check",
        r"Misspelled words|Spelling check failed",
        r"<\w+> \S|(?!Misspelled)[A-Za-z][\w'-]+$",
    ),
    (
        "Vale",
        r"(?i)\bvale\b|Canonical\.\d{3}",
        r" *\d+:\d+ +error +\S|.*\[[A-Z]\w+\.[\w-]+\] |.*Canonical\.\d{3}",
    ),
    (
        "Sphinx",
        r"(?i)sphinx|build finished with problems",
        r".*\.(?:md|rst|py)(?::[^:]{0,80})?:(?:\d+:)? (?:WARNING|ERROR|CRITICAL): ",
    ),
    ("markdownlint", r"\bMD\d{3}", r".*\bMD\d{3}[/:]"),
    (
        "terraform fmt",
        r"(?:terraform|tofu) (?:\S+ )?fmt|Terraform exited with code 3",
        r"[\w./-]+\.tf(?:vars)?$",
    ),
    ("TFLint", r"tflint|issue\(s\) found", r"(?:Warning|Error|Notice): .*\(\w+_\w+\)$"),
    ("ShellCheck", r"\bSC\d{4}", r".*\bSC\d{4}\b(?! --)"),
    (
        "the vulnerability scan",
        r"(?i)trivy|pip-audit|vulnerabilit",
        r".*\b(?:CVE-\d{4}-\d+|GHSA-\w{4}|PYSEC-\d+)",
    ),
    (
        "the check of the title or commits",
        r"(?i)commitlint|conventional|semantic|release type",
        r"\u2716 +\D|.*(?:No release type found|Unknown release type|(?i:title|commit).*(?:not|invalid))",
    ),
    (
        "the library check",
        r"LIBPATCH|(?i:check-libraries|fetch-lib)",
        r".*(?:LIBPATCH|Library \S+ (?:updated to|has local changes)|libraries are not up)",
    ),
    ("woke", r"may be insensitive", r".*may be insensitive"),
    (
        "a linter",
        r"",
        rf"{_PLACE}(?::\d+)?:? +\S.* \S| +\d+:\d+ +(?:error|\[error\]) +\S|(?:error|warning)\[[a-z-]+\]: ",
    ),
    ("the check for uncommitted changes", r"git diff|git status", r"diff --git |\s*modified: "),
)
_CHECKS = re.compile(
    r"(?i)lint|check|fmt|format|validate|verify|audit|scan|spell|\bdocs?\b|promtool"
)


def failed_packing(complaint: Complaint, command: str, output: Sequence[str]) -> Cause | None:
    """Return why a charm, a rock or an image could not be built, if that is what failed."""
    said = complaint.lines if complaint.test else output[-60:]
    signs = [line for line in said if _PACKING.search(line)]
    if _USES_THE_STORE.search(command) or not (signs or _PACKS.search(command)):
        return None
    reasons = [line for line in (*complaint.before, *complaint.lines) if not _PACKING.search(line)]
    summary = complaint.headline
    if _PACKING.search(summary) and not summary.startswith("Bad "):
        errors = [line for line in reasons if re.search(r"(?i)error|fatal|not found", line)]
        summary = " ".join([summary.partition(" (full")[0], *errors[-1:]])
    return Cause.brief(Kind.BUILD, f"packing failed: {summary}", complaint.shown)


def known_error(complaint: Complaint, *, in_a_test: bool) -> Cause | None:
    """Return the cause, if the error or one that led up to it is of a known kind."""
    lines = complaint.lines if in_a_test else (*complaint.lines, *reversed(complaint.before))
    for known in _ERRORS:
        line = next((each for each in lines[:20] if re.search(known.pattern, each)), None)
        if line and (known.in_tests or not in_a_test):
            words = complaint.headline if line in complaint.lines else line
            summary = ": ".join(filter(None, (known.summary, words)))
            return Cause.brief(known.kind, summary, complaint.shown)
    return None


def other_findings(command: str, output: Sequence[str]) -> Cause | None:
    """Return the findings of a tool that is none of parrot's checkers."""
    lines = [without_margin(line).removeprefix("Error: ") for line in output[-2000:]]
    text = "\n".join([command, *lines])
    for name, at_work, finding in _TOOLS:
        if re.search(at_work, text):
            found = list(filter(re.compile(finding).match, lines))
            if found:
                return Cause.brief(Kind.FINDINGS, f"{name} reports: {found[0].strip()}", found)
    return None


def is_a_check(command: str) -> bool:
    """Return whether a command that failed with an unknown error seems to be a checker."""
    return bool(_CHECKS.search(command.replace("checkout", "")))
