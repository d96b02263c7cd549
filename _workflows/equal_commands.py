"""Give the commands that are equal to well-known actions and to the workflows that charms share.

These are in other repositories, and so cannot be read. Only the checks that can fail a job, and
that do not run through tox, are listed.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from parrot._checks.commands import text_of
from parrot._workflows.expressions import as_text, unresolved
from parrot._workflows.reading import Data, action_of, as_mapping
from parrot._workspace.repo import Repo

_GO_INSTALL = 'GOBIN="$HOME/.local/bin" go install github.com'
INSTALLERS = {
    "aspell": "sudo apt-get update\nsudo apt-get install -y aspell aspell-en",
    "just": "sudo snap install just --classic",
    "license-eye": f"{_GO_INSTALL}/apache/skywalking-eyes/cmd/license-eye@v0.9.0",
    "markdownlint-cli2": "npm install --global markdownlint-cli2@0.22",
    "pre-commit": "uv tool install pre-commit",
    "terraform": "sudo snap install terraform --classic",
    "terraform-docs": f"{_GO_INSTALL}/terraform-docs/terraform-docs@v0.21.0",
    "vale": "sudo snap install vale",
    "woke": f"{_GO_INSTALL}/get-woke/woke@v0.19.0",
}
"""The script that installs each program on one of GitHub's runners."""

_CANONICALS_TERMS = "https://raw.githubusercontent.com/canonical/Inclusive-naming/main/config.yml"
_SETTINGS_ELSEWHERE = "its settings are in another repository"


class EqualCommand(NamedTuple):
    name: str
    command: str
    programs: tuple[str, ...] = ()
    folder: str = "."
    why_not: str = ""
    """The reason why parrot cannot run the command as CI does, if there is one."""


class _Call(NamedTuple):
    """The use of an action or a workflow in a repository."""

    root: Path
    inputs: Data

    def given(self, name: str, default: str = "") -> str:
        """Return an input. Raise _DependsOnTheRun if the workflow's files do not settle it."""
        value = as_text(self.inputs.get(name)).strip()
        if unresolved(value):
            raise _DependsOnTheRun
        return value or default

    def has(self, *path: str) -> bool:
        return self.root.joinpath(*path).exists()


class _DependsOnTheRun(Exception):
    """An input that decides the command is known only while the workflow runs."""


def equal_commands(user: Data, root: Path) -> list[EqualCommand] | None:
    """Return the checks of a step or a job that `uses` something, or None if that is not known."""
    used = re.sub(r"/\.github/workflows/(.*)\.ya?ml$", r":\1", action_of(user))
    if used not in _KNOWN:
        return None
    try:
        return list(_KNOWN[used](_Call(root, as_mapping(user.get("with")))))
    except _DependsOnTheRun:
        name = re.split("[/:]", used)[-1]
        return [EqualCommand(name, name, why_not="its command depends on the run")]


def _licence_headers(call: _Call) -> Iterator[EqualCommand]:
    settings = call.given("config", ".licenserc.yaml")
    option = "" if settings == ".licenserc.yaml" else f" -c {shlex.quote(settings)}"
    why_not = "" if call.has(settings) else _SETTINGS_ELSEWHERE
    if call.given("mode", "check") == "check":
        command = f"license-eye{option} header check"
        yield EqualCommand("license-headers", command, ("license-eye",), why_not=why_not)


def _shellcheck(call: _Call, folder: str, *options: str) -> Iterator[EqualCommand]:
    """Yield a check of the scripts that git knows, since a search would find those in .tox too."""
    patterns = (posixpath.join(folder, each) for each in ("*.sh", "*.bash"))
    if call.has(folder) and Repo(call.root).names("ls-files", "-z", "--", *patterns):
        command = f"git ls-files -z '*.sh' '*.bash' | xargs -0r shellcheck {shlex.join(options)}"
        yield EqualCommand("shellcheck", command, ("shellcheck",), folder)


