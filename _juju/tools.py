"""What the live-model tools do. Whatever may change the model leaves a trace on it."""

import re
import shlex
from typing import TYPE_CHECKING

from parrot._base import process
from parrot._base.errors import Refused
from parrot._gate import commands
from parrot._juju.builds import Builds, identity
from parrot._juju.juju_guard import juju_argv
from parrot._juju.kubectl_guard import kubectl_argv, parse_kinds
from parrot._juju.model import COMMAND_TIMEOUT

if TYPE_CHECKING:
    from parrot._steps.run import Run

_OTHER_MODEL = re.compile(r"--(juju-|model|switch|no-(juju-)?(setup|teardown))")


def _builds(run: "Run") -> Builds:
    assert run.builds, "the library gives these tools to itest rules only"
    return run.builds


def run_juju(run: "Run", cmd: str) -> str:
    builds = _builds(run)
    live = builds.live
    known = [*builds.fix_of, *filter(None, [live.ci_build])]
    argv, changes = juju_argv(commands.split(cmd), live.name, known)
    # Deploying a fix's build is no more than verifying that fix does.
    trace = next(
        (fix for build, fix in builds.fix_of.items() if argv[5:] == ["--path", str(build)]), None
    )
    return _run(run, argv, changes, trace if argv[1] == "refresh" else None)


def run_kubectl(run: "Run", cmd: str) -> str:
    live = _builds(run).live

    def kinds(namespaced: bool) -> set[str]:
        scope = f"--namespaced={str(namespaced).lower()}"
        return parse_kinds(live.kubectl("api-resources", scope, "--no-headers").stdout.text())

    return _run(run, *kubectl_argv(commands.split(cmd), live.name, kinds), None)


def _run(run: "Run", argv: list[str], changes: bool, trace: str | None) -> str:
    live = _builds(run).live
    if changes:
        run.report.live_commands.append(run.redact(shlex.join(argv)))
        live.leave_trace(trace or shlex.join(argv))
        live.deployed = None
    timeout = min(COMMAND_TIMEOUT, live.timeout)
    # Not in the charm's folder, where a bare name such as `deploy x` could mean a local file.
    return commands.render(
        process.run(argv, cwd=_builds(run).folder, timeout=timeout, label=argv[0])
    )


def pack(run: "Run") -> str:
    build = _builds(run).pack(run.charm.path, run.fix_since(run.workspace.origin))
    return f"Packed {build}. retry_test deploys it, as does: refresh APP --path {build}"


def retry(run: "Run") -> str:
    builds = _builds(run)
    build = builds.stage(run.charm.path, run.fix_since(run.workspace.origin), isolate=False)
    finished = run.check.run(run.charm.path, build=build, timeout=run.check_timeout)
    log = run.read_log(finished, "integration", run.charm.path)
    verdict = "passes" if run.check.is_green(finished) else "fails"
    return f"The suite {verdict} against {builds.describe(build)}.\n{log.output}"


def run_pytest(run: "Run", cmd: str) -> str:
    """pytest in the integration env, held to the kept model."""
    live = _builds(run).live
    if _OTHER_MODEL.search(cmd):
        raise Refused(f"the tests always run on {live.name}; leave out the model flags")
    if fix := run.fix_since(run.workspace.origin):
        live.leave_trace(identity(fix))
    flags = ["-k", live.suite.file, *live.suite.flags]
    return commands.run_allowed(run.toolchain, run.files, cmd, ("pytest",), "integration", flags)
