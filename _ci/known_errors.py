"""Tell the kind of an error by its words, or else by the command that printed it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from parrot._ci.cause_kinds import Cause, Kind
from parrot._ci.complaints import Complaint, without_margin


class _Known(NamedTuple):
    kind: Kind
    summary: str
    """What went wrong. The error's own words follow it."""
    pattern: str
    in_tests: bool = False
    """True if it means the same when a test raises it."""


_ERRORS = (
    _Known(
        Kind.SET_UP,
        "the Python that the job needs is missing",
        r"(?i)could not find python interpreter|No interpreter found for|InterpreterNotFound"
        r"|failed to find interpreter|with arch\w* \S+ (?:was )?not found|a different python"
        r"|Python version \S+ is not supported|incompatible with the project's Python requirement",
    ),
    _Known(
        Kind.SET_UP,
        "the dependencies cannot be resolved",
        r"No solution found when resolving|ResolutionImpossible|version solving failed"
        r"|conflicting dependencies|Could not find a version that|ERESOLVE|ResolutionTooDeep"
        r"|No matching distribution|Unable to find installation candidates|unmet dependencies",
    ),
    _Known(
        Kind.SET_UP,
        "a program is missing",
        r"command not found|: \d+: \S+: not found|Failed to spawn|Unable to locate executable"
        r"|executable file not found|Exception running subprocess .*No such file"
        r"|is not allowed, use allowlist_externals|^make\S* \S+ No such file",
    ),
    _Known(
        Kind.SET_UP,
        "a program is missing",
        r"No such file or directory: '(?:juju|charmcraft|rockcraft|kubectl|microk8s|lxc|docker"
        r"|terraform|helm|skopeo|uv|poetry|tox)[\w-]*'",
        in_tests=True,
    ),
    _Known(
        Kind.SET_UP,
        "a dependency cannot be installed",
        r"Failed (?:building wheel|to build|to download|to prepare dist)|metadata-generation-failed"
        r"|did not run successfully|while generating package metadata"
        r"|Could not (?:install|build wheels|open requirements)|failed-wheel-build|^E: "
        r"|DO NOT MATCH THE HASHES|not found in known hashes|Distribution not found"
        r"|not supporting PEP 517|npm (?:error|ERR!) code E|externally-managed-environment",
    ),
    _Known(
        Kind.SET_UP,
        "Juju cannot be set up",
        r"(?i)failed to bootstrap|concierge failed|No controllers registered|unknown cloud"
        r"|Failed to configure machine|no current controller|juju server-version",
        in_tests=True,
    ),
    _Known(
        Kind.DEPLOYMENT,
        "",
        r"\bjuju\.errors\.|\bJuju\w*Error|\bCLIError|Command '?[\[(]'juju'|zaza\.model\."
        r"|ERROR (?:cannot (?:deploy|add|resolve|refresh)|selecting releases|resolving|no relations"
        r"|the charm |options provided|[Cc]harm )|Timed out waiting for model|wait timed out after"
        r"|\bWaitError|timed out waiting for the condition|with \S*juju_\w+\.|\bModelTimeout",
        in_tests=True,
    ),
    _Known(Kind.FINDINGS, "Terraform reports", r"\non \S+ line \d"),
    _Known(
        Kind.SET_UP,
        "a credential or a permission is missing",
        r"(?i)Resource not accessible by|Bad credentials|Input required and not supplied|GH_TOKEN"
        r"|could not read Username|Permission (?:to \S+ denied|denied)|\bunauthorized\b|\b403\b"
        r"|authentication (?:failed|required)|credentials|CHARMCRAFT_AUTH|\bdenied: |macaroon"
        r"|password required|permission-required|No keyring found",
    ),
    _Known(
        Kind.SET_UP,
        "",
        r"Unable to resolve action|Can't find 'action\.ya?ml'|uses a deprecated version of"
        r"|HandledError|No module named|cannot import name|No rule to make target|\bsnap \""
        r"|cannot perform the following tasks|couldn't find remote ref|Cannot allocate"
        r"|unrecognized arguments|No such file or directory|The template is not valid"
        r"|Error response from daemon|dubious ownership|Failed to (?:Create|Finalize)Artifact"
        r"|Failed to (?:query available|install) provider",
    ),
)
_KINDS_OF_COMMAND = (
    (Kind.DEPLOYMENT, r"juju (?:deploy|wait|refresh|integrate)|(?:terraform|tofu) (?:\S+ )?apply"),
    (Kind.TESTS, r"pytest|unittest|stestr|\bspread\b|\b(?:go|npm|make|just|terraform) test"),
    (
        Kind.FINDINGS,
        r"lint|check(?!out)|\bfmt|format|validate|verify|audit|scan|spell|\bdocs?\b|promtool"
        r"|sphinx|vale|\bcla\b|licen[cs]e",
    ),
    (
        Kind.SET_UP,
        r"install|set-?up|checkout|\bsync\b|bootstrap|concierge|actions-operator|microk8s|\blxd\b"
        r"|login|cache|artifact|fetch-lib|\b(?:curl|wget|init|clone|pull)\b",
    ),
)
_PACKING = re.compile(
    r"Failed to (?:run the build script|build charm|pack|pull source|stage|copy '|install the app)"
    r"|Parts processing error|(?:charm|rock|snap)craft internal error|craft_(?:parts|providers)\."
    r"|Bad (?:charm|rock|snap)craft\.yaml|Full execution log: .*craft|failed to solve: "
    r"|Failed to (?:execute|run) \w+craft in instance|Command .{0,40}craft\W{1,4}pack|/root/parts/"
)
_PACKS = re.compile(r"(?:craft|craftcache|craftlocal|ccc) pack\b|docker (?:buildx )?build\b")
_USES_THE_STORE = re.compile(r"craft (?:upload|release|fetch-libs?|publish-lib|login|promote)")


def failed_packing(complaint: Complaint, command: str, output: Sequence[str]) -> Cause | None:
    """Return why a charm, a rock or an image could not be built, if that is what failed."""
    signs = [without_margin(line) for line in output[-100:] if _PACKING.search(line)]
    uses_the_store = any(map(_USES_THE_STORE.search, [command, *output[-15:]]))
    if not _PACKS.search(command) and (uses_the_store or not signs):
        return None
    part = [line for line in signs if "for part" in line][:1]
    reason = complaint.headline
    if part and complaint.is_guess:
        reason = part[0].partition(" (full")[0]
    return Cause.brief(Kind.BUILD, f"packing failed: {reason}", [*complaint.shown[:6], *part])


def known_error(complaint: Complaint, *, in_a_test: bool) -> Cause | None:
    """Return the cause, if the error or one that led up to it is of a known kind."""
    for line in (complaint.text[:4000], *([] if in_a_test else reversed(complaint.before[-5:]))):
        for known in _ERRORS:
            if (known.in_tests or not in_a_test) and re.search(known.pattern, line):
                words = line if line in complaint.before else complaint.headline
                summary = ": ".join(filter(None, (known.summary, words)))
                return Cause.brief(known.kind, summary, complaint.shown)
    return None


def kind_of_command(command: str) -> Kind:
    """Return the kind of failure that a command has when its error is not a known one."""
    kinds = (kind for kind, pattern in _KINDS_OF_COMMAND if re.search(pattern, command))
    return next(kinds, Kind.UNKNOWN)