def _shellcheck_action(call: _Call) -> Iterator[EqualCommand]:
    if any(map(call.given, ("ignore", "ignore_paths", "ignore_names"))):
        raise _DependsOnTheRun
    options = ["-S", call.given("severity")] if call.given("severity") else []
    return _shellcheck(call, call.given("scandir", "."), "-f", "gcc", *options)


def _terraform_fmt(call: _Call, folder: str) -> Iterator[EqualCommand]:
    if call.has(folder):
        command = "terraform fmt -check -recursive -diff"
        yield EqualCommand("terraform-fmt", command, ("terraform",), folder)


def _terraform_docs(call: _Call) -> Iterator[EqualCommand]:
    if call.given("fail-on-diff") != "true" or call.given("git-push") == "true":
        return
    if any(map(call.given, ("find-dir", "atlantis-file", "template", "recursive"))):
        raise _DependsOnTheRun
    settings = call.given("config-file")
    for module in call.given("working-dir", ".").replace(",", " ").split():
        words = ["terraform-docs", *call.given("output-format", "markdown table").split()]
        words += call.given("args").split()
        if settings:
            words += ["--config", settings if call.has(settings) else f"{module}/{settings}"]
        else:
            words += ["--indent", call.given("indention", "2")]
        words += ["--output-mode", call.given("output-method", "inject")]
        words += ["--output-file", call.given("output-file", "README.md"), "--output-check", module]
        yield EqualCommand("terraform-docs", shlex.join(words), ("terraform-docs",))


def _markdownlint(call: _Call) -> Iterator[EqualCommand]:
    globs = call.given("globs", "*.{md,markdown}").split(call.given("separator", "\n"))
    options = ["--config", call.given("config")] if call.given("config") else []
    command = shlex.join(["markdownlint-cli2", *options, *map(str.strip, globs)])
    if call.given("fix") != "true":
        yield EqualCommand("markdownlint", command, ("markdownlint-cli2",))


def _vale(call: _Call, files: str, flags: str) -> Iterator[EqualCommand]:
    try:
        paths = [str(path) for path in json.loads(files)] if files[0] == "[" else [files]
    except ValueError:
        paths = [files]
    command = shlex.join(["vale", *flags.split(), *filter(call.has, paths)])
    # Git ignores the styles that Vale downloads, so the check's own copy must get them.
    if re.search(r"(?m)^Packages *=", text_of(call.root / ".vale.ini")):
        command = f"vale sync && {command}"
    has_settings = call.has(".vale.ini") or "--config" in flags
    yield EqualCommand(
        "vale", command, ("vale",), why_not="" if has_settings else _SETTINGS_ELSEWHERE
    )


def _vale_action(call: _Call) -> Iterator[EqualCommand]:
    files = call.given("files", "all")
    if call.given("fail_on_error") == "true":
        yield from _vale(call, "." if files == "all" else files, call.given("vale_flags"))


def _woke(call: _Call, arguments: str) -> Iterator[EqualCommand]:
    if call.given("fail-on-error") == "true":
        command = f"woke --exit-1-on-failure {call.given('woke-args', arguments)}"
        yield EqualCommand("woke", command, ("woke",), call.given("workdir", "."))


def _inclusive_naming(call: _Call) -> Iterator[EqualCommand]:
    # The workflow merges a repository's own terms with Canonical's, which woke cannot do.
    why_not = _SETTINGS_ELSEWHERE if any(call.root.glob(".woke.y*ml")) else ""
    return (each._replace(why_not=why_not) for each in _woke(call, f". -c {_CANONICALS_TERMS}"))


def _pre_commit(call: _Call) -> Iterator[EqualCommand]:
    command = f"pre-commit run {call.given('extra_args', '--all-files')}"
    yield EqualCommand("pre-commit", command, ("pre-commit",))


def _docs_targets(call: _Call, folder: str, *targets: str) -> Iterator[EqualCommand]:
    """Yield the targets of the Makefile from Canonical's starter pack for docs."""
    usual = "Makefile.sp" if call.has(folder, "Makefile.sp") else "Makefile"
    file = call.given("makefile", usual).replace("use-default", usual)
    text = text_of(call.root / folder / file)
    options = [] if file == "Makefile" else ["-f", file]
    for target in targets:
        if re.search(rf"(?m)^{re.escape(target)}:", text):
            needs_aspell = "pyspelling" in text and "spell" in target
            programs = ("make", "aspell") if needs_aspell else ("make",)
            yield EqualCommand(target, shlex.join(["make", *options, target]), programs, folder)


def _documentation_checks(call: _Call) -> Iterator[EqualCommand]:
    targets = (call.given(f"{each}-target", each) for each in ("spelling", "woke", "linkcheck"))
    return _docs_targets(call, call.given("working-directory", "docs"), *targets)


def _operator_tests(call: _Call) -> Iterator[EqualCommand]:
    folder = call.given("shellcheck-working-directory") or call.given("working-directory", ".")
    yield from _shellcheck(call, folder, "-f", "gcc")
    yield from _licence_headers(call)
    if call.given("vale-style-check") == "true":
        yield EqualCommand("vale", "vale", why_not=_SETTINGS_ELSEWHERE)


def _operator_docs(call: _Call) -> Iterator[EqualCommand]:
    files = call.given("vale-files", '["README.md", "CONTRIBUTING.md", "docs/"]')
    if call.given("vale-fail-on-error") != "false":
        yield from _vale(call, files, call.given("vale-flags", "--glob=*.md"))


def _kubeflow_terraform(call: _Call) -> Iterator[EqualCommand]:
    if unresolved(call.inputs.get("charm-path")) == ["matrix.charm"]:
        # These repositories have an earlier job list every charm.
        files = sorted(call.root.glob("charms/*/charmcraft.yaml"))
        charms = [file.parent.relative_to(call.root).as_posix() for file in files]
    else:
        charms = [call.given("charm-path", ".")]
    for charm in charms:
        yield from _terraform_fmt(call, f"{charm}/terraform")


def _observability_checks(call: _Call) -> Iterator[EqualCommand]:
    """Yield its checks of a Terraform module, which it starts through the charm's own recipes."""
    charm = call.given("charm-path", ".")
    recipes = "".join(map(text_of, (call.root / charm).glob("*just*")))
    if call.has(charm, "terraform") and "terraform fmt" in recipes:
        yield from _terraform_fmt(call, f"{charm}/terraform")
    if call.has(charm, "terraform") and "\nterraform-docs:" in recipes:
        command = "just terraform-docs && git diff --exit-code terraform"
        yield EqualCommand("terraform-docs", command, ("just", "terraform-docs"), charm)


_KNOWN: dict[str, Callable[[_Call], Iterator[EqualCommand]]] = {
    "apache/skywalking-eyes": _licence_headers,
    "apache/skywalking-eyes/header": _licence_headers,
    "davidanson/markdownlint-cli2-action": _markdownlint,
    "dflook/terraform-fmt-check": lambda call: _terraform_fmt(call, call.given("path", ".")),
    "errata-ai/vale-action": _vale_action,
    "get-woke/woke-action": lambda call: _woke(call, "."),
    "ludeeus/action-shellcheck": _shellcheck_action,
    "pre-commit/action": _pre_commit,
    "terraform-docs/gh-actions": _terraform_docs,
    "vale-cli/vale-action": _vale_action,
    # After the colon comes the name of a reusable workflow's file.
    "canonical/charmed-kubeflow-workflows:terraform-checks": _kubeflow_terraform,
    "canonical/documentation-workflows:documentation-checks": _documentation_checks,
    "canonical/inclusive-naming:woke": _inclusive_naming,
    "canonical/observability:charm-pull-request": _observability_checks,
    "canonical/operator-workflows:docs": _operator_docs,
    "canonical/operator-workflows:docs_rtd": lambda call: _docs_targets(
        call, "docs", "spelling", "woke", "linkcheck", "lint-md"
    ),
    "canonical/operator-workflows:test": _operator_tests,
    "canonical/sdcore-github-workflows:terraform": lambda call: _terraform_fmt(
        call, call.given("working-directory", "terraform")
    ),
    "canonical/sphinx-stack:markdown-style-checks": lambda call: _docs_targets(
        call, "docs", "lint-md"
    ),
}
